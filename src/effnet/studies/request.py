"""What every search and study is asked, whatever it tries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from effnet.errors import InputError, suggest

SIZES = ("small", "paper")


@dataclass(frozen=True)
class Request:
    data: str | None = None
    size: str = "small"
    recipe: str | None = None
    """In place of the size's own."""
    overrides: Mapping[str, Any] = field(default_factory=dict)
    config: str | None = None
    out: str | Path | None = None
    storage: str | None = None
    seeds: int | None = None
    devices_per_trial: int = 1
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.size not in SIZES:
            raise InputError(f"There is no size '{self.size}'. {suggest(self.size, SIZES)}")
