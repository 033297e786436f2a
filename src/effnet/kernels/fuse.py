"""Switching a model's MBConv blocks to the fused kernels and back. Importing this does not import Triton."""

import importlib.util
from dataclasses import dataclass

import torch
from torch import nn

from effnet.kernels.support import BLOCKS, DTYPES, Fused, interpreted, unsupported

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
    `candidates` adds the kernels that have not been timed on a GPU.
    """
    from effnet.kernels.blocks import FUSED_CLASSES

    unfuse(model)
    fused, plain = 0, {}
    for name, block in model.named_modules():
        if not isinstance(block, BLOCKS):
            continue
        if reason := unsupported(block):
            plain[name] = reason
        else:
            block.__class__ = FUSED_CLASSES[type(block)]
            vars(block)["candidates"] = candidates
            fused += 1
    return Fusion(fused, plain)


def unfuse(model: nn.Module) -> None:
    """Give each fused block of `model` its timm class back."""
    for block in model.modules():
        if isinstance(block, Fused):
            del block.candidates
            block.__class__ = block.plain_class


def precompile(model: nn.Module, dtype: torch.dtype) -> None:
    """Compile a fused model's kernels for the current GPU in parallel, instead of one by one in the first step."""
    from effnet.kernels.compiling import compile_all, model_launches

    if not interpreted():
        compile_all(model_launches(model, dtype))
