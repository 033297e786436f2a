"""What follows from a measured rate by arithmetic alone."""

from typing import Any

from effnet.config.recipe import Recipe
from effnet.reporting.published import IMAGENET_IMAGES

BUS_BYTES_A_SECOND = {8: 200e9, 64: 20e9}
"""Assumed: NVLink inside a machine of 8 GPUs, and one 200 Gb/s link between machines at 80%."""
SECONDS_A_HOP = {8: 2e-6, 64: 5e-6}


def imagenet_hours(recipe: Recipe, rate: float) -> float | None:
    """On one device, without validation. None for a recipe that is not for training on ImageNet."""
    if recipe.model.weights or recipe.data.name or recipe.data.path or recipe.schedule.steps:
        return None
    return round(recipe.schedule.epochs * (IMAGENET_IMAGES["train"] - recipe.data.minival) / rate / 3600, 1)


def projection(gradient_bytes: int, gpu_step_seconds: float | None) -> list[dict[str, Any]]:
    """One ring all-reduce after each step, overlapped with nothing. Each GPU keeps the batch that was timed."""
    rows = []
    for gpus, bandwidth in BUS_BYTES_A_SECOND.items():
        seconds = 2 * (gpus - 1) * (gradient_bytes / gpus / bandwidth + SECONDS_A_HOP[gpus])
        rows.append(
            {
                "gpus": gpus,
                "assumed_bytes_a_second": bandwidth,
                "assumed_seconds_a_hop": SECONDS_A_HOP[gpus],
                "all_reduce_seconds": round(seconds, 6),
                "efficiency": gpu_step_seconds and round(gpu_step_seconds / (gpu_step_seconds + seconds), 3),
            }
        )
    return rows
