"""Batch norm's per-channel algebra in plain PyTorch, for torch.compile to fuse. `ops.py` has it as kernels.

A norm is applied as x * scale + shift, over `count` pixels. The expand convolution's weight is C x D, its input has
the mean `mu` and the covariance Sigma, and `weight_sigma` is W Sigma.
"""

import torch
from torch import Tensor


def fold_norm(mean: Tensor, variance: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """The scale and the shift."""
    scale = gamma * (variance + eps).rsqrt()
    return scale, beta - mean * scale


def _statistics(
    mean: Tensor, variance: Tensor, count: int, gamma: Tensor, beta: Tensor, eps: float
) -> tuple[Tensor, ...]:
    """The mean, the unbiased variance, one over the standard deviation, the scale and the shift."""
    variance = variance.clamp_min(0)  # Rounding can take a constant channel's below zero.
    rstd = (variance + eps).rsqrt()
    scale = gamma * rstd
    return mean, variance * (count / (count - 1)), rstd, scale, beta - mean * scale


def norm_statistics(sums: Tensor, count: int, gamma: Tensor, beta: Tensor, eps: float) -> tuple[Tensor, ...]:
    """From the sums of the values and of their squares."""
    mean = sums[0] / count
    return _statistics(mean, sums[1] / count - mean * mean, count, gamma, beta, eps)


def through_statistics(
    dscale: Tensor, dshift: Tensor, mean: Tensor, rstd: Tensor, scale: Tensor, count: int
) -> tuple[Tensor, ...]:
    """dgamma, k1 and k0: the statistics add k1 * x + k0 to the gradient of the norm's input x."""
    dgamma = (dscale - mean * dshift) * rstd
    k1 = -scale * rstd * dgamma / count
    return dgamma, k1, -scale * dshift / count - k1 * mean


def norm_gradients(
    sums: Tensor, gate: Tensor, dpool: Tensor, mean: Tensor, rstd: Tensor, scale: Tensor, count: int
) -> tuple[Tensor, ...]:
    """dgamma, dbeta, and the k1 and k0 of `excite_backward`, from the N x 5 x C of `excite_backward_sums`."""
    _, dout_slope, slopes, dout_slope_y, slopes_y = sums.unbind(1)
    # Batch norm's output has the gradient (dout * gate + dpool) * slope.
    dbeta = (gate * dout_slope + dpool * slopes).sum(0)
    dscale = (gate * dout_slope_y + dpool * slopes_y).sum(0)
    dgamma, k1, k0 = through_statistics(dscale, dbeta, mean, rstd, scale, count)
    return dgamma, dbeta, k1, k0


@torch.library.custom_op("effnet::output_moments", mutates_args=())
def _output_moments(weight: Tensor, mu: Tensor, weight_sigma: Tensor) -> tuple[Tensor, Tensor]:
    """W mu and diag(W Sigma W^T). An operator because Triton 3.6 fails on the kernel torch.compile writes for them."""
    return weight @ mu, (weight_sigma * weight).sum(1)


_output_moments.register_fake(lambda weight, mu, _: (mu.new_empty(weight.shape[0]), mu.new_empty(weight.shape[0])))


def expand_statistics(
    weight: Tensor, mu: Tensor, weight_sigma: Tensor, count: int, gamma: Tensor, beta: Tensor, eps: float
) -> tuple[Tensor, ...]:
    mean, variance = _output_moments(weight, mu, weight_sigma)
    return _statistics(mean, variance, count, gamma, beta, eps)


def expand_gradients(
    weight: Tensor,
    mu: Tensor,
    weight_sigma: Tensor,
    direct: Tensor,
    dscale: Tensor,
    dshift: Tensor,
    mean: Tensor,
    rstd: Tensor,
    scale: Tensor,
    count: int,
) -> tuple[Tensor, ...]:
    """The weight's gradient, of which `direct` is the part at fixed statistics; dgamma; dmean; and a weighted W.

    W^T times the last is `mix`: the statistics add x mix + offset to the input's gradient.
    """
    dgamma = (dscale - mean * dshift) * rstd
    dmean, twice_dvariance = -scale * dshift, (-scale * rstd * dgamma)[:, None]
    dweight = direct + dmean[:, None] * mu + twice_dvariance * weight_sigma
    return dweight, dgamma, dmean, weight * (twice_dvariance / count)


def expand_offset(weight: Tensor, mu: Tensor, mix: Tensor, dmean: Tensor, count: int) -> Tensor:
    return (weight * dmean[:, None]).sum(0) / count - (mix * mu).sum(1)


def add_gradients(direct: Tensor, mixed: Tensor, offset: Tensor) -> Tensor:
    """Rounded once."""
    return (direct.to(offset.dtype) + mixed + offset).to(direct.dtype)
