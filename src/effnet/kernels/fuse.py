"""Switching a model's MBConv blocks to the fused kernels and back. Importing this does not import Triton."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass

import torch
from timm.models import EfficientNet
from torch import nn

from effnet.kernels.support import BLOCKS, DTYPES, Block, Fused, interpreted, unfoldable, unsupported

OLDEST_GPU = (8, 0)  # The first with bfloat16.


@dataclass(frozen=True)
class Fusion:
    """How many blocks run fused, and for each of the others, by name, why it does not."""

    fused: int
    plain: dict[str, str]


def unavailable(device: torch.device, dtype: torch.dtype) -> str | None:
    """Why the kernels cannot run on `device` with activations of `dtype`, or None if they can."""
    if device.type != "cuda" and not (device.type == "cpu" and interpreted()):
        return f"the kernels need an NVIDIA GPU, and the device is {device.type}"
    if dtype not in DTYPES:
        return f"the kernels take bfloat16 or float32, not {str(dtype).removeprefix('torch.')}"
    if importlib.util.find_spec("triton") is None:
        return "Triton is not installed"
    if device.type == "cuda":
        if torch.version.hip:
            return "the kernels need an NVIDIA GPU, and this PyTorch is built for ROCm"
        major, minor = torch.cuda.get_device_capability(device)
        if (major, minor) < OLDEST_GPU:
            return f"the kernels need an sm_80 (Ampere) GPU or newer, and this one is sm_{major}{minor}"
    return None


def fuse(model: nn.Module, *, candidates: bool = False) -> Fusion:
    """Make each supported block of `model` train through the kernels, in place.

    Only the block's class changes, so its parameters, buffers and state dict stay, and a copy is fused too.
    `candidates` adds the kernels that have not been timed on a GPU, which also take an EfficientNet's stem and head.
    """
    fusion = _switch(model, unsupported, candidates=candidates, inference=False)
    if candidates and type(model) is EfficientNet:
        _give_class(model, candidates=True, inference=False)
    return fusion


def fuse_for_inference(network: nn.Module) -> Fusion:
    """Make each supported block of `network` predict through the kernels, in place. A candidate: it is not timed.

    They run in eval mode with gradients off, and fold the batch norms at each call, so the weights may change.
    """
    return _switch(network, unfoldable, candidates=True, inference=True)


def _switch(model: nn.Module, obstacle: Callable[[Block], str | None], **modes: bool) -> Fusion:
    unfuse(model)
    fused, plain = 0, {}
    for name, block in model.named_modules():
        if not isinstance(block, BLOCKS):
            continue
        if reason := obstacle(block):
            plain[name] = reason
        else:
            _give_class(block, **modes)
            fused += 1
    return Fusion(fused, plain)


def _give_class(module: nn.Module, **modes: bool) -> None:
    from effnet.kernels.blocks import FUSED_CLASSES

    module.__class__ = FUSED_CLASSES[type(module)]
    vars(module).update(modes)


def unfuse(model: nn.Module) -> None:
    """Give `model` and its blocks their timm classes back."""
    for block in model.modules():
        if isinstance(block, Fused):
            del block.candidates, block.inference
            block.__class__ = block.plain_class


def precompile(model: nn.Module, dtype: torch.dtype, side: int = 224) -> None:
    """Compile a fused model's kernels for the current GPU in parallel, instead of one by one in the first step.

    `side` is that of the square images. Their number does not matter.
    """
    from effnet.kernels.compiling import compile_all, model_launches

    if not interpreted():
        compile_all(model_launches(model, dtype, side))
