"""Layers as calls of the kernels, from and to NHWC activations."""

from typing import Any

import torch
from torch import Tensor

from effnet.kernels import ops
from effnet.kernels.ends import HeadPool, StemNorm
from effnet.kernels.functions import DepthwiseExcite, Expand, Project, squeeze_to_gate
from effnet.kernels.support import Parts, leading_pad
from effnet.kernels.tiling import WIDEST_PROJECTION


def train(parts: Parts, x: Tensor, candidates: bool) -> Tensor:
    """Everything before the last batch norm. Updates the other norms' running statistics."""
    z, scale, shift = _expand(parts, x, candidates)
    norm, project = parts.depthwise_norm, parts.project.weight.flatten(1)
    projects = candidates and parts.project.out_channels <= WIDEST_PROJECTION
    weights = (parts.depthwise.weight, norm.weight, norm.bias, *_linears(parts.se), project if projects else None)
    out, mean, variance = DepthwiseExcite.apply(z, scale, shift, *weights, norm.eps, *_geometry(parts, z), candidates)
    _track(norm, mean, variance)
    return out if projects else Project.apply(out, project)


def infer(parts: Parts, x: Tensor, skip: bool) -> Tensor:
    """The whole block by its running statistics, with `x` added if `skip`."""
    scale, shift = _fold(parts.depthwise_norm)
    if parts.expand is None:
        z, z_scale, z_shift = x, scale, shift  # Unused without an activation.
    else:
        z = x @ parts.expand.weight.flatten(1).to(x.dtype).T
        z_scale, z_shift = _fold(parts.expand_norm)
    y = ops.depthwise_inference(z, z_scale, z_shift, parts.depthwise.weight.flatten(1).T, *_geometry(parts, z))
    _, _, gate = squeeze_to_gate(y, scale, shift, *_linears(parts.se))
    project = parts.project.weight.flatten(1).to(x.dtype)
    return ops.project_forward(y, scale, shift, gate, project, *_fold(parts.project_norm), x if skip else None)


def pool(norm: Any, y: Tensor) -> Tensor:
    """The head's batch norm, SiLU and average, as N x C. Updates the running statistics."""
    pooled, mean, variance = HeadPool.apply(y, norm.weight, norm.bias, norm.eps)
    _track(norm, mean, variance)
    return pooled.to(y.dtype)


def _expand(parts: Parts, x: Tensor, candidates: bool) -> tuple[Tensor, Tensor, Tensor]:
    """The depthwise convolution's input before its batch norm, and that norm's scale and shift."""
    norm = parts.expand_norm
    if norm is None:
        return x, torch.ones_like(parts.depthwise_norm.weight), torch.zeros_like(parts.depthwise_norm.weight)
    if parts.expand is None:
        z, scale, shift, mean, variance = StemNorm.apply(x, norm.weight, norm.bias, norm.eps)
    else:
        weight = parts.expand.weight.flatten(1)
        z, scale, shift, mean, variance = Expand.apply(x, weight, norm.weight, norm.bias, norm.eps, candidates)
    _track(norm, mean, variance)
    return z, scale, shift


def _geometry(parts: Parts, z: Tensor) -> tuple[int, int, int, bool]:
    """The depthwise kernels' stride, top, left and activate."""
    conv = parts.depthwise
    return conv.stride[0], leading_pad(conv, z.shape[1]), leading_pad(conv, z.shape[2]), parts.expand_norm is not None


def _linears(se: Any) -> tuple[Tensor, ...]:
    return se.conv_reduce.weight.flatten(1), se.conv_reduce.bias, se.conv_expand.weight.flatten(1), se.conv_expand.bias


def _fold(norm: Any) -> tuple[Tensor, Tensor]:
    return ops.fold_norm(norm.running_mean, norm.running_var, norm.weight, norm.bias, norm.eps)


@torch.no_grad()
def _track(norm: Any, mean: Tensor, variance: Tensor) -> None:
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(variance, norm.momentum)
    norm.num_batches_tracked.add_(1)
