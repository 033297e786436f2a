"""The run in W&B: the same one after each resume, and never a reason for training to stop or wait."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self

from effnet.config.machine import Logging
from effnet.errors import Stopped
from effnet.files import write_text
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.models.card import Card
from effnet.reporting.details import Details
from effnet.reporting.published import Published
from effnet.reporting.wandb_setup import quieten_wandb
from effnet.training.plan import Plan
from effnet.training.run.folder import RunFolder
from effnet.training.run.ledger import Ledger

if TYPE_CHECKING:
    from effnet.reporting.wandb_uploads import Ending

SECONDS_TO_FINISH = 15
SLOWEST_UPLOAD = 2e6  # Bytes a second.


def is_enabled(settings: Logging) -> bool:
    return "disabled" not in (settings.wandb, os.environ.get("WANDB_MODE"))


class WandbLog:
    """A thread of its own makes the calls, in order, because some of them wait for the network."""

    def __init__(
        self, folder: RunFolder, ledger: Ledger, plan: Plan, card: Card, settings: Logging, *, alone: bool
    ) -> None:
        self._is_on = ranks.rank() == 0 and is_enabled(settings)
        self._folder, self._settings = folder, settings
        # A point of a grid, or a run of a study or search, which gives it a group and no page of its own.
        self._is_trial = alone or plan.recipe.data.tuning or bool(settings.group and not settings.report)
        self._origin = ledger.continued_from or plan.recipe.model.weights
        self._run: Any = None
        self._ending: Ending | None = None
        """Until it has been handed over."""
        # A killed run has logged steps past its checkpoint. This file remembers how far.
        self._mark, self._logged = folder.wandb / f"{ledger.wandb_id}.step", -1
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._opened = threading.Event()
        self._thread = threading.Thread(target=self._work, name="W&B", daemon=True)
        if self._is_on:
            with self._never_failing():
                self._tasks.put(self._opener(ledger, plan, card))
                self._thread.start()

    def log(self, row: dict[str, Any]) -> None:
        if self._is_on:
            self._tasks.put(partial(self._log, row))

    def conclude(self, result: dict[str, Any], published: Published, details: Details | None) -> None:
        if self._is_on:
            from effnet.reporting.wandb_uploads import Ending

            self._ending = Ending(
                self._folder, result, published, details, self._origin, self._settings.upload_images, not self._is_trial
            )
            self._tasks.put(self._send_ending)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if not self._thread.is_alive():
            return
        from effnet.training.run.wandb_start import SECONDS_TO_CONNECT, sync_command

        self._tasks.put(None)
        self._opened.wait(2 * SECONDS_TO_CONNECT)
        self._thread.join(SECONDS_TO_FINISH)
        self._is_on = False
        if self._run is None:
            return
        with self._never_failing():
            unsent, was_online = [], not self._run.offline
            try:
                self._run.finish(0 if error is None or isinstance(error, Stopped) else 1)
            except TimeoutError:
                unsent += ["--no-skip-online", self._run.sync_dir]
            if was_online and (ending := self._ending):  # Online, tables and the model need an answer from W&B.
                with self._start_run("offline", again=True) as run:
                    ending.send(run)
                    unsent.append(run.sync_dir)
            if unsent:
                say(f"W&B did not take everything in time. To upload the rest: {sync_command(*unsent)}")

    def _opener(self, ledger: Ledger, plan: Plan, card: Card) -> Callable[[], None]:
        """Imports and starts W&B's service now: the thread must do neither while data workers are forked."""
        quieten_wandb()
        import wandb

        from effnet.models.card_size import size_of
        from effnet.training.run.wandb_start import describe_run, open_run, start_run

        self._mark.parent.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            self._logged = int(self._mark.read_text())
        again = ledger.rows > 0 or self._logged >= 0
        wandb.setup()
        described = describe_run(self._folder.path.absolute().name, plan, self._settings, is_trial=self._is_trial)
        (params, macs), variant = size_of(card), plan.recipe.model.variant
        size = {"params": params, "macs": macs, "resolution": card.preprocessing.resolution}
        factors = {"depth": variant.depth, "width": variant.width} if variant else {}
        seconds = SECONDS_TO_FINISH + (0 if self._is_trial else 4 * params / SLOWEST_UPLOAD)
        self._start_run = partial(start_run, self._folder.path, described | {"id": ledger.wandb_id}, seconds)

        def open_it() -> None:
            start, offline = partial(self._start_run, again=again), self._settings.wandb == "offline"
            self._run = open_run(start, self._folder.path, ledger.wandb_id, offline=offline, is_trial=self._is_trial)
            for axis, groups in {"step": ("train", "time"), "epoch": ("val", "published")}.items():
                self._run.define_metric(axis, hidden=True)
                for group in groups:
                    self._run.define_metric(f"{group}/*", step_metric=axis)
            self._run.summary.update({f"model/{key}": value for key, value in (size | factors).items()})

        return open_it

    def _work(self) -> None:
        while task := self._tasks.get():
            if self._is_on:
                with self._never_failing():
                    task()
            self._opened.set()

    def _log(self, row: dict[str, Any]) -> None:
        if row["step"] > self._logged:
            write_text(self._mark, str(row["step"]))
            numbers = {key: value for key, value in row.items() if key != "format_version" and value is not None}
            if "time/seconds_left" in row:
                numbers["time/hours_left"] = row["time/seconds_left"] / 3600
            self._run.log(numbers, step=row["step"], commit=True)

    def _send_ending(self) -> None:
        assert self._ending is not None
        try:
            self._ending.send(self._run)
            self._ending = None
        except Exception:
            if self._run.offline:
                raise  # That of an online run is kept in an offline one when it closes.

    @contextmanager
    def _never_failing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._is_on = False
            say(f"W&B failed, and the run goes on without it. metrics.jsonl has everything. ({error})")
