"""One run, from its settings to its result."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback

from effnet.config.machine import Config
from effnet.data.check import find_unreadable
from effnet.data.datamodule import ImageDataModule
from effnet.data.index import DataIndex
from effnet.inference.scoring import require_readable
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.machine.placement import Placement
from effnet.models.store import read_card
from effnet.training.job import Job
from effnet.training.module import EfficientNetModule
from effnet.training.plan import Plan, build_parts, make_plan, open_training_data
from effnet.training.probe import start_from_probe
from effnet.training.run.answers import LastAnswers
from effnet.training.run.banner import announce, announce_resume
from effnet.training.run.epilogue import make_details, write_page
from effnet.training.run.folder import RunFolder
from effnet.training.run.keeper import Keeper
from effnet.training.run.ledger import Ledger
from effnet.training.run.provenance import environment
from effnet.training.run.recorder import Recorder
from effnet.training.run.result import conclude, published_scores
from effnet.training.run.resume import Stored, continuation, read_folder, require_same_on_all_ranks, require_same_run
from effnet.training.run.saver import Saver
from effnet.training.run.wandb_log import WandbLog, is_enabled
from effnet.training.trainer import build_trainer, explaining_failures, quiet_lightning


def train_on_rank(job: Job, callbacks: Sequence[Callback] = (), *, alone: bool = False) -> dict[str, Any]:
    """With `alone`, this process trains by itself on its own device, even if it is one of several."""
    with ranks.joined(job.config.machine, alone=alone) as (place, device), ExitStack() as stack:
        index, folder = open_training_data(job.recipe.data), RunFolder(job.out)
        ranks.on_first_rank(lambda: stack.enter_context(folder.locked()))
        (plan, start), logging = _starting_point(job, index, folder), job.config.logging
        if start and start.checkpoint is None:
            say(f"{folder.path} is finished. To train on: effnet train --from {folder.path} --epochs MORE")
            if logging.report and ranks.rank() == 0 and not folder.report.exists():
                write_page(folder, None)
            return start.content | {"run": str(folder.path)}
        module, data, ledger = _set_up(job, plan, folder, start.content if start else None, place, device)
        if start is None or start.checkpoint == job.source:
            _require_scored_images(plan)
        del start  # It holds a copy of the weights.
        ranks.on_first_rank(lambda: folder.start(plan.recipe))

        wandb = stack.enter_context(WandbLog(folder, ledger, plan, module.card, logging, alone=alone))
        stack.enter_context(explaining_failures(module.layout.device_batch))
        workers = data.workers_for(module.layout, device, place.local_size)
        recorder = Recorder(module, plan, folder, ledger, wandb, logging.every_steps)
        keeper = Keeper(module, plan, ledger, Saver(folder, plan, ledger, environment(device)), job.config.checkpoint)
        detailed = ranks.on_first_rank(lambda: logging.report or is_enabled(logging))
        answers = LastAnswers(module) if detailed and plan.roles.watched is plan.roles.reported else None
        own = [recorder, keeper, *([answers] if answers else [])]  # A row, then its checkpoint.
        with closing(module), closing(keeper), closing(recorder), quiet_lightning():
            keeper.left_out(start_from_probe(module, plan.roles.train, device, workers))
            trainer = build_trainer(place, device, [*own, *callbacks])
            if module.step > ledger.validated_step and plan.clock.ends_round(module.step):
                trainer.validate(module, data, verbose=False)
            if module.step < plan.clock.total_steps:
                trainer.fit(module, data)
            keeper.finish()
        end = conclude(plan, module, folder, ledger, device, workers, answers)
        if detailed and ranks.rank() == 0:
            details = make_details(end, module, data, device, with_pictures=logging.report or logging.upload_images)
            if logging.report:
                write_page(folder, details)
            wandb.conclude(end.result, published_scores(plan), details)
        return end.result


def _starting_point(job: Job, index: DataIndex, folder: RunFolder) -> tuple[Plan, Stored | None]:
    # Rank 0 reads for all, so the machines need not share a disk.
    stored = ranks.on_first_rank(lambda: read_folder(folder))
    plan = make_plan(job.recipe, index, job.config.machine, stored.content if stored else None)
    require_same_on_all_ranks(plan)
    if stored:
        require_same_run(folder, stored.content, plan, continuing=job.source is not None)
        if path := stored.checkpoint:
            ranks.on_first_rank(lambda: folder.promote(path))
    elif source := job.source:
        stored = Stored(ranks.on_first_rank(lambda: continuation(source, plan)), source)
    return plan, stored


def _set_up(
    job: Job, plan: Plan, folder: RunFolder, checkpoint: dict[str, Any] | None, place: Placement, device: torch.device
) -> tuple[EfficientNetModule, ImageDataModule, Ledger]:
    module, data = _restore(plan, job.config, checkpoint)
    module.size_for(device, place.local_size)
    announce(plan, module, folder, device)
    if checkpoint is None:
        return module, data, Ledger()
    announce_resume(checkpoint, module.sizing, environment(device))
    return module, data, Ledger(**checkpoint["ledger"])


def _restore(
    plan: Plan, config: Config, checkpoint: dict[str, Any] | None
) -> tuple[EfficientNetModule, ImageDataModule]:
    if checkpoint is None:
        return build_parts(plan, config.machine)
    module, data = build_parts(plan, config.machine, read_card(checkpoint["card"], Path("the checkpoint")))
    for kind, network in module.networks.items():
        network.load_state_dict(checkpoint["weights"].get(kind, checkpoint["weights"]["raw"]))
    module.on_load_checkpoint(checkpoint)
    return module, data


def _require_scored_images(plan: Plan) -> None:
    """Now, and not after days of training."""
    for scored in {each.name: each for each in (plan.roles.watched, plan.roles.reported)}.values():
        if not scored.from_training_images:
            split = plan.index.splits[scored.name]
            own = find_unreadable(split, np.arange(ranks.rank(), len(split), ranks.size()))
            require_readable({str(row): why for some in ranks.gather(own) for row, why in some.items()}, scored.name)
