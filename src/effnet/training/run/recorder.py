"""Writes one row for each logged step to metrics.jsonl, to W&B and to the screen."""

import json
import os
from dataclasses import asdict
from typing import Any

from lightning import Callback, LightningModule, Trainer

from effnet.files import atomic_write
from effnet.machine import ranks
from effnet.training.module import EfficientNetModule
from effnet.training.plan import Plan
from effnet.training.run.folder import RUN_FORMAT, RunFolder
from effnet.training.run.ledger import Ledger
from effnet.training.run.progress import Display, Meter, memory_gib
from effnet.training.run.result import published_scores
from effnet.training.run.wandb_log import WandbLog
from effnet.training.schedule import learning_rate


class Recorder(Callback):
    def __init__(
        self,
        module: EfficientNetModule,
        plan: Plan,
        folder: RunFolder,
        ledger: Ledger,
        wandb: WandbLog,
        every_steps: int,
    ) -> None:
        self._module, self._plan, self._folder, self._ledger = module, plan, folder, ledger
        self._wandb, self._every_steps = wandb, every_steps
        self._meter, self._display = Meter(module.progression), Display(plan.clock, "demo " if plan.is_demo else "")
        # Accuracy on training images is not to be set against a published score.
        published = {} if plan.roles.watched.name == "train" else published_scores(plan).scores
        self._target = {f"published/{key}": value for key, value in published.items()}
        ranks.on_first_rank(self._drop_rows_after_checkpoint)

    def on_train_epoch_start(self, trainer: Trainer, _module: LightningModule) -> None:
        self._meter.resume()

    def on_train_batch_end(self, trainer: Trainer, _module: LightningModule, _out: Any, batch: Any, _i: int) -> None:
        module, layout = self._module, self._module.layout
        self._meter.batch_arrived(module.batch_arrived_at)
        self._meter.batch_done(layout.batch / layout.accumulation, batch.step + (batch.index + 1) / layout.accumulation)
        if ranks.rank() == 0:
            self._display.tick(module.step, self._meter.pace())
        # At the end of a round the row waits for the validation scores, so that no step has two.
        if module.step > batch.step and not (module.step % self._every_steps or module.clock.ends_round(module.step)):
            self._record({})

    def on_validation_end(self, trainer: Trainer, _module: LightningModule) -> None:
        pace = self._meter.pace()
        row = self._record(
            {"val/split": self._plan.roles.watched.name, **self._module.validation_row(), **self._target}
        )
        self._display.validated(row, pace)

    def close(self) -> None:
        self._display.close()

    def _record(self, validation: dict[str, Any]) -> dict[str, Any]:
        module, pace = self._module, self._meter.pace()
        tallies = module.state.read_tallies()
        row = {
            "format_version": RUN_FORMAT,
            **({"demo": True} if self._plan.is_demo else {}),
            "step": module.step,
            "epoch": round(module.clock.epoch_at(module.step), 4),
            "train/loss": tallies["loss_sum"] / tallies["loss_steps"] if tallies["loss_steps"] else None,
            "train/lr": learning_rate(max(0, module.step - 1), module.recipe, module.clock),
            "train/grad_norm": tallies["grad_norm"],
            "train/skipped_steps": int(tallies["skipped"]),
            "train/resolution": module.resolution,
            **validation,
            **({f"time/{name}": round(value, 3) for name, value in asdict(pace).items()} if pace else {}),
            "time/memory_gib": memory_gib(module.device),
        }
        for name in ("loss_sum", "loss_steps"):
            module.state.tallies[name].zero_()
        self._meter.new_window()
        self._ledger.rows += 1
        if ranks.rank() == 0:
            with self._folder.writing(), self._folder.metrics.open("ab") as file:
                file.write(json.dumps(row, allow_nan=False).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())  # A checkpoint that counts this row may follow at once.
            self._wandb.log(row)
        return row

    def _drop_rows_after_checkpoint(self) -> None:
        path = self._folder.metrics
        with self._folder.writing():
            lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
            with atomic_write(path) as file:
                file.writelines(lines[: self._ledger.rows])
