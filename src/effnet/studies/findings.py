"""What a search or study found: study.json, its figures, and the page that shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from optuna.trial import FrozenTrial, TrialState

from effnet.files import write_json
from effnet.reporting.report import write_report
from effnet.reporting.study_files import STUDY_FILE, STUDY_FORMAT
from effnet.studies.lab import Lab
from effnet.studies.noise import mean_and_error
from effnet.studies.plots import Panel, draw

SCORE_COLUMNS = ("Ours", "Standard error", "Seeds")
ERROR_BARS = "Error bars are one standard error of the mean over seeds."


class Findings:
    def __init__(self, lab: Lab, kind: str, title: str) -> None:
        self._folder, self._writing = lab.folder, lab.writing
        self._heading = {"format_version": STUDY_FORMAT, "kind": kind, "name": lab.folder.name, "title": title}
        self.notes = [task.description() for task in lab.tasks]
        self._figures: list[dict[str, str]] = []
        self._tables: list[dict[str, Any]] = []

    def plot(self, file: str, caption: str, rows: Sequence[Sequence[Panel]]) -> None:
        with self._writing():
            draw(rows, self._folder / file)
        self.figure(file, caption)

    def figure(self, file: str, caption: str) -> None:
        self._figures.append({"file": file, "caption": caption})

    def table(self, title: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Empty columns are left out."""
        used = [n for n in range(len(columns)) if any(row[n] not in (None, "") for row in rows)]
        heads, *cells = ([row[n] for n in used] for row in (columns, *rows))
        self._tables.append({"title": title, "columns": heads, "rows": cells})

    def note_failures(self, trials: Mapping[str, FrozenTrial]) -> None:
        failed = [(name, trial.user_attrs["error"]) for name, trial in trials.items() if trial.state == TrialState.FAIL]
        if failed:
            self.notes.append(f"{len(failed)} of {len(trials)} trials failed. The same command tries them again.")
            self.table("Failed trials", ["Trial", "Why"], failed)

    def publish(self, **values: Any) -> dict[str, Any]:
        content = self._heading | {"notes": self.notes, "figures": self._figures, "tables": self._tables} | values
        with self._writing():
            write_json(self._folder / STUDY_FILE, content)
        write_report([self._folder], self._folder / "report.html")
        return content | {"folder": str(self._folder)}


def scores_of(trials: Mapping[str, FrozenTrial], names: Sequence[str]) -> list[float]:
    """Of those of the named trials that ran to their end."""
    return [trials[name].user_attrs["result"]["score"] for name in names if trials[name].state == TrialState.COMPLETE]


def score_cells(scores: Sequence[float]) -> list[float | None]:
    mean, error = mean_and_error(scores) if scores else (None, None)
    return [mean and round(mean, 2), error and round(error, 2), len(scores)]


def repeats(name: str, seeds: int) -> list[str]:
    return [f"{name}-seed{repeat}" for repeat in range(seeds)]
