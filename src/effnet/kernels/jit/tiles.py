"""Addressing tiles of a matrix, and the other small steps that the kernels share."""

import triton
import triton.language as tl


@triton.jit
def zero_tiles(SHAPE: tl.constexpr, DTYPE: tl.constexpr, COUNT: tl.constexpr):
    tiles = ()
    for _ in tl.static_range(COUNT):
        tiles = tiles + (tl.zeros(SHAPE, DTYPE),)
    return tiles


@triton.jit
def aligned(size, V: tl.constexpr):
    """A size that V divides, written so that the compiler knows it and loads whole vectors."""
    return size // V * V


@triton.jit
def tile(offset, first, stop, c, C, ROWS: tl.constexpr):
    """The offsets and the mask of ROWS rows from `first` on, at columns c, of a matrix of C columns at `offset`."""
    row = first + tl.arange(0, ROWS)[:, None]
    return offset + row * C + c[None, :], (row < stop) & (c[None, :] < C)


@triton.jit
def load_tile(values_ptr, offset, first, stop, c, C, ROWS: tl.constexpr):
    at, inside = tile(offset, first, stop, c, C, ROWS)
    return tl.load(values_ptr + at, inside, other=0.0)


@triton.jit
def load_channels(values_ptr, c, C):
    return tl.load(values_ptr + c, c < C, other=0.0)
