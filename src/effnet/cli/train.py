"""`effnet train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from effnet import api
from effnet.cli import options
from effnet.cli.printing import print_json, score_line
from effnet.machine.placement import is_first_rank
from effnet.machine.signals import exit_at_once, handling_stop


def train(
    recipe: Annotated[
        str | None,
        Argument(help="b0 to b7, a name under recipes/, or a YAML file.", autocompletion=options.recipe_names),
    ] = None,
    settings: options.Settings = None,
    data: options.Data = None,
    config: options.ConfigName = None,
    out: Annotated[str | None, Option(metavar="FOLDER", help="The run folder. Default: runs/RECIPE.")] = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    resolution: options.Resolution = None,
    seed: options.Seed = None,
    devices: options.Devices = None,
    workers: options.Workers = None,
    source: Annotated[str | None, Option("--from", metavar="RUN", help="Continue RUN in a new folder.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Train a recipe. The same command resumes it."""
    if source is not None and recipe is not None and "=" in recipe:
        settings, recipe = [recipe, *(settings or [])], None
    short = {"data": data, "epochs": epochs, "batch_size": batch_size, "resolution": resolution, "seed": seed}
    where = {"config": config, "out": out, "devices": devices, "workers": workers}
    run_and_print(api.train, recipe, settings, as_json, from_run=source, **short, **where)


def run_and_print(
    run: Callable[..., dict[str, Any]], what: str | None, settings: list[str] | None, as_json: bool, **given: Any
) -> None:
    with handling_stop(exit_at_once):
        from effnet.config.load import parse_assignments

        result = run(what, overrides=parse_assignments(settings or []), **given)
    if not is_first_rank():
        return
    if as_json:
        print_json(result)
        return
    print(score_line(result))
    if result["differs_from_official"]:
        print(f"Not comparable with the paper: this copy has {', and '.join(result['differs_from_official'])}.")
    print(f"The model is in {Path(result['run'], 'model')}")
