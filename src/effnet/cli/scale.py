"""`effnet scale`."""

import shlex
from typing import Annotated, Any

from typer import Argument, Option

from effnet.cli import options
from effnet.cli.printing import print_json, print_line, print_table
from effnet.cli.show import print_network

BASES = "b0 to b7, mobilenetv1, mobilenetv2, resnet50, a recipe, or an architecture search's folder."
COEFFICIENTS = "Alpha, beta and gamma, or a coefficient search's folder. Default: the paper's 1.2,1.1,1.15."
CONFIG = "The device and threads for --latency, and the precision for --memory (bf16 unless the config differs)."
NO_BUDGET_BINDS = {
    "recipe_limits": "No budget binds: a recipe allows no larger network of this shape.",
    "room_to_time": "No budget binds: this machine has too little free memory to time a larger network.",
}


def scale(
    base: Annotated[str, Argument(help=BASES)],
    macs: Annotated[str | None, Option(metavar="COUNT", help="Multiply-adds for one image, like 2G.")] = None,
    params: Annotated[str | None, Option(metavar="COUNT", help="Parameters, like 10M.")] = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="Free memory to train in, like 8GiB.")] = None,
    batch_size: Annotated[int, Option(help="For --memory: the images on one device at a time.")] = 32,
    latency: Annotated[str | None, Option(metavar="TIME", help="For one image on this machine, like 20ms.")] = None,
    phi: Annotated[float | None, Option(help="In place of budgets. Each 1 about doubles the multiply-adds.")] = None,
    coefficients: Annotated[str | None, Option(metavar="A,B,G|FOLDER", help=COEFFICIENTS)] = None,
    classes: Annotated[int | None, Option(help="The classifier's outputs. Default: those of --data, or 1000.")] = None,
    data: options.Data = None,
    config: Annotated[str | None, Option(metavar="NAME", help=CONFIG)] = None,
    out: Annotated[str | None, Option(metavar="FILE", help="The recipe. Default: named after the network.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Write the recipe of the largest compound-scaled network within the budgets."""
    from effnet.studies import scale as scaling

    result = scaling.scale(
        base,
        macs=macs,
        params=params,
        memory=memory,
        latency=latency,
        phi=phi,
        coefficients=coefficients,
        batch_size=batch_size,
        classes=classes,
        data=data,
        config=config,
        out=out,
    )
    (print_json if as_json else _print)(result)


def _print(result: dict[str, Any]) -> None:
    from effnet.config.load import load_recipe
    from effnet.studies.budgets import amount

    print_network(result)
    peak = amount("memory", result["training_bytes"])
    print(f"At a batch of {result['batch_size']} in {result['precision']} its tensors peak at about {peak}")
    if "latency" in result:
        seconds = amount("latency", result["latency"])
        print(f"Latency, measured at batch 1 in fp32: {seconds} on {result['device']}, threads: {result['threads']}")
    print(f"Phi {result['phi']:g} with {', '.join(map(str, result['coefficients']))}; dropout {result['dropout']}\n")
    if result["budgets"]:
        rows = [
            [name, amount(name, sums["most"]), amount(name, sums["cost"]), "yes" if name in result["binding"] else "no"]
            for name, sums in result["budgets"].items()
        ]
        print_table(["budget", "at most", "needed", "binds"], rows)
        print(*(f"{NO_BUDGET_BINDS[name]}\n" for name in result["binding"] if name in NO_BUDGET_BINDS))
    data = load_recipe(result["recipe"]).data
    print_line(
        f"Train it: effnet train {shlex.quote(result['recipe'])}{'' if data.path or data.name else ' --data PATH'}"
    )
