"""Rewrites the figures of docs/performance.md from docs/performance.json: python scripts/performance_table.py"""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from effnet.benchmark.figures import Row
from effnet.benchmark.saved import read_rows
from effnet.benchmark.wording import figure, images_read, table_4
from effnet.config.load import shipped

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
RESULTS = PAGE.with_suffix(".json")
WRITTEN = re.compile(r"(?<=<!-- Written by scripts/performance_table.py -->\n).*(?=<!-- End -->)", re.DOTALL)
UNMEASURED = "not measured"


def table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *rows))


def on_gpu(row: Row) -> bool:
    return not row["device"].startswith("cpu")


def side(row: Row, name: str) -> str:
    if full_speed := row.get(f"{name}_full_speed"):
        return f"{figure(row[name])}, full speed at {figure(full_speed)}"
    return f"{figure(row[name])} ({' to '.join(map(figure, row[f'{name}_range']))})"


def method(rows: list[Row]) -> Iterator[str]:
    yield "\n".join(dict.fromkeys(f"    {shlex.join(row['command'])}" for row in rows))
    yield from dict.fromkeys(map(conditions, rows))


def conditions(row: Row) -> str:
    gpu = f"{row['device']} and " if on_gpu(row) else ""
    versions = ", ".join(f"{name} {row['versions'][name]}" for name in ("python", "torch", "timm", "pillow"))
    machine = f"{gpu}{row['hardware']['cores']} cores of {row['processor']}, with {row['workers']} workers"
    return f"On {machine}: {versions}.\nCases from files read {images_read(row)}."


def measured(rows: list[Row], *, gpu: bool) -> Iterator[str]:
    if not (rows := [row for row in rows if on_gpu(row) == gpu]):
        yield f"{UNMEASURED.capitalize()}."
        return
    yield from method(rows)
    columns = ["Case", "Size, batch", "Unit", "Ours", "Stock", "Ratio", "Peak memory ratio", "Path"][: 8 if gpu else 6]
    yield table(columns, (cells(row)[: len(columns)] for row in rows))
    if comparison := table_4(rows):
        yield comparison


def cells(row: Row) -> list[str]:
    sides = [side(row, name) for name in ("ours", "stock")]
    heading = [f"`{row['case']}`", f"{row['resolution']}, {row['batch']}", row["unit"]]
    return [*heading, *sides, figure(row["ratio"]), figure(row["peak_ratio"]), row["path"] or "-"]


def hours(rows: list[Row]) -> str:
    key = "estimated_imagenet_hours"
    known = {(row["recipe"], on_gpu(row)): figure(row[key]) for row in rows if row.get(key)}
    recipes = sorted(name for name in shipped("recipes") if name.startswith("imagenet"))
    lines = ([f"`{name}`", *(known.get((name, gpu), UNMEASURED) for gpu in (True, False))] for name in recipes)
    return table(["Recipe", "Hours on one GPU", "Hours on the CPU"], lines)


def projections(rows: list[Row]) -> str:
    def cells(row: Row, each: Row) -> list[str]:
        link = f"{each['assumed_bytes_a_second'] / 1e9:g} GB/s, {each['assumed_seconds_a_hop'] * 1e6:g} µs a hop"
        efficiency = f"{each['efficiency']:.0%}" if each["efficiency"] else f"GPU step {UNMEASURED}"
        megabytes, milliseconds = figure(row["gradient_bytes"] / 1e6), figure(each["all_reduce_seconds"] * 1e3)
        return [f"`{row['recipe']}`", megabytes, str(each["gpus"]), link, milliseconds, efficiency]

    columns = ["Recipe", "Buffer, MB", "GPUs", "Assumed", "Projected all-reduce, ms", "Projected efficiency"]
    return table(columns, (cells(row, each) for row in rows for each in row.get("projection", ())))


def page(text: str, rows: list[Row]) -> str:
    rows = [row for row in rows if "error" not in row]
    parts = [
        *("## On a GPU", *measured(rows, gpu=True)),
        *("## On a CPU", *measured(rows, gpu=False)),
        *("## Estimated hours on ImageNet", hours(rows)),
        *("## Projection to many GPUs", projections(rows)),
    ]
    return WRITTEN.sub(lambda _: "\n" + "\n\n".join(parts) + "\n\n", text)


if __name__ == "__main__":
    PAGE.write_text(page(PAGE.read_text("utf-8"), read_rows(RESULTS)), "utf-8")
