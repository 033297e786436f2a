"""Keeps each image's answer from the last validation, where that is also the run's result."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from effnet.data.batch import PADDING
from effnet.inference.scoring import Scoring
from effnet.machine import ranks
from effnet.training.module import EfficientNetModule


class LastAnswers(Callback):
    """So that the report does not have those images scored a second time."""

    def __init__(self, module: EfficientNetModule) -> None:
        self._module = module
        self._hooks = ExitStack()
        self._logits: dict[str, Tensor] = {}
        self._batches: dict[str, list[list[np.ndarray]]] = {kind: [] for kind in module.networks}

    def on_validation_start(self, trainer: Trainer, _module: LightningModule) -> None:
        if self._module.step == self._module.clock.total_steps:
            for kind, network in self._module.networks.items():
                self._hooks.enter_context(network.register_forward_hook(partial(self._keep, kind)))

    def on_validation_batch_end(
        self, trainer: Trainer, _module: LightningModule, _out: Any, batch: Any, _i: int, dataloader_idx: int = 0
    ) -> None:
        for kind, logits in self._logits.items():
            best, real = logits.topk(1).indices, (batch.labels != PADDING).cpu()
            columns = torch.as_tensor(batch.rows), best[:, 0], logits.softmax(1).gather(1, best)[:, 0]
            self._batches[kind].append([column.cpu()[real].numpy() for column in columns])

    def on_validation_end(self, trainer: Trainer, _module: LightningModule) -> None:
        self._hooks.close()
        self._logits = {}

    def scoring(self, kind: str) -> Scoring | None:
        """Of the `raw` or the `ema` weights. All ranks call it."""
        batches = [batch for own in ranks.gather(self._batches[kind]) for batch in own]
        if not batches:  # A report must not fail a run, whatever validation comes to do with its networks.
            return None
        columns = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
        rows, predicted, probability = (column[np.argsort(columns[0])] for column in columns)
        return Scoring(self._module.scores[kind], rows, predicted, probability, {})

    def _keep(self, kind: str, _network: object, _inputs: object, logits: Tensor) -> None:
        self._logits[kind] = logits.float()
