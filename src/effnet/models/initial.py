"""The network that a recipe starts from."""

import math

import torch
from timm.models import EfficientNet
from torch import nn

from effnet.config.model import Model
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.models.build import build_network, paper_crop_share, timm_card, variant_card
from effnet.models.card import Card, Classifier
from effnet.models.from_spec import has_shortcut
from effnet.models.load import fill, load_weights
from effnet.models.stages import freeze_stages, head_of
from effnet.models.store import Weights
from effnet.scaling import IMAGENET_CLASSES


def named_card(recipe: Recipe, classes: tuple[str, ...]) -> Card:
    """The card of `model.name`, whatever the weights."""
    model = recipe.model
    if model.name is None:
        raise InputError(f"{model.weights} does not say which network it is for. Give --variant or model.name.")
    if model.variant:
        return with_input_of(model, variant_card(model.variant, classes, recipe.batch_norm.eps))
    return with_input_of(model, timm_card(model.name, classes))


def initial_classifier(recipe: Recipe, classes: tuple[str, ...]) -> Classifier:
    if recipe.model.weights is None:
        card = named_card(recipe, classes)
        network = training_network(card, recipe)
        _limit_head(network, len(classes))
        if recipe.model.zero_residuals:
            _zero_residuals(network)
        return Classifier(network, card)
    source_card, weights = load_weights(recipe.model.weights)
    if source_card is None:
        card = named_card(recipe, classes)
    else:
        card = with_input_of(recipe.model, source_card).with_values(classes=classes, origin=None)
        if recipe.model.name is not None:
            _require_same_body(named_card(recipe, classes), source_card, recipe.model)
    network = training_network(card, recipe)
    fill(network, weights | _new_head(network, source_card, classes), recipe.model.weights)
    return Classifier(network, card)


def training_network(card: Card, recipe: Recipe) -> nn.Module:
    model = recipe.model
    dropout = model.variant.dropout if model.variant else model.dropout or 0.0
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)
        network = build_network(card, dropout=dropout, drop_path=model.drop_path)
    freeze_stages(network, model.frozen_stages)
    return network


def with_input_of(model: Model, card: Card) -> Card:
    """`card` with the resolution and crop that the recipe asks for."""
    changes: dict[str, float] = {}
    if model.resolution:
        changes["resolution"] = model.resolution
        if card.preprocessing.crop_mode == "tf":
            changes["crop_share"] = paper_crop_share(model.resolution)
    if model.crop_share:
        changes["crop_share"] = model.crop_share
    return card.with_values(preprocessing=card.preprocessing.model_copy(update=changes))


@torch.no_grad()
def _limit_head(network: nn.Module, classes: int) -> None:
    # The paper's range, 1/sqrt(classes), would start a 10-class network with large, confident errors.
    if isinstance(network, EfficientNet) and classes < IMAGENET_CLASSES:
        network.classifier.weight.mul_(math.sqrt(classes / IMAGENET_CLASSES))


@torch.no_grad()
def _zero_residuals(network: nn.Module) -> None:
    """timm's ResNets start so already."""
    for block in filter(has_shortcut, network.modules()):
        if norms := [layer for layer in block.children() if isinstance(layer, nn.BatchNorm2d)]:
            norms[-1].weight.zero_()


def _new_head(network: nn.Module, source: Card | None, classes: tuple[str, ...]) -> Weights:
    """Zeros, so that the first loss is ln(classes), unless the weights already know these classes."""
    if source is not None and source.classes == classes:
        return {}
    return {name: torch.zeros_like(parameter) for name, parameter in head_of(network).items()}


def _require_same_body(named: Card, source: Card, model: Model) -> None:
    def shapes(card: Card) -> dict[str, torch.Size]:
        with torch.device("meta"):
            network = build_network(card.with_values(classes=named.classes))
        return {name: parameter.shape for name, parameter in network.named_parameters()}

    if shapes(named) != shapes(source):
        raise InputError(
            f"The weights {model.weights} are of {source.architecture}, but the recipe's model is {model.name}. "
            "Choose the variant, or set model.name, to match them."
        )
