"""What the machine decides: the per-device batch, activation checkpointing and how batch norm runs."""

from dataclasses import dataclass
from typing import Any

import torch

from effnet.config.machine import Machine
from effnet.config.recipe import Recipe
from effnet.data.order import Layout, cut_batch
from effnet.errors import InputError
from effnet.models.footprint import USABLE_SHARE, Footprint

SOUND_BATCH = 16
"""With fewer images than this, batch statistics are too noisy to train on."""
CPU_PASS_BYTES = 6 * 2**30
"""A larger pass is no faster on a CPU, and a run cannot stop in the middle of one."""


@dataclass(frozen=True)
class Sizing:
    layout: Layout
    checkpointing: bool
    norm_mode: str

    @property
    def norm_batch(self) -> int:
        """The images that are really normalised together: none if the statistics are frozen."""
        return self.layout.device_batch * {"local": 1, "sync": self.layout.ranks, "frozen": 0}[self.norm_mode]

    def record(self) -> dict[str, Any]:
        return {
            "ranks": self.layout.ranks,
            "device_batch": self.layout.device_batch,
            "accumulation": self.layout.accumulation,
            "activation_checkpointing": self.checkpointing,
            "batch_norm_mode": self.norm_mode,
            "batch_norm_batch": self.norm_batch,
        }


@dataclass(frozen=True)
class Room:
    """What there is to train in."""

    device_type: str
    dtype: torch.dtype
    ranks: int
    free_bytes: int
    """On the rank that has the least."""


def choose_sizing(
    recipe: Recipe, machine: Machine, size: Footprint, room: Room, earlier: dict[str, Any] | None = None
) -> Sizing:
    """`earlier` is the record of the run being resumed, whose batch-norm batch is kept where it fits."""
    batch = recipe.schedule.batch_size
    if room.ranks > batch:
        raise InputError(f"A global batch of {batch} cannot feed {room.ranks} devices. Raise --batch-size.")
    before = earlier and (earlier["batch_norm_batch"] or earlier["device_batch"])
    wanted = machine.device_batch or before or _preferred(recipe, size, room)
    wanted = min(wanted, -(-batch // room.ranks))

    def fitting(checkpointing: bool) -> int:
        free = int(USABLE_SHARE * room.free_bytes) - size.fixed_bytes
        return min(wanted, free // size.bytes_per_image(room.dtype, checkpointing=checkpointing))

    needed = wanted if machine.device_batch else min(wanted, SOUND_BATCH)
    choice = machine.activation_checkpointing
    checkpointing = choice == "always" or (choice == "auto" and fitting(False) < min(needed, fitting(True)))
    most = wanted if machine.device_batch else fitting(checkpointing)
    if most < 1:
        raise InputError(
            f"This network does not fit in the {room.free_bytes / 2**30:.1f} GiB that are free, even one image at "
            "a time. Lower --resolution or choose a smaller variant; machine.device_batch=N tries it anyway."
        )
    layout = cut_batch(batch, room.ranks, most, SOUND_BATCH)
    return Sizing(layout, checkpointing, _norm_mode(recipe, layout, earlier))


def _preferred(recipe: Recipe, size: Footprint, room: Room) -> int:
    if room.device_type != "cpu":
        return recipe.batch_norm.batch
    quick = CPU_PASS_BYTES // size.bytes_per_image(room.dtype, checkpointing=False)
    return min(recipe.batch_norm.batch, max(SOUND_BATCH, quick))


def _norm_mode(recipe: Recipe, layout: Layout, earlier: dict[str, Any] | None) -> str:
    mode: str = recipe.batch_norm.mode
    if mode == "auto":
        if earlier and earlier["batch_norm_mode"] == "frozen":
            return "frozen"
        if layout.device_batch >= min(SOUND_BATCH, recipe.batch_norm.batch):
            return "local"
        mode = "frozen" if recipe.model.weights and layout.device_batch * layout.ranks < SOUND_BATCH else "sync"
    if mode != "frozen" and layout.device_batch * (layout.ranks if mode == "sync" else 1) < 2:
        raise InputError("Batch norm cannot train on one image at a time. Raise machine.device_batch.")
    return "local" if mode == "sync" and layout.ranks == 1 else mode
