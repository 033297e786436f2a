"""The three stages of an MBConv block with their gradients, on NHWC activations.

They choose their own precisions, so they run with autocast off. Each backward turns it off again: the caller's may
still be on, and torch.compile traces the backward under it. With `candidates` the per-channel algebra runs as kernels
of our own, and otherwise as PyTorch operations for torch.compile to fuse.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from effnet.kernels import algebra, ops

# From this many pixels an image, one product of all of them would have too few tiles to fill the GPU.
PER_IMAGE_PIXELS = 700


def pixel_count(x: Tensor) -> int:
    return x.shape[0] * x.shape[1] * x.shape[2]


def without_autocast(x: Tensor) -> torch.autocast:
    return torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False)


def outer_sum(a: Tensor, b: Tensor) -> Tensor:
    """a^T b over all pixels, in float32."""
    widen: dict[str, Any] = {}
    if not a.is_cuda:  # Only CUDA's products take an out_dtype.
        a, b = a.float(), b.float()
    elif a.dtype != torch.float32:
        widen = {"out_dtype": torch.float32}
    if a.shape[1] * a.shape[2] >= PER_IMAGE_PIXELS:
        return torch.bmm(a.flatten(1, 2).mT, b.flatten(1, 2), **widen).sum(0)
    return torch.mm(a.flatten(0, 2).T, b.flatten(0, 2), **widen)


def per_channel(candidates: bool) -> Any:
    return ops if candidates else algebra


def average_activated(y: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """Each image's mean of silu(y * scale + shift)."""
    return ops.squeeze(y, scale, shift).sum((1, 2)) / (y.shape[1] * y.shape[2])


