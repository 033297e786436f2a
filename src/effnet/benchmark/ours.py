"""Our side of the training cases: the code that `effnet train` runs."""

import tempfile
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from effnet.benchmark.case import Case, Stopwatch, Timing
from effnet.config.machine import Config
from effnet.data.augment.device import DeviceAugment
from effnet.data.loader import Loader
from effnet.machine.device import DTYPES, claim_device
from effnet.training.job import Job
from effnet.training.module import EfficientNetModule
from effnet.training.plan import build_parts, make_plan, open_training_data
from effnet.training.train import train_on_rank


def time_step(case: Case) -> Timing:
    """Augmentation, forward, backward, optimizer and EMA, on bytes that are on the device already."""
    module, loader, device = _parts(case)
    batch = next(iter(loader)).to(device)
    loader.close()
    module.to(device).on_train_start()
    images = batch.images.clone()

    def step() -> None:
        batch.images.copy_(images)
        module.accumulate(batch)
        module.finish_step()

    return Stopwatch(case.seconds, case.batch, device).time(step).timing(module.route, module.state.exchange.nbytes)


def time_input(case: Case) -> Timing:
    """From files to augmented, normalised images on the device."""
    module, loader, device = _parts(case)
    augment, batches = DeviceAugment(module.card.preprocessing, module.recipe.augment), iter(loader)

    def deliver() -> None:
        batch = next(batches).to(device)
        augment(batch.images, torch.as_tensor(batch.draws), DTYPES[module.precision])

    return Stopwatch(case.seconds, case.batch, device, case.workers).time(deliver).timing()


def time_training(case: Case) -> Timing:
    """A real run, logging and all, from files to updated weights. It is broken off once it has been timed."""
    timer = _Timer(Stopwatch(case.seconds, case.batch, claim_device(case.machine, 0, 1), case.workers))
    config = Config.model_validate({"machine": case.machine, "logging": {"wandb": "offline"}})
    with tempfile.TemporaryDirectory(prefix="effnet-") as folder:
        try:
            train_on_rank(Job(case.recipe, config, Path(folder)), [timer])
        except _Timed as timed:
            return timed.timing
    raise AssertionError("an endless run ended")


class _Timed(Exception):
    def __init__(self, timing: Timing) -> None:
        self.timing = timing


class _Timer(Callback):
    def __init__(self, stopwatch: Stopwatch) -> None:
        self._stopwatch = stopwatch

    def on_train_batch_end(self, trainer: Trainer, module: LightningModule, _out: Any, _batch: Any, _i: int) -> None:
        self._stopwatch.tick()
        if self._stopwatch.done:
            raise _Timed(self._stopwatch.timing(str(module.route)))


def _parts(case: Case) -> tuple[EfficientNetModule, Loader, torch.device]:
    device = claim_device(case.machine, 0, 1)
    recipe = case.recipe
    module, data = build_parts(make_plan(recipe, open_training_data(recipe.data), case.machine), case.machine)
    module.size_for(device, 1)
    tasks = data.order.micro_batches(range(module.clock.total_steps), module.layout, 0)
    return module, Loader(data.images, tasks, data.workers_for(module.layout, device, 1), persistent=True), device
