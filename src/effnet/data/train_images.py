"""Turns a micro-batch's rows into its bytes, labels and random draws."""

import numpy as np
from torch.utils.data import Dataset

from effnet.config.augment import Augment, Preprocessing
from effnet.data.augment.device import DeviceAugment
from effnet.data.augment.worker import TrainView
from effnet.data.batch import TrainBatch
from effnet.data.decode import UnreadableImage
from effnet.data.joined import Images
from effnet.data.order import MicroBatch
from effnet.data.progression import Progression


class TrainImages(Dataset[TrainBatch]):
    def __init__(self, split: Images, pre: Preprocessing, augment: Augment, seed: int) -> None:
        self._split = split
        self._side = pre.resolution
        self._seed = seed
        self._view = TrainView(pre, augment)
        self._draws = DeviceAugment(pre, augment).draws

    def __getitem__(self, task: MicroBatch) -> TrainBatch:
        count = len(task.rows)
        batch = TrainBatch(
            step=task.step,
            index=task.index,
            images=np.zeros((count, self._side, self._side, 3), np.uint8),
            labels=self._split.labels[task.rows].astype(np.int64),
            weights=(np.arange(count) < task.counted).astype(np.float32),
            keys=np.empty(count, np.int64),
            draws=np.empty((count, self._draws), np.float32),
        )
        readable = np.ones(count, bool)
        for i, (row, position) in enumerate(zip(task.rows.tolist(), task.positions.tolist(), strict=True)):
            generator = np.random.default_rng([self._seed, 1, position])
            batch.keys[i] = generator.integers(2**63)
            batch.draws[i] = generator.random(self._draws, np.float32)
            try:
                batch.images[i] = self._view(self._split.image(row), generator)
            except UnreadableImage as error:
                batch.unreadable[self._split.name(row)], readable[i] = str(error), False
        if batch.unreadable:
            _stand_in(batch, readable)
        return batch


class StagedImages(Dataset[TrainBatch]):
    """Each task's own step gives its size, so workers may run ahead into the next stage."""

    def __init__(self, split: Images, progression: Progression, seed: int) -> None:
        self._progression = progression
        self._images = {each.steps: TrainImages(split, each.pre, each.augment, seed) for each in progression.stages}

    def __getitem__(self, task: MicroBatch) -> TrainBatch:
        return self._images[self._progression.at(task.step).steps][task]


def _stand_in(batch: TrainBatch, readable: np.ndarray) -> None:
    """A black image would disturb batch norm and mixing, so a neighbour takes its place, outside the loss."""
    batch.weights[~readable] = 0
    if readable.any():
        neighbours = np.resize(np.flatnonzero(readable), (~readable).sum())
        batch.images[~readable], batch.labels[~readable] = batch.images[neighbours], batch.labels[neighbours]
