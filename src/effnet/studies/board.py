"""A list of named trials in Optuna's storage, from which any number of workers take each one once."""

import random
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from filelock import FileLock
from optuna.exceptions import ExperimentalWarning, UpdateFinishedTrialError
from optuna.trial import FrozenTrial, TrialState

from effnet.errors import EffnetError, InputError, Stopped
from effnet.reporting.study_files import TRIALS_FILE

HEARTBEAT_SECONDS = 5
SILENT_SECONDS = 20
"""A trial whose worker has been silent this long is given to another, which resumes its run."""


class Storage(optuna.storages.RDBStorage):
    def __init__(self, folder: Path, url: str | None) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        warnings.filterwarnings("ignore", category=ExperimentalWarning)
        self.lock = FileLock(folder / ".storage.lock")
        """SQLite locks no rows, so without this two workers could create the tables, or take one trial, together."""
        file = folder / TRIALS_FILE
        address = url or sqlalchemy.URL.create("sqlite", database=str(file.absolute())).render_as_string()
        options = {"connect_args": {"timeout": 60}} if address.startswith("sqlite") else {"pool_pre_ping": True}
        template = address.replace("{", "{{").replace("}", "}}")
        try:
            with self.lock:
                super().__init__(template, options, heartbeat_interval=HEARTBEAT_SECONDS, grace_period=SILENT_SECONDS)
        except (ImportError, RuntimeError, sqlalchemy.exc.SQLAlchemyError) as error:
            reason = str(error.__cause__ or error).strip().splitlines()[0]  # Not the URL, which may hold a password.
            advice = "Give one like postgresql://user@host/name, and install its driver." if url else "Restore a copy."
            raise InputError(f"Cannot open {'--storage' if url else file}: {reason}\n{advice}") from None

    def agreed(self, title: str, identity: Mapping[str, Any]) -> dict[str, Any]:
        """What the first worker stored under `title`. That is `identity`, if this one is the first."""
        with self.lock:
            study = optuna.create_study(storage=self, study_name=title, direction="maximize", load_if_exists=True)
            if "identity" not in study.user_attrs:
                study.set_user_attr("identity", identity)
            return dict(study.user_attrs["identity"])


class Board:
    """Of the attempts at one name, the earliest that has not failed is the trial. All workers agree on that."""

    def __init__(
        self,
        storage: Storage,
        title: str,
        names: Sequence[str],
        sampler: Callable[[str], optuna.samplers.BaseSampler] | None = None,
        pruner: optuna.pruners.BasePruner | None = None,
        is_held: Callable[[str], bool] = lambda _name: False,
    ) -> None:
        """Each name has a `sampler` of its own, so that what it draws does not depend on who runs it.

        A name that `is_held` by a worker that has gone silent, but not died, is taken last.
        """
        self.names, self._sampler, self._is_held = names, sampler, is_held
        self._study = optuna.create_study(
            storage=storage, study_name=title, direction="maximize", pruner=pruner, load_if_exists=True
        )
        self._storage = storage
        # What failed before this command began gets another chance: the cause may have been mended.
        self._forgiven = {trial.number for trial in self._trials() if trial.state == TrialState.FAIL}
        self._spread = 1
        self._seen_running: set[int] = set()

    def settled(self) -> dict[str, FrozenTrial]:
        """The trials that are complete, pruned, or failed with an `error`, in the order of their names."""
        found = {}
        for trial in self._trials():
            failed = "error" in trial.user_attrs and trial.number not in self._forgiven
            if trial.state in (TrialState.COMPLETE, TrialState.PRUNED):
                found[_name(trial)] = trial
            elif trial.state == TrialState.FAIL and failed:
                found.setdefault(_name(trial), trial)
        return {name: found[name] for name in self.names if name in found}

    def run_one(self, run: Callable[[str, optuna.Trial], float]) -> str | None:
        """Runs a trial if one is free, and returns its name.

        An EffnetError from `run` fails it, and Stopped leaves it to be resumed.
        """
        # A Study object has one sampler, and the other threads need their own.
        study = optuna.load_study(study_name=self._study.study_name, storage=self._storage, pruner=self._study.pruner)
        ran: list[str] = []

        def objective(trial: optuna.Trial) -> float:
            taking.close()
            return self._attempt(trial, run, ran)

        with ExitStack() as taking:
            taking.enter_context(self._storage.lock)
            try:
                if self._queue_one():
                    study.optimize(objective, n_trials=1, catch=EffnetError)
            except (UpdateFinishedTrialError, ValueError) as error:
                # This worker may have been asleep for so long that another took its trial over.
                if isinstance(error, ValueError) and "Cannot tell" not in str(error):
                    raise
        return next(iter(ran), None)

    def _queue_one(self) -> bool:
        optuna.storages.fail_stale_trials(self._study)
        trials = self._trials()
        for trial in trials:
            if trial.state == TrialState.RUNNING and trial.number not in self._seen_running:
                # Optuna would wait for ever for one that was killed before its first heartbeat.
                self._storage.record_heartbeat(trial._trial_id)
                self._seen_running.add(trial.number)
        if any(trial.state == TrialState.WAITING for trial in trials):
            return True
        taken = {_name(trial) for trial in trials if trial.state != TrialState.FAIL} | self.settled().keys()
        if free := [name for name in self.names if name not in taken]:
            attempted = set(map(_name, trials))
            free.sort(key=lambda name: name in attempted and self._is_held(name))
            name = random.choice(free[: self._spread])
            self._study.enqueue_trial(_drawn_before(name, trials), {"name": name})
        return bool(free)

    def _attempt(self, trial: optuna.Trial, run: Callable[[str, optuna.Trial], float], ran: list[str]) -> float:
        name = _name(trial)
        earlier = (other for other in self._trials() if other.number < trial.number and _name(other) == name)
        if name not in self.names or any(other.state != TrialState.FAIL for other in earlier):
            self._spread *= 2  # Machines that share no lock file, and keep reaching for one name, spread out.
            raise EffnetError("Another worker was first.")
        ran.append(name)
        if self._sampler:
            trial.study.sampler = self._sampler(name)
        try:
            return run(name, trial)
        except EffnetError as error:
            if not isinstance(error, Stopped):
                trial.set_user_attr("error", str(error))
            raise

    def _trials(self) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False)


def _name(trial: FrozenTrial | optuna.Trial) -> str:
    return str(trial.user_attrs.get("name"))


def _drawn_before(name: str, trials: list[FrozenTrial]) -> dict[str, Any]:
    return {key: value for trial in trials if _name(trial) == name for key, value in trial.params.items()}
