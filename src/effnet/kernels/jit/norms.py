"""The functions of `algebra.py` as kernels. No size is compiled in, so each serves a whole network.

A program has BC of the C channels, and walks along the other dimension in steps of BD.
"""

import triton
import triton.language as tl

from effnet.kernels.jit.tiles import load_channels, load_tile, tile


@triton.jit
def own_channels(BC: tl.constexpr):
    return tl.program_id(0) * BC + tl.arange(0, BC)


@triton.jit
def store_channels(pointers, values, c, C):
    for i in tl.static_range(len(pointers)):
        tl.store(pointers[i] + c, values[i], c < C)


@triton.jit
def normalise(mean, variance, gamma_ptr, beta_ptr, eps, c, C):
    rstd = tl.rsqrt(variance + eps)
    scale = load_channels(gamma_ptr, c, C) * rstd
    return rstd, scale, load_channels(beta_ptr, c, C) - mean * scale


@triton.jit
def store_statistics(pointers, mean, variance, count, gamma_ptr, beta_ptr, eps, c, C):
    variance = tl.maximum(variance, 0.0, propagate_nan=tl.PropagateNan.ALL)
    rstd, scale, shift = normalise(mean, variance, gamma_ptr, beta_ptr, eps, c, C)
    store_channels(pointers, (mean, variance * (count / (count - 1)), rstd, scale, shift), c, C)


@triton.jit
def through_statistics(dscale, dshift, mean_ptr, rstd_ptr, scale_ptr, c, C):
    """The gradients of gamma and of the mean, and twice that of the variance."""
    rstd, scale = load_channels(rstd_ptr, c, C), load_channels(scale_ptr, c, C)
    dgamma = (dscale - load_channels(mean_ptr, c, C) * dshift) * rstd
    return dgamma, -scale * dshift, -scale * rstd * dgamma


@triton.jit(do_not_specialize=["C"])
def fold_norm(mean_ptr, variance_ptr, gamma_ptr, beta_ptr, scale_ptr, shift_ptr, C, eps, BC: tl.constexpr):
    c = own_channels(BC)
    mean, variance = load_channels(mean_ptr, c, C), tl.load(variance_ptr + c, c < C, other=1.0)
    _, scale, shift = normalise(mean, variance, gamma_ptr, beta_ptr, eps, c, C)
    store_channels((scale_ptr, shift_ptr), (scale, shift), c, C)


@triton.jit(do_not_specialize=["C", "count"])
def norm_statistics(
    sums_ptr, gamma_ptr, beta_ptr, mean_ptr, variance_ptr, rstd_ptr, scale_ptr, shift_ptr, C, count, eps,
    BC: tl.constexpr,
):  # fmt: skip
    c = own_channels(BC)
    mean = load_channels(sums_ptr, c, C) / count
    variance = load_channels(sums_ptr + C, c, C) / count - mean * mean
    pointers = (mean_ptr, variance_ptr, rstd_ptr, scale_ptr, shift_ptr)
    store_statistics(pointers, mean, variance, count, gamma_ptr, beta_ptr, eps, c, C)


@triton.jit(do_not_specialize=["C", "N", "count"])
def norm_gradients(
    sums_ptr, gate_ptr, dpool_ptr, mean_ptr, rstd_ptr, scale_ptr, dgamma_ptr, dbeta_ptr, k1_ptr, k0_ptr, C, N, count,
    BC: tl.constexpr, BD: tl.constexpr,
):  # fmt: skip
    c = own_channels(BC)
    dscale, dshift = tl.zeros((BD, BC), tl.float32), tl.zeros((BD, BC), tl.float32)
    for first in range(0, N, BD):
        at, inside = tile(0, first, N, c, C, BD)
        gate, dpool = tl.load(gate_ptr + at, inside, other=0.0), tl.load(dpool_ptr + at, inside, other=0.0)
        sums = sums_ptr + (first + tl.arange(0, BD)[:, None]).to(tl.int64) * 5 * C + c[None, :]
        dshift += gate * tl.load(sums + C, inside, other=0.0) + dpool * tl.load(sums + 2 * C, inside, other=0.0)
        dscale += gate * tl.load(sums + 3 * C, inside, other=0.0) + dpool * tl.load(sums + 4 * C, inside, other=0.0)
    dbeta = tl.sum(dshift, 0)
    dgamma, dmean, twice_dvariance = through_statistics(tl.sum(dscale, 0), dbeta, mean_ptr, rstd_ptr, scale_ptr, c, C)
    k1 = twice_dvariance / count
    k0 = dmean / count - k1 * load_channels(mean_ptr, c, C)
    store_channels((dgamma_ptr, dbeta_ptr, k1_ptr, k0_ptr), (dgamma, dbeta, k1, k0), c, C)


