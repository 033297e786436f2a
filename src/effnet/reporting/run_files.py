"""The files of a run folder, and reading those that need no PyTorch."""

import json
from pathlib import Path
from typing import Any

from effnet.errors import InputError
from effnet.files import require_format

RUN_FORMAT = 1


class RunFiles:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.recipe = path / "recipe.yaml"
        self.metrics = path / "metrics.jsonl"
        self.result = path / "result.json"
        self.last = path / "last.ckpt"
        self.previous = path / "previous.ckpt"
        self.best = path / "best.ckpt"
        self.model = path / "model"
        self.details = path / "details.json"
        self.report = path / "report.html"
        self.wandb = path / "wandb"

    def holds_run(self) -> bool:
        return self.recipe.is_file() and (self.metrics.is_file() or self.result.is_file())

    def read_result(self) -> dict[str, Any] | None:
        if not self.result.exists():
            return None
        try:
            result: dict[str, Any] = json.loads(self.result.read_bytes())
            version = result["format_version"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.result} is damaged or not ours. Remove it, or choose another --out.") from None
        require_format(version, RUN_FORMAT, self.result)
        return result
