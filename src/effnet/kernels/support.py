"""Which of timm's blocks the kernels compute, and what plays which part in them."""

import os
from typing import Any, ClassVar, NamedTuple

import torch
from timm.layers import BatchNormAct2d, Conv2dSame, SelectAdaptivePool2d, Sigmoid
from timm.models._efficientnet_blocks import DepthwiseSeparableConv, InvertedResidual, SqueezeExcite
from torch import nn

from effnet.kernels.tiling import FORWARD_TILINGS

Block = InvertedResidual | DepthwiseSeparableConv
BLOCKS = (InvertedResidual, DepthwiseSeparableConv)
DTYPES = (torch.bfloat16, torch.float32)


class Fused(nn.Module):
    """Marks a block or network that goes through the kernels."""

    plain_class: ClassVar[Any]  # the timm class that it had
    candidates: bool  # whether it also uses the kernels that have not been timed
    inference: bool  # whether it uses them to predict, and not to train


class Parts(NamedTuple):
    """A block's layers by their role, which timm's names do not tell: its `conv_pw` expands or projects."""

    expand: nn.Conv2d | None
    expand_norm: BatchNormAct2d | None  # without `expand`, the stem's
    depthwise: nn.Conv2d
    depthwise_norm: BatchNormAct2d
    se: nn.Module
    project: nn.Conv2d
    project_norm: BatchNormAct2d


def interpreted() -> bool:
    """Whether Triton runs kernels in its interpreter, which works on a CPU."""
    return os.environ.get("TRITON_INTERPRET") == "1"


def parts_of(block: Block, stem_norm: BatchNormAct2d | None = None) -> Parts:
    if isinstance(block, InvertedResidual):
        return Parts(block.conv_pw, block.bn1, block.conv_dw, block.bn2, block.se, block.conv_pwl, block.bn3)
    return Parts(None, stem_norm, block.conv_dw, block.bn1, block.se, block.conv_pw, block.bn2)


def norms_of(parts: Parts) -> list[BatchNormAct2d]:
    return [norm for norm in (parts.expand_norm, parts.depthwise_norm, parts.project_norm) if norm is not None]


def leading_pad(depthwise: nn.Conv2d, side: int) -> int:
    """The padding above, or left of, an input of this height or width."""
    half = depthwise.kernel_size[0] // 2
    # At stride 2 an even side needs one pixel less, and TensorFlow's SAME takes it from the front.
    if isinstance(depthwise, Conv2dSame) and depthwise.stride[0] == 2 and side % 2 == 0:
        return half - 1
    return half


def unsupported(block: Block) -> str | None:
    """Why the kernels do not compute what `block` does, or None if they do.

    Classes must match exactly, because a subclass may compute anything.
    """
    if type(block) not in BLOCKS:
        return f"{type(block).__name__} is a subclass of timm's block"
    if block.conv_s2d is not None:
        return "it has a space-to-depth convolution"
    if type(block.aa) is not nn.Identity:
        return "it has anti-aliasing"
    parts = parts_of(block)
    reasons = [
        *(_activated_norm(norm) for norm in norms_of(parts)[:-1]),
        unsupported_norm(parts.project_norm),  # Runs as a module, whatever it holds.
        *(_pointwise(conv) for conv in (parts.expand, parts.project) if conv is not None),
        _depthwise(parts.depthwise),
        _squeeze_excite(parts.se),
    ]
    return next(filter(None, reasons), None)


def unfoldable(block: Block) -> str | None:
    """As `unsupported`, for inference, where the last norm is inside a kernel too."""
    if reason := unsupported(block):
        return reason
    last = parts_of(block).project_norm.act
    return None if type(last) is nn.Identity else f"it has a {type(last).__name__} after its last norm"


def unsupported_norm(norm: nn.Module) -> str | None:
    if type(norm) is not BatchNormAct2d:
        return f"its norm is {type(norm).__name__}, not BatchNormAct2d"
    if norm.momentum is None:
        return "its batch norm's momentum is None"
    if not (norm.affine and norm.track_running_stats):
        return "its batch norm lacks weights or running statistics"
    return None


def stem_folds(network: Any) -> bool:
    """Whether an EfficientNet's first block can take the stem's output before its norm: nothing else may see that."""
    block = network.blocks[0][0]
    if not (isinstance(block, Fused) and isinstance(block, DepthwiseSeparableConv)) or block.has_skip:
        return False
    watched = [network.bn1, network.blocks, network.blocks[0], block]
    return not (_activated_norm(network.bn1) or _hooked(watched))


def head_pools(network: Any) -> bool:
    """Whether an EfficientNet ends in batch norm, SiLU and an average that nothing else sees."""
    pool = network.global_pool
    averages = type(pool) is SelectAdaptivePool2d and pool.pool_type == "avg"
    return averages and not (_activated_norm(network.bn2) or _hooked([network.bn2, pool]))


def _hooked(modules: list[nn.Module]) -> bool:
    return any(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in modules)


def _activated_norm(norm: BatchNormAct2d) -> str | None:
    if reason := unsupported_norm(norm):
        return reason
    if type(norm.act) is not nn.SiLU:
        return f"its activation is {type(norm.act).__name__}, not SiLU"
    if type(norm.drop) is not nn.Identity:
        return "its batch norm has dropout"
    return None


def _convolution(conv: nn.Conv2d) -> str | None:
    if type(conv) not in (nn.Conv2d, Conv2dSame):
        return f"it has a {type(conv).__name__} for a convolution"
    if conv.bias is not None:
        return "it has a convolution with a bias"
    if conv.dilation != (1, 1):
        return f"it has a convolution with dilation {conv.dilation}"
    return None


def _pointwise(conv: nn.Conv2d) -> str | None:
    if reason := _convolution(conv):
        return reason
    if (conv.kernel_size, conv.stride, conv.padding, conv.groups) != ((1, 1), (1, 1), (0, 0), 1):
        return "its pointwise convolution is not a plain 1x1"
    return None


def _depthwise(conv: nn.Conv2d) -> str | None:
    if reason := _convolution(conv):
        return reason
    if not conv.groups == conv.in_channels == conv.out_channels:
        return f"its depthwise convolution has {conv.groups} groups for {conv.out_channels} channels"
    size, stride = conv.kernel_size[0], conv.stride[0]
    if (size, stride) not in FORWARD_TILINGS or (conv.kernel_size, conv.stride) != ((size, size), (stride, stride)):
        return f"its depthwise convolution has kernel size {conv.kernel_size} and stride {conv.stride}"
    if type(conv) is nn.Conv2d and (conv.padding, conv.padding_mode) != ((size // 2, size // 2), "zeros"):
        return f"its depthwise convolution has padding {conv.padding} of {conv.padding_mode}"
    return None


def _squeeze_excite(se: nn.Module) -> str | None:
    if type(se) is nn.Identity:
        return "it has no squeeze-and-excitation"
    if type(se) is not SqueezeExcite:
        return f"its attention is {type(se).__name__}, not timm's SqueezeExcite"
    if type(se.act1) is not nn.SiLU:
        return f"its squeeze-and-excitation's activation is {type(se.act1).__name__}, not SiLU"
    if type(se.gate) not in (nn.Sigmoid, Sigmoid):
        return f"its gate is {type(se.gate).__name__}, not a sigmoid"
    return None
