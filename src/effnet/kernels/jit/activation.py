"""Batch norm's scale and shift followed by SiLU, as every kernel applies them while it loads."""

import triton
import triton.language as tl

from effnet.kernels.support import interpreted

INTERPRETED = tl.constexpr(interpreted())


@triton.jit
def tanh(x):
    if INTERPRETED:  # The interpreter runs no assembly.
        return 2 * tl.sigmoid(2 * x) - 1
    else:
        return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)


@triton.jit
def load_halved(scale_ptr, shift_ptr, channel, C):
    """Half of each channel's scale and shift, so that they give `silu_and_slope` its argument directly."""
    scale = 0.5 * tl.load(scale_ptr + channel, channel < C, other=0.0)
    shift = 0.5 * tl.load(shift_ptr + channel, channel < C, other=0.0)
    return scale, shift


@triton.jit
def silu_and_slope(half):
    """SiLU and its derivative at 2 * half, for one special-function instruction where a sigmoid takes two."""
    t = tanh(half)
    value = half * t + half
    return value, (0.5 + 0.5 * t) + value * (0.5 - 0.5 * t)
