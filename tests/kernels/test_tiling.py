import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from effnet.kernels.tiling import BACKWARD_TILINGS, FORWARD_TILINGS, SPAN_TILINGS, addressable, plan_spans, plan_strips

launches = pytest.importorskip("effnet.kernels.launches", reason="needs Triton", exc_type=ModuleNotFoundError)

CUDA_GRID_LIMIT = 65_535
sides, channel_counts = st.integers(1, 500), st.integers(1, 9000)


@given(
    tiling=st.sampled_from([*FORWARD_TILINGS.values(), *BACKWARD_TILINGS.values()]),
    shape=st.tuples(st.integers(1, 4096), sides, sides, channel_counts),
    multiprocessors=st.integers(1, 200),
)
def test_strip_grids_cover_the_channels_and_fit_any_gpu(tiling, shape, multiprocessors):
    plan = plan_strips(tiling, shape, 2, multiprocessors)
    assert 0 <= plan.grid[0] * plan.constants["BC"] - shape[3] < plan.constants["BC"]
    assert 1 <= plan.grid[1] <= CUDA_GRID_LIMIT


def depthwise_launches(monkeypatch, multiprocessors, images, size, stride, side, channels, pad):
    monkeypatch.setattr(launches, "multiprocessors", lambda device: multiprocessors)
    z, taps = torch.empty(images, side, side, channels, device="meta"), torch.empty(size**2, channels, device="meta")
    arguments = (z, taps[0], taps[0], taps, stride, pad, pad, True)
    forward = launches.depthwise_forward(*arguments)
    return forward, launches.depthwise_backward(forward.outputs[0], *arguments)


# (size, stride, side, channels): for the forward and the backward kernel, (columns, rows, grid) as they were timed.
B0_ON_AN_H200 = {
    (3, 1, 112, 32): [(4, 14, (1, 1792)), (7, 28, (1, 256))],
    (3, 2, 112, 96): [(2, 14, (3, 598)), (2, 12, (3, 663))],
    (3, 1, 56, 144): [(4, 14, (5, 359)), (7, 28, (5, 52))],
    (5, 2, 56, 144): [(4, 14, (5, 150)), (2, 28, (5, 100))],
    (5, 1, 28, 240): [(7, 28, (4, 64)), (7, 28, (4, 64))],
    (3, 2, 28, 240): [(2, 14, (4, 448)), (2, 8, (4, 512))],
    (3, 1, 14, 480): [(4, 14, (8, 256)), (7, 14, (8, 32))],
    (5, 1, 14, 480): [(7, 14, (8, 32)), (7, 14, (8, 32))],
    (5, 1, 14, 672): [(7, 14, (11, 22)), (7, 14, (11, 24))],
    (5, 2, 14, 672): [(4, 7, (11, 64)), (2, 7, (11, 47))],
    (5, 1, 7, 1152): [(7, 7, (18, 13)), (7, 7, (18, 13))],
    (3, 1, 7, 1152): [(4, 7, (18, 64)), (7, 7, (18, 13))],
}


@pytest.mark.parametrize(("layer", "timed"), B0_ON_AN_H200.items())
def test_b0_on_a_hopper_gets_the_tilings_that_were_timed(monkeypatch, layer, timed):
    pair = depthwise_launches(monkeypatch, 132, 256, *layer, layer[0] // 2)
    assert [(launch.constants["TW"], launch.sizes[5], launch.grid) for launch in pair] == timed


@pytest.mark.parametrize(("side", "columns"), [(1, 1), (2, 2), (10, 5), (19, 7)])
def test_a_width_that_would_leave_strips_empty_gets_narrower_ones(monkeypatch, side, columns):
    pair = depthwise_launches(monkeypatch, 132, 128, 5, 1, side, 1392, 2)
    assert [launch.constants["TW"] for launch in pair] == [columns, columns]


@pytest.mark.parametrize("multiprocessors", [28, 132])
def test_a_small_batch_still_gives_each_multiprocessor_a_program(monkeypatch, multiprocessors):
    for launch in depthwise_launches(monkeypatch, multiprocessors, 16, 5, 1, 28, 240, 2):
        assert launch.grid[0] * launch.grid[1] >= multiprocessors


@given(tiling=st.sampled_from(list(SPAN_TILINGS.values())), height=sides, width=sides, channels=channel_counts)
def test_spans_cover_each_pixel_and_none_is_empty(tiling, height, width, channels):
    plan = plan_spans(tiling, 1, height * width, channels)
    assert 0 <= plan.grid[1] * plan.length - height * width < plan.length


def test_the_largest_activation_of_l2_is_addressable():
    assert addressable(256, 400 * 400, 432)


@pytest.mark.parametrize("sizes", [(CUDA_GRID_LIMIT + 1, 4, 8), (1, 1024 * 1024, 2048), (1, 1500 * 1500, 128)])
def test_sizes_beyond_a_grid_or_int32_offsets_are_not_addressable(sizes):
    assert not addressable(*sizes)


@pytest.mark.parametrize("tiling", SPAN_TILINGS.values())
def test_the_most_pixels_that_are_addressable_fit_a_grid(tiling):
    pixels = next(side * side for side in range(4000, 0, -1) if addressable(1, side * side, 128))
    assert plan_spans(tiling, 1, pixels, 128).grid[1] <= CUDA_GRID_LIMIT
