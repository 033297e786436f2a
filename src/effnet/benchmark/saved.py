"""The rows timed so far, in a file that holds what `--json` prints."""

import json
from pathlib import Path

from effnet.benchmark.figures import Row
from effnet.errors import InputError
from effnet.files import require_format
from effnet.inference.outputs import output_path, writing

BENCHMARK_FORMAT = 1


class Saved:
    def __init__(self, file: str | None) -> None:
        self._path = None if file is None else output_path(file, [])
        self._rows = {row["case"]: row for row in read_rows(self._path)} if self._path and self._path.exists() else {}

    def find(self, heading: Row) -> Row | None:
        """The sound row of this case, if it was timed with the same settings, hardware and libraries."""
        row = self._rows.get(heading["case"], {})
        same = all(row.get(key) == heading[key] for key in ("settings", "hardware", "versions"))
        return row if same and "error" not in row else None

    def add(self, row: Row) -> None:
        if row["ours"] is None and row["case"] in self._rows:
            return  # A failure does not wipe out an earlier figure.
        self._rows[row["case"]] = row
        if self._path:
            with writing(self._path) as file:
                file.write(json.dumps(list(self._rows.values()), indent=2, allow_nan=False).encode() + b"\n")


def read_rows(path: Path) -> list[Row]:
    try:
        rows = json.loads(path.read_bytes())
        versions = {row["case"]: row["format_version"] for row in rows} if isinstance(rows, list) else None
    except (OSError, ValueError, LookupError, TypeError):
        versions = None
    if versions is None:
        raise InputError(f"{path} is not a file of benchmark results. Choose another path.")
    for version in versions.values():
        require_format(version, BENCHMARK_FORMAT, path)
    return rows
