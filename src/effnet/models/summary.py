"""What `effnet show` says about a model. It needs no weights, and for a scalable network no PyTorch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from effnet.config.load import load_recipe, shipped
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.machine.imports import import_timm_quickly
from effnet.models.description import describe_spec
from effnet.scaling import IMAGENET_CLASSES, SCALABLE


def summarise(model: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    path = Path(model).expanduser()
    if model.lower() in shipped("recipes") or path.suffix in (".yaml", ".yml"):
        return _of_recipe(load_recipe(model, overrides))
    if model.lower() in SCALABLE or not (path.exists() or len(path.parts) > 1):
        return _of_recipe(load_recipe(Recipe(), {"model.name": model, **overrides}))
    if overrides:
        raise InputError(f"{model} is a trained model, and its size cannot be changed. Leave the settings out.")
    import_timm_quickly()
    from effnet.models.card_size import describe_card
    from effnet.models.load import load_classifier

    stored = path / "recipe.yaml"
    return describe_card(load_classifier(path).card, load_recipe(stored).model.variant if stored.is_file() else None)


def _of_recipe(recipe: Recipe) -> dict[str, Any]:
    if variant := recipe.model.variant:
        return describe_spec(variant.architecture, variant.spec, variant, variant.resolution, IMAGENET_CLASSES)
    import_timm_quickly()
    from effnet.models.card_size import describe_card
    from effnet.models.initial import named_card

    return describe_card(named_card(recipe, tuple(map(str, range(IMAGENET_CLASSES)))), None)
