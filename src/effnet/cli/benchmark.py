"""`effnet benchmark`."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

from effnet.cli import options
from effnet.cli.printing import print_json, print_line, print_table
from effnet.errors import EffnetError

CASES = "Any of train, step, startup, candidate, eval, predict, input and latency, separated by commas, or all."


def benchmark(
    variants: Annotated[list[str] | None, Argument(help="Variants, recipes or their files. Default: b0, b3.")] = None,
    data: Annotated[str | None, Option(metavar="PATH", help="Default: JPEGs of ImageNet's size, made here.")] = None,
    cases: Annotated[str, Option(help=CASES)] = "step,input,train",
    batch_size: Annotated[int | None, Option(help="Images in a training pass and step, on both sides.")] = None,
    resolution: options.Resolution = None,
    workers: options.Workers = None,
    config: options.ConfigName = None,
    seconds: Annotated[float, Option(min=0.01, help="How long to time each figure, after warming up.")] = 10,
    minutes: Annotated[float | None, Option(min=0.01, help="Stop after this long, whatever is left.")] = None,
    save: Annotated[str | None, Option(metavar="FILE", help="Keep each row here, and skip those it has.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Time ours beside stock timm on one device of this machine."""
    from effnet.benchmark.compare import compare
    from effnet.benchmark.request import Request

    recipes = tuple(variants or ["b0", "b3"])
    rows = compare(Request(recipes, cases, data, batch_size, resolution, workers, config, seconds, minutes), save)
    if as_json:
        print_json(rows)
    else:
        _print(rows)
    if any("error" in row for row in rows):
        raise Exit(EffnetError.exit_code)


def _print(rows: list[dict[str, Any]]) -> None:
    from effnet.benchmark.wording import figure, remarks

    keys = ("ours", "stock", "ratio", "peak_ratio")
    table = [(row["case"], row["path"] or "", row["unit"], *(figure(row[key]) for key in keys)) for row in rows]
    print_table([f"on {rows[0]['device']}", "path", "unit", "ours", "stock", "ratio", "memory"], table, text_columns=3)
    for remark in remarks(rows):
        print_line(remark)
