"""A copy of a network for inference, with each batch norm folded into the convolution before it."""

import copy
from itertools import chain

import torch
import torch.nn.functional as F
from timm.layers import BatchNormAct2d, Conv2dSame, ConvNormAct
from timm.models import EfficientNet, MobileNetV3, ResNet
from timm.models._efficientnet_blocks import (
    ConvBnAct,
    DepthwiseSeparableConv,
    EdgeResidual,
    InvertedResidual,
    SqueezeExcite,
)
from timm.models.resnet import BasicBlock, Bottleneck
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from effnet.inference import onednn
from effnet.kernels.fuse import fuse_for_inference

_RESIDUAL = {"conv1": "bn1", "conv2": "bn2", "downsample.0": "downsample.1", "downsample.1": "downsample.2"}
NORM_AFTER: dict[type, dict[str, str]] = {
    EfficientNet: {"conv_stem": "bn1", "conv_head": "bn2"},
    MobileNetV3: {"conv_stem": "bn1"},
    DepthwiseSeparableConv: {"conv_dw": "bn1", "conv_pw": "bn2"},
    InvertedResidual: {"conv_pw": "bn1", "conv_dw": "bn2", "conv_pwl": "bn3"},
    EdgeResidual: {"conv_exp": "bn1", "conv_pwl": "bn2"},
    ConvBnAct: {"conv": "bn1"},
    ConvNormAct: {"conv": "bn"},
    ResNet: {"conv1": "bn1"},
    BasicBlock: _RESIDUAL,
    Bottleneck: _RESIDUAL | {"conv3": "bn3"},
}
"""Where timm's `forward` gives a convolution's output to a norm and to nothing else. A subclass may not."""


@torch.no_grad()
def folded(network: nn.Module, *, candidates: bool = False) -> nn.Module:
    """Shares the tensors that it does not change with `network`, which stays as it is.

    With `candidates`, the untimed Triton kernels take the blocks that they can.
    """
    shared = {id(tensor): tensor for tensor in chain(network.parameters(), network.buffers())}
    network = copy.deepcopy(network, shared)
    if candidates:
        fuse_for_inference(network)
    for parent in list(network.modules()):
        if pairs := NORM_AFTER.get(type(parent)):
            for conv_name, norm_name in pairs.items():
                conv, norm = _child(parent, conv_name), _child(parent, norm_name)
                if _can_fold(conv, norm):
                    parent.set_submodule(norm_name, _fold(conv, norm))  # type: ignore[arg-type]
            if type(gate := _child(parent, "se")) is SqueezeExcite and not _watched(*parent.children()):
                gate.__class__ = InPlaceGate
    return network


class InPlaceGate(SqueezeExcite):
    """In timm's blocks nothing else reads its input. A matrix product is quicker than a convolution of one pixel."""

    def forward(self, x: Tensor) -> Tensor:
        narrow, widen = self.conv_reduce, self.conv_expand
        hidden = self.act1(F.linear(x.mean((2, 3)), narrow.weight.flatten(1), narrow.bias)[:, :, None, None])
        gate = self.gate(F.linear(hidden.flatten(1), widen.weight.flatten(1), widen.bias)[:, :, None, None])
        return x.mul_(gate) if x.is_contiguous(memory_format=torch.channels_last) else x * gate


def _child(parent: nn.Module, name: str) -> nn.Module:
    try:
        return parent.get_submodule(name)
    except AttributeError:
        return nn.Identity()


def _can_fold(conv: nn.Module, norm: nn.Module) -> bool:
    if type(conv) not in (nn.Conv2d, Conv2dSame) or type(norm) not in (nn.BatchNorm2d, BatchNormAct2d):
        return False
    return not (_watched(conv, norm) or norm.training or norm.running_mean is None)


def _watched(*modules: nn.Module) -> bool:
    return any(layer._forward_hooks or layer._forward_pre_hooks for module in modules for layer in module.modules())


def _fold(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> nn.Module:
    """Changes `conv`, and returns what is left of `norm`."""
    assert norm.running_mean is not None and norm.running_var is not None
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
    activation = norm.act if isinstance(norm, BatchNormAct2d) else nn.Identity()
    return onednn.absorb(conv, activation) if onednn.suits(conv) else activation
