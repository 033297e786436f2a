"""What a request to stop does: exit at once while nothing is unsaved, and otherwise only set a flag."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from effnet.errors import Stopped

# SIGUSR1 and SIGUSR2 are what SLURM is usually told to warn with. Windows has only the first two.
_NAMES = ("SIGTERM", "SIGINT", "SIGUSR1", "SIGUSR2", "SIGHUP")
STOP_SIGNALS = tuple(getattr(signal, name) for name in _NAMES if hasattr(signal, name))


@contextmanager
def handling_stop(handle: Callable[[int], None]) -> Iterator[None]:
    """Calls `handle` on each stop signal. Only the main thread can, so elsewhere this does nothing."""

    def handler(number: int, _frame: FrameType | None) -> None:
        handle(number)

    numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handler) for number in numbers if not _under_nohup(number)}
    try:
        yield
    finally:
        for number, old in previous.items():
            signal.signal(number, old)


def exit_at_once(_number: int) -> None:
    """For start-up and final scoring. An exception would not do: imports and compilers swallow them."""
    if hasattr(signal, "SIGCHLD"):
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Or PyTorch raises on the death of its workers.
    for worker in multiprocessing.active_children():
        worker.kill()
    try:
        os.write(2, b"Stopped with nothing left to save. Run the same command to continue.\n")
    finally:
        os._exit(Stopped.exit_code)


@contextmanager
def stop_signals_blocked() -> Iterator[None]:
    """Processes started in this block are born deaf to stop signals."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def unblock_stop_signals() -> None:
    """For a process that was born deaf to them, once it has its handlers."""
    if hasattr(signal, "pthread_sigmask"):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def stop_only_for_parent() -> None:
    """For data workers. SLURM and Ctrl-C signal every process, and a rank needs its workers until it has saved."""
    if not hasattr(signal, "sigwaitinfo"):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        return

    def wait() -> None:
        while signal.sigwaitinfo([signal.SIGTERM]).si_pid != os.getppid():
            pass
        os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    threading.Thread(target=wait, daemon=True).start()


def _under_nohup(number: signal.Signals) -> bool:
    return number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN
