"""Most of a short command's time goes to imports. Our own processes shorten them; a user's program is left alone."""

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_process_is_ours = False


def claim_process() -> None:
    global _process_is_ours
    _process_is_ours = True


@contextmanager
def heavy_imports() -> Iterator[None]:
    """They make a million lasting objects, which each garbage collection, and the exit, would go through again."""
    if not _process_is_ours:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def import_timm_quickly() -> None:
    if not _process_is_ours or "wandb" in sys.modules:
        return
    sys.modules["wandb"] = None  # type: ignore[assignment]  # timm imports it if it can, for its training script.
    try:
        with heavy_imports():
            importlib.import_module("timm")
    finally:
        del sys.modules["wandb"]
