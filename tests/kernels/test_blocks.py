"""Fused blocks against timm's own in float64: the output, every gradient and the running statistics."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from tests.kernels.helpers import (
    DEVICE,
    Operations,
    assert_same_step,
    exact_step,
    fused_copy,
    make_block,
    make_input,
    make_network,
    ran_fused,
    step,
)

pytest.importorskip("triton")


@pytest.mark.parametrize(
    ("size", "stride", "padding", "expands", "height", "width"),
    [
        (3, 1, "", True, 3, 9),
        (3, 1, "same", False, 5, 3),
        (5, 1, "same", True, 2, 5),
        (3, 2, "", True, 4, 5),
        (5, 2, "", True, 3, 4),
        (3, 2, "same", True, 4, 5),
        (3, 2, "same", False, 5, 4),
        (5, 2, "same", True, 4, 3),
    ],
)
def test_a_fused_block_trains_like_timms(size, stride, padding, expands, height, width):
    block, x = make_block(size, stride, expands=expands, pad_type=padding), make_input(3, height, width)
    assert_same_step(step(fused_copy(block), x), exact_step(block, x))


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        pytest.param({"size": 5, "stride": 2, "pad_type": "same"}, (3, 4, 3, 8), id="SAME on even by odd"),
        pytest.param({"expands": False, "channels": 20}, (2, 3, 5, 20), id="no expansion, ragged channels"),
        pytest.param({"channels": 6}, (5, 1, 1, 6), id="one pixel"),
        pytest.param({"outputs": 136}, (2, 2, 3, 8), id="too wide for the project kernels"),
    ],
)
def test_a_block_with_the_candidates_trains_like_timms(options, shape):
    block, x = make_block(**options), make_input(*shape)
    with Operations() as operations:
        actual = step(fused_copy(block, candidates=True), x)
    assert_same_step(actual, exact_step(block, x))
    assert "norm_gradients" in operations.kernels
    assert ("excite" in operations.kernels, "project_backward" in operations.kernels) == (
        (True, False) if "outputs" in options else (False, True)
    )


def test_no_candidate_runs_unless_it_is_asked_for():
    network = fused_copy(fused_copy(make_network(), candidates=True))
    with Operations() as operations:
        step(network, make_input(2, 4, 4, channels=3))
    timed = {"depthwise_forward", "depthwise_backward", "squeeze", "excite", "excite_backward_sums", "excite_backward"}
    assert operations.kernels == {*timed, "output_moments"}


@pytest.mark.parametrize("candidates", [False, True])
def test_a_hook_that_adds_its_own_shortcut_still_does(candidates):
    block, x = make_block(noskip=True), make_input()
    block.drop_path = nn.Tanh()
    block.register_forward_hook(lambda own, inputs, out: own.drop_path(out) + F.avg_pool2d(inputs[0], 3, 1, 1))
    fused = fused_copy(block, candidates)
    assert_same_step(step(fused, x), exact_step(block, x))


def test_large_images_whose_products_go_image_by_image_train_like_timms():
    block, x = make_block(3, 2), make_input(2, 2, 350)
    assert_same_step(step(fused_copy(block), x), exact_step(block, x))


def test_an_input_that_is_not_channels_last_trains_like_timms():
    block, x = make_block(), make_input().contiguous()
    assert_same_step(step(fused_copy(block), x), exact_step(block, x))


def test_settings_and_modules_changed_after_fusing_are_honoured():
    block, x = make_block(), make_input()
    fused = fused_copy(block)
    for changed in (block, fused):
        changed.bn1.momentum, changed.bn2.momentum, changed.bn1.eps, changed.bn2.eps = 0.5, 0.0, 0.1, 0.2
        changed.drop_path = nn.Tanh()
        changed.conv_dw.requires_grad_(False)
        changed.bn1.requires_grad_(False)
    assert_same_step(step(fused, x), exact_step(block, x))


def test_checkpointing_gives_the_same_gradients():
    block, x = make_block(), make_input()
    fused, plain = fused_copy(block), copy.deepcopy(block).double()
    actual = step(fused, x, call=partial(checkpoint, fused, use_reentrant=False))
    assert_same_step(actual, step(plain, x.double(), call=partial(checkpoint, plain, use_reentrant=False)))


@pytest.mark.filterwarnings("ignore:overflow encountered in exp")  # The interpreter's sigmoid, which saturates.
@pytest.mark.parametrize("expands", [True, False])
@pytest.mark.parametrize("candidates", [False, True])
def test_a_constant_input_never_gives_a_negative_variance(expands, candidates):
    fused = fused_copy(make_block(expands=expands, channels=16), candidates)
    fused.bn1.momentum = 1.0
    x = 1000 * make_input(1, 1, 1, channels=16).expand(7, -1, -1, -1)
    results = step(fused, x)
    assert fused.bn1.running_var.min() >= 0
    assert all(value.isfinite().all() for value in results.values())


def test_a_mean_of_ten_standard_deviations_costs_little_precision():
    block, x = make_block(), make_input(4) + 10
    assert_same_step(step(fused_copy(block), x), exact_step(block, x), tolerance=1e-2)


def test_one_value_per_channel_is_refused_as_timm_refuses_it():
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        fused_copy(make_block(3, 2))(make_input(1, 2, 2))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda block: block.eval(), id="eval"),
        pytest.param(lambda block: block.bn1.eval(), id="first norm frozen"),
        pytest.param(lambda block: block.bn2.eval(), id="second norm frozen"),
        pytest.param(lambda block: block.bn3.eval(), id="third norm frozen"),
        pytest.param(lambda block: setattr(block.bn2, "momentum", None), id="cumulative statistics"),
        pytest.param(lambda block: setattr(block, "bn2", nn.BatchNorm2d(16, device=DEVICE)), id="norm replaced"),
        pytest.param(lambda block: block.double(), id="float64"),
    ],
)
def test_what_the_kernels_cannot_do_runs_timms_forward(change):
    block = make_block()
    fused = fused_copy(block)
    change(block)
    change(fused)
    x = make_input().to(block.conv_dw.weight.dtype)
    assert_same_step(step(fused, x), step(block, x))
    assert not ran_fused(fused(x))


def test_float16_autocast_runs_timms_forward():
    with torch.autocast(DEVICE.type, torch.float16):
        assert not ran_fused(fused_copy(make_block())(make_input()))


@pytest.mark.parametrize(
    ("dtype", "candidates"), [(torch.float32, False), (torch.bfloat16, False), (torch.bfloat16, True)]
)
def test_autocast_gives_timms_types_and_nearly_its_values(dtype, candidates):
    block, x = make_block(), make_input(4).to(dtype)
    models = (fused_copy(block, candidates), copy.deepcopy(block))
    actual, stock = (step(model, x, autocast=torch.bfloat16) for model in models)
    assert [value.dtype for value in actual.values()] == [value.dtype for value in stock.values()]
    assert_same_step(actual, exact_step(block, x), tolerance=0.1)


def test_a_backward_pass_under_autocast_keeps_its_precision():
    block, x = make_block(), make_input()
    gradients = []
    for inside in (False, True):
        fused = fused_copy(block)
        with torch.autocast(DEVICE.type, torch.bfloat16):
            loss = fused(x).square().sum()
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=inside):
            gradients.append(torch.autograd.grad(loss, list(fused.parameters())))
    torch.testing.assert_close(*gradients)
