"""Passes over y for squeeze-and-excitation and for the batch norm and SiLU before it, which share them.

The grid is (channel block, span, image). A program walks along SPAN of an image's HW pixels in tiles of [BM, BC].
The channel count C is not compiled in, only its divisor V.
"""

import triton
import triton.language as tl

from effnet.kernels.jit.activation import load_halved, silu_and_slope
from effnet.kernels.jit.tiles import aligned, load_channels, load_tile, tile, zero_tiles

over_spans = triton.jit(do_not_specialize=["HW", "SPAN", "C"])


@triton.jit
def own_span(HW, SPAN, C, BC: tl.constexpr):
    """This program's channels, its range of pixels and its image's offset."""
    c, start = tl.program_id(0) * BC + tl.arange(0, BC), tl.program_id(1) * SPAN
    return c, start, tl.minimum(start + SPAN, HW), tl.program_id(2).to(tl.int64) * HW * C


@triton.jit
def load_norm(scale_ptr, shift_ptr, c, C):
    scale, shift = load_halved(scale_ptr, shift_ptr, c, C)
    return scale[None, :], shift[None, :]


@triton.jit
def span_index():
    """This program's span, counted through all images."""
    return tl.program_id(2) * tl.num_programs(1).to(tl.int64) + tl.program_id(1)


@triton.jit
def load_for_image(values_ptr, c, C):
    """This image's row of an N x C tensor."""
    return tl.load(values_ptr + tl.program_id(2) * C + c, c < C, other=0.0)[None, :]


@triton.jit
def store_sums(sums_ptr, span, totals, c, C, SUMS: tl.constexpr, AXIS: tl.constexpr = 0):
    """Reduce each tile over its pixels into this span's rows of an N x spans x SUMS x C tensor."""
    sums = sums_ptr + span.to(tl.int64) * SUMS * C + c
    for i in tl.static_range(SUMS):
        tl.store(sums + i * C, tl.sum(totals[i], AXIS), c < C)


@triton.jit
def add_gradient_sums(sums, y, dout, inside, scale, shift):
    """The five sums from which both the gate's and batch norm's gradients follow, and SiLU's value."""
    value, slope = silu_and_slope(y * scale + shift)
    slope = tl.where(inside, slope, 0.0)
    sloped = dout * slope
    return (sums[0] + dout * value, sums[1] + sloped, sums[2] + slope, sums[3] + sloped * y, sums[4] + slope * y), value


@triton.jit
def load_gradient_terms(gate_ptr, dpool_ptr, k1_ptr, k0_ptr, scale, c, C):
    gate = 2 * scale * load_for_image(gate_ptr, c, C)
    dpool = 2 * scale * load_for_image(dpool_ptr, c, C)
    return gate, dpool, tl.load(k1_ptr + c, c < C)[None, :], tl.load(k0_ptr + c, c < C)[None, :]


@triton.jit
def gradient(terms, y, dout, scale, shift):
    """dy = (dout * gate + dpool) * silu' * scale + k1 * y + k0; the last two terms come through the statistics."""
    gate, dpool, k1, k0 = terms
    _, slope = silu_and_slope(y * scale + shift)
    return (dout * gate + dpool) * slope + k1 * y + k0


@over_spans
def squeeze(y_ptr, scale_ptr, shift_ptr, sums_ptr, HW, SPAN, C, V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr):
    """The sum of silu(y * scale + shift) over the pixels."""
    C = aligned(C, V)
    c, start, stop, image = own_span(HW, SPAN, C, BC)
    scale, shift = load_norm(scale_ptr, shift_ptr, c, C)
    total = tl.zeros((BM, BC), tl.float32)
    for first in range(start, stop, BM):
        at, inside = tile(image, first, stop, c, C, BM)
        value, _ = silu_and_slope(tl.load(y_ptr + at, inside, other=0.0).to(tl.float32) * scale + shift)
        total += tl.where(inside, value, 0.0)
    store_sums(sums_ptr, span_index(), (total,), c, C, 1)


