"""Scores one model on one split, in float32, over all ranks."""

from dataclasses import dataclass

import numpy as np
import torch

from effnet.data.batch import PADDING
from effnet.data.loader import Workers
from effnet.data.roles import Scored
from effnet.errors import InputError
from effnet.inference.forward import split_outputs
from effnet.inference.scores import Accuracy
from effnet.machine import ranks
from effnet.models.card import Classifier

MOST_NAMED = 10


@dataclass(frozen=True)
class Scoring:
    scores: dict[str, float]
    rows: np.ndarray
    """The rows of the split that were scored, in order."""
    predicted: np.ndarray
    probability: np.ndarray
    unreadable: dict[str, str]


@torch.inference_mode()
def score(
    model: Classifier, scored: Scored, device: torch.device, workers: Workers, *, candidates: bool = False
) -> Scoring:
    pre = model.card.preprocessing
    network = model.on(device).network
    accuracy = Accuracy(len(model.card.classes)).to(device)
    rows, labels, predicted, probability = [], [], [], []
    unreadable: dict[str, str] = {}
    title = f"Scoring {scored.name}"
    for batch, logits in split_outputs(network, scored.split, pre, device, workers, title, candidates=candidates):
        accuracy.update(logits, batch.labels)
        best = logits.topk(1).indices
        rows.append(torch.as_tensor(batch.rows))
        labels.append(batch.labels.clone())  # A view would keep the worker's shared memory open.
        predicted.append(best[:, 0])
        probability.append(logits.softmax(1).gather(1, best)[:, 0])
        unreadable |= batch.unreadable
    real = torch.cat(labels).cpu() != PADDING
    own = [torch.cat(parts).cpu()[real].numpy() for parts in (rows, predicted, probability)]
    everyone = ranks.gather((own, unreadable))
    unreadable = {name: reason for _, some in everyone for name, reason in some.items()}
    if not scored.from_training_images:
        require_readable(unreadable, scored.name)
    columns = [np.concatenate(parts) for parts in zip(*(own for own, _ in everyone), strict=True)]
    all_rows, all_predicted, all_probability = (column[np.argsort(columns[0])] for column in columns)
    return Scoring(accuracy.scores(), all_rows, all_predicted, all_probability, unreadable)


def require_readable(unreadable: dict[str, str], split_name: str) -> None:
    if unreadable:
        reasons = "\n".join(sorted(unreadable.values())[:MOST_NAMED])
        raise InputError(
            f"{len(unreadable):,} of the {split_name} images cannot be read, and a score needs them all:\n{reasons}"
        )
