"""Class activation maps (Zhou et al. 2016): where in an image a model found a class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from effnet.data.augment.evaluation import eval_view
from effnet.data.index import match_classes
from effnet.data.sources.imagenet import describe
from effnet.data.wording import some
from effnet.errors import InputError, suggest
from effnet.inference.predict import network_input, not_finite
from effnet.models.card import Classifier


@dataclass(frozen=True)
class ActivationMap:
    values: np.ndarray
    """[H, W] over the crop that the model saw. After pooling and a linear layer, their mean is logit minus bias."""
    label: str
    probability: float


def activation_map(model: Classifier, image: Image.Image, file: str | None, target: int | None) -> ActivationMap:
    """The map of class `target`, or of the most probable class."""
    return activation_maps(model, image, file, [target])[0]


@torch.inference_mode(False)
def activation_maps(
    model: Classifier, image: Image.Image, file: str | None, targets: Sequence[int | None]
) -> list[ActivationMap]:
    """One pass through the network serves all the classes."""
    network = model.network
    with torch.no_grad():
        inputs = network_input(model, [eval_view(image, model.card.preprocessing)])
        features = network.forward_features(inputs)  # type: ignore[operator]
    if features.ndim != 4 or features.shape[1] != network.num_features:
        raise InputError(f"{model.card.architecture} ends in no convolutional feature map, so it has no such map.")
    with torch.enable_grad():
        logits = network.forward_head(features.requires_grad_())[0]  # type: ignore[operator]
        if not logits.isfinite().all():
            raise InputError(not_finite(file))
        classes = [int(logits.argmax()) if target is None else target for target in targets]
        gradients = [torch.autograd.grad(logits[each], features, retain_graph=True)[0] for each in classes]
    maps, probabilities = [], logits.detach().softmax(0)
    for each, gradient in zip(classes, gradients, strict=True):
        # Summed over positions, this is the class's row of the linear layer. It also serves heads with more layers.
        values = (gradient.sum((2, 3), keepdim=True) * features.detach()).sum(1)[0]
        maps.append(ActivationMap(values.cpu().numpy(), model.card.classes[each], float(probabilities[each])))
    return maps


def find_class(label: str, classes: Sequence[str], model_name: str) -> int:
    """By its own name, or by the readable name of a WordNet id."""
    readable = [describe(each) for each in classes]
    if (position := match_classes([label], classes)[0]) >= 0:
        return int(position)
    matches = [each for each, name in zip(classes, readable, strict=True) if name.casefold() == label.casefold()]
    if len(matches) > 1:
        raise InputError(f"{model_name} has several classes called '{label}'. Choose one of {some(matches)}.")
    if not matches:
        raise InputError(f"{model_name} has no class '{label}'. {suggest(label, readable)}")
    return classes.index(matches[0])
