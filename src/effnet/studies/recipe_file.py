"""A scaled or searched network as a recipe that `effnet train` takes."""

import math
import os
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from effnet.config.load import load_recipe, shipped
from effnet.config.model import Model
from effnet.config.recipe import RECIPE_FORMAT, Recipe
from effnet.errors import InputError
from effnet.files import write_text
from effnet.models.cost import total_cost
from effnet.scaling import VARIANTS, Variant


def write_recipe(
    path: Path, base: str | Recipe, variant: Variant, description: str, settings: Mapping[str, Any] | None = None
) -> None:
    """A recipe's name or path is extended, and a `Recipe` is written whole. `settings` are other dotted keys.

    A file at `path` is replaced only if this function wrote it and nobody has edited it.
    """
    values: dict[str, Any] = {"format_version": RECIPE_FORMAT, "description": description}
    if isinstance(base, Recipe):
        values |= base.model_dump(mode="json", exclude={*values, "name", "expected"})
    else:
        values["extends"] = _reference(base, path)
    changes = _model_settings(variant, load_recipe(base)) | dict(settings or {})
    load_recipe(base, changes)  # Refuses what `train` would.
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        (values.setdefault(section, {}) if section else values)[name] = value
    text = _signed(yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120))
    try:
        require_replaceable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None


def require_replaceable(path: Path) -> None:
    if not os.path.lexists(path):
        return
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    if text != _signed(text.partition("\n")[2]):
        raise InputError(f"{path} exists, and is not an unedited recipe of effnet's. Move it, or choose another --out.")


def with_family_dropout(base: Variant, scaled: Variant) -> Variant:
    """From B0 to B7 the paper's dropout rises from 0.2 to 0.5. This rises as fast, in the logarithm of the cost."""

    def size(variant: Variant) -> float:
        return math.log(total_cost(variant.spec, variant.resolution, classes=0).macs)

    first, last = VARIANTS["b0"], VARIANTS["b7"]
    rise = (last.dropout - first.dropout) * (size(scaled) - size(base)) / (size(last) - size(first))
    least, most = min(base.dropout, first.dropout), max(base.dropout, last.dropout)
    return replace(scaled, dropout=min(max(base.dropout + round(rise, 2), least), most))


def _model_settings(variant: Variant, base: Recipe) -> dict[str, Any]:
    values = Model.of(replace(variant, dropout=round(variant.dropout, 4))).model_dump(mode="json", exclude_unset=True)
    if not (values["stages"] or base.model.stages):
        del values["stages"]
    return {f"model.{key}": value for key, value in values.items()}


def _reference(base: str, path: Path) -> str:
    """How the file at `path` names `base`: a user's file by a relative path, so that the two can move together."""
    file = Path(base).expanduser()
    if not file.is_file():
        return base
    if (file := file.resolve()) == path.resolve():
        raise InputError(f"{path} is the base itself. Choose another --out.")
    names = {own: name for name, own in shipped("recipes").items()}
    return names.get(file) or os.path.relpath(file, path.parent.resolve())


def _signed(body: str) -> str:
    return f"# Written by effnet, which replaces it only while unedited ({zlib.crc32(body.encode()):08x}).\n{body}"
