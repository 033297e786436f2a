"""Speed, memory, time left and waiting for data: a bar on a terminal, plain lines anywhere else."""

import sys
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from effnet.data.order import Clock
from effnet.data.progression import Progression
from effnet.machine.console import say

SECONDS_BETWEEN_LINES = 30
SECONDS_BETWEEN_REDRAWS = 0.25


@dataclass(frozen=True)
class Pace:
    images_per_second: float
    data_wait: float
    """The share of the training time that went to waiting for a batch."""
    seconds_left: float

    def __str__(self) -> str:
        left = timedelta(seconds=round(self.seconds_left))
        return f"{self.images_per_second:,.0f} img/s, {self.data_wait:.0%} data wait, {left} left"


def memory_gib(device: torch.device) -> float:
    """What PyTorch holds on a GPU, which includes a CUDA graph's pool, or else this process's resident memory."""
    held = torch.cuda.memory_reserved(device) if device.type == "cuda" else psutil.Process().memory_info().rss
    return round(held / 2**30, 3)


class Meter:
    """Times training passes only, but reckons the time left from the clock on the wall, validation included."""

    def __init__(self, progression: Progression) -> None:
        self._pixels = progression.pixels
        self._mark = time.perf_counter()
        self._origin: tuple[float, float] | None = None
        self._images = self._seconds = self._waited = self._left = 0.0

    def resume(self) -> None:
        self._mark = time.perf_counter()

    def batch_arrived(self, at: float) -> None:
        if self._origin is not None:
            self._waited += max(0, at - self._mark)

    def batch_done(self, images: float, steps_done: float) -> None:
        now = time.perf_counter()
        if self._origin is None:  # The first pass includes starting workers and compiling.
            self._origin = now, steps_done
        else:
            self._images += images
            self._seconds += now - self._mark
            start, first = self._origin
            self._left = (now - start) / self._pixels(first, steps_done) * self._pixels(steps_done)
        self._mark = now

    def pace(self) -> Pace | None:
        return Pace(self._images / self._seconds, self._waited / self._seconds, self._left) if self._seconds else None

    def new_window(self) -> None:
        self._images = self._seconds = self._waited = 0.0


class Display:
    def __init__(self, clock: Clock, label: str) -> None:
        self._clock, self._label = clock, label
        self._shown = time.monotonic()
        self._bar: Progress | None = None

    def tick(self, step: int, pace: Pace | None) -> None:
        on_terminal = sys.stderr.isatty()
        if time.monotonic() - self._shown < (SECONDS_BETWEEN_REDRAWS if on_terminal else SECONDS_BETWEEN_LINES):
            return
        self._shown = time.monotonic()
        if not on_terminal:
            say(f"{self._position(step)}: {pace or 'starting'}")
            return
        if self._bar is None:
            columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[pace]}")
            # No refresh thread, because workers are forked while the bar is up.
            self._bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True)
            self._bar.add_task("", total=self._clock.total_steps, pace="")
            self._bar.start()
        task = self._bar.task_ids[0]
        self._bar.update(task, completed=step, description=self._position(step), pace=pace or "", refresh=True)

    def validated(self, row: dict[str, Any], pace: Pace | None) -> None:
        parts = [] if row["train/loss"] is None else [f"loss {row['train/loss']:.3f}"]
        average = f" (EMA {row['val/ema_top1']:.2f})" if "val/ema_top1" in row else ""
        parts += [f"{row['val/split']} top-1 {row['val/top1']:.2f}{average}", *([str(pace)] if pace else [])]
        say(f"{self._position(row['step'])}: {', '.join(parts)}")
        if self._bar is None:
            self._shown = time.monotonic()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _position(self, step: int) -> str:
        clock = self._clock
        epoch = min(clock.epochs, clock.epochs_done(max(0, step - 1)) + 1)
        return f"{self._label}epoch {epoch}/{clock.epochs}, step {step:,}/{clock.total_steps:,}"
