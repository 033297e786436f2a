"""`effnet report`: runs, studies and folders of them, as one page that needs no other file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from effnet.errors import InputError
from effnet.inference.outputs import writing
from effnet.machine.console import say
from effnet.reporting import charts, comparison
from effnet.reporting.details import Details
from effnet.reporting.pages import render
from effnet.reporting.run_files import RunFiles
from effnet.reporting.stored_run import StoredRun, read_run
from effnet.reporting.stored_study import StoredStudy, read_study
from effnet.reporting.study_files import holds_study

PAGE_START = b"<!doctype html>\n<!-- Written by effnet"
DEEPEST_FOLDER = 3
FEWEST_CLASSES_TO_CHART = 10


@dataclass
class _Found:
    runs: list[StoredRun] = field(default_factory=list)
    studies: list[StoredStudy] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def write_report(paths: Sequence[Path], out: Path) -> None:
    """Each path is a run, a study or search, or a folder that holds some."""
    found = _read(paths)
    runs = comparison.best_first(found.runs)
    shown = [_section(run, colour, found.left_out) for run, colour in zip(runs, charts.COLOURS, strict=False)]
    page = render(
        "page.html",
        runs=runs,
        shown=shown,
        curves=charts.curves(runs),
        differing=comparison.settings_that_differ(runs[: len(shown)]) if runs else {},
        same_images=comparison.scored_on_same_images(runs),
        studies=found.studies,
        left_out=found.left_out,
    )
    with writing(out) as file:
        file.write(page.encode())
    for reason in found.left_out:
        say(f"Left out: {reason}")


def is_foreign(page: Path) -> bool:
    """Whether there is a file that effnet did not write."""
    if not page.is_file() or not page.stat().st_size:
        return False
    with page.open("rb") as file:
        return file.read(len(PAGE_START)) != PAGE_START


def _section(run: StoredRun, colour: str, left_out: list[str]) -> dict[str, object]:
    details: Details | None = None
    try:
        details = run.details()
    except InputError as error:
        left_out.append(str(error))
    classes = details.by_class() if details else []
    many = len(classes) >= FEWEST_CLASSES_TO_CHART
    return {
        "run": run,
        "colour": colour,
        "settings": comparison.settings_of(run),
        "details": details,
        "classes": classes,
        "chart": charts.accuracy_by_class([each.top1 for each in classes], colour) if many else None,
    }


def _read(paths: Sequence[Path]) -> _Found:
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 - a link keeps its own name
    folders: dict[Path, Path] = {}
    for path, typed in zip(given, paths, strict=True):
        if not os.path.isdir(path):  # noqa: PTH112 - unlike pathlib's, it never raises
            raise InputError(f"{typed} is not a folder. Give a run's folder, a study's, or one that holds runs.")
        if not (inside := list(_folders_in(path, DEEPEST_FOLDER))):
            raise InputError(f"{typed} holds no run or study. A run's folder has recipe.yaml and metrics.jsonl.")
        for folder in inside:
            folders.setdefault(folder.resolve(), folder)
    if not folders:
        raise InputError("Name a run's folder, a study's, or one that holds runs.")
    found, above = _Found(), os.path.commonpath([folder.parent for folder in folders.values()])
    for folder in folders.values():
        try:
            if holds_study(folder):
                found.studies.append(read_study(folder))
            else:
                found.runs.append(read_run(folder, os.path.relpath(folder, above)))
        except (InputError, OSError) as error:
            if folder in given:
                raise InputError(str(error)) from None
            found.left_out.append(str(error))
    if not (found.runs or found.studies):
        raise InputError(f"Nothing there can be read. {found.left_out[0]}")
    return found


def _folders_in(folder: Path, depth: int) -> Iterator[Path]:
    """It does not look inside a run or a study, so trials and the points of a grid are not listed."""
    try:
        if holds_study(folder) or RunFiles(folder).holds_run():
            yield folder
        elif depth:
            for child in sorted(folder.iterdir()):
                if child.is_dir() and not child.name.startswith("."):
                    yield from _folders_in(child, depth - 1)
    except PermissionError:
        return
