"""The one LightningDataModule."""

from collections.abc import Iterator
from typing import Protocol, cast

import torch
from lightning import LightningDataModule

from effnet.config.augment import Preprocessing
from effnet.config.machine import Machine
from effnet.config.recipe import Recipe
from effnet.data.eval_images import eval_loader
from effnet.data.loader import Loader, Workers, choose_workers
from effnet.data.order import Clock, Layout, MicroBatch, SampleOrder
from effnet.data.progression import Progression
from effnet.data.roles import Roles
from effnet.data.train_images import StagedImages


class Learner(Protocol):
    """What the data needs to know of the LightningModule."""

    step: int

    @property
    def layout(self) -> Layout: ...


class ImageDataModule(LightningDataModule):
    """Each of Lightning's epochs runs from the module's step to the next validation."""

    def __init__(self, recipe: Recipe, machine: Machine, roles: Roles, clock: Clock, pre: Preprocessing) -> None:
        super().__init__()
        self.roles = roles
        self._machine = machine
        self._pre = pre
        self.order = SampleOrder(clock, recipe.seed, roles.train.labels, recipe.data.balance)
        self.images = StagedImages(roles.train, Progression(recipe, pre, clock.total_steps), recipe.seed)
        self._workers: Workers | None = None
        self._train_loader: Loader | None = None

    def workers_for(self, layout: Layout, device: torch.device, local_size: int) -> Workers:
        if self._workers is None:
            batch_bytes = layout.device_batch * 3 * self._pre.resolution**2
            self._workers = choose_workers(self._machine, device, local_size, batch_bytes)
        return self._workers

    @property
    def workers(self) -> Workers:
        assert self.trainer is not None
        return self.workers_for(self._learner.layout, self.trainer.strategy.root_device, self.trainer.num_devices)

    def train_dataloader(self) -> Loader:
        self._train_loader = Loader(self.images, _RestOfRound(self), self.workers, persistent=True)
        return self._train_loader

    def val_dataloader(self) -> Loader:
        assert self.trainer is not None
        split, layout = self.roles.watched.split, self._learner.layout
        return eval_loader(split, self._pre, layout.device_batch, self.workers, self.trainer.global_rank, layout.ranks)

    def teardown(self, stage: str) -> None:
        if self._train_loader is not None:
            self._train_loader.close()

    def on_exception(self, exception: BaseException) -> None:
        self.teardown("fit")

    def rest_of_round(self) -> Iterator[MicroBatch]:
        assert self.trainer is not None
        step = self._learner.step
        steps = range(step, self.order.clock.round_end(step))
        return self.order.micro_batches(steps, self._learner.layout, self.trainer.global_rank)

    @property
    def _learner(self) -> Learner:
        assert self.trainer is not None
        return cast(Learner, self.trainer.lightning_module)


class _RestOfRound:
    """Has no length on purpose: Lightning would keep the first one, and a resumed round is shorter."""

    def __init__(self, data: ImageDataModule) -> None:
        self._data = data

    def __iter__(self) -> Iterator[MicroBatch]:
        return self._data.rest_of_round()
