"""What searches and studies share: a folder, a storage, a training task, and workers that run trials."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.trial import TrialState

from effnet.config.layers import changed, differences
from effnet.config.recipe import Recipe
from effnet.errors import EffnetError, InputError, Stopped
from effnet.files import require_format
from effnet.machine.console import say
from effnet.machine.placement import Placement, announced_placement
from effnet.machine.signals import handling_stop
from effnet.reporting.report import is_foreign
from effnet.reporting.study_files import STUDY_FORMAT
from effnet.studies.attempt import Attempt
from effnet.studies.board import Board, Storage
from effnet.studies.child import Children
from effnet.studies.request import Request
from effnet.studies.seats import Seat, take_seats
from effnet.studies.task import Task
from effnet.training.job import run_folder
from effnet.training.run.folder import RunFolder

SECONDS_BETWEEN_LOOKS = 1
MOST_FAILURES_IN_A_ROW = 5


Runner = Callable[[str, Attempt], float]


class Lab:
    def __init__(self, name: str, request: Request, tasks: Sequence[Task], *, keep_weights: bool) -> None:
        self.tasks, self._request, self._keep_weights = tasks, request, keep_weights
        self.folder = run_folder(Recipe(name=f"{name}-{request.size}"), request.out)
        if (files := RunFolder(self.folder)).recipe.exists() or is_foreign(files.report):
            raise InputError(f"{self.folder} holds a single run, or a report.html of yours. Choose another --out.")
        name, config = self.folder.resolve().name, tasks[0].config
        self._title = name if request.storage else "trials"  # A folder with its own storage may be renamed.
        if (announced_placement() or Placement()).nodes > 1 and not request.storage:
            raise InputError("Several machines cannot safely share a file. Give them a database with --storage URL.")
        config = changed(config, {"logging.group": config.logging.group or name, "logging.report": False})
        self._seats = take_seats(config, request.devices_per_trial)
        self._children = Children(preload=not self._seats[0].on_gpu)
        self._retired: list[Seat] = []

    def open(self, settings: Mapping[str, Any]) -> None:
        """Joins the trials that are stored. Their recipe, data and `settings` must be those of this command."""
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
        return Board(self._storage, f"{self._title}/{part}", names, is_held=self._is_held, **how)

    def run(self, boards: Sequence[Board], runner: Runner) -> None:
        """Returns once every trial is settled, whichever workers ran them."""
        with handling_stop(self._children.stop), self.writing(), ThreadPoolExecutor(len(self._seats)) as pool:
            for worker in [pool.submit(self._work, boards, runner, seat) for seat in self._seats]:
                worker.result()
        if self._children.stopping.is_set():
            raise Stopped("Stopped, with every finished trial kept. Run the same command to continue.")
        if not self._all_settled(boards):
            raise EffnetError("Every device has failed several trials in a row. The same command tries them again.")

    @contextmanager
    def writing(self) -> Iterator[None]:
        with RunFolder(self.folder).writing():
            try:
                yield
            except (optuna.exceptions.StorageInternalError, sqlalchemy.exc.DBAPIError) as error:
                reason = getattr(error.__cause__ or error, "orig", error.__cause__ or error)
                raise EffnetError(f"The trials' storage failed: {reason}\nThe same command continues.") from None

    def folder_of(self, name: str) -> Path:
        return self.folder / "trials" / name

    def _is_held(self, name: str) -> bool:
        return self.folder_of(name).is_dir() and RunFolder(self.folder_of(name)).is_in_use()

    def _work(self, boards: Sequence[Board], runner: Runner, seat: Seat) -> None:
        def attempt(name: str, trial: optuna.Trial) -> float:
            return runner(name, Attempt(trial, self.folder_of(name), seat, self._children))

        failures_in_a_row = 0
        try:
            while not self._children.stopping.is_set() and not self._all_settled(boards):
                board, name = next(((each, name) for each in boards if (name := each.run_one(attempt))), (None, ""))
                if board and (trial := board.settled().get(name)):
                    self._tell_of(name, trial, boards)
                    failures_in_a_row = failures_in_a_row + 1 if trial.state == TrialState.FAIL else 0
                elif not board:
                    self._children.stopping.wait(SECONDS_BETWEEN_LOOKS)
                # A broken GPU fails trials much faster than the others train them.
                if failures_in_a_row >= MOST_FAILURES_IN_A_ROW and len(self._retired) + 1 < len(self._seats):
                    say(f"One device failed {failures_in_a_row} trials in a row, and takes no more.")
                    self._retired.append(seat)
                    return
        except BaseException:
            self._children.stop()
            raise

    def _all_settled(self, boards: Sequence[Board]) -> bool:
        trials = [trial for board in boards for trial in board.settled().values()]
        total = sum(len(board.names) for board in boards)
        errors = [trial.user_attrs["error"] for trial in trials if trial.state == TrialState.FAIL]
        if len(errors) == len(trials) >= MOST_FAILURES_IN_A_ROW * len(self._seats) or 2 * len(errors) > total:
            raise EffnetError(
                f"{len(errors)} of {len(trials)} trials have failed. The same command tries them again. {errors[-1]}"
            )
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