def squeeze_to_gate(y: Tensor, scale: Tensor, shift: Tensor, *linears: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Squeeze-and-excitation's pooled input, hidden layer and gate, given its two weights and biases."""
    pooled = average_activated(y, scale, shift)
    hidden = F.linear(pooled, *linears[:2])
    return pooled, hidden, F.linear(F.silu(hidden), *linears[2:]).sigmoid()


class Expand(torch.autograd.Function):
    """A 1x1 convolution, and its batch norm as a scale and shift, with statistics from the six times narrower input.

    The mean is W mu and the variance diag(W Sigma W^T), so batch norm costs no pass over the wide tensor either way.
    Also returns the mean and the unbiased variance, for the running statistics.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, gamma: Tensor, beta: Tensor, eps: float, candidates: bool
    ) -> tuple[Tensor, ...]:
        ctx.candidates = candidates
        weight, count = weight.to(x.dtype), pixel_count(x)
        wide, mu = weight.float(), x.mean((0, 1, 2), dtype=torch.float32)
        weight_sigma = wide @ (outer_sum(x, x) / count - mu[:, None] * mu)
        statistics = per_channel(candidates).expand_statistics(wide, mu, weight_sigma, count, gamma, beta, eps)
        mean, variance, rstd, scale, shift = statistics
        ctx.save_for_backward(x, weight, mu, weight_sigma, mean, rstd, scale)
        ctx.mark_non_differentiable(mean, variance)
        return x @ weight.T, scale, shift, mean, variance

    @staticmethod
    def backward(ctx: Any, dz: Tensor, dscale: Tensor, dshift: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, mu, weight_sigma, mean, rstd, scale = ctx.saved_tensors
        count, wide, small = pixel_count(x), weight.float(), per_channel(ctx.candidates)
        with without_autocast(x):
            dweight, dgamma, dmean, weighted = small.expand_gradients(
                wide, mu, weight_sigma, outer_sum(dz, x), dscale, dshift, mean, rstd, scale, count
            )
            # The statistics' share of dx is affine in x.
            mix = (wide.T @ weighted).to(x.dtype)
            dx = small.add_gradients(dz @ weight, x @ mix, small.expand_offset(wide, mu, mix, dmean, count))
        return dx, dweight, dgamma, dshift, None, None


class DepthwiseExcite(torch.autograd.Function):
    """Optionally scale, shift and SiLU; then depthwise convolution, batch norm, SiLU and squeeze-and-excitation.

    Given `project`, that 1x1 convolution follows, and its input is never stored. Also returns the batch norm's mean
    and unbiased variance, for its running statistics.
    """

    @staticmethod
    def forward(
        ctx: Any,
        z: Tensor,
        z_scale: Tensor,
        z_shift: Tensor,
        filters: Tensor,
        gamma: Tensor,
        beta: Tensor,
        reduce_weight: Tensor,
        reduce_bias: Tensor,
        gate_weight: Tensor,
        gate_bias: Tensor,
        project: Tensor | None,
        eps: float,
        stride: int,
        top: int,
        left: int,
        activate: bool,
        candidates: bool,
    ) -> tuple[Tensor, Tensor, Tensor]:
        ctx.size, ctx.geometry, ctx.candidates = filters.shape[-1], (stride, top, left, activate), candidates
        taps = filters.flatten(1).T.contiguous()
        y, sums = ops.depthwise_forward(z, z_scale, z_shift, taps, stride, top, left, activate)
        statistics = per_channel(candidates).norm_statistics(sums, pixel_count(y), gamma, beta, eps)
        mean, variance, rstd, scale, shift = statistics
        pooled, hidden, gate = squeeze_to_gate(y, scale, shift, reduce_weight, reduce_bias, gate_weight, gate_bias)
        if project is None:
            out = ops.excite(y, scale, shift, gate)
        else:
            project = project.to(y.dtype)
            out = ops.project_forward(y, scale, shift, gate, project, None, None, None)
        excitation = (pooled, hidden, gate, reduce_weight, gate_weight, project)
        ctx.save_for_backward(z, z_scale, z_shift, taps, y, mean, rstd, scale, shift, *excitation)
        ctx.mark_non_differentiable(mean, variance)
        return out, mean, variance

    @staticmethod
    def backward(ctx: Any, dout: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        z, z_scale, z_shift, taps, y, mean, rstd, scale, shift, *excitation = ctx.saved_tensors
        pooled, hidden, gate, reduce_weight, gate_weight, project = excitation
        with without_autocast(y):
            if project is None:
                sums, dproject = ops.excite_backward_sums(y, scale, shift, dout), None
            else:
                sums, dproject = ops.project_backward_sums(y, scale, shift, dout, gate, project)
            sums = sums.sum(1)

            dlogit = torch.ops.aten.sigmoid_backward(sums[:, 0], gate)
            dhidden = torch.ops.aten.silu_backward(dlogit @ gate_weight, hidden)
            dpool = dhidden @ reduce_weight / (y.shape[1] * y.shape[2])
            dlinears = (dhidden.T @ pooled, dhidden.sum(0), dlogit.T @ F.silu(hidden), dlogit.sum(0))

            small = per_channel(ctx.candidates)
            dgamma, dbeta, k1, k0 = small.norm_gradients(sums, gate, dpool, mean, rstd, scale, pixel_count(y))
            terms = (y, scale, shift, dout, gate, dpool, k1, k0)
            dy = ops.excite_backward(*terms) if project is None else ops.project_backward(*terms, project)

            dz, sums = ops.depthwise_backward(dy, z, z_scale, z_shift, taps, *ctx.geometry)
            # Laid out like the filter, or multi-tensor updates would take their slow path.
            dfilters = sums[:-2].T.contiguous().view(-1, 1, ctx.size, ctx.size)
        return dz, sums[-2], sums[-1], dfilters, dgamma, dbeta, *dlinears, dproject, *[None] * 6


class Project(torch.autograd.Function):
    """A 1x1 convolution whose weight gradient is never rounded to bfloat16."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        weight = weight.to(x.dtype)
        ctx.save_for_backward(x, weight)
        return x @ weight.T

    @staticmethod
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        with without_autocast(x):
            dx, dweight = dout @ weight, outer_sum(dout, x)
        return dx, dweight
