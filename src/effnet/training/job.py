"""What a `train` command asks for. Only `--from` imports PyTorch for this, so mistakes are reported at once."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from effnet.config.layers import changed
from effnet.config.load import load_settings
from effnet.config.machine import Config
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.machine.console import say
from effnet.machine.imports import heavy_imports

DEFAULT_DATA = "data/imagenet"
DEMO_NOTICE = (
    f"No DATA given and no {DEFAULT_DATA}: training a demo on scikit-learn's digits instead.\n"
    "To train on ImageNet: make train VARIANT={variant} DATA=/path/to/imagenet (or: effnet train ... --data PATH)"
)


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    config: Config
    out: Path
    source: Path | None = None
    """The run that this one continues."""


def make_job(
    recipe: str | Path | None,
    overrides: Mapping[str, Any],
    config: str | Path | None = None,
    out: str | Path | None = None,
    source: str | Path | None = None,
) -> Job:
    if source is not None:
        from effnet.training.continuing import continued_folder, continued_recipe

        source = Path(source).expanduser()
        folder = continued_folder(source, _given_folder(out))
        return Job(*load_settings(continued_recipe(recipe, source, folder), config, overrides), folder, source)
    if recipe is None:
        raise InputError("Name a recipe, as in `effnet train b0`. `effnet recipes` lists them.")
    asked, settings = load_settings(recipe, config, overrides)
    if asked.data.path is None and asked.data.name is None:
        if os.path.lexists(DEFAULT_DATA) and not asked.model.weights:
            asked = changed(asked, {"data.path": DEFAULT_DATA})
        elif asked.model.weights or not asked.name.startswith(("imagenet/", "imagenet-fast/")):
            raise InputError(f"The recipe '{asked.name}' names no data. Give it with --data PATH, or set data.path.")
        else:
            say(DEMO_NOTICE.format(variant=asked.model.name))
            asked, settings = load_settings("demo", config, {"model.name": asked.model.name, **overrides})
    return Job(asked, settings, run_folder(asked, out))


def run_folder(recipe: Recipe, out: str | Path | None) -> Path:
    name = f"demo-{recipe.model.name}" if recipe.name == "demo" else recipe.name
    return _given_folder(out) or Path("runs", as_folder_name(name) or "run")


def as_folder_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".")


def run_job(job: Job) -> dict[str, Any]:
    from effnet.data.sources import require_present

    require_present(job.recipe.data.path, job.recipe.data.name)
    with heavy_imports():
        from effnet.machine.launch import on_every_device
        from effnet.training.devices import with_no_more_devices_than_help

    job = replace(job, config=with_no_more_devices_than_help(job.recipe, job.config))
    return on_every_device(job.config.machine, partial(_on_rank, job))


def _given_folder(out: str | Path | None) -> Path | None:
    if out is None:
        return None
    if not str(out).strip():
        raise InputError("--out is empty. Give a folder, or leave it out.")
    return Path(out).expanduser()


def _on_rank(job: Job) -> dict[str, Any]:
    with heavy_imports():
        from effnet.training.grid import search_and_train
        from effnet.training.train import train_on_rank

    return search_and_train(job) if job.recipe.grid.lr else train_on_rank(job)