@triton.jit(do_not_specialize=["C", "D", "count"])
def expand_statistics(
    weight_ptr, mu_ptr, weight_sigma_ptr, gamma_ptr, beta_ptr, mean_ptr, variance_ptr, rstd_ptr, scale_ptr, shift_ptr,
    C, D, count, eps, BC: tl.constexpr, BD: tl.constexpr,
):  # fmt: skip
    c = own_channels(BC)
    mean, variance = tl.zeros((BC, BD), tl.float32), tl.zeros((BC, BD), tl.float32)
    for first in range(0, D, BD):
        d = first + tl.arange(0, BD)
        weight = load_tile(weight_ptr, 0, tl.program_id(0) * BC, C, d, D, BC)
        mean += weight * load_channels(mu_ptr, d, D)[None, :]
        variance += weight * load_tile(weight_sigma_ptr, 0, tl.program_id(0) * BC, C, d, D, BC)
    pointers = (mean_ptr, variance_ptr, rstd_ptr, scale_ptr, shift_ptr)
    store_statistics(pointers, tl.sum(mean, 1), tl.sum(variance, 1), count, gamma_ptr, beta_ptr, eps, c, C)


@triton.jit(do_not_specialize=["C", "D", "count"])
def expand_gradients(
    weight_ptr, mu_ptr, weight_sigma_ptr, direct_ptr, dscale_ptr, dshift_ptr, mean_ptr, rstd_ptr, scale_ptr,
    dweight_ptr, dgamma_ptr, dmean_ptr, weighted_ptr, C, D, count, BC: tl.constexpr, BD: tl.constexpr,
):  # fmt: skip
    c = own_channels(BC)
    dscale, dshift = load_channels(dscale_ptr, c, C), load_channels(dshift_ptr, c, C)
    dgamma, dmean, twice_dvariance = through_statistics(dscale, dshift, mean_ptr, rstd_ptr, scale_ptr, c, C)
    store_channels((dgamma_ptr, dmean_ptr), (dgamma, dmean), c, C)
    for first in range(0, D, BD):
        d = first + tl.arange(0, BD)
        at, inside = tile(0, tl.program_id(0) * BC, C, d, D, BC)
        dweight = tl.load(direct_ptr + at, inside) + dmean[:, None] * load_channels(mu_ptr, d, D)[None, :]
        tl.store(dweight_ptr + at, dweight + twice_dvariance[:, None] * tl.load(weight_sigma_ptr + at, inside), inside)
        tl.store(weighted_ptr + at, tl.load(weight_ptr + at, inside) * (twice_dvariance / count)[:, None], inside)


@triton.jit(do_not_specialize=["D", "C", "count"])
def expand_offset(weight_ptr, mu_ptr, mix_ptr, dmean_ptr, offset_ptr, D, C, count, BC: tl.constexpr, BD: tl.constexpr):
    """Here a program has BC of the D narrow channels."""
    d = own_channels(BC)
    by_mean, by_mix = tl.zeros((BD, BC), tl.float32), tl.zeros((BC, BD), tl.float32)
    for first in range(0, C, BD):
        dmean = load_channels(dmean_ptr, first + tl.arange(0, BD), C)
        by_mean += load_tile(weight_ptr, 0, first, C, d, D, BD) * dmean[:, None]
    for first in range(0, D, BD):
        other = first + tl.arange(0, BD)
        mix = load_tile(mix_ptr, 0, tl.program_id(0) * BC, D, other, D, BC)
        by_mix += mix.to(tl.float32) * load_channels(mu_ptr, other, D)[None, :]
    tl.store(offset_ptr + d, tl.sum(by_mean, 0) / count - tl.sum(by_mix, 1), d < D)


@triton.jit(do_not_specialize=["D", "VECTORS"])
def add_gradients(direct_ptr, mixed_ptr, offset_ptr, out_ptr, D, VECTORS, V: tl.constexpr, BM: tl.constexpr):
    """A program has BM vectors of V values, each within one pixel."""
    vector, within = tl.program_id(0).to(tl.int64) * BM + tl.arange(0, BM)[:, None], tl.arange(0, V)[None, :]
    # One 64-bit remainder for the program, where one for each vector would cost more than the loads.
    phase = (tl.program_id(0).to(tl.int64) * BM % (D // V)).to(tl.int32)
    offset = tl.load(offset_ptr + (phase + tl.arange(0, BM)[:, None]) % (D // V) * V + within)
    at, inside = vector * V + within, vector < VECTORS
    total = tl.load(direct_ptr + at, inside).to(tl.float32) + tl.load(mixed_ptr + at, inside).to(tl.float32)
    tl.store(out_ptr + at, total + offset, inside)
