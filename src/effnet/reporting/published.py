"""The published score that a run may be set against, or why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from effnet.config.load import load_recipe, shipped
from effnet.config.recipe import Recipe
from effnet.scaling import IMAGENET_CLASSES, VARIANTS

METRICS = {"top1": "Top-1", "top5": "Top-5", "mean_per_class": "Mean per class"}
IMAGENET_IMAGES = {"train": 1_281_167, "val": 50_000}


@dataclass(frozen=True)
class Published:
    scores: dict[str, float]
    """By metric. Empty unless the run is comparable."""
    note: str = ""
    """The source, or why the recipe's published scores do not apply."""


def published_for(recipe: Recipe, data: dict[str, Any], unofficial: Sequence[str]) -> Published:
    """`data` and `unofficial` are what result.json has as `data` and `differs_from_official`."""
    if not recipe.expected.published:
        return Published({})
    if reason := _other_data(recipe, data, unofficial) or _other_network(recipe):
        return Published({}, f"No published score applies: {reason}.")
    for entry in recipe.expected.published:
        if _variant_of(entry) in (None, recipe.model.name):
            scores = {key: float(entry[key]) for key in METRICS if isinstance(entry.get(key), int | float)}
            return Published(scores, str(entry.get("source", "")))
    return Published({}, f"No published score applies: the recipe has none for {recipe.model.name or 'this model'}.")


def _other_data(recipe: Recipe, data: dict[str, Any], unofficial: Sequence[str]) -> str | None:
    if recipe.data.tuning:
        return "this run was scored on tuning data"
    if recipe.data.name:
        return f"this copy of the data has {', and '.join(unofficial)}" if unofficial else None
    images = {split: data["images"].get(split) for split in IMAGENET_IMAGES}
    if data["classes"] != IMAGENET_CLASSES or images != IMAGENET_IMAGES or "test" in data["images"]:
        return "the data is not the whole of ImageNet"
    return "this run started from trained weights" if recipe.model.weights else None


def _other_network(recipe: Recipe) -> str | None:
    variant, named = recipe.model.variant, VARIANTS.get(recipe.model.name or "")
    if variant is None or named is None:
        return None
    # Pretrained weights bring a resolution of their own.
    resized = variant.resolution != named.resolution and not recipe.model.weights
    return f"the network is not {recipe.model.name} as published" if resized or variant.spec != named.spec else None


def _variant_of(entry: dict[str, Any]) -> str | None:
    """An ImageNet recipe's entry names no variant, and stays in the recipe when model.name is overridden."""
    if "variant" in entry:
        return str(entry["variant"]).lower()
    files = shipped("recipes")
    paths = {name: path for name in VARIANTS if (path := files.get(f"imagenet/{name}"))}
    return next((name for name, path in paths.items() if entry in load_recipe(path).expected.published), None)
