"""Finds recipes and configs by name or path, follows `extends`, and applies overrides."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import yaml

from effnet.config.layers import Layer, flatten, keys_of, merge
from effnet.config.machine import Config
from effnet.config.recipe import RECIPE_FORMAT, Recipe
from effnet.config.yaml_text import parse_yaml, read_mapping
from effnet.errors import InputError, suggest
from effnet.files import require_format
from effnet.scaling import VARIANTS

Kind = Literal["recipes", "configs", "studies"]

MAX_EXTENDS = 32
COMMAND_LINE = "The command line"
SHORT_NAMES = {
    "data": "data.path",
    "epochs": "schedule.epochs",
    "batch_size": "schedule.batch_size",
    "resolution": "model.resolution",
    "seed": "seed",
    "devices": "machine.devices",
    "workers": "machine.workers",
}
_NOT_INHERITED = ("name", "description", "expected.published", "expected.measured")
_TEXT_KEYS = ("name", "description", "data.path", "model.weights", "logging.project", "logging.group")


def load_settings(
    recipe: str | Path | Recipe, config: str | Path | None = None, overrides: Mapping[str, Any] | None = None
) -> tuple[Recipe, Config]:
    """The recipe and the config, each with those of the dotted `overrides` that belong to it."""
    given = flatten(overrides or {})
    of_config = set(keys_of(Config)) - set(keys_of(Recipe))
    return (
        load_recipe(recipe, {key: value for key, value in given.items() if key not in of_config}),
        load_config(config, {key: value for key, value in given.items() if key in of_config}),
    )


def load_recipe(recipe: str | Path | Recipe, overrides: Mapping[str, Any] | None = None) -> Recipe:
    if isinstance(recipe, Recipe):
        layers = [Layer(recipe.name, flatten(recipe.model_dump()))]
    else:
        path = find_file(str(recipe), "recipes", Path())
        names = {file: name for name, file in shipped("recipes").items()}
        layers = [Layer(str(path), {"name": names.get(path, path.stem)}), *read_chain(path, "recipes")]
    layers.append(Layer(COMMAND_LINE, dict(overrides or {})))
    if _set_later("schedule.epochs", "schedule.steps", layers):
        layers = [Layer(layer.source, layer.values | {"schedule.steps": None}) for layer in layers]
    merged = merge(Recipe, layers)
    still_free = tuple(key for key in merged.adapt if not _set_later(key, "adapt", layers))
    return merged.model_copy(update={"adapt": still_free})


def load_config(config: str | Path | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    layers = [] if config is None else read_chain(find_file(str(config), "configs", Path()), "configs")
    return merge(Config, [*layers, Layer(COMMAND_LINE, dict(overrides or {}))])


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key.path=value` words as dotted keys and their YAML values."""
    values = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            usage = "Write settings as key.path=value, like ema.decay=0.99"
            hint = ", and give data with --data" if os.path.isdir(assignment) else ""  # noqa: PTH112 - never raises
            raise InputError(f"'{assignment}' is not a setting. {usage}{hint}.")
        values[key] = text if key in _TEXT_KEYS and text != "null" else parse_yaml(text, f"The value of {key}")
    return values


def with_short_names(overrides: Mapping[str, Any] | None, **options: Any) -> dict[str, Any]:
    """The dotted `overrides` together with options such as `epochs=90`. Options that are None are left out."""
    merged = dict(overrides or {})
    for name, value in options.items():
        if value is not None:
            if (key := SHORT_NAMES.get(name, name)) in merged:
                raise InputError(f"{key} is given twice: as itself, and as --{name.replace('_', '-')}.")
            merged[key] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return merged


def dump_recipe(recipe: Recipe) -> str:
    return yaml.safe_dump(recipe.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def shipped(kind: Kind) -> dict[str, Path]:
    """The files that come with effnet, by name."""
    package = Path(__file__).resolve().parents[1]
    home = package if (package / "recipes").is_dir() else package.parents[1]  # A wheel, or a checkout.
    studies = home / "recipes" / "studies"
    root = studies if kind == "studies" else home / kind
    paths = [path for path in sorted(root.rglob("*.yaml")) if (path.parent == studies) == (kind == "studies")]
    return {path.relative_to(root).with_suffix("").as_posix(): path for path in paths}


def find_file(reference: str, kind: Kind, folder: Path) -> Path:
    if (path := folder / Path(reference).expanduser()).is_file():
        return path.resolve()
    files = shipped(kind)
    if kind == "recipes":
        files |= {variant: files[f"imagenet/{variant}"] for variant in VARIANTS if f"imagenet/{variant}" in files}
    if (name := reference.lower().removeprefix(f"{kind}/")) in files:
        return files[name]
    if kind == "recipes" and name.removeprefix("studies/") in shipped("studies"):
        raise InputError(f"'{reference}' is a study, not a recipe. Run it with `effnet study`.")
    if inside := [each for each in files if each.startswith(f"{name.rstrip('/')}/")]:
        raise InputError(f"'{reference}' is a folder of {kind}. Name one, such as {inside[0]}.")
    raise InputError(
        f"'{reference}' is neither a file nor one of the {kind}. {suggest(reference, files)} "
        "`effnet recipes` lists them."
    )


def read_chain(path: Path, kind: Kind, children: tuple[Path, ...] = ()) -> list[Layer]:
    """The layers of a file and of those that it extends, base first."""
    if path in children or len(children) > MAX_EXTENDS:
        raise InputError(f"{children[0]} extends files in a circle or more than {MAX_EXTENDS} deep, at {path}.")
    values = flatten(read_mapping(path))
    require_format(values.pop("format_version", RECIPE_FORMAT), RECIPE_FORMAT, path)
    if children:
        values = {key: value for key, value in values.items() if key not in _NOT_INHERITED}
    base = values.pop("extends", None)
    if base is None:
        return [Layer(str(path), values)]
    try:
        base_path = find_file(str(base), kind, path.parent)
    except InputError as error:
        raise InputError(f"{path}: extends: {error}") from None
    return [*read_chain(base_path, kind, (*children, path)), Layer(str(path), values)]


def _set_later(key: str, than: str, layers: list[Layer]) -> bool:
    """Whether `key` was given by a later layer than the last one that gave `than`."""
    giving = [layer for layer in layers if than in layer.values or key in layer.values]
    return bool(giving) and than not in giving[-1].values
