"""What is scaled, and by which coefficients: from a name, a recipe or a search's folder."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from effnet.config.load import load_recipe, shipped
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.files import require_format
from effnet.reporting.study_files import STUDY_FILE, STUDY_FORMAT, refuse_unfinished
from effnet.scaling import PAPER_COEFFICIENTS, SCALABLE, Variant


@dataclass(frozen=True)
class Base:
    name: str
    variant: Variant
    recipe: str
    """The name or path of the recipe that a scaled one extends."""


def find_base(given: str | Path) -> Base:
    path, name = Path(given).expanduser(), str(given).strip().lower()
    if (plain := re.sub(r"^efficientnet|[-_ ]", "", name)) in SCALABLE and not (path / "best.yaml").is_file():
        return Base(
            plain, SCALABLE[plain], own if (own := f"imagenet/{plain}") in shipped("recipes") else "imagenet/b0"
        )
    if (path / "best.yaml").is_file():
        name, reference = path.resolve().name, str(path / "best.yaml")
    elif path.is_dir() and name not in shipped("recipes"):
        refuse_unfinished(path)
        raise InputError(
            f"{path} holds no best.yaml, so it is not a finished architecture search. For a run, give its "
            "recipe.yaml. For a coefficient search, give a base and --coefficients FOLDER."
        )
    else:
        name, reference = path.stem, str(given)
    try:
        recipe = load_recipe(reference)
    except InputError as error:
        reason = error if os.path.lexists(path) else f"There is no base '{given}'."
        raise InputError(f"{reason}\nA base is one of {', '.join(SCALABLE)}, a recipe or a search's folder.") from None
    return Base(name, _variant_of(recipe, reference), reference)


def _variant_of(recipe: Recipe, reference: str) -> Variant:
    model = recipe.model
    if model.weights:
        raise InputError(
            f"{reference} starts from pretrained weights, and there are none for a scaled network. "
            "Scale a recipe that trains from scratch, such as b0."
        )
    # Without a depth, `resnet50` is timm's own and has no variant.
    if not (variant := model.variant or model.model_copy(update={"depth": 1.0}).variant):
        raise InputError(f"{reference} trains '{model.name}', and only {', '.join(SCALABLE)} can be scaled.")
    return variant


def find_coefficients(given: str | Path | Sequence[float] | None) -> tuple[float, float, float]:
    """Alpha, beta and gamma: the paper's, those typed as `1.2,1.1,1.15`, or those that a search found."""
    if given is None:
        return PAPER_COEFFICIENTS
    numbers: Sequence[object]
    if not isinstance(given, str | Path):
        numbers = given
    elif (path := Path(given).expanduser()).exists():
        numbers = _searched(path / STUDY_FILE if path.is_dir() else path)
    else:
        numbers = str(given).strip("()[] ").replace(",", " ").split()
    try:
        alpha, beta, gamma = (float(str(number)) for number in numbers)
    except (TypeError, ValueError):
        raise InputError(
            f"'{given}' is neither three coefficients, like 1.2,1.1,1.15, nor the folder of a coefficient search."
        ) from None
    if not (all(1 <= number < math.inf for number in (alpha, beta, gamma)) and max(alpha, beta, gamma) >= 1.001):
        raise InputError(f"The coefficients {alpha}, {beta}, {gamma} must each be 1 or more, and one at least 1.001.")
    return alpha, beta, gamma


def _searched(path: Path) -> Sequence[object]:
    refuse_unfinished(path.parent)
    try:
        study = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}. Give the folder of a coefficient search.") from None
    if not isinstance(study, dict) or study.get("kind") != "coefficients":
        raise InputError(
            f"{path} is not of a coefficient search. An architecture search's folder is given as the base."
        )
    require_format(study.get("format_version"), STUDY_FORMAT, path)
    if not isinstance(study.get("coefficients"), list):
        raise InputError(f"{path} has no coefficients yet. Run the search to its end.")
    return study["coefficients"]
