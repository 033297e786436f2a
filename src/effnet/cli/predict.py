"""`effnet predict`."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

from effnet.cli import options
from effnet.cli.evaluate import ModelName
from effnet.cli.printing import print_json, print_line
from effnet.data.wording import counted
from effnet.errors import InputError
from effnet.machine.console import say
from effnet.machine.imports import import_timm_quickly
from effnet.machine.placement import announced_placement, is_first_rank


def predict(
    model: ModelName,
    images: Annotated[list[str], Argument(help="Files, folders, or globs in quotes.")],
    top: Annotated[int, Option(min=1, metavar="K", help="How many classes to give for each image.")] = 5,
    csv: Annotated[str | None, Option(metavar="FILE", help="Write a row for each image, and print no list.")] = None,
    devices: options.Devices = None,
    as_json: options.AsJson = False,
) -> None:
    """Give the most probable classes of images."""
    from effnet.config.load import load_config, with_short_names

    if devices is None and not announced_placement():
        devices = 1  # Starting more takes longer than most predictions.
    machine = load_config(None, with_short_names({}, devices=devices)).machine
    import_timm_quickly()
    from effnet.inference.predict import predict_on_devices

    results = predict_on_devices(model, images, top, csv, machine)
    if not is_first_rank():
        return
    if as_json:
        print_json(results)
    elif csv is None:
        _print(results)
    else:
        print_line(f"Wrote {counted(len(results), 'row')} to {csv}")
    if failed := sum("error" in result for result in results):
        say(f"No prediction for {failed:,} of {counted(len(results), 'file')}.")
        raise Exit(InputError.exit_code)


def _print(results: list[dict[str, Any]]) -> None:
    for result in filter(lambda result: result["predictions"], results):
        print_line(result["file"])
        for each in result["predictions"]:
            label = f"{each['name']} ({each['label']})" if "name" in each else each["label"]
            print_line(f"{each['probability']:8.1%}  {label}")
