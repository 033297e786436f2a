"""Each trial runs in a process of its own, so that a crash or a lack of memory ends only that trial."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from effnet.errors import EffnetError, Stopped
from effnet.machine.signals import exit_at_once, handling_stop, stop_signals_blocked, unblock_stop_signals

Ask = Callable[[Any], Any]
"""Takes a question from the child and gives the parent's answer."""

_LAUNCHER_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "SLURM_STEP_NUM_TASKS")


class Children:
    """Any thread may call `run`."""

    def __init__(self, *, preload: bool) -> None:
        """`preload` imports the training code once for all children. A library that woke CUDA would break them."""
        self.stopping = threading.Event()
        self._running: set[Any] = set()
        self._context: Any = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
        if preload and os.name == "posix":
            self._context.set_forkserver_preload(["effnet.studies.preload"])

    def run(self, work: Callable[[Ask], Any], answer: Ask, log: Path, environment: dict[str, str]) -> Any:
        """What `work` returns. All that it prints goes to `log`, and any failure comes as an EffnetError."""
        ours, theirs = self._context.Pipe()
        process = self._context.Process(target=_main, args=(work, theirs, log, os.environ | environment))
        # A signal to the whole job must spare the fork server, through which we learn how a child ended.
        if os.name == "posix":
            with stop_signals_blocked():
                resource_tracker.ensure_running()  # Starting it unblocks signals, so it goes first.
        with stop_signals_blocked():
            process.start()
        theirs.close()
        self._running.add(process)
        try:
            if self.stopping.is_set():
                raise Stopped
            return _converse(process, ours, answer)
        finally:
            self._running.discard(process)
            process.kill()
            process.join()

    def stop(self, _number: int = 0) -> None:
        """Asks the running children to save and leave."""
        self.stopping.set()
        for process in list(self._running):
            process.terminate()


def _converse(process: Any, pipe: Connection, answer: Ask) -> Any:
    # The child's data workers hold the pipe too, so its end does not tell of the child's.
    while pipe in multiprocessing.connection.wait([pipe, process.sentinel]):
        try:
            kind, value = pipe.recv()
            if kind == "question":
                pipe.send(answer(value))
                continue
        except (EOFError, ConnectionError):
            break
        if kind == "error":
            raise value
        return value
    process.join()
    if (code := process.exitcode) in (Stopped.exit_code, -signal.SIGTERM, -signal.SIGINT):
        raise Stopped
    if code < 0:
        raise EffnetError(f"Its process was killed by {signal.Signals(-code).name}, as happens when memory runs out.")
    raise EffnetError(f"Its process ended with code {code}.")


def _main(work: Callable[[Ask], Any], pipe: Connection, log: Path, environment: dict[str, str]) -> None:
    def ask(question: Any) -> Any:
        pipe.send(("question", question))
        return pipe.recv()

    threading.Thread(target=_exit_with_parent, daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # Data workers must be its own children, to end with it.
    os.environ.update(environment)
    for name in _LAUNCHER_VARIABLES:  # Under srun each task is a worker, and its trials are not ranks of anything.
        os.environ.pop(name, None)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    try:
        with handling_stop(exit_at_once):
            unblock_stop_signals()
            pipe.send(("result", work(ask)))
    except EffnetError as error:
        pipe.send(("error", error))
    except Exception as error:
        traceback.print_exc()
        pipe.send(("error", EffnetError(f"{type(error).__name__}: {error}")))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)  # An orphan would keep its run folder locked.
