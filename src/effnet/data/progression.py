"""The image size and the regularisation of each step. They follow from the step, so resuming restores nothing."""

import math
from dataclasses import dataclass

import numpy as np

from effnet.config.augment import Augment, Preprocessing
from effnet.config.recipe import Recipe

SIDE_MULTIPLE = 8
_RISING = ("randaugment_magnitude", "mixup", "cutmix")


@dataclass(frozen=True)
class TrainingStage:
    steps: range
    pre: Preprocessing
    augment: Augment
    strength: float
    """Its share of the recipe's regularisation."""


class Progression:
    """A run with fewer steps than stages leaves some out, but never the last."""

    def __init__(self, recipe: Recipe, pre: Preprocessing, total_steps: int) -> None:
        settings, count = recipe.progressive, recipe.progressive.stages
        # From the last stage back, because a single one is the last.
        sizes = np.linspace(1, settings.first_size, count)[::-1].tolist()
        strengths = np.linspace(1, settings.first_strength, count)[::-1].tolist()
        self.stages: list[TrainingStage] = []
        for number, (size, strength) in enumerate(zip(sizes, strengths, strict=True)):
            steps = range(number * total_steps // count, (number + 1) * total_steps // count)
            if steps or number == count - 1:
                sized = pre.model_copy(update={"resolution": _side(size, pre.resolution)})
                weaker = {name: strength * getattr(recipe.augment, name) for name in _RISING}
                self.stages.append(TrainingStage(steps, sized, recipe.augment.model_copy(update=weaker), strength))

    def at(self, step: int) -> TrainingStage:
        """The stage of the update that follows `step` finished ones."""
        return next((stage for stage in self.stages if step in stage.steps), self.stages[-1])

    def pixels(self, since: float, until: float = math.inf) -> float:
        """Each step's squared side, summed between two step counts. Training takes time in proportion."""
        spans = ((min(until, stage.steps.stop) - max(since, stage.steps.start), stage) for stage in self.stages)
        return sum(steps * stage.pre.resolution**2 for steps, stage in spans if steps > 0)

    def changes_at(self, step: int) -> bool:
        return step > 0 and self.at(step).steps.start == step


def _side(share: float, full: int) -> int:
    return full if share == 1 else min(full, SIDE_MULTIPLE * max(1, round(share * full / SIDE_MULTIPLE)))
