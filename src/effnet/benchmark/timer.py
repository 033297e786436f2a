"""Times one side in a process of its own, so that none shapes the next and a failure loses nothing else."""

import math
import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from effnet.benchmark.case import Case, Timing
from effnet.errors import EffnetError, Stopped
from effnet.machine.launch import in_processes

Side = Callable[[Case], Timing]

OUT_OF_TIME = "The time ran out. With --save, the same command continues."


class Timer:
    """Remembers each outcome, since several cases share a side."""

    def __init__(self, minutes: float | None) -> None:
        self._deadline = time.time() + 60 * minutes if minutes else math.inf
        self._outcomes: dict[object, Timing | str] = {}

    def time(self, side: Side, case: Case, caches: Path | None, *, again: bool = False) -> Timing | str:
        """The timing, with its moments counted from the launch, or why there is none. Compilers use `caches`."""
        key = (side, repr(case), caches, again)
        if key not in self._outcomes:
            self._outcomes[key] = self._launch(partial(_in_child, side, case, caches, self._deadline))
        return self._outcomes[key]

    def _launch(self, work: Callable[[], Timing]) -> Timing | str:
        if (start := time.time()) >= self._deadline:
            return OUT_OF_TIME
        try:
            return in_processes(1, work).since(start)
        except Stopped:
            raise Stopped("Stopped. With --save, the same command continues.") from None
        except EffnetError as error:
            return OUT_OF_TIME if time.time() >= self._deadline else _reason(error)


def _reason(error: EffnetError) -> str:
    """A run's advice about checkpoints and settings does not apply here."""
    first = str(error).split(". ")[0].removesuffix(".").replace("Rank 0", "Its process")
    short_of_memory = "Out of memory" in first or "SIGKILL" in first
    return f"{first}.{' Lower --batch-size.' * short_of_memory}"


def _in_child(side: Side, case: Case, caches: Path | None, deadline: float) -> Timing:
    if caches:
        own = caches / side.__module__
        os.environ.update(TRITON_CACHE_DIR=str(own / "triton"), TORCHINDUCTOR_CACHE_DIR=str(own / "inductor"))
    alarm = threading.Timer(min(deadline - time.time(), threading.TIMEOUT_MAX), os._exit, [1])
    alarm.start()
    try:
        return side(case)
    except (torch.OutOfMemoryError, MemoryError):
        raise EffnetError("Out of memory.") from None
    finally:
        alarm.cancel()