@over_spans
def excite(
    y_ptr, scale_ptr, shift_ptr, gate_ptr, out_ptr, HW, SPAN, C,
    V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr,
):  # fmt: skip
    """out = silu(y * scale + shift) * gate."""
    C = aligned(C, V)
    c, start, stop, image = own_span(HW, SPAN, C, BC)
    scale, shift = load_norm(scale_ptr, shift_ptr, c, C)
    gate = load_for_image(gate_ptr, c, C)
    for first in range(start, stop, BM):
        at, inside = tile(image, first, stop, c, C, BM)
        value, _ = silu_and_slope(tl.load(y_ptr + at, inside).to(tl.float32) * scale + shift)
        tl.store(out_ptr + at, value * gate, inside)


@over_spans
def excite_backward_sums(
    y_ptr, scale_ptr, shift_ptr, dout_ptr, sums_ptr, HW, SPAN, C,
    V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr,
):  # fmt: skip
    C = aligned(C, V)
    c, start, stop, image = own_span(HW, SPAN, C, BC)
    scale, shift = load_norm(scale_ptr, shift_ptr, c, C)
    sums = zero_tiles((BM, BC), tl.float32, 5)
    for first in tl.range(start, stop, BM, loop_unroll_factor=2):
        at, inside = tile(image, first, stop, c, C, BM)
        y = tl.load(y_ptr + at, inside, other=0.0).to(tl.float32)
        dout = tl.load(dout_ptr + at, inside, other=0.0).to(tl.float32)
        sums, _ = add_gradient_sums(sums, y, dout, inside, scale, shift)
    store_sums(sums_ptr, span_index(), sums, c, C, 5)


@over_spans
def excite_backward(
    y_ptr, scale_ptr, shift_ptr, dout_ptr, gate_ptr, dpool_ptr, k1_ptr, k0_ptr, dy_ptr, HW, SPAN, C,
    V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr,
):  # fmt: skip
    C = aligned(C, V)
    c, start, stop, image = own_span(HW, SPAN, C, BC)
    scale, shift = load_norm(scale_ptr, shift_ptr, c, C)
    terms = load_gradient_terms(gate_ptr, dpool_ptr, k1_ptr, k0_ptr, scale, c, C)
    for first in range(start, stop, BM):
        at, inside = tile(image, first, stop, c, C, BM)
        y = tl.load(y_ptr + at, inside).to(tl.float32)
        dout = tl.load(dout_ptr + at, inside).to(tl.float32)
        tl.store(dy_ptr + at, gradient(terms, y, dout, scale, shift), inside)


@over_spans
def moments(y_ptr, sums_ptr, HW, SPAN, C, V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr):
    """The sums of y and of y squared, for a norm whose input no kernel of ours wrote."""
    C = aligned(C, V)
    c, start, stop, image = own_span(HW, SPAN, C, BC)
    total, squares = zero_tiles((BM, BC), tl.float32, 2)
    for first in range(start, stop, BM):
        y = load_tile(y_ptr, image, first, stop, c, C, BM).to(tl.float32)
        total += y
        squares += y * y
    store_sums(sums_ptr, span_index(), (total, squares), c, C, 2)


@over_spans
def norm_backward(
    y_ptr, direct_ptr, k1_ptr, k0_ptr, dy_ptr, HW, SPAN, C, V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr
):
    """dy = direct + k1 * y + k0."""
    C = aligned(C, V)
    c, start, stop, image = own_span(HW, SPAN, C, BC)
    k1, k0 = load_channels(k1_ptr, c, C)[None, :], load_channels(k0_ptr, c, C)[None, :]
    for first in range(start, stop, BM):
        at, inside = tile(image, first, stop, c, C, BM)
        y, direct = tl.load(y_ptr + at, inside).to(tl.float32), tl.load(direct_ptr + at, inside).to(tl.float32)
        tl.store(dy_ptr + at, direct + k1 * y + k0, inside)
