"""The project product with the batch norm, SiLU and gate before it. Its wide input and that input's gradient are
computed where they are used, and never stored.

y is N x HW x C, the weight D x C, and the output and its gradient N x HW x D. Tiles are BM pixels of one image by BC
or BD channels, and V divides C and D. The gradient kernels need D <= BD.
"""

import triton
import triton.language as tl

from effnet.kernels.jit.activation import INTERPRETED, load_halved, silu_and_slope
from effnet.kernels.jit.squeeze_excite import (
    add_gradient_sums,
    gradient,
    load_for_image,
    load_gradient_terms,
    load_norm,
    own_span,
    store_sums,
)
from effnet.kernels.jit.tiles import aligned, load_channels, load_tile, tile, zero_tiles


@triton.jit
def product(a, b, total):
    """total + a b. Float32 operands keep their precision."""
    if INTERPRETED:  # The interpreter would multiply bfloat16's bits as integers.
        a, b = a.to(tl.float32), b.to(tl.float32)
    return tl.dot(a, b, total, input_precision="tf32x3")


@triton.jit(do_not_specialize=["HW", "C", "D"])
def project_forward(
    y_ptr, scale_ptr, shift_ptr, gate_ptr, weight_ptr, out_scale_ptr, out_shift_ptr, skip_ptr, out_ptr, HW, C, D,
    NORM: tl.constexpr, SKIP: tl.constexpr, V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr, BD: tl.constexpr,
):  # fmt: skip
    """out = (silu(y * scale + shift) * gate) W^T; with NORM then scaled and shifted, and with SKIP added to skip."""
    C, D = aligned(C, V), aligned(D, V)
    # Neighbouring programs share their pixels, so that all but one find them in the cache.
    first, first_out = tl.program_id(0) // tl.cdiv(D, BD) * BM, tl.program_id(0) % tl.cdiv(D, BD) * BD
    pixels = tl.program_id(2).to(tl.int64) * HW
    out = tl.zeros((BM, BD), tl.float32)
    for block in tl.range(tl.cdiv(C, BC), num_stages=3):
        c = block * BC + tl.arange(0, BC)
        scale, shift = load_norm(scale_ptr, shift_ptr, c, C)
        y = load_tile(y_ptr, pixels * C, first, HW, c, C, BM)
        value, _ = silu_and_slope(y.to(tl.float32) * scale + shift)
        excited = (value * load_for_image(gate_ptr, c, C)).to(y.dtype)
        out = product(excited, tl.trans(load_tile(weight_ptr, 0, first_out, D, c, C, BD)), out)
    o = first_out + tl.arange(0, BD)
    at, inside = tile(pixels * D, first, HW, o, D, BM)
    if NORM:
        out = out * load_channels(out_scale_ptr, o, D)[None, :] + load_channels(out_shift_ptr, o, D)[None, :]
    if SKIP:
        out += tl.load(skip_ptr + at, inside).to(tl.float32)
    tl.store(out_ptr + at, out, inside)


@triton.jit(do_not_specialize=["N", "HW", "SPAN", "C", "D"])
def project_backward_sums(
    y_ptr, scale_ptr, shift_ptr, dout_ptr, gate_ptr, weight_ptr, sums_ptr, dweight_ptr, N, HW, SPAN, C, D,
    V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr, BD: tl.constexpr,
):  # fmt: skip
    """`excite_backward_sums` of dout W, and each program's share of the weight's gradient.

    The grid is (channel block, program), and a program takes many spans, so that there are few shares. Tiles are
    channels by pixels: the first product then leaves them in the registers where the second one reads them.
    """
    C, D = aligned(C, V), aligned(D, V)
    c, o = tl.program_id(0) * BC + tl.arange(0, BC), tl.arange(0, BD)
    scale, shift = load_halved(scale_ptr, shift_ptr, c[:, None], C)
    weight = tl.trans(load_tile(weight_ptr, 0, 0, D, c, C, BD))
    dweight = tl.zeros((BC, BD), tl.float32)
    spans = tl.cdiv(HW, SPAN)
    for span in range(tl.program_id(1), N * spans, tl.num_programs(1)):
        image, start = span // spans, span % spans * SPAN
        pixels, stop = image.to(tl.int64) * HW, tl.minimum(start + SPAN, HW)
        gate = load_channels(gate_ptr + image * C, c, C)[:, None]
        sums = zero_tiles((BC, BM), tl.float32, 5)
        for first in tl.range(start, stop, BM, num_stages=5):
            y = tl.trans(load_tile(y_ptr, pixels * C, first, stop, c, C, BM))
            dout = load_tile(dout_ptr, pixels * D, first, stop, o, D, BM)
            dexcited = product(weight, tl.trans(dout), tl.zeros((BC, BM), tl.float32))
            inside = first + tl.arange(0, BM)[None, :] < stop
            # The zero ties y to the product's layout. Without it, Triton computes SiLU in three layouts.
            sums, value = add_gradient_sums(sums, y.to(tl.float32) + 0.0 * dexcited, dexcited, inside, scale, shift)
            dweight = product((value * gate).to(y.dtype), dout, dweight)
        store_sums(sums_ptr, image * spans + span % spans, sums, c, C, 5, 1)
    share, within = tile(tl.program_id(1) * D * C, 0, D, c, C, BD)
    tl.store(dweight_ptr + share, tl.trans(dweight), within)


@triton.jit(do_not_specialize=["HW", "SPAN", "C", "D"])
def project_backward(
    y_ptr, scale_ptr, shift_ptr, dout_ptr, gate_ptr, dpool_ptr, k1_ptr, k0_ptr, weight_ptr, dy_ptr, HW, SPAN, C, D,
    V: tl.constexpr, BM: tl.constexpr, BC: tl.constexpr, BD: tl.constexpr,
):  # fmt: skip
    """`excite_backward` of dout W."""
    C, D = aligned(C, V), aligned(D, V)
    c, start, stop, image = own_span(HW, SPAN, C, BC)
    scale, shift = load_norm(scale_ptr, shift_ptr, c, C)
    terms = load_gradient_terms(gate_ptr, dpool_ptr, k1_ptr, k0_ptr, scale, c, C)
    weight = load_tile(weight_ptr, 0, 0, D, c, C, BD)
    for first in tl.range(start, stop, BM, num_stages=3):
        at, inside = tile(image, first, stop, c, C, BM)
        y = tl.load(y_ptr + at, inside, other=0.0).to(tl.float32)
        dout = load_tile(dout_ptr, tl.program_id(2).to(tl.int64) * HW * D, first, stop, tl.arange(0, BD), D, BM)
        dexcited = product(dout, weight, tl.zeros((BM, BC), tl.float32))
        tl.store(dy_ptr + at, gradient(terms, y, dexcited, scale, shift), inside)
