"""The depthwise convolution, with the batch norm and SiLU before it and the sums for the batch norm after it.

A program works on tiles of [LANES, BC]. A lane is a strip of TH rows by TW columns of one image, and BC is a block of
channels. A lane walks down its strip with the filter's window in registers, as a flat tuple of tiles, and loads the
next rows before it computes on the present ones. Tuples grow by `+`, since Triton cannot unpack into one.

The input z is N x H x W x C and the output y is N x OH x OW x C. The filter is K x K at stride S, with TOP and LEFT
pixels of padding in front and as many as it takes behind. Without ACT, z is convolved as it is.

Triton's compile time grows with the loads and stores that are written out. Outside the inner loop they therefore sit
in plain loops that shift through a tuple, which LLVM unrolls later. Inside it that would cost instructions.
"""

import triton
import triton.language as tl

from effnet.kernels.jit.activation import load_halved, silu_and_slope
from effnet.kernels.jit.tiles import zero_tiles


@triton.jit
def load_taps(taps_ptr, channel, C: tl.constexpr, K: tl.constexpr):
    taps = zero_tiles(channel.shape, tl.float32, K * K)
    for tap in range(K * K):
        taps = taps[1:] + (tl.load(taps_ptr + tap * C + channel, channel < C, other=0.0),)
    return taps


@triton.jit
def load_row(image, row, col, live, H, W, C: tl.constexpr, COLS: tl.constexpr, WRITTEN_OUT: tl.constexpr = False):
    """COLS pixels from (row, col) on, zero outside the image. They stay narrow until used, to spare registers."""
    live = live & (row >= 0) & (row < H)
    start = image + (row * W + col) * C
    values = zero_tiles(start.shape, start.dtype.element_ty, COLS)
    if WRITTEN_OUT:
        for j in tl.static_range(COLS):
            values = values[1:] + (tl.load(start + j * C, live & (col + j >= 0) & (col + j < W), other=0.0),)
    else:
        for j in range(COLS):
            values = values[1:] + (tl.load(start + j * C, live & (col + j >= 0) & (col + j < W), other=0.0),)
    return values


@triton.jit
def widen_row(raw, COLS: tl.constexpr):
    values = ()
    for j in tl.static_range(COLS):
        values = values + (raw[j].to(tl.float32),)
    return values


@triton.jit
def activate_row(raw, row, col, scale, shift, H, W, COLS: tl.constexpr, ACT: tl.constexpr):
    """A loaded row in float32; with ACT, normalised and activated, its padding kept at zero."""
    values = ()
    for j in tl.static_range(COLS):
        value = raw[j].to(tl.float32)
        if ACT:
            value, _ = silu_and_slope(value * scale + shift)
            value = tl.where((row >= 0) & (row < H) & (col + j >= 0) & (col + j < W), value, 0.0)
        values = values + (value,)
    return values


