"""`effnet report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from effnet.cli import options
from effnet.cli.printing import print_json, print_line
from effnet.errors import InputError


def report(
    runs: Annotated[list[str], Argument(help="Folders of runs, studies or searches, or folders that hold some.")],
    out: Annotated[str, Option(metavar="FILE", help="An .html file.")] = "report.html",
    as_json: options.AsJson = False,
) -> None:
    """Write one HTML page about runs and studies, which needs no network."""
    from effnet.inference.outputs import output_path
    from effnet.reporting.report import is_foreign, write_report

    page = output_path(out, [], (".html", ".htm"))
    if is_foreign(page):
        raise InputError(f"{out} exists, and is not a report of effnet's. Remove it, or choose another --out.")
    write_report([Path(run).expanduser() for run in runs], page)
    if as_json:
        print_json({"file": str(page)})
    else:
        print_line(f"Wrote {out}")
