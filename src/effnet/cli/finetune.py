"""`effnet finetune`."""

from typing import Annotated

from typer import Argument, Option

from effnet import api
from effnet.cli import options
from effnet.cli.train import run_and_print
from effnet.data.named import NAMED


def finetune(
    dataset: Annotated[
        str,
        Argument(
            help=f"Your images (a folder, a CSV, ...), or one of {', '.join(NAMED)}.",
            autocompletion=lambda: list(NAMED),
        ),
    ],
    settings: options.Settings = None,
    variant: Annotated[str | None, Option(help="b0 (the default) to b8, or any timm classifier.")] = None,
    weights: Annotated[str | None, Option(help="A timm name with its tag, a run folder or a file.")] = None,
    protocol: Annotated[str, Option(help="default, probe (the classifier alone) or paper (its grid).")] = "default",
    data: Annotated[str | None, Option(metavar="PATH", help="A local copy of the named data set.")] = None,
    config: options.ConfigName = None,
    out: Annotated[str | None, Option(metavar="FOLDER", help="The run folder. Default: runs/DATASET-VARIANT.")] = None,
    epochs: options.Epochs = None,
    batch_size: options.BatchSize = None,
    resolution: options.Resolution = None,
    seed: options.Seed = None,
    devices: options.Devices = None,
    workers: options.Workers = None,
    as_json: options.AsJson = False,
) -> None:
    """Transfer a pretrained network to a data set. The same command resumes it."""
    short = {"data": data, "epochs": epochs, "batch_size": batch_size, "resolution": resolution, "seed": seed}
    where = {"config": config, "out": out, "devices": devices, "workers": workers}
    model = {"variant": variant, "weights": weights, "protocol": protocol}
    run_and_print(api.finetune, dataset, settings, as_json, **short, **model, **where)
