"""From a recipe and its data to the LightningModule and the LightningDataModule."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from effnet.config.layers import changed, differences
from effnet.config.machine import Machine
from effnet.config.recipe import Data, Recipe
from effnet.config.weights import DEFAULT_WEIGHTS
from effnet.data.datamodule import ImageDataModule
from effnet.data.index import DataIndex
from effnet.data.order import Clock
from effnet.data.roles import Roles, assign_roles
from effnet.data.sources import DEMO, open_data, open_named
from effnet.data.wording import printable
from effnet.errors import InputError
from effnet.machine.device import device_type
from effnet.models.card import Card, Classifier, Origin
from effnet.models.initial import initial_classifier, training_network
from effnet.training.adapt import adapt
from effnet.training.module import EfficientNetModule


@dataclass(frozen=True)
class Plan:
    asked: Recipe
    recipe: Recipe
    """What runs: `asked`, adapted, with the variant's values filled in."""
    adaptations: list[str]
    index: DataIndex
    roles: Roles
    clock: Clock

    @property
    def is_demo(self) -> bool:
        return self.recipe.data.path == DEMO

    def short_name(self, image: str) -> str:
        """Its path inside the data set, which is the same for a copy on another disk."""
        return printable(os.path.relpath(image, self.roles.train.root))

    def identity(self) -> dict[str, Any]:
        """What makes a run this run. Checkpoints and result.json store it."""
        data = {name: len(split) for name, split in self.index.splits.items()}
        return {
            "adapted": self.adaptations,
            "data": {"fingerprint": self.index.fingerprint, "classes": len(self.index.classes), "images": data},
            "recipe": self.recipe.model_dump(mode="json"),
            "asked_recipe": self.asked.model_dump(mode="json"),
        }


def open_training_data(data: Data) -> DataIndex:
    index = open_named(data.name, data.path) if data.name else open_data(data.path or "")
    if len(index.classes) < 2:
        raise InputError(f"{data.path} has one class, '{index.classes[0]}'. Training needs two or more.")
    return index


def make_plan(asked: Recipe, index: DataIndex, machine: Machine, stored: dict[str, Any] | None = None) -> Plan:
    """A run that is `stored` and is asked for again keeps what was adapted, whatever the machine or the release."""
    if asked.data.path and (path := Path(asked.data.path).expanduser()).exists():
        asked = changed(asked, {"data.path": str(path.absolute())})
    if stored and _is_asked_again(stored, asked, index):
        free = {f"data.{key}": getattr(asked.data, key) for key in ("path", "max_unreadable")}
        recipe, adaptations = changed(Recipe.model_validate(stored["recipe"]), free), stored["adapted"]
    else:
        recipe, adaptations = adapt(asked, index, on_cpu=device_type(machine) == "cpu")
        recipe = _with_model_resolved(recipe)
    roles, schedule = assign_roles(index, recipe.data), recipe.schedule
    clock = Clock(len(roles.train), schedule.batch_size, schedule.epochs, recipe.selection.every_epochs, schedule.steps)
    if clock.batch > clock.images and schedule.epochs and not schedule.steps:
        raise InputError(
            f"The batch of {clock.batch:,} is more than the {clock.images:,} training images. Lower --batch-size."
        )
    return Plan(asked, recipe, adaptations, index, roles, clock)


def build_parts(plan: Plan, machine: Machine, card: Card | None = None) -> tuple[EfficientNetModule, ImageDataModule]:
    """With the `card` of a checkpoint, the recipe's initial weights are not fetched again."""
    recipe = plan.recipe
    start = Classifier(training_network(card, recipe), card) if card else initial_classifier(recipe, plan.index.classes)
    if recipe.progressive.stages > 1 and getattr(start.network, "pretrained_cfg", {}).get("fixed_input_size"):
        raise InputError(f"{start.card.architecture} takes images of one size only. Set progressive.stages=1.")
    card = start.card.with_values(origin=Origin(data=recipe.data, fingerprint=plan.index.fingerprint))
    data = ImageDataModule(recipe, machine, plan.roles, plan.clock, card.preprocessing)
    return EfficientNetModule(Classifier(start.network, card), recipe, machine, plan.clock), data


def _is_asked_again(stored: dict[str, Any], asked: Recipe, index: DataIndex) -> bool:
    before = Recipe.model_validate(stored["asked_recipe"])
    same_data = stored["data"]["fingerprint"] == index.fingerprint
    return same_data and before.adapt == asked.adapt and not differences(before, asked)


def _with_model_resolved(recipe: Recipe) -> Recipe:
    model, values = recipe.model, {}
    if model.weights in ("default", "paper"):
        name = model.name or "b0"  # Any other name stands for its own weights: the paper's, or timm's default.
        values["model.weights"] = DEFAULT_WEIGHTS.get(name, name) if model.weights == "default" else name
    if not (variant := model.variant):
        return changed(recipe, values)
    resolution = model.resolution if model.weights else variant.resolution
    return changed(recipe, {**values, "model.dropout": variant.dropout, "model.resolution": resolution})
