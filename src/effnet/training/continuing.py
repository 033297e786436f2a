"""The settings and the folder of a run that continues another with `--from`."""

import os
import zipfile
from pathlib import Path
from typing import Any

import torch

from effnet.config.layers import changed
from effnet.config.load import load_recipe
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.models.store import read_checkpoint
from effnet.training.run.folder import RunFolder


def continued_folder(source: Path, out: Path | None) -> Path:
    run = source.parent if source.suffix == ".ckpt" else source
    folder = out or Path(f"{os.path.abspath(run)}-continued")  # noqa: PTH100 - a link keeps its name
    if folder.resolve() == run.resolve():
        raise InputError(f"--from continues {run} into a new folder. Choose another --out.")
    return folder


def continued_recipe(recipe: str | Path | None, source: Path, folder: Path) -> Recipe:
    """The source's own settings carry over, unless another recipe is named."""
    if not source.exists() and RunFolder(folder).last.exists():
        source = folder  # Once the new run has a checkpoint, its source may go.
    base = Recipe.model_validate((_without_reading_tensors(source) or source_checkpoint(source))["asked_recipe"])
    named = base if recipe is None else load_recipe(recipe)
    if named.name == base.name or (base.name == "demo" and named.model.name == base.model.name):
        return base
    return changed(named, {"data.path": named.data.path or base.data.path})


def source_checkpoint(source: Path) -> dict[str, Any]:
    """The checkpoint that `--from` names."""
    found = (source, read_checkpoint(source)) if source.is_file() else RunFolder(source).newest_checkpoint()
    if found is None or "optimizer" not in found[1]:
        raise InputError(
            f"--from needs a run folder with a last.ckpt, and {source} is not one. "
            "To start from a model's weights alone, set model.weights."
        )
    return found[1]


def _without_reading_tensors(source: Path) -> dict[str, Any] | None:
    """None if anything is amiss, which reading all of it will explain or get round."""
    path = source if source.is_file() else RunFolder(source).last
    try:
        with zipfile.ZipFile(path) as archive:  # For the checksum of the part that holds the settings.
            archive.read(next(name for name in archive.namelist() if name.endswith("/data.pkl")))
        content = read_checkpoint(path, torch.load(path, map_location="cpu", weights_only=True, mmap=True))
    except Exception:
        return None
    return content if "optimizer" in content else None
