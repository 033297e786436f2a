"""The launches of the per-channel kernels. `algebra.py` has their arguments, and says what they compute."""

import math
from typing import Any

from torch import Tensor

from effnet.kernels.jit import norms
from effnet.kernels.launches import Launch
from effnet.kernels.tiling import VECTOR, cdiv

_ELEMENTWISE = {"BC": 128}
_WALKING = {"BC": 8, "BD": 128}  # Few channels each, so that even a narrow layer has many programs.
_VALUES_AT_ONCE = 2048


def _rows(like: Tensor, count: int) -> tuple[Tensor, ...]:
    return tuple(like.new_empty(like.shape) for _ in range(count))


def _by_channel(
    kernel: Any, inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...], sizes: tuple[Any, ...], tiles: dict[str, int]
) -> Launch:
    """The programs share out the first size."""
    return Launch(kernel, (cdiv(sizes[0], tiles["BC"]),), inputs, outputs, sizes, tiles)


def fold_norm(mean: Tensor, variance: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Launch:
    inputs = (mean, variance, gamma, beta)
    return _by_channel(norms.fold_norm, inputs, _rows(gamma, 2), (*gamma.shape, eps), _ELEMENTWISE)


def norm_statistics(sums: Tensor, count: int, gamma: Tensor, beta: Tensor, eps: float) -> Launch:
    sizes = (*gamma.shape, count, eps)
    return _by_channel(norms.norm_statistics, (sums, gamma, beta), _rows(gamma, 5), sizes, _ELEMENTWISE)


def norm_gradients(
    sums: Tensor, gate: Tensor, dpool: Tensor, mean: Tensor, rstd: Tensor, scale: Tensor, count: int
) -> Launch:
    inputs, (images, channels) = (sums, gate, dpool, mean, rstd, scale), gate.shape
    return _by_channel(norms.norm_gradients, inputs, _rows(mean, 4), (channels, images, count), _WALKING)


def expand_statistics(
    weight: Tensor, mu: Tensor, weight_sigma: Tensor, count: int, gamma: Tensor, beta: Tensor, eps: float
) -> Launch:
    inputs = (weight, mu, weight_sigma, gamma, beta)
    return _by_channel(norms.expand_statistics, inputs, _rows(gamma, 5), (*weight.shape, count, eps), _WALKING)


def expand_gradients(weight: Tensor, *others: Any) -> Launch:
    *tensors, scale, count = others
    dweight, weighted = _rows(weight, 2)
    inputs, outputs = (weight, *tensors, scale), (dweight, *_rows(scale, 2), weighted)
    return _by_channel(norms.expand_gradients, inputs, outputs, (*weight.shape, count), _WALKING)


def expand_offset(weight: Tensor, mu: Tensor, mix: Tensor, dmean: Tensor, count: int) -> Launch:
    sizes = (*mu.shape, *dmean.shape, count)
    return _by_channel(norms.expand_offset, (weight, mu, mix, dmean), _rows(mu, 1), sizes, _WALKING)


def add_gradients(direct: Tensor, mixed: Tensor, offset: Tensor) -> Launch:
    channels = int(offset.shape[0])
    vector = math.gcd(VECTOR, channels)
    vectors, at_once = direct.numel() // vector, _VALUES_AT_ONCE // vector
    grid, constants = (cdiv(vectors, at_once),), {"V": vector, "BM": at_once}
    return Launch(norms.add_gradients, grid, (direct, mixed, offset), _rows(direct, 1), (channels, vectors), constants)
