"""From the command's options to the cases that it times."""

import math
from dataclasses import dataclass, replace

import torch

from effnet.benchmark.case import Case
from effnet.config.layers import changed
from effnet.config.load import load_config, load_recipe, with_short_names
from effnet.config.machine import Machine
from effnet.config.recipe import Recipe
from effnet.data.progression import Progression
from effnet.errors import InputError, suggest
from effnet.machine.device import device_type
from effnet.models.memory import footprint
from effnet.scaling import VARIANTS

KINDS = ("train", "step", "startup", "candidate", "eval", "predict", "input", "latency")
"""The most important first."""
GPU_BATCH = {"b0": 256, "b1": 256, "b2": 128, "b3": 128, "b4": 64, "b5": 32, "b6": 16, "b7": 16}
GPU_ACTIVATIONS = 3e9
"""For any other network: about as many layer outputs in a batch as B3 has."""
CPU_BATCH = 16
ENDLESS = 1_000_000
TABLE_4 = {"b1": 240, "resnet152": 224}

_ON_ALL_IMAGES = {"data.name": None, "data.minival": 0, "data.held_out": 0}
_WITHOUT_END = {"schedule.epochs": ENDLESS, "schedule.steps": None, "selection.every_epochs": ENDLESS, "adapt": ()}


@dataclass(frozen=True)
class Request:
    recipes: tuple[str, ...]
    cases: str
    data: str | None = None
    batch_size: int | None = None
    resolution: int | None = None
    workers: int | None = None
    config: str | None = None
    seconds: float = 10
    minutes: float | None = None

    def machine(self) -> Machine:
        return load_config(self.config, with_short_names({}, devices=1, workers=self.workers)).machine

    def kinds(self) -> list[str]:
        on_gpu = device_type(self.machine()) == "cuda"
        kinds = list(dict.fromkeys(self.cases.lower().replace(",", " ").split() or [self.cases]))
        if unknown := [kind for kind in kinds if kind not in (*KINDS, "all")]:
            raise InputError(f"Cannot time '{unknown[0]}'. {suggest(unknown[0], KINDS)} There are: {', '.join(KINDS)}.")
        if "all" in kinds:
            return [kind for kind in KINDS if on_gpu or kind != "candidate"]
        if "candidate" in kinds and not on_gpu:
            raise InputError("The candidate kernels can be timed only on an NVIDIA GPU. Leave that case out.")
        return kinds

    def command(self) -> list[str]:
        """As it could be typed, but for the path of the data, which may be private."""
        options = vars(self) | {"data": self.data and "DATA", "recipes": None}
        given = {f"--{name.replace('_', '-')}": value for name, value in options.items() if value is not None}
        return ["effnet", "benchmark", *self.recipes, *(str(word) for option in given.items() for word in option)]


@dataclass(frozen=True)
class Subject:
    """One recipe to be timed."""

    name: str
    written: Recipe
    case: Case

    def stages(self) -> list[Case]:
        """Each size of a progressive recipe as a run of its own."""
        recipe = self.case.recipe
        stages = Progression(recipe, self.case.card.preprocessing, ENDLESS).stages
        fixed = (changed(recipe, {"progressive.stages": 1, "model.resolution": each.pre.resolution}) for each in stages)
        return [
            replace(self.case, recipe=each.model_copy(update={"augment": stage.augment}))
            for each, stage in zip(fixed, stages, strict=True)
        ]


def subject(request: Request, reference: str, data: str, images: int) -> Subject:
    written = load_recipe(reference, with_short_names({}, resolution=request.resolution, batch_size=request.batch_size))
    name = reference.lower() if reference.lower() in VARIANTS else written.name
    recipe = changed(_from_scratch(written), _ON_ALL_IMAGES | _WITHOUT_END | {"data.path": data})
    case = Case(recipe, request.machine(), request.seconds)
    batch = request.batch_size or min(images, _default_batch(case))
    if batch > images:
        raise InputError(f"The batch of {batch:,} is more than the {images:,} training images. Lower --batch-size.")
    as_stock = case.machine.model_copy(update={"device_batch": batch, "activation_checkpointing": "never"})
    sized = changed(recipe, {"schedule.batch_size": batch, "model.resolution": case.resolution})
    return Subject(name, written, replace(case, recipe=sized, machine=as_stock))


def table_4_subjects(request: Request) -> list[Subject]:
    recipes = {
        name: load_recipe("b0", {"model.name": name, "model.resolution": side}) for name, side in TABLE_4.items()
    }
    return [Subject(name, each, Case(each, request.machine(), request.seconds)) for name, each in recipes.items()]


def _from_scratch(recipe: Recipe) -> Recipe:
    model = recipe.model
    if model.frozen_stages or recipe.batch_norm.mode == "frozen":
        raise InputError(f"{recipe.name} freezes layers, and the benchmark trains them all. Time its variant instead.")
    if model.name is None and model.weights not in ("default", "paper"):
        raise InputError(f"The benchmark loads no weights, so {recipe.name} needs a model.name.")
    return changed(recipe, {"model.name": model.name or "b0", "model.weights": None, "model.head": "zero"})


def _default_batch(case: Case) -> int:
    if case.device.type != "cuda":
        return CPU_BATCH
    if named := [size for name, size in GPU_BATCH.items() if VARIANTS[name] == case.recipe.model.variant]:
        return named[0]
    with torch.device("meta"):
        network = case.timm_network()
    fitting = GPU_ACTIVATIONS / footprint(network, case.resolution).activations
    return min(256, 2 ** max(1, math.floor(math.log2(fitting))))
