"""Keeps a run safe: the ranks agree, about once a second, on whether to save, stop or give up."""

import math
import time
from contextlib import ExitStack
from typing import Any, NamedTuple, cast

from lightning import Callback, LightningModule, Trainer

from effnet.config.machine import Checkpoint
from effnet.data.batch import Batch, TrainBatch
from effnet.data.wording import printable
from effnet.errors import Diverged, InputError, Stopped
from effnet.inference.scoring import require_readable
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.machine.signals import handling_stop
from effnet.training.module import EfficientNetModule
from effnet.training.plan import Plan
from effnet.training.run.ledger import Ledger
from effnet.training.run.saver import Saver, chosen_weights
from effnet.training.step.state import MOST_SKIPS_IN_A_ROW

SECONDS_BETWEEN_POLLS = 1.0
MOST_NAMED_AT_ONCE = 20


class _Report(NamedTuple):
    asked_to_stop: bool
    save_is_due: bool
    seconds_per_batch: float
    unreadable: dict[str, str]


class Keeper(Callback):
    def __init__(self, module: EfficientNetModule, plan: Plan, ledger: Ledger, saver: Saver, when: Checkpoint) -> None:
        self._module, self._plan, self._ledger, self._saver, self._when = module, plan, ledger, saver, when
        self._deferral: ExitStack | None = None
        self._asked_to_stop = self._save_is_due = False
        self._unreadable: dict[str, str] = {}
        self._skipped = int(module.state.read_tallies()["skipped"])
        self._batches, self._batches_per_poll, self._last_poll = 0, 1, time.monotonic()

    def on_fit_start(self, trainer: Trainer, _module: LightningModule) -> None:
        self._before_compiling()

    def on_train_batch_start(self, trainer: Trainer, _module: LightningModule, batch: Any, _i: int) -> None:
        if batch.index == 0 and self._module.progression.changes_at(batch.step):
            self._before_compiling()

    def on_train_batch_end(self, trainer: Trainer, _module: LightningModule, _out: Any, batch: Any, _i: int) -> None:
        module = self._module
        between_steps = cast(TrainBatch, batch).index == module.layout.accumulation - 1
        ends_stage, ends_round = module.progression.changes_at(module.step), module.clock.ends_round(module.step)
        self._count(batch, poll=between_steps and (self._save_is_due or ends_stage or ends_round))
        if between_steps and (self._save_is_due or ends_stage) and not ends_round:
            self._save()

    def on_validation_batch_end(
        self, trainer: Trainer, _module: LightningModule, _out: Any, batch: Any, _i: int, dataloader_idx: int = 0
    ) -> None:
        if not self._plan.roles.watched.from_training_images:
            require_readable(batch.unreadable, self._plan.roles.watched.name)
        self._count(batch, poll=True)

    def on_validation_end(self, trainer: Trainer, _module: LightningModule) -> None:
        module, ledger = self._module, self._ledger
        ledger.validated_step = module.step
        if self._plan.roles.selects and self._plan.recipe.selection.checkpoint == "best":
            score = module.scores[chosen_weights(module, self._plan)]["top1"]
            if is_best := ledger.best_score is None or score >= ledger.best_score:
                ledger.best_score = score
        else:
            is_best = module.step == module.clock.total_steps
        self._save(as_best=is_best)

    def left_out(self, unreadable: dict[str, str]) -> None:
        """Names and counts images that could not be read. All ranks must be given the same."""
        by_name = {self._plan.short_name(name): printable(why) for name, why in sorted(unreadable.items())}
        new = {name: why for name, why in by_name.items() if name not in self._ledger.unreadable}
        self._ledger.unreadable |= new
        for why in list(new.values())[:MOST_NAMED_AT_ONCE]:
            say(f"Left out: {why}")
        share, images = self._plan.recipe.data.max_unreadable, len(self._plan.index.splits["train"])
        if len(self._ledger.unreadable) > math.ceil(share * images):
            raise InputError(
                f"{len(self._ledger.unreadable):,} of the {images:,} training images could not be read, which is more "
                f"than data.max_unreadable ({100 * share:g}%). `effnet check` lists them all. The last checkpoint, "
                "if any, is intact. The same command continues from it once the disk is back, or with a higher "
                "data.max_unreadable. If you repair or remove images, that is other data: continue with --from."
            )

    def finish(self) -> None:
        """After the last validation: waits for the disk, and honours a request that came meanwhile."""
        ranks.together(self._saver.wait)
        self.close()
        if any(ranks.gather(self._asked_to_stop)):
            raise Stopped("Stopped after the last step. Run the same command to score the model.")

    def close(self) -> None:
        self._saver.close()
        self._stop_deferring()

    def _before_compiling(self) -> None:
        """A stage's first pass may compile for minutes. All is saved by then, so a stop need not wait for it."""
        ranks.together(self._saver.wait)
        self._stop_deferring()

    def _stop_deferring(self) -> None:
        if self._deferral is not None:
            self._deferral.close()
            self._deferral = None

    def _ask_to_stop(self, _number: int) -> None:
        self._asked_to_stop = True

    def _save(self, *, as_best: bool = False) -> None:
        self._saver.save(self._module, as_best=as_best)
        self._save_is_due = False

    def _count(self, batch: Batch, *, poll: bool) -> None:
        if self._deferral is None:  # From here on there is work to lose.
            self._deferral = ExitStack()
            self._deferral.enter_context(handling_stop(self._ask_to_stop))
        self._unreadable |= batch.unreadable
        self._batches += 1
        if poll or self._batches >= self._batches_per_poll:
            self._poll()

    def _poll(self) -> None:
        """The one place where the loop waits for the GPU or talks to other ranks between logged steps."""
        tallies = self._module.state.read_tallies()
        reports = ranks.together(self._report)
        self._unreadable = {}
        # All ranks work this out from the same reports, so they poll again at the same batch.
        slowest = max(1e-6, *(report.seconds_per_batch for report in reports))
        self._batches_per_poll = min(2 * self._batches_per_poll, max(1, int(SECONDS_BETWEEN_POLLS / slowest)))
        self._batches, self._last_poll = 0, time.monotonic()
        self._save_is_due = reports[0].save_is_due
        self._note_skips(tallies)
        self.left_out({name: why for report in reports for name, why in report.unreadable.items()})
        if any(report.asked_to_stop for report in reports):
            self._save()
            ranks.together(self._saver.wait)
            raise Stopped(f"Stopped and saved at step {self._module.step:,}. Run the same command to continue.")

    def _report(self) -> _Report:
        self._saver.raise_if_failed()
        due = self._saver.seconds_since_save >= 60 * self._when.every_minutes
        return _Report(self._asked_to_stop, due, (time.monotonic() - self._last_poll) / self._batches, self._unreadable)

    def _note_skips(self, tallies: dict[str, float]) -> None:
        if tallies["skips_in_a_row"] >= MOST_SKIPS_IN_A_ROW:
            first = self._module.step - int(tallies["skips_in_a_row"]) + 1
            raise Diverged(
                f"{MOST_SKIPS_IN_A_ROW} steps in a row, from step {first:,}, were not finite, so the run has stopped. "
                + Diverged.ADVICE
            )
        if tallies["skipped"] > self._skipped:
            self._skipped = int(tallies["skipped"])
            say(f"Skipped a step that was not finite, before step {self._module.step:,} ({self._skipped:,} so far).")