@triton.jit(do_not_specialize=["N", "H", "W", "OH", "OW", "TH"])
def depthwise_forward(
    z_ptr, scale_ptr, shift_ptr, taps_ptr, y_ptr, sums_ptr, N, H, W, OH, OW, TH,
    C: tl.constexpr, K: tl.constexpr, S: tl.constexpr, TOP: tl.constexpr, LEFT: tl.constexpr, ACT: tl.constexpr,
    TW: tl.constexpr, LANES: tl.constexpr, BC: tl.constexpr, SUMS: tl.constexpr = True,
):  # fmt: skip
    """y = depthwise(silu(z * scale + shift)), and with SUMS each program's per-channel sums of y and of y squared."""
    COLS: tl.constexpr = (TW - 1) * S + K
    c = tl.program_id(0) * BC + tl.arange(0, BC)
    channel = tl.broadcast_to(c[None, :], (LANES, BC))
    scale, shift = load_halved(scale_ptr, shift_ptr, channel, C)
    taps = load_taps(taps_ptr, channel, C, K)
    total = tl.zeros((LANES, BC), tl.float32)
    squares = tl.zeros((LANES, BC), tl.float32)
    strips, bands = tl.cdiv(OW, TW), tl.cdiv(OH, TH)
    for first in range(tl.program_id(1) * LANES, N * bands * strips, tl.num_programs(1) * LANES):
        lane = first + tl.arange(0, LANES)[:, None]
        n, out_row, out_col = lane // (strips * bands), lane // strips % bands * TH, lane % strips * TW
        live = (n < N) & (channel < C)
        z = z_ptr + n.to(tl.int64) * (H * W * C) + channel
        y = y_ptr + n.to(tl.int64) * (OH * OW * C) + channel
        row, col = out_row * S - TOP, out_col * S - LEFT
        window = ()
        for r in tl.static_range(K - S):
            window = window + activate_row(
                load_row(z, row + r, col, live, H, W, C, COLS), row + r, col, scale, shift, H, W, COLS, ACT
            )
        row += K - S
        ahead = ()
        for r in tl.static_range(S):
            ahead = ahead + (load_row(z, row + r, col, live, H, W, C, COLS),)
        for step in range(TH):
            rows = window
            for r in tl.static_range(S):
                rows = rows + activate_row(ahead[r], row + r, col, scale, shift, H, W, COLS, ACT)
            row += S
            fetched = ()
            for r in tl.static_range(S):
                fetched = fetched + (load_row(z, row + r, col, live & (step + 1 < TH), H, W, C, COLS, True),)
            ahead = fetched
            out = y + ((out_row + step) * OW + out_col) * C
            for j in tl.static_range(TW):
                acc = rows[j * S] * taps[0]
                for tap in tl.static_range(1, K * K):
                    acc += rows[tap // K * COLS + j * S + tap % K] * taps[tap]
                inside = live & (out_row + step < OH) & (out_col + j < OW)
                tl.store(out + j * C, acc, inside)
                acc = tl.where(inside, acc, 0.0)
                total += acc
                squares += acc * acc
            window = rows[S * COLS :]
    if SUMS:  # Otherwise the compiler drops the additions too.
        sums = sums_ptr + tl.program_id(1) * 2 * C + c
        tl.store(sums, tl.sum(total, 0), c < C)
        tl.store(sums + C, tl.sum(squares, 0), c < C)


@triton.jit(do_not_specialize=["N", "H", "W", "OH", "OW", "TH", "QH", "QW"])
def depthwise_backward(
    dy_ptr, z_ptr, scale_ptr, shift_ptr, taps_ptr, dz_ptr, sums_ptr, N, H, W, OH, OW, TH, QH, QW,
    C: tl.constexpr, K: tl.constexpr, S: tl.constexpr, TOP: tl.constexpr, LEFT: tl.constexpr, ACT: tl.constexpr,
    TW: tl.constexpr, LANES: tl.constexpr, BC: tl.constexpr,
):  # fmt: skip
    """dz, and each program's share of the gradients of the taps, scale and shift: all use the same window of dy.

    The padded input is cut into cells of S by S pixels, QH by QW of which touch the image. A cell reaches R by R
    outputs, and the strips are made of cells.
    """
    R: tl.constexpr = (K + S - 1) // S
    COLS: tl.constexpr = TW + R - 1
    STRIDED: tl.constexpr = S > 1  # Plain loops would then take over 128 registers, and fewer programs would fit.
    c = tl.program_id(0) * BC + tl.arange(0, BC)
    channel = tl.broadcast_to(c[None, :], (LANES, BC))
    scale, shift = load_halved(scale_ptr, shift_ptr, channel, C)
    taps = load_taps(taps_ptr, channel, C, K)
    dtaps = zero_tiles(channel.shape, tl.float32, K * K)
    dscale = tl.zeros((LANES, BC), tl.float32)
    dshift = tl.zeros((LANES, BC), tl.float32)
    strips, bands = tl.cdiv(QW, TW), tl.cdiv(QH, TH)
    for first in range(tl.program_id(1) * LANES, N * bands * strips, tl.num_programs(1) * LANES):
        lane = first + tl.arange(0, LANES)[:, None]
        n = lane // (strips * bands)
        cell_row, cell_col = lane // strips % bands * TH + TOP // S, lane % strips * TW + LEFT // S
        live = (n < N) & (channel < C)
        z = z_ptr + n.to(tl.int64) * (H * W * C) + channel
        dz = dz_ptr + n.to(tl.int64) * (H * W * C) + channel
        dy = dy_ptr + n.to(tl.int64) * (OH * OW * C) + channel
        col, dy_col = cell_col * S - LEFT, cell_col - (R - 1)
        window = ()
        for r in tl.static_range(R - 1):
            above = load_row(dy, cell_row - (R - 1) + r, dy_col, live, OH, OW, C, COLS, STRIDED)
            window = window + widen_row(above, COLS)
        dy_ahead = load_row(dy, cell_row, dy_col, live, OH, OW, C, COLS, STRIDED)
        z_ahead = ()
        for r in tl.static_range(S):
            z_ahead = z_ahead + load_row(z, cell_row * S - TOP + r, col, live, H, W, C, TW * S, STRIDED)
        for step in range(TH):
            rows = window + widen_row(dy_ahead, COLS)
            z_now, more = z_ahead, live & (step + 1 < TH)
            dy_ahead = load_row(dy, cell_row + 1, dy_col, more, OH, OW, C, COLS, True)
            fetched = ()
            for r in tl.static_range(S):
                fetched = fetched + load_row(z, (cell_row + 1) * S - TOP + r, col, more, H, W, C, TW * S, True)
            z_ahead = fetched
            for r in tl.static_range(S):
                row = cell_row * S - TOP + r
                out = dz + (row * W + col) * C
                for j in tl.static_range(TW * S):
                    inside = live & (row >= 0) & (row < H) & (col + j >= 0) & (col + j < W)
                    raw = z_now[r * TW * S + j].to(tl.float32)
                    value = raw
                    if ACT:
                        value, slope = silu_and_slope(raw * scale + shift)
                        value = tl.where(inside, value, 0.0)
                    grad = tl.zeros((LANES, BC), tl.float32)
                    updated = ()
                    for tap in tl.static_range(K * K):
                        # A stride lets only the taps with this pixel's place in the cell fall on it.
                        if (tap // K % S == r) and (tap % K % S == j % S):
                            g = rows[(R - 1 - tap // K // S) * COLS + j // S + R - 1 - tap % K // S]
                            grad += g * taps[tap]
                            updated = updated + (dtaps[tap] + g * value,)
                        else:
                            updated = updated + (dtaps[tap],)
                    dtaps = updated
                    if ACT:
                        grad = tl.where(inside, grad * slope, 0.0)
                        dshift += grad
                        dscale += grad * raw
                        grad *= 2 * scale
                    tl.store(out + j * C, grad, inside)
            window = rows[COLS:]
            cell_row += 1
    sums = sums_ptr + tl.program_id(1) * (K * K + 2) * C + c
    if STRIDED:
        for tap in tl.static_range(K * K):
            tl.store(sums + tap * C, tl.sum(dtaps[tap], 0), c < C)
    else:
        for index in range(K * K):
            tl.store(sums + index * C, tl.sum(dtaps[0], 0), c < C)
            dtaps = dtaps[1:] + dtaps[:1]
    tl.store(sums + K * K * C, tl.sum(dscale, 0), c < C)
    tl.store(sums + (K * K + 1) * C, tl.sum(dshift, 0), c < C)
