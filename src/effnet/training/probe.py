"""A linear probe: the classifier fitted to features that the pretrained network computes once."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from effnet.data.batch import PADDING
from effnet.data.joined import Images
from effnet.data.loader import Workers
from effnet.data.order import class_weights
from effnet.errors import InputError
from effnet.inference.forward import split_outputs
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.models.stages import head_of
from effnet.training.module import EfficientNetModule

PENALTY = 10.0
"""On the squared weights of standardised features, against the loss summed over images."""
ITERATIONS = 100


def start_from_probe(
    module: EfficientNetModule, images: Images, device: torch.device, workers: Workers
) -> dict[str, str]:
    """Fits a classifier that is still all zeros, if the recipe says so. Returns the images that could not be read."""
    recipe, network = module.recipe, module.state.ema
    if recipe.model.head != "probe" or module.step or any(parameter.any() for parameter in head_of(network).values()):
        return {}
    if not isinstance(network.get_classifier(), nn.Linear):  # type: ignore[operator]
        if not module.clock.total_steps:
            raise InputError(f"{module.card.architecture} does not end in one linear layer, so it cannot be probed.")
        return {}
    rows = _even_sample(images.labels, recipe.model.probe_images, recipe.seed)
    say(f"Probe:    fitting the classifier to the features of {len(rows):,} images")
    module.to(device)
    parts = ranks.gather(_features(module, images.subset(rows), device, workers))
    features, labels = torch.cat([part[0] for part in parts]), torch.cat([part[1] for part in parts])
    if not len(labels):
        raise InputError("None of the training images could be read. `effnet check` says why.")
    # Each class counts as much as it will in training, however many of its images the sample has.
    counts, sampled = np.bincount(images.labels), np.bincount(labels.numpy(), minlength=images.labels.max() + 1)
    importance = torch.tensor(counts * class_weights(counts, recipe.data.balance) / sampled.clip(1)).float()[labels]
    fitted = ranks.on_first_rank(
        lambda: fit_linear(features.to(device), labels.to(device), importance.to(device), len(module.card.classes))
    )
    for each in module.state.network, module.state.ema:
        each.get_classifier().load_state_dict(fitted, strict=False)  # type: ignore[operator]
    return {name: why for part in parts for name, why in part[2].items()}


def fit_linear(features: Tensor, labels: Tensor, importance: Tensor, classes: int) -> dict[str, Tensor]:
    """Logistic regression by L-BFGS. Returns the weight and bias for the features as they are given."""
    mean = features.mean(0)
    scale = (features - mean).square().mean().sqrt().clamp_min(1e-6)
    standard, shares = (features - mean) / scale, importance / importance.sum()
    weight = features.new_zeros(classes, features.shape[1], requires_grad=True)
    bias = features.new_zeros(classes, requires_grad=True)
    solver = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        solver.zero_grad()
        fit = F.cross_entropy(F.linear(standard, weight, bias), labels, reduction="none") @ shares
        total = fit + PENALTY / len(labels) / 2 * weight.square().sum()
        total.backward()
        return total

    solver.step(loss)
    with torch.no_grad():
        return {"weight": (weight / scale).cpu(), "bias": (bias - weight @ mean / scale).cpu()}


def _even_sample(labels: np.ndarray, most: int, seed: int) -> np.ndarray:
    """At most `most` rows, in order. Classes take turns, so that small ones are taken whole."""
    shuffled = np.random.default_rng([seed, 3]).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    counts = np.bincount(labels)
    turn = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(by_class[np.argsort(turn, kind="stable")[: max(most, len(counts))]])


def _features(
    module: EfficientNetModule, images: Images, device: torch.device, workers: Workers
) -> tuple[Tensor, Tensor, dict[str, str]]:
    pre, network = module.card.preprocessing, module.state.ema
    features, labels = [], []
    unreadable: dict[str, str] = {}
    for batch, output in split_outputs(network, images, pre, device, workers, "Features", features=True):
        features.append(output)
        labels.append(batch.labels.clone())
        unreadable |= batch.unreadable
    all_labels = torch.cat(labels).cpu()
    return torch.cat(features).cpu()[all_labels != PADDING], all_labels[all_labels != PADDING], unreadable
