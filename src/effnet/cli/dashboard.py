"""`effnet dashboard`."""

from typing import Annotated

from typer import Option

from effnet.cli import options
from effnet.cli.printing import print_json, print_line


def dashboard(
    project: Annotated[str | None, Option(metavar="NAME", help="Default: WANDB_PROJECT, else effnet.")] = None,
    entity: Annotated[str | None, Option(metavar="NAME", help="Default: WANDB_ENTITY, else your own.")] = None,
    replace: Annotated[bool, Option("--replace", help="Overwrite those that exist, and any edits to them.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Save W&B workspaces for ImageNet training, transfer, scaling, searches and throughput."""
    from effnet.reporting.dashboard import create_workspaces

    saved = create_workspaces(entity, project, replace=replace)
    if as_json:
        print_json(saved)
        return
    for each in saved:
        print_line(f"{each['name']:<19}{each['state']:<10}{each['url']}")
