"""What searches and studies share: a folder, a storage, a training task, and workers that run trials."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import TrialState

from effnet.config.layers import changed, differences
from effnet.config.recipe import Recipe
from effnet.errors import EffnetError, InputError, Stopped
from effnet.files import require_format
from effnet.machine.console import say
from effnet.machine.signals import handling_stop
from effnet.studies import trial as inside
from effnet.studies.bases import STUDY_FORMAT
from effnet.studies.board import Board, Storage
from effnet.studies.child import Ask, Children
from effnet.studies.request import Request
from effnet.studies.seats import Seat, take_seats
from effnet.studies.task import Task
from effnet.training.job import Job, run_folder
from effnet.training.run.folder import FolderInUse, RunFolder

SECONDS_BETWEEN_LOOKS = 1
MOST_FAILURES_AT_THE_START = 5


@dataclass(frozen=True)
class Attempt:
    """One trial in the hands of one worker."""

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
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            return self.children.run(work, answer, self.folder / "train.log", self.seat.environment)
        except FolderInUse:  # Its first worker was only slow, and will notice at its next look.
            time.sleep(SECONDS_BETWEEN_LOOKS)
            raise Stopped from None
        except inside.Pruned:
            raise optuna.TrialPruned from None


Runner = Callable[[str, Attempt], float]


class Lab:
    def __init__(self, name: str, request: Request, tasks: Sequence[Task], *, keep_weights: bool) -> None:
        self.tasks, self._request, self._keep_weights = tasks, request, keep_weights
        self.folder = run_folder(Recipe(name=f"{name}-{request.size}"), request.out)
        self._title = self.folder.resolve().name
        config = tasks[0].config
        config = changed(config, {"logging.group": config.logging.group or self._title, "logging.report": False})
        self._seats = take_seats(config, request.devices_per_trial)
        self._children = Children(preload=not self._seats[0].on_gpu)

    def open(self, settings: Mapping[str, Any]) -> None:
        """Joins the trials that are stored. Their recipe, data and `settings` must be those of this command."""
        if (self.folder / "recipe.yaml").exists():
            raise InputError(f"{self.folder} holds a single run. Choose another --out.")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._storage = Storage(self.folder, self._request.storage)
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}. Choose another --out.") from None
        fingerprints = [task.index.fingerprint for task in self.tasks]
        own = {**settings, "data": fingerprints}
        recipe = self.tasks[0].recipe
        identity = {"format_version": STUDY_FORMAT, "recipe": recipe.model_dump(mode="json"), "settings": own}
        stored = self._storage.agreed(self._title, identity)
        require_format(stored["format_version"], STUDY_FORMAT, self.folder)
        changes = differences(Recipe.model_validate(stored["recipe"]), recipe)
        changes |= {key: (old, own[key]) for key in own if (old := stored["settings"].get(key)) != own[key]}
        if changes:
            lines = "".join(f"\n  {key}: {old} -> {new}" for key, (old, new) in changes.items())
            raise InputError(f"{self.folder} holds trials that differ from these:{lines}\nChoose another --out.")

    def board(self, part: str, names: Sequence[str], **how: Any) -> Board:
        return Board(self._storage, f"{self._title}/{part}", names, **how)

    def run(self, boards: Sequence[Board], runner: Runner) -> None:
        """Returns once every trial is settled, whichever workers ran them."""
        with handling_stop(self._children.stop), ThreadPoolExecutor(len(self._seats)) as pool:
            for worker in [pool.submit(self._work, boards, runner, seat) for seat in self._seats]:
                worker.result()
        if self._children.stopping.is_set():
            raise Stopped("Stopped, with every finished trial kept. Run the same command to continue.")

    def folder_of(self, name: str) -> Path:
        return self.folder / "trials" / name

    def _work(self, boards: Sequence[Board], runner: Runner, seat: Seat) -> None:
        def attempt(name: str, trial: optuna.Trial) -> float:
            return runner(name, Attempt(trial, self.folder_of(name), seat, self._children))

        try:
            while not self._children.stopping.is_set() and not self._all_settled(boards):
                board, name = next(((each, name) for each in boards if (name := each.run_one(attempt))), (None, ""))
                if board and (trial := board.settled().get(name)):
                    self._tell_of(name, trial, boards)
                elif not board:
                    self._children.stopping.wait(SECONDS_BETWEEN_LOOKS)
        except BaseException:
            self._children.stop()
            raise

    def _all_settled(self, boards: Sequence[Board]) -> bool:
        trials = [trial for board in boards for trial in board.settled().values()]
        total = sum(len(board.names) for board in boards)
        errors = [trial.user_attrs["error"] for trial in trials if trial.state == TrialState.FAIL]
        if len(errors) == len(trials) >= min(total, MOST_FAILURES_AT_THE_START):
            raise EffnetError(f"Every trial so far has failed, and the same command tries them again. {errors[-1]}")
        return len(trials) == total

    def _tell_of(self, name: str, trial: optuna.trial.FrozenTrial, boards: Sequence[Board]) -> None:
        if trial.state == TrialState.FAIL:
            outcome = f"failed: {trial.user_attrs['error']} See {self.folder_of(name) / 'train.log'}"
        else:
            outcome = "pruned" if trial.state == TrialState.PRUNED else f"{trial.user_attrs['result']['score']:.2f}"
            if not self._keep_weights:
                RunFolder(self.folder_of(name)).discard_weights()
        durations = [each.duration or timedelta() for board in boards for each in board.settled().values()]
        done, total = len(durations), sum(len(board.names) for board in boards)
        left = sum(durations, timedelta()) / done * (total - done) / len(self._seats)
        say(f"{done}/{total}  {name}: {outcome}  (about {timedelta(seconds=round(left.total_seconds()))} left)")
