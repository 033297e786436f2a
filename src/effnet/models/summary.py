"""What `effnet show` says about a model. It needs no weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from effnet.config.load import load_recipe, shipped
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.models.build import build_network
from effnet.models.card import Card
from effnet.models.cost import total_cost
from effnet.models.description import describe, describe_spec
from effnet.models.initial import IMAGENET_CLASSES, named_card
from effnet.models.load import load_classifier
from effnet.models.memory import IMAGES, footprint, run_without_values
from effnet.scaling import SCALABLE, Variant


def summarise(model: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    path = Path(model).expanduser()
    if model.lower() in shipped("recipes") or path.suffix in (".yaml", ".yml"):
        recipe = load_recipe(model, overrides)
    elif model.lower() in SCALABLE or not (path.exists() or len(path.parts) > 1):
        recipe = load_recipe(Recipe(), {"model.name": model, **overrides})
    elif overrides:
        raise InputError(f"{model} is a trained model, and its size cannot be changed. Leave the settings out.")
    else:
        stored = path / "recipe.yaml"
        return _summarise(load_classifier(path).card, load_recipe(stored).model.variant if stored.is_file() else None)
    return _summarise(named_card(recipe, tuple(map(str, range(IMAGENET_CLASSES)))), recipe.model.variant)


def size_of(card: Card) -> tuple[int, int]:
    """Parameters, and multiply-adds for one image."""
    if card.spec:
        return total_cost(card.spec, card.preprocessing.resolution, len(card.classes))
    summary = _summarise(card, None)
    return summary["params"], summary["macs"]


def _summarise(card: Card, variant: Variant | None) -> dict[str, Any]:
    variant = variant or SCALABLE.get(card.architecture.removeprefix("tf_").removeprefix("efficientnet_"))
    resolution, classes = card.preprocessing.resolution, len(card.classes)
    if spec := card.spec or (variant.spec if variant else None):
        return describe_spec(card.architecture, spec, variant, resolution, classes)
    with torch.device("meta"):
        network = build_network(card).eval()
    macs = _count_macs(network, resolution)
    return describe(card.architecture, footprint(network, resolution), macs, resolution, classes)


def _count_macs(network: torch.nn.Module, resolution: int) -> int:
    with FlopCounterMode(display=False) as counter:
        run_without_values(network, resolution)
    return counter.get_total_flops() // (2 * IMAGES)  # Two operations to a multiply-add.
