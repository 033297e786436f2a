"""The entry point: the list of commands, and exit codes."""

import sys
from typing import Annotated

import typer

from effnet.cli.benchmark import benchmark
from effnet.cli.cam import CamCommand, cam
from effnet.cli.check import check
from effnet.cli.dashboard import dashboard
from effnet.cli.evaluate import evaluate
from effnet.cli.experiments import search, study
from effnet.cli.export import export
from effnet.cli.finetune import finetune
from effnet.cli.predict import predict
from effnet.cli.recipes import recipes
from effnet.cli.report import report
from effnet.cli.scale import scale
from effnet.cli.show import show
from effnet.cli.train import train
from effnet.data.wording import printable
from effnet.errors import EffnetError
from effnet.machine.imports import claim_process

app = typer.Typer(
    help="Train and evaluate EfficientNets.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(train)
app.command()(finetune)
app.command("eval")(evaluate)
app.command()(predict)
app.command(cls=CamCommand)(cam)
app.command()(export)
app.command()(show)
app.command()(scale)
app.add_typer(search, name="search")
app.command()(study)
app.command()(report)
app.command()(dashboard)
app.command()(check)
app.command()(benchmark)
app.command()(recipes)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"effnet {version('effnet')}")
        raise typer.Exit


@app.callback()
def _own_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    claim_process()
    try:
        app(prog_name="effnet")
    except EffnetError as error:
        print(printable(str(error)), file=sys.stderr)
        sys.exit(error.exit_code)
