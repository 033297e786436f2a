"""Compiling a model's kernels before its first step."""

import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import triton
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from effnet.kernels import branches, ops
from effnet.kernels.blocks import FusedEfficientNet
from effnet.kernels.launches import Launch
from effnet.kernels.support import BLOCKS, Fused, Parts, head_pools, parts_of, stem_folds
from effnet.kernels.tiling import cdiv

MOST_THREADS = 8  # About a tenth of a compilation holds Python's global lock, so more would mostly wait.


class _Recorder(TorchDispatchMode):
    """Notes one launch of each distinct kernel that the operators under it need."""

    def __init__(self) -> None:
        super().__init__()
        self.launches: dict[str, Launch] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if build := ops.BUILDERS.get(func.name()):
            launch = build(*args)
            self.launches[launch.describe()] = launch
        return func(*args, **(kwargs or {}))


def model_launches(model: nn.Module, dtype: torch.dtype, side: int) -> list[Launch]:
    """One launch of each kernel that a fused model needs for square images, found by running its blocks without data.

    The modules are taken to run in the order of their definition, and only convolutions to shrink the image.
    """
    network: Any = model
    has_ends = isinstance(model, FusedEfficientNet) and not network.grad_checkpointing
    after_stem = network.blocks[0][0] if has_ends and stem_folds(model) else None
    distinct: dict[tuple[str, int], tuple[Any, Parts, int]] = {}
    for module in model.modules():
        if isinstance(module, Fused) and isinstance(module, BLOCKS):
            parts = parts_of(module, network.bn1 if module is after_stem else None)
            distinct[f"{parts} {module.has_skip}", side] = module, parts, side
        elif isinstance(module, nn.Conv2d):
            side = cdiv(side, module.stride[0])

    def pixels(side: int, channels: int) -> Tensor:
        return torch.empty(2, side, side, channels, dtype=dtype, device="meta", requires_grad=True)

    with torch.inference_mode(False), torch.enable_grad(), _Recorder() as recorder:
        for block, parts, block_side in distinct.values():
            x = pixels(block_side, (parts.expand or parts.depthwise).in_channels)
            if block.inference:
                branches.infer(Parts(*map(_without_data, parts)), x, block.has_skip)
            else:
                branches.train(Parts(*map(_without_data, parts)), x, block.candidates).sum().backward()
        if has_ends and head_pools(model):
            branches.pool(_without_data(network.bn2), pixels(side, network.bn2.num_features)).sum().backward()
    return list(recorder.launches.values())


def _without_data(layer: nn.Module | None) -> Any:
    tensors = [] if layer is None else [*layer.parameters(), *layer.buffers()]
    return copy.deepcopy(layer, {id(tensor): torch.empty_like(tensor, device="meta") for tensor in tensors})


def compile_all(wanted: list[Launch]) -> None:
    """Fill Triton's caches, in memory and on disk. Raises the first failure."""
    with ThreadPoolExecutor(MOST_THREADS) as threads, triton.AsyncCompileMode(threads):
        # Large filters take the longest, so they must not be left for last.
        for launch in sorted(wanted, key=lambda launch: -launch.constants.get("K", 0)):
            launch.compile()
