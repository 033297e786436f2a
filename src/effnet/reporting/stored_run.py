"""A run as its folder shows it, whether it is finished, stopped or still training."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from effnet.config.load import load_recipe
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.files import require_format
from effnet.reporting.details import Details
from effnet.reporting.published import METRICS, Published, published_for
from effnet.reporting.run_files import RUN_FORMAT, RunFiles

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class StoredRun:
    name: str
    files: RunFiles
    recipe: Recipe
    rows: list[dict[str, Any]]
    result: dict[str, Any] | None
    published: Published

    @property
    def metric(self) -> str:
        """The one that its data set is usually scored by."""
        return self.result["metric"] if self.result else "top1"

    @property
    def last_validation(self) -> dict[str, Any] | None:
        return next((row for row in reversed(self.rows) if "val/top1" in row), None)

    @property
    def is_demo(self) -> bool:
        return any(row.get("demo") for row in (self.result or {}, *self.rows[:1]))

    def curve(self, key: str) -> tuple[list[float], list[float]]:
        """Epochs and values."""
        rows = [row for row in self.rows if isinstance(row.get(key), int | float)]
        return [row["epoch"] for row in rows], [row[key] for row in rows]

    def details(self) -> Details | None:
        """Those of a run that is not finished are from an earlier one in the same folder."""
        return read_stored(self.files.details, Details) if self.result and self.files.details.is_file() else None


def read_run(folder: Path, name: str) -> StoredRun:
    files = RunFiles(folder)
    rows, result = _read_rows(files.metrics), files.read_result()
    if result is None:
        scores = {key: row[f"published/{key}"] for row in rows for key in METRICS if f"published/{key}" in row}
        return StoredRun(name, files, load_recipe(files.recipe), rows, None, Published(scores))
    try:
        recipe = Recipe.model_validate(result["recipe"])
        published = published_for(recipe, result["data"], result["differs_from_official"])
        for key in (*METRICS, result["metric"], "images", "seconds"):
            result[key] += 0  # Fails here, and not in the middle of a page, unless it is a number.
    except (KeyError, TypeError, ValidationError):
        raise InputError(f"{files.result} is damaged, or a later effnet wrote it.") from None
    return StoredRun(name, files, recipe, rows, result, published)


def read_stored(path: Path, schema: type[M]) -> M:
    try:
        content = json.loads(path.read_bytes())
        require_format(content["format_version"], RUN_FORMAT, path)
        return schema.model_validate(content)
    except (OSError, ValueError, KeyError, TypeError) as error:
        where = f" (at {'.'.join(map(str, error.errors()[0]['loc']))})" if isinstance(error, ValidationError) else ""
        raise InputError(f"{path} is damaged or not ours{where}.") from None


def _read_rows(path: Path) -> list[dict[str, Any]]:
    rows = []
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        try:
            row = json.loads(line)
            version, _, _ = row["format_version"], row["step"], row["epoch"]
        except (ValueError, KeyError, TypeError):
            continue  # A run that is training, or was killed, may have written half a line.
        require_format(version, RUN_FORMAT, path)
        rows.append(row)
    return rows
