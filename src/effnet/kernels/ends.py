"""The stem's and the head's batch norms with their gradients, on NHWC activations.

Both also return the mean and the unbiased variance, for the running statistics.
"""

from typing import Any

import torch
from torch import Tensor

from effnet.kernels import algebra, ops
from effnet.kernels.functions import average_activated, pixel_count


def _statistics(y: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> tuple[Tensor, ...]:
    return ops.norm_statistics(ops.moments(y).sum((0, 1)), pixel_count(y), gamma, beta, eps)


class StemNorm(torch.autograd.Function):
    """`Expand` without a convolution: z as it is, with the scale and shift that the depthwise kernel applies."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> tuple[Tensor, ...]:
        mean, variance, rstd, scale, shift = _statistics(z, gamma, beta, eps)
        ctx.save_for_backward(z, mean, rstd, scale)
        ctx.mark_non_differentiable(mean, variance)
        return z.view_as(z), scale, shift, mean, variance  # With z, so that one pass finishes its gradient.

    @staticmethod
    def backward(ctx: Any, dz: Tensor, dscale: Tensor, dshift: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        z, mean, rstd, scale = ctx.saved_tensors
        dgamma, k1, k0 = algebra.through_statistics(dscale, dshift, mean, rstd, scale, pixel_count(z))
        return ops.norm_backward(z, dz, k1, k0), dgamma, dshift, None


class HeadPool(torch.autograd.Function):
    """Batch norm, SiLU and the mean over each image, in float32."""

    @staticmethod
    def forward(ctx: Any, y: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> tuple[Tensor, ...]:
        mean, variance, rstd, scale, shift = _statistics(y, gamma, beta, eps)
        ctx.save_for_backward(y, mean, rstd, scale, shift)
        ctx.mark_non_differentiable(mean, variance)
        return average_activated(y, scale, shift), mean, variance

    @staticmethod
    def backward(ctx: Any, dpooled: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        y, mean, rstd, scale, shift = ctx.saved_tensors
        # This is squeeze-and-excitation's gradient with a gate of zero. So y can stand in for dout, and is read once.
        gate, dpool = torch.zeros_like(dpooled), dpooled / (y.shape[1] * y.shape[2])
        sums = ops.excite_backward_sums(y, scale, shift, y).sum(1)
        dgamma, dbeta, k1, k0 = ops.norm_gradients(sums, gate, dpool, mean, rstd, scale, pixel_count(y))
        return ops.excite_backward(y, scale, shift, y, gate, dpool, k1, k0), dgamma, dbeta, None
