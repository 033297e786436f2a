"""On a GPU, the kernels' bfloat16 error against float64 is bounded by stock bfloat16's own."""

import copy

import pytest
import timm
import torch
import torch.nn.functional as F

from tests.kernels.helpers import (
    DEVICE,
    exact_step,
    fused_copy,
    inference_copy,
    make_block,
    make_input,
    relative_error,
    step,
)

pytestmark = pytest.mark.gpu
MARGIN = 1.5  # For the luck of rounding: the two paths round at different places.


def assert_no_worse_than_stock_bfloat16(model, x, candidates):
    exact = exact_step(model, x)
    models = (fused_copy(model, candidates), copy.deepcopy(model))
    ours, stock = (step(each, x, autocast=torch.bfloat16) for each in models)
    for group in (["output"], ["input"], [name for name, _ in model.named_parameters()]):
        ours_flat, stock_flat, exact_flat = (torch.cat([r[n].flatten() for n in group]) for r in (ours, stock, exact))
        assert relative_error(ours_flat, exact_flat) <= MARGIN * relative_error(stock_flat, exact_flat), group


@pytest.mark.parametrize("candidates", [False, True])
@pytest.mark.parametrize(
    ("size", "stride", "expands"), [(3, 1, False), (3, 1, True), (3, 2, True), (5, 1, True), (5, 2, True)]
)
def test_a_bfloat16_block_is_as_close_to_float64_as_stock_bfloat16(size, stride, expands, candidates):
    block = make_block(size, stride, expands=expands, channels=40, pad_type="same")
    x = make_input(16, 38, 37, channels=40).bfloat16()
    assert_no_worse_than_stock_bfloat16(block, x, candidates)


@pytest.mark.parametrize("candidates", [False, True])
def test_a_bfloat16_b0_is_as_close_to_float64_as_stock_bfloat16(candidates):
    torch.manual_seed(0)
    model = timm.create_model("tf_efficientnet_b0").to(DEVICE, memory_format=torch.channels_last)
    x = F.interpolate(make_input(32, 20, 20, channels=3), 150, mode="bicubic")
    assert_no_worse_than_stock_bfloat16(model, x, candidates)


@pytest.mark.parametrize(("size", "stride", "channels"), [(3, 1, 24), (5, 1, 192), (3, 2, 40), (5, 2, 112)])
@torch.no_grad()
def test_a_bfloat16_inference_block_is_as_close_to_float64_as_stock_bfloat16(size, stride, channels):
    block = make_block(size, stride, channels=channels, pad_type="same").eval()
    x = make_input(16, 38, 37, channels).bfloat16()
    exact = copy.deepcopy(block).double()(x.double())
    with torch.autocast(DEVICE.type, torch.bfloat16):
        ours, stock = inference_copy(block)(x), block(x)
    assert relative_error(ours, exact) <= MARGIN * relative_error(stock, exact)
