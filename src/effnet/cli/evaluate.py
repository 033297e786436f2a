"""`effnet eval`."""

from typing import Annotated, Any

from typer import Argument, Option

from effnet import api
from effnet.cli import options
from effnet.cli.printing import print_json, print_table, score_line
from effnet.machine.imports import import_timm_quickly
from effnet.machine.placement import is_first_rank

MOST_CLASSES_SHOWN = 20
MOST_CONFUSIONS_SHOWN = 10

ModelName = Annotated[str, Argument(help="A run folder, a checkpoint, a timm name with its tag, or b0 to b7.")]


def evaluate(
    model: ModelName,
    data: options.Data = None,
    split: Annotated[str | None, Option(help="Default: test, else val, else the run's held-out, else train.")] = None,
    predictions: Annotated[str | None, Option(metavar="FILE", help="Write each image's prediction as CSV.")] = None,
    all_classes: Annotated[bool, Option("--all-classes", help="List every class, not only the worst.")] = False,
    config: options.ConfigName = None,
    devices: options.Devices = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
) -> None:
    """Score a model: top-1, top-5, each class, and the most confused pairs."""
    import_timm_quickly()
    result = api.evaluate(
        model, data, split=split, predictions=predictions, config=config, devices=devices, workers=workers
    )
    if not is_first_rank():
        return
    if as_json:
        print_json(result)
    else:
        _print(result, len(result["per_class"]) if all_classes else MOST_CLASSES_SHOWN)


def _print(result: dict[str, Any], most_classes: int) -> None:
    from effnet.data.sources.imagenet import describe

    worst_first = sorted(result["per_class"], key=lambda row: row["top1"])
    rows = [(describe(row["label"]), row["images"], f"{row['top1']:.1f}") for row in worst_first]
    print_table(["class, worst first", "images", "top-1"], rows[:most_classes])
    if len(rows) > most_classes:
        print(f"and {len(rows) - most_classes:,} more; --all-classes lists them all")
    if pairs := result["confusions"][:MOST_CONFUSIONS_SHOWN]:
        print()
        confusions = [(describe(pair["label"]), describe(pair["predicted"]), pair["images"]) for pair in pairs]
        print_table(["class", "taken for", "images"], confusions, text_columns=2)
    print(f"\n{score_line(result)}")
