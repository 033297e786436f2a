"""The footprint of a built network, which may be any of timm's, from a pass that computes shapes only."""

from itertools import chain

import torch
from torch import Tensor, nn

from effnet.models.footprint import Footprint, footprint_of
from effnet.models.layers import VALUES_IN_AN_INDEX

IMAGES = 2**24
"""Shapes cost nothing, and in so large a batch whatever does not grow with it rounds to nothing an image."""


def footprint(network: nn.Module, resolution: int) -> Footprint:
    outputs: list[int] = []
    kept: dict[torch.UntypedStorage, int] = {}  # Several layers may keep views of one tensor.

    def note_output(_layer: nn.Module, _inputs: object, output: Tensor) -> None:
        outputs.append(output.numel() // IMAGES)

    def note_kept(tensor: Tensor) -> None:
        values = tensor.untyped_storage().nbytes() // tensor.itemsize // IMAGES
        if values > 1:  # Leaves out the factors of stochastic depth.
            kept[tensor.untyped_storage()] = values * (VALUES_IN_AN_INDEX if tensor.dtype == torch.long else 1)

    def note_float32(_layer: nn.Module, _inputs: object, output: Tensor) -> None:
        # A GPU's autocast runs these norms in float32, so what they keep counts twice.
        note_kept(torch.empty_like(output))

    notes = {nn.Conv2d | nn.Linear: note_output, nn.LayerNorm | nn.GroupNorm | nn.RMSNorm: note_float32}
    hooks = [
        layer.register_forward_hook(note)
        for kinds, note in notes.items()
        for layer in network.modules()
        if isinstance(layer, kinds)
    ]
    try:
        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note_kept, lambda nothing: nothing):
            run_without_values(network, resolution)
    finally:
        for hook in hooks:
            hook.remove()
    params = sum(parameter.numel() for parameter in network.parameters())
    return footprint_of(params, resolution, outputs, list(kept.values()))


def run_without_values(network: nn.Module, resolution: int) -> None:
    """A forward pass of `IMAGES` images."""
    shapes = {name: tensor.to("meta") for name, tensor in chain(network.named_parameters(), network.named_buffers())}
    torch.func.functional_call(network, shapes, torch.empty(IMAGES, 3, resolution, resolution, device="meta"))
