"""The one model of training memory. It is for the plain path, so that falling back to it never changes the batch."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

from effnet.models.layers import rows_of
from effnet.scaling import NetworkSpec

if TYPE_CHECKING:
    import torch

USABLE_SHARE = 0.85
"""Of the free memory. The rest is for the allocator's gaps and the convolutions' workspaces."""
LASTING_COPIES = 6
"""Weights, their average, the gradient, decay rates and two optimizer slots."""
COPIES_IN_AN_UPDATE = LASTING_COPIES + 2
COPIES_OF_IMAGES = 2
"""The augmented batch, and the pass's own buffer."""
COPIES_OF_LOGITS = 8


@dataclass(frozen=True)
class Footprint:
    params: int
    activations: int
    """Values that all convolutions and linear layers put out for one image."""
    largest: int
    """The same for the largest layer alone."""
    passing: int
    """The most values that one image's forward and backward pass holds at once."""

    @property
    def fixed_bytes(self) -> int:
        return 4 * COPIES_IN_AN_UPDATE * self.params

    def bytes_per_image(self, dtype: "torch.dtype", *, checkpointing: bool) -> int:
        if checkpointing:
            # The blocks' inputs and one block's insides, in float32 because the start-up comparison runs so.
            return round(4 * (0.15 * self.activations + 6 * self.largest))
        return dtype.itemsize * self.passing

    def peak_bytes(self, batch: int, value_bytes: int) -> int:
        """The most that a step's tensors hold at once: in the pass, or in the update that follows it."""
        casts = value_bytes if value_bytes < 4 else 0  # Autocast keeps a copy of each weight.
        return max(self.fixed_bytes, (4 * LASTING_COPIES + casts) * self.params + batch * value_bytes * self.passing)

    def free_bytes_needed(self, batch: int, value_bytes: int) -> int:
        """With less, a run would split the batch or checkpoint activations."""
        return math.floor((self.fixed_bytes + batch * value_bytes * self.passing) / USABLE_SHARE) + 1


def footprint_of(params: int, resolution: int, outputs: list[int], kept: list[int]) -> Footprint:
    """From the layers' `outputs` and the tensors that are `kept` for the backward pass, both in order."""
    # Going back through a tensor takes two gradients of its size, while all those before it are still kept.
    most = max((so_far + 2 * size for so_far, size in zip(accumulate(kept), kept, strict=True)), default=0)
    most = max(most, 3 * max(outputs))  # Frozen layers keep nothing, but the forward pass still goes through them.
    around = COPIES_OF_IMAGES * 3 * resolution**2 + COPIES_OF_LOGITS * outputs[-1]
    return Footprint(params, sum(outputs), max(outputs), most + around)


def spec_footprint(spec: NetworkSpec, resolution: int, classes: int) -> Footprint:
    layers = [layer for row in rows_of(spec, resolution, classes) for layer in row.layers]
    kept = [size for layer in layers for size in layer.kept]
    return footprint_of(sum(layer.params for layer in layers), resolution, [layer.output for layer in layers], kept)
