"""Fits a recipe to a small data set or a short run. On all of ImageNet, at full length, nothing changes."""

import numpy as np

from effnet.config.recipe import Recipe
from effnet.data.index import DataIndex
from effnet.data.order import Clock
from effnet.data.roles import has_spare_val, set_result_aside
from effnet.models.build import paper_crop_share
from effnet.scaling import B0_SIDE
from effnet.training.adapt.changes import Changes

MINIVAL_SHARE = 0.05
SMALLEST_MINIVAL = 200
FEWEST_STEPS = 2000
FEWEST_STEPS_PER_EPOCH = 8
SMALLEST_BATCH = 32
FEWEST_WARMUP_STEPS = 50


def adapt_from_scratch(changes: Changes, recipe: Recipe, index: DataIndex) -> None:
    clock = _adapt_to_data(changes, recipe, index)
    _adapt_schedule(changes, recipe, clock)
    _adapt_averages(changes, recipe, clock)
    if (side := recipe.model.resolution) and side < B0_SIDE and recipe.model.variant and not recipe.model.weights:
        changes.offer(
            "model.crop_share", paper_crop_share(B0_SIDE), f"the paper's 32 px margin is too wide at {side} px"
        )


def _adapt_to_data(changes: Changes, recipe: Recipe, index: DataIndex) -> Clock:
    train, reported = set_result_aside(index, recipe.data)
    images, epochs, steps = len(train), recipe.schedule.epochs, recipe.schedule.steps
    if has_spare_val(index, reported, recipe.data):
        changes.offer("data.minival", 0, "the validation split selects instead")
    else:
        minival = min(recipe.data.minival, int(MINIVAL_SHARE * images))
        if minival < min(recipe.data.minival, max(SMALLEST_MINIVAL, len(np.unique(train.labels)))):
            minival = 0
        images -= changes.offer("data.minival", minival, f"there are {images:,} training images")

    batch = recipe.schedule.batch_size
    while not steps and batch >= 2 * SMALLEST_BATCH and images * epochs < FEWEST_STEPS * batch:
        batch //= 2
    while batch >= SMALLEST_BATCH and images < FEWEST_STEPS_PER_EPOCH * batch:
        batch //= 2
    reason = f"more steps from {images:,} images; the learning rate scales with it"
    return Clock(images, changes.offer("schedule.batch_size", max(2, min(batch, images)), reason), epochs, steps=steps)


def _adapt_schedule(changes: Changes, recipe: Recipe, clock: Clock) -> None:
    schedule = recipe.schedule
    epochs = clock.epoch_at(clock.steps) if clock.steps else clock.epochs
    if not schedule.written_for_epochs or schedule.written_for_epochs == epochs:
        return
    stretch = epochs / schedule.written_for_epochs
    reason = f"{epochs:g} epochs instead of {schedule.written_for_epochs}"
    shortest = min(clock.epoch_at(FEWEST_WARMUP_STEPS), epochs / 5)
    warmup = min(schedule.warmup_epochs, max(schedule.warmup_epochs * stretch, shortest))
    changes.offer("schedule.warmup_epochs", warmup, reason)
    if schedule.name == "staircase":
        changes.offer("schedule.decay_every_epochs", schedule.decay_every_epochs * stretch, reason)


def _adapt_averages(changes: Changes, recipe: Recipe, clock: Clock) -> None:
    """Both averages must forget their start well within the run, or validation sits at chance."""
    steps = max(1, clock.total_steps)
    reason = f"the run has {steps:,} steps"
    decay = min(recipe.ema.decay, max(0.5, 1 - 10 / steps))
    changes.offer("ema.decay", decay, reason)
    if decay < recipe.ema.decay and recipe.selection.weights == "ema":
        changes.offer("selection.weights", "better", "over so few steps the average may lag")
    momentum = max(recipe.batch_norm.momentum, min(0.1, 3 / clock.steps_per_epoch), min(0.5, 10 / steps))
    changes.offer("batch_norm.momentum", momentum, f"{reason}, {clock.steps_per_epoch:,.0f} to an epoch")
