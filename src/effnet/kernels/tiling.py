"""How each kernel's work is cut into programs: arithmetic only.

The strip and span tables were timed on B0's shapes on an H200. A plan starts from them, and departs where the shape
would leave much of a tile empty or the card partly idle.
"""

import math
from typing import NamedTuple

WARP = 32
GRID_LIMIT = 65_535  # CUDA's, on a grid's second and third dimension.
# Offsets inside one image are int32; half the range leaves room for the masked ones past its edge.
IMAGE_ELEMENTS_LIMIT = 2**30


class StripTiling(NamedTuple):
    """For the depthwise kernels, where each lane walks down a strip of an image."""

    columns: int  # per lane, at most
    vector: int  # channels per thread
    warps: int
    rows: int  # per lane, at most
    waves: int  # warps launched per multiprocessor


class SpanTiling(NamedTuple):
    """For the squeeze-and-excitation kernels, where each program walks along a span of an image's pixels."""

    warps: int
    elements: int  # that a thread loads at once
    steps: int  # per program, at most


# By (kernel size, stride).
FORWARD_TILINGS = {
    (3, 1): StripTiling(columns=4, vector=2, warps=4, rows=14, waves=64),
    (3, 2): StripTiling(columns=2, vector=2, warps=4, rows=14, waves=64),
    (5, 1): StripTiling(columns=7, vector=2, warps=4, rows=28, waves=8),
    (5, 2): StripTiling(columns=4, vector=1, warps=4, rows=14, waves=24),
}
BACKWARD_TILINGS = {
    (3, 1): StripTiling(columns=7, vector=2, warps=4, rows=28, waves=8),
    (3, 2): StripTiling(columns=2, vector=2, warps=4, rows=14, waves=64),
    (5, 1): StripTiling(columns=7, vector=1, warps=4, rows=28, waves=8),
    (5, 2): StripTiling(columns=2, vector=1, warps=4, rows=28, waves=16),
}
# By kernel.
SPAN_TILINGS = {
    "squeeze": SpanTiling(warps=1, elements=16, steps=64),
    "excite": SpanTiling(warps=2, elements=32, steps=2),
    "excite_backward_sums": SpanTiling(warps=1, elements=4, steps=128),
    "excite_backward": SpanTiling(warps=4, elements=8, steps=4),
}
# These move the same data.
SPAN_TILINGS |= {"moments": SPAN_TILINGS["squeeze"], "norm_backward": SPAN_TILINGS["excite_backward"]}
STRIP_CHANNEL_BLOCKS = (64, 32, 16)
SPAN_CHANNEL_BLOCKS = (128, 64, 32, 16)
FEWEST_ROWS = 4  # A shorter strip would mostly load the rows above it.
VECTOR = 8  # bfloat16 values in the widest load
PRODUCT_SPAN = 1024  # pixels, at most
WIDEST_PROJECTION = 128  # The project kernels' gradients hold all output channels in one tile.


class Plan(NamedTuple):
    grid: tuple[int, ...]
    length: int  # rows of a strip, or pixels of a span
    constants: dict[str, int]  # Compiled in, so they depend on neither the batch size nor the card.


def cdiv(numerator: int, denominator: int) -> int:
    return (numerator + denominator - 1) // denominator


def even_share(total: int, most: int) -> int:
    """The size of a share when `total` is split evenly into as few shares of at most `most` as possible."""
    return cdiv(total, cdiv(total, most))


def channel_block(channels: int, sizes: tuple[int, ...]) -> int:
    """The first size that pads the channels by at most an eighth, or else the last."""
    for size in sizes:
        if cdiv(channels, size) * size * 8 <= channels * 9:
            return size
    return sizes[-1]


def strip_columns(most: int, width: int, overlap: float) -> int:
    """`most`, unless narrower strips save over an eighth of the work. A strip also loads `overlap` more columns."""

    def work(columns: int) -> float:
        return cdiv(width, columns) * (columns + overlap / 2)  # Loading is at most half of a column's instructions.

    best = min(range(most, 0, -1), key=work)
    return best if work(best) * 8 < work(most) * 7 else most


def plan_strips(tiling: StripTiling, shape: tuple[int, int, int, int], overlap: float, multiprocessors: int) -> Plan:
    """A grid of (channel blocks, programs) that just fills the GPU; the programs loop over the strips."""
    images, height, width, channels = shape
    block = channel_block(channels, STRIP_CHANNEL_BLOCKS)
    blocks = cdiv(channels, block)
    lanes = WARP * tiling.warps * tiling.vector // block
    columns = strip_columns(tiling.columns, width, overlap)

    def tiles(rows: int) -> int:
        return cdiv(images * cdiv(height, rows) * cdiv(width, columns), lanes)

    rows = even_share(height, tiling.rows)
    while tiles(rows) * blocks < multiprocessors and rows >= 2 * FEWEST_ROWS:
        rows = even_share(height, cdiv(rows, 2))
    programs = even_share(tiles(rows), max(1, multiprocessors * tiling.waves // tiling.warps // blocks))
    constants = {"C": channels, "TW": columns, "LANES": lanes, "BC": block, "num_warps": tiling.warps}
    return Plan((blocks, programs), rows, constants)


def plan_spans(tiling: SpanTiling, images: int, pixels: int, channels: int) -> Plan:
    """A grid of (channel blocks, spans, images)."""
    block = channel_block(channels, SPAN_CHANNEL_BLOCKS)
    at_once = WARP * tiling.warps * tiling.elements // block
    span = at_once * even_share(cdiv(pixels, at_once), tiling.steps)
    constants = {"V": math.gcd(VECTOR, int(channels)), "BM": at_once, "BC": block, "num_warps": tiling.warps}
    return Plan((cdiv(channels, block), cdiv(pixels, span), images), span, constants)


def plan_products(kernel: str, shape: tuple[int, int, int], outputs: int, value_bytes: int) -> Plan:
    """For a project kernel on (images, pixels, channels), a grid of (channel blocks, spans, images).

    These tiles are not timed. They were chosen to keep registers from spilling, and to fit sm_86's shared memory.
    """
    images, pixels, channels = shape
    across = min(WIDEST_PROJECTION, max(16, 1 << (int(outputs) - 1).bit_length()))
    block, warps = channel_block(channels, (64, 32)), 4
    if value_bytes > 2:  # A float32 product is three products, with operands twice the size.
        at_once, block = 16, 16
    elif kernel == "project_forward":
        at_once, block = channel_block(pixels, (128, 64)) if across < WIDEST_PROJECTION else 64, 32
    elif kernel == "project_backward_sums":  # Its five sums take most of the registers.
        at_once, warps = 16, block // 16
    else:
        at_once = 2048 // block
    span = at_once * even_share(cdiv(pixels, at_once), PRODUCT_SPAN // at_once)
    vector = math.gcd(VECTOR, int(channels), int(outputs))
    constants = {"V": vector, "BM": at_once, "BC": block, "BD": across, "num_warps": warps}
    return Plan((cdiv(channels, block), cdiv(pixels, span), images), span, constants)


_SHORTEST_SPAN = min(WARP * t.warps * t.elements * t.steps for t in SPAN_TILINGS.values()) // max(SPAN_CHANNEL_BLOCKS)


def addressable(images: int, pixels: int, channels: int) -> bool:
    """Whether a tensor of this size is within the limits of CUDA's grids and of the kernels' offsets."""
    return images <= GRID_LIMIT and pixels <= GRID_LIMIT * _SHORTEST_SPAN and pixels * channels <= IMAGE_ELEMENTS_LIMIT
