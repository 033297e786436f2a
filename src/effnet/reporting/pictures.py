"""Makes a run's details while its data and model are at hand: counts, worst mistakes and augmented samples."""

import base64
import io
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from PIL import Image

from effnet.config.augment import Augment, Preprocessing
from effnet.data.augment.device import DeviceAugment
from effnet.data.augment.evaluation import eval_view
from effnet.data.batch import TrainBatch
from effnet.data.joined import Images
from effnet.data.sources.imagenet import describe
from effnet.data.wording import printable
from effnet.errors import InputError
from effnet.inference.cam import activation_maps
from effnet.inference.cam_figure import overlay
from effnet.inference.scoring import Scoring
from effnet.models.card import Card, Classifier
from effnet.models.card_size import size_of
from effnet.reporting.details import Details, Mistake, Sample, count_pairs

MISTAKES, SAMPLES = 12, 16
SIDE = 192


def tally(card: Card, split: Images, scoring: Scoring) -> Details:
    params, macs = size_of(card)
    counts = count_pairs(split.labels[scoring.rows].tolist(), scoring.predicted.tolist())
    return Details(classes=_readable(card.classes), counts=counts, params=params, macs=macs)


def worst_mistakes(model: Classifier, split: Images, scoring: Scoring, names: Sequence[str]) -> list[Mistake]:
    """The wrong answers that the model was surest of, with where it saw its answer and where the true class."""
    wrong = np.flatnonzero(split.labels[scoring.rows] != scoring.predicted)
    pre, mistakes = model.card.preprocessing, []
    for at in wrong[np.argsort(-scoring.probability[wrong], kind="stable")[:MISTAKES]]:
        row, predicted = int(scoring.rows[at]), int(scoring.predicted[at])
        image, label = split.image(row), int(split.labels[row])
        mistake = Mistake(
            file=printable(os.path.relpath(split.name(row), split.root)),
            label=names[label],
            predicted=names[predicted],
            probability=float(scoring.probability[at]),
            image=_encoded(Image.fromarray(eval_view(image, pre.model_copy(update={"resolution": SIDE})))),
        )
        with suppress(InputError):  # A transformer has no map.
            maps = activation_maps(model, image, None, [predicted, label])
            if maps[0].values.size > 1:
                mistake.predicted_map, mistake.label_map = (_encoded(overlay(image, pre, each, SIDE)) for each in maps)
        mistakes.append(mistake)
    return mistakes


def augmented_samples(batch: TrainBatch, pre: Preprocessing, augment: Augment, names: Sequence[str]) -> list[Sample]:
    """What the network was given, with the normalisation undone."""
    images, partner, share = DeviceAugment(pre, augment)(
        torch.as_tensor(batch.images), torch.as_tensor(batch.draws), torch.float32
    )
    pixels = (images.permute(0, 2, 3, 1) * torch.tensor(pre.std) + torch.tensor(pre.mean)) * 255
    samples = []
    for i in np.flatnonzero(batch.weights):
        label, other = names[batch.labels[i]], names[batch.labels[int(partner[i])]]
        if share[i] < 0.995 and other != label:
            label = f"{share[i]:.0%} {label}, {1 - share[i]:.0%} {other}"
        samples.append(
            Sample(label=label, image=_encoded(Image.fromarray(pixels[i].round().clip(0, 255).byte().numpy())))
        )
    return samples


def _readable(classes: Sequence[str]) -> list[str]:
    """ImageNet has two classes called crane, and they keep their ids."""
    names = [describe(each) for each in classes]
    uses = Counter(names)
    return [printable(f"{name} ({own})" if uses[name] > 1 else name) for name, own in zip(names, classes, strict=True)]


def _encoded(image: Image.Image) -> str:
    file = io.BytesIO()
    image.resize((SIDE, SIDE), Image.Resampling.BICUBIC).save(file, "JPEG", quality=82)
    return base64.b64encode(file.getvalue()).decode()
