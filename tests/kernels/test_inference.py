"""Blocks that predict through the kernels, against timm's own in float64."""

import copy

import pytest
import torch

from effnet.kernels.fuse import fuse_for_inference
from tests.kernels.helpers import (
    DEVICE,
    TOLERANCE,
    Operations,
    inference_copy,
    make_block,
    make_input,
    make_network,
    relative_error,
)

pytest.importorskip("triton")


@torch.no_grad()
def assert_predicts_like(fused, model, x, tolerance=TOLERANCE):
    with Operations() as operations:
        out = fused(x)
    assert "project_forward" in operations.kernels
    assert relative_error(out, copy.deepcopy(model).double()(x.double())) <= tolerance
    torch.testing.assert_close(fused.state_dict(), model.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        pytest.param({"channels": 20}, (1, 3, 5, 20), id="a shortcut, ragged channels"),
        pytest.param({"size": 5, "stride": 2, "pad_type": "same"}, (2, 4, 3, 8), id="SAME on even by odd"),
        pytest.param({"expands": False, "outputs": 136}, (2, 1, 1, 8), id="no expansion, one pixel, wide"),
    ],
)
def test_a_block_predicts_like_timms(options, shape):
    block = make_block(**options).eval()
    assert_predicts_like(inference_copy(block), block, make_input(*shape))


def test_weights_that_are_loaded_after_fusing_are_used():
    network, x = make_network().eval(), make_input(2, 7, 6, channels=3)
    fused = inference_copy(network)
    with torch.inference_mode():
        fused(x)
    network.load_state_dict({name: value * 0.5 for name, value in network.state_dict().items()})
    fused.load_state_dict(network.state_dict())
    assert_predicts_like(fused, network, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_autocast_gives_timms_type_and_nearly_its_values(dtype):
    block, x = make_block().eval(), make_input().to(dtype)
    fused = inference_copy(block)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        assert_predicts_like(fused, block, x, tolerance=0.03)
        with torch.no_grad():
            assert fused(x).dtype == block(x).dtype


@pytest.mark.parametrize(("training", "gradients"), [(True, False), (False, True)])
def test_training_and_gradients_get_timms_forward(training, gradients):
    fused = inference_copy(make_block()).train(training)
    with torch.set_grad_enabled(gradients), Operations() as operations:
        fused(make_input())
    assert not operations.kernels


def test_a_block_with_an_activation_at_its_end_stays_plain():
    assert "SiLU after its last norm" in fuse_for_inference(make_block(expands=False, pw_act=True)).plain[""]
