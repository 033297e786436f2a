"""Writing files so that a crash leaves the old one or the new one, never a part."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from effnet.errors import InputError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that replaces `path` once the block has ended and its bytes are on the disk."""
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def require_format(stored: Any, supported: int, source: object) -> None:
    """Refuse what a later release wrote, instead of misreading it."""
    if str(stored) != str(supported):
        raise InputError(
            f"{source} has format version {stored!r}, and this effnet reads version {supported}. "
            "If a later release wrote it, upgrade effnet."
        )
