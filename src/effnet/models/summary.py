"""What `effnet show` says about a model. It needs no weights."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from effnet.config.load import load_recipe, shipped
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.models.build import build_network
from effnet.models.card import Card
from effnet.models.cost import stage_costs, total_cost
from effnet.models.initial import IMAGENET_CLASSES, named_card
from effnet.models.load import load_classifier
from effnet.models.memory import footprint, run_without_values
from effnet.scaling import SCALABLE, VARIANTS, Variant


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
    variant = variant or VARIANTS.get(card.architecture.removeprefix("tf_").removeprefix("efficientnet_"))
    resolution = card.preprocessing.resolution
    with torch.device("meta"):
        network = build_network(card).eval()
    size = footprint(network, resolution)
    spec = card.spec or (variant.spec if variant else None)
    stages = stage_costs(spec, resolution, len(card.classes)) if spec else []
    return {
        "architecture": card.architecture,
        "params": size.params,
        "macs": sum(stage.macs for stage in stages) if stages else _count_macs(network, resolution),
        "depth": variant.depth if variant else None,
        "width": variant.width if variant else None,
        "resolution": resolution,
        "classes": len(card.classes),
        "training_bytes_fixed": size.fixed_bytes,
        "training_bytes_per_image": size.bytes_per_image(torch.bfloat16, checkpointing=False),
        "stages": [asdict(stage) for stage in stages],
    }


def _count_macs(network: torch.nn.Module, resolution: int) -> int:
    with FlopCounterMode(display=False) as counter:
        run_without_values(network, resolution)
    return counter.get_total_flops() // 4  # Two images, and two operations to a multiply-add.
