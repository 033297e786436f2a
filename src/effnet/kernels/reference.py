"""What each kernel computes, in plain PyTorch of any precision. Names and arguments are those of `ops.py`.

Activations are N x H x W x C, `taps` is K * K x C, `gate` and `dpool` are N x C, and the other tensors are C long.
The squeeze-and-excitation operators give their sums in parts, along a second dimension that is added up here.
A project `weight` is D x C. The per-channel kernels have their plain form in `algebra.py`.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def depthwise_forward(
    z: Tensor, scale: Tensor, shift: Tensor, taps: Tensor, stride: int, top: int, left: int, activate: bool
) -> tuple[Tensor, Tensor]:
    """The convolution y, and the sums of y and y squared as 2 x C."""
    size, channels = math.isqrt(len(taps)), z.shape[-1]
    x = F.silu(z * scale + shift) if activate else z
    x = F.pad(x.permute(0, 3, 1, 2), (left, size - 1 - left, top, size - 1 - top))
    y = F.conv2d(x, taps.T.reshape(channels, 1, size, size), stride=stride, groups=channels).permute(0, 2, 3, 1)
    return y, torch.stack([y, y * y]).sum((1, 2, 3))


def depthwise_backward(
    dy: Tensor, z: Tensor, scale: Tensor, shift: Tensor, taps: Tensor, stride: int, top: int, left: int, activate: bool
) -> tuple[Tensor, Tensor]:
    """The gradient of z, and those of the taps, scale and shift as (K * K + 2) x C."""
    z, scale, shift, taps = leaves = [tensor.detach().requires_grad_() for tensor in (z, scale, shift, taps)]
    y, _ = depthwise_forward(z, scale, shift, taps, stride, top, left, activate)
    dz, dscale, dshift, dtaps = torch.autograd.grad(y, leaves, dy, materialize_grads=True)
    return dz, torch.vstack([dtaps, dscale, dshift])


def squeeze(y: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """N x 1 x C."""
    return F.silu(y * scale + shift).sum((1, 2))[:, None]


def excite(y: Tensor, scale: Tensor, shift: Tensor, gate: Tensor) -> Tensor:
    return F.silu(y * scale + shift) * gate[:, None, None]


def excite_backward_sums(y: Tensor, scale: Tensor, shift: Tensor, dout: Tensor) -> Tensor:
    """N x 5 x C."""
    value, slope = F.silu(y * scale + shift), _silu_slope(y * scale + shift)
    return torch.stack([dout * value, dout * slope, slope, dout * slope * y, slope * y], 1).sum((2, 3))


def excite_backward(
    y: Tensor, scale: Tensor, shift: Tensor, dout: Tensor, gate: Tensor, dpool: Tensor, k1: Tensor, k0: Tensor
) -> Tensor:
    return (dout * gate[:, None, None] + dpool[:, None, None]) * _silu_slope(y * scale + shift) * scale + k1 * y + k0


def moments(y: Tensor) -> Tensor:
    """N x 2 x C."""
    return torch.stack([y, y * y], 1).sum((2, 3))


def norm_backward(y: Tensor, direct: Tensor, k1: Tensor, k0: Tensor) -> Tensor:
    return direct + k1 * y + k0


def project_forward(
    y: Tensor,
    scale: Tensor,
    shift: Tensor,
    gate: Tensor,
    weight: Tensor,
    out_scale: Tensor | None,
    out_shift: Tensor | None,
    skip: Tensor | None,
) -> Tensor:
    out = excite(y, scale, shift, gate) @ weight.T
    if out_scale is not None and out_shift is not None:
        out = out * out_scale + out_shift
    return out if skip is None else out + skip


def project_backward_sums(
    y: Tensor, scale: Tensor, shift: Tensor, dout: Tensor, gate: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    """The five sums, and the weight's gradient."""
    dweight = dout.flatten(0, 2).T @ excite(y, scale, shift, gate).flatten(0, 2)
    return excite_backward_sums(y, scale, shift, dout @ weight), dweight


def project_backward(y: Tensor, scale: Tensor, shift: Tensor, dout: Tensor, *others: Tensor) -> Tensor:
    *terms, weight = others
    return excite_backward(y, scale, shift, dout @ weight, *terms)


def _silu_slope(x: Tensor) -> Tensor:
    return x.sigmoid() * (1 + x * (1 - x.sigmoid()))
