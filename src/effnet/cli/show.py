"""`effnet show`."""

from typing import Annotated, Any

from typer import Argument, Option

from effnet.cli import options
from effnet.cli.printing import print_json, print_line, print_table

MODELS = "b0 to b8, l2, mobilenetv1, mobilenetv2, resnet50, a timm name, a recipe, a run folder or a checkpoint."


def show(
    model: Annotated[str, Argument(help=MODELS)],
    settings: options.Settings = None,
    depth: Annotated[float | None, Option(help="Multiplies the layers of B0, a MobileNet or resnet50.")] = None,
    width: Annotated[float | None, Option(help="Multiplies their channels.")] = None,
    resolution: options.Resolution = None,
    as_json: options.AsJson = False,
) -> None:
    """Print a network's stages, parameters, multiply-adds and memory."""
    from effnet.config.load import parse_assignments
    from effnet.models.summary import summarise

    sizes = {"model.depth": depth, "model.width": width, "model.resolution": resolution}
    overrides = parse_assignments(settings or []) | {key: size for key, size in sizes.items() if size is not None}
    (print_json if as_json else print_network)(summarise(model, overrides))


def print_network(summary: dict[str, Any]) -> None:
    scaled = f", depth {summary['depth']}, width {summary['width']}" if summary["depth"] else ""
    print_line(f"{summary['architecture']}{scaled}, {summary['resolution']} px, {summary['classes']:,} classes")
    print()
    if summary["stages"]:
        columns = ["operator", "input side", "channels", "layers", "parameters", "MACs"]
        print_table(columns, [list(stage.values()) for stage in summary["stages"]])
        print()
    print(f"{summary['params']:,} parameters, {summary['macs'] / 1e9:.3f} GMACs")
    fixed, per_image = summary["training_bytes_fixed"] / 2**20, summary["training_bytes_per_image"] / 2**20
    print(f"Training memory, estimated for the plain path in bf16: {fixed:,.0f} MiB plus {per_image:,.1f} MiB an image")
