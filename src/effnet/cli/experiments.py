"""`effnet search` and `effnet study`. Each reads its settings before it imports PyTorch, to refuse bad ones at once."""

from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from effnet.cli import options
from effnet.cli.printing import print_json, print_line, print_table
from effnet.data.named import NAMED
from effnet.errors import InputError
from effnet.machine.imports import heavy_imports
from effnet.machine.placement import is_first_rank
from effnet.machine.signals import exit_at_once, handling_stop

if TYPE_CHECKING:
    from effnet.studies.request import Request

Data = Annotated[
    str | None,
    Option(
        metavar="PATH", help="A data set: its path, or a name such as cifar100.", autocompletion=lambda: list(NAMED)
    ),
]
Size = Annotated[str, Option(help="`small` for any machine, or `paper` for a cluster.")]
Recipe = Annotated[
    str | None,
    Option(
        metavar="NAME", help="What each run follows. Default: the size's recipe.", autocompletion=options.recipe_names
    ),
]
Out = Annotated[str | None, Option(metavar="FOLDER", help="Default: runs/NAME-SIZE. The same command resumes it.")]
Storage = Annotated[str | None, Option(metavar="URL", help="A database that machines share. Default: a file in --out.")]
Seeds = Annotated[int | None, Option(min=1, max=100, help="How often a network is trained.")]
Devices = Annotated[int | None, Option(help="GPUs, or processes if there are none. Each runs a trial of its own.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the cost, and stop.")]

search = Typer(help="Search scaling coefficients or a base network on your data.", no_args_is_help=True)


@search.command()
def coefficients(
    settings: options.Settings = None,
    data: Data = None,
    base: Annotated[str, Option(help="b0, mobilenetv1, mobilenetv2, resnet50 or a searched network.")] = "b0",
    step: Annotated[
        float | None, Option(min=0.02, max=1, help="Of the grid. Default: 0.1, or 0.05 at paper size.")
    ] = None,
    size: Size = "small",
    recipe: Recipe = None,
    seeds: Seeds = None,
    out: Out = None,
    storage: Storage = None,
    config: options.ConfigName = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    resolution: options.Resolution = None,
    seed: options.Seed = None,
    devices: Devices = None,
    workers: options.Workers = None,
    dry_run: DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Find alpha, beta and gamma at phi = 1, and write their family as recipes."""

    def run(request: "Request") -> dict[str, Any]:
        from effnet.studies.bases import find_base

        found = find_base(base)
        request.search_settings("coefficients")
        with heavy_imports():
            from effnet.studies.coefficients import search_coefficients

        return search_coefficients(request, found, step)

    _run_and_print(run, locals())


@search.command()
def architecture(
    settings: options.Settings = None,
    data: Data = None,
    trials: Annotated[int | None, Option(min=1, max=100_000, help="For each sampler. Default: 30, or 1,000.")] = None,
    macs: Annotated[str | None, Option(help="The reward's target cost. Default: 400M.")] = None,
    latency: Annotated[str | None, Option(help="A target such as 20ms, measured here, in place of --macs.")] = None,
    random: Annotated[bool, Option(help="Run random search beside it, with as many trials.")] = True,
    size: Size = "small",
    recipe: Recipe = None,
    seeds: Seeds = None,
    out: Out = None,
    storage: Storage = None,
    config: options.ConfigName = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    resolution: options.Resolution = None,
    seed: options.Seed = None,
    devices: Devices = None,
    workers: options.Workers = None,
    dry_run: DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Find a base network in MnasNet's space, and the accuracy-cost front."""

    def run(request: "Request") -> dict[str, Any]:
        from effnet.studies.quantities import parse_count, parse_seconds
        from effnet.studies.reward import Target

        if macs is not None and latency is not None:
            raise InputError("The reward has one cost. Give --macs or --latency.")
        if latency is not None:
            target = Target(parse_seconds(latency), is_latency=True)
        else:
            target = Target() if macs is None else Target(parse_count(macs))
        request.search_settings("architecture")
        with heavy_imports():
            from effnet.studies.architecture import search_architecture

        return search_architecture(request, target, trials, compare=random)

    _run_and_print(run, locals())


def study(
    name: Annotated[
        str, Argument(help="A name under recipes/studies/, or a YAML file.", autocompletion=options.study_names)
    ],
    settings: options.Settings = None,
    data: Data = None,
    devices_per_trial: Annotated[int, Option(min=1, help="Devices that train one network together.")] = 1,
    size: Size = "small",
    recipe: Recipe = None,
    seeds: Seeds = None,
    out: Out = None,
    storage: Storage = None,
    config: options.ConfigName = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    resolution: options.Resolution = None,
    seed: options.Seed = None,
    devices: Devices = None,
    workers: options.Workers = None,
    dry_run: DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Rerun one of the paper's figures or tables."""

    def run(request: "Request") -> dict[str, Any]:
        from effnet.config.study import load_study

        found = load_study(name)
        request.study_settings(found)
        with heavy_imports():
            from effnet.studies.study import run_study

        return run_study(found, request)

    _run_and_print(run, locals())


def _run_and_print(run: Callable[["Request"], dict[str, Any]], given: dict[str, Any]) -> None:
    """`given` holds the command's arguments by name."""
    with handling_stop(exit_at_once):
        from effnet.config.load import SHORT_NAMES, parse_assignments, with_short_names
        from effnet.studies.request import Request

        short = {name: given[name] for name in SHORT_NAMES if name != "data"}
        given["overrides"] = with_short_names(parse_assignments(given["settings"] or []), **short)
        given["size"] = given["size"].lower()
        found = run(Request(**{name: given[name] for name in Request.__annotations__ if name in given}))
    if not is_first_rank():
        return
    if given["as_json"]:
        print_json(found)
    elif "folder" in found:
        for table in found["tables"]:
            print_line(table["title"])
            rows = [["" if cell is None else cell for cell in row] for row in table["rows"]]
            print_table(table["columns"], rows, text_columns=sum(1 for _ in takewhile(_is_text, rows[0])))
            print()
        for line in [*found["notes"], f"The figures are in {Path(found['folder'], 'report.html')}"]:
            print_line(line)


def _is_text(cell: object) -> bool:
    return isinstance(cell, str)
