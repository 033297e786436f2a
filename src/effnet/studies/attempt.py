"""One trial in the hands of one worker."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import optuna

from effnet.config.recipe import Recipe
from effnet.errors import Stopped
from effnet.studies import trial as inside
from effnet.studies.board import SILENT_SECONDS
from effnet.studies.child import Ask, Children
from effnet.studies.seats import Seat
from effnet.training.job import Job
from effnet.training.run.folder import FolderInUse, RunFolder


@dataclass(frozen=True)
class Attempt:
    trial: optuna.Trial
    folder: Path
    seat: Seat
    children: Children

    def train(self, recipe: Recipe, give_up: Callable[[int, float], bool] | None = None) -> float:
        """The run's score. `give_up` is asked along the way, with the step and the top-1."""
        work = partial(inside.train, self.job(recipe), give_up is not None)
        result = self.in_child(work, lambda look: give_up and give_up(*look))
        self.trial.set_user_attr("result", result)
        return float(result["score"])

    def job(self, recipe: Recipe) -> Job:
        return Job(recipe, self.seat.config, self.folder)

    def in_child(self, work: Callable[[Ask], Any], answer: Ask = bool) -> Any:
        with RunFolder(self.folder).writing():
            self.folder.mkdir(parents=True, exist_ok=True)
        while not self.children.stopping.is_set():
            try:
                return self.children.run(work, answer, self.folder / "train.log", self.seat.environment)
            except FolderInUse:  # Its first worker was only slow. The result will be there when that one ends.
                self.children.stopping.wait(SILENT_SECONDS)
            except inside.Pruned:
                raise optuna.TrialPruned from None
        raise Stopped
