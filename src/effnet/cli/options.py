"""Options that several commands share."""

from typing import Annotated

from typer import Argument, Option


def recipe_names() -> list[str]:
    """For shell completion. Where no name fits, the shell offers files."""
    from effnet.config.load import shipped

    names = list(shipped("recipes"))
    return [*(name.removeprefix("imagenet/") for name in names if name.startswith("imagenet/")), *names]


def study_names() -> list[str]:
    from effnet.config.load import shipped

    return list(shipped("studies"))


def config_names() -> list[str]:
    from effnet.config.load import shipped

    return list(shipped("configs"))


AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON value.")]
Data = Annotated[str | None, Option(metavar="PATH", help="The data set: a folder, a file or hf://owner/name.")]
ConfigName = Annotated[
    str | None,
    Option(metavar="NAME", help="Where it runs: a name under configs/, or a YAML file.", autocompletion=config_names),
]
Resolution = Annotated[int | None, Option(help="The side of the input in pixels.")]
BatchSize = Annotated[int | None, Option(help="The global batch, over all devices.")]
Devices = Annotated[int | None, Option(help="GPUs on this machine, or processes if it has none.")]
Workers = Annotated[int | None, Option(help="Decoding processes for each device.")]
Settings = Annotated[list[str] | None, Argument(metavar="[KEY.PATH=VALUE]...", help="Any other setting.")]
Epochs = Annotated[int | None, Option(help="The run's whole length.")]
Seed = Annotated[int | None, Option(help="Seeds the weights, the sample order and augmentation.")]
