"""The recipe and the data that trials train on, and the run that each network gets from them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from effnet.config.load import load_recipe
from effnet.config.machine import Config
from effnet.config.model import Model
from effnet.config.recipe import Recipe
from effnet.data.named import NAMED
from effnet.errors import InputError
from effnet.machine.console import say
from effnet.models.card_size import size_of
from effnet.models.cost import Cost
from effnet.models.initial import named_card
from effnet.scaling import B0_SIDE, SCALABLE
from effnet.training.plan import make_plan, open_training_data

PASSES_IN_A_STEP = 3
"""The backward pass costs twice the forward one."""


class Task:
    """The recipe's own depth, width and resolution say how much smaller than B0 at 224 px its networks are."""

    def __init__(self, recipe: Recipe, config: Config) -> None:
        self.recipe, self.config = recipe, config
        self._costs: dict[Model, Cost] = {}
        self.index = open_training_data(self.recipe.data)
        self.plan = make_plan(self.recipe, self.index, self.config.machine)
        if self.plan.roles.reported.name == "train":
            raise InputError("The classes are too small to hold any images out, so networks cannot be compared.")

    @property
    def data_name(self) -> str:
        data = self.recipe.data
        return NAMED[data.name].title if data.name else Path(data.path or "").resolve().name

    @property
    def metric(self) -> str:
        name = self.recipe.data.name
        return "Mean per class" if name and NAMED[name].metric == "mean_per_class" else "Top-1"

    def description(self) -> str:
        scored, clock = self.plan.roles.reported, self.plan.clock
        training = f", with {clock.total_steps:,} steps of {clock.batch:,} images," if clock.total_steps else ""
        return (
            f"Each run follows the recipe {self.recipe.name} on {self.data_name}{training} "
            f"and is scored on {len(scored.split):,} images (split: {scored.name})."
        )

    def run_of(self, network: Model, repeat: int = 0) -> Recipe:
        """The recipe for a full-size `network`, shrunk as this task shrinks B0."""
        own, named = self.recipe.model, SCALABLE.get(str(network.name))
        settings: dict[str, Any] = {"seed": self.recipe.seed + repeat}
        settings |= {"model.name": network.name, "model.depth": None, "model.width": None}
        if own.resolution or network.resolution:
            side = network.resolution or (named.resolution if named else B0_SIDE)
            settings["model.resolution"] = round(side * (own.resolution or B0_SIDE) / B0_SIDE)
        if own.weights and (network.depth or network.width or network.stages):
            raise InputError(f"The recipe {self.recipe.name} starts from weights, which a scaled network lacks.")
        if named and not own.weights:
            sized = network.model_copy(update={"depth": network.depth or named.depth}).variant
            assert sized is not None
            shrunk = sized.scaled(depth=own.depth or 1, width=own.width or 1)
            settings |= {"model.depth": shrunk.depth, "model.width": shrunk.width, "model.stages": network.stages}
        return load_recipe(self.recipe, settings)

    def cost_of(self, run: Recipe) -> Cost:
        if run.model not in self._costs:
            self._costs[run.model] = Cost(*size_of(named_card(run, self.index.classes)))
        return self._costs[run.model]

    def images_of_a_run(self) -> int:
        clock, grid, model = self.plan.clock, self.recipe.grid, self.plan.recipe.model
        runs = 1 + len(grid.lr) * max(1, len(grid.decay_times_lr))
        probed = min(model.probe_images, clock.images) if model.head == "probe" else 0
        return runs * (clock.total_steps * clock.batch + probed)


def announce_cost(runs: Sequence[tuple[Task, Recipe]], caveat: str = "") -> dict[str, int]:
    images = [task.images_of_a_run() for task, _ in runs]
    macs = [PASSES_IN_A_STEP * count * task.cost_of(run).macs for count, (task, run) in zip(images, runs, strict=True)]
    say(runs[0][0].description())
    say(f"Cost: {len(runs):,} runs, {sum(images):,} images and {sum(macs):.1e} multiply-adds{caveat}.")
    return {"runs": len(runs), "images": sum(images), "macs": sum(macs)}
