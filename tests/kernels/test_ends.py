"""The stem and the head of a network with the candidates, against timm's own in float64."""

import copy

import pytest
import torch
from timm.models import EfficientNet
from torch import nn

from effnet.kernels.fuse import Fusion, fuse, unfuse
from tests.kernels.helpers import Operations, assert_same_step, exact_step, fused_copy, make_input, make_network, step

pytest.importorskip("triton")


def through_kernels(operations):
    """Whether the stem did go through them, and whether the head did."""
    stem = "norm_backward" in operations.kernels
    return stem, operations.names.count("effnet::moments") - stem == 1


@pytest.mark.parametrize("shape", [(3, 9, 6), (4, 3, 3)], ids=["odd by even", "a head of one pixel"])
def test_a_network_trains_like_timms_through_its_stem_and_head(shape):
    network, x = make_network(), make_input(*shape, channels=3)
    network.classifier.register_forward_pre_hook(lambda _, inputs: inputs[0].tanh())  # As dropout's masks do.
    with Operations() as operations:
        actual = step(fused_copy(network, candidates=True), x)
    assert_same_step(actual, exact_step(network, x))
    assert through_kernels(operations) == (True, True)


def add_input(block, inputs, out):
    return out + inputs[0][:, :8]


@pytest.mark.parametrize(
    ("options", "change", "expected"),
    [
        pytest.param({"stem": 8}, None, (False, True), id="a first block with a shortcut"),
        pytest.param({}, lambda net: net.blocks[0][0].register_forward_hook(add_input), (False, True), id="a hook"),
        pytest.param({}, lambda net: (net.bn1.eval(), net.bn2.eval()), (False, False), id="frozen norms"),
        pytest.param({"global_pool": "max"}, lambda net: setattr(net.bn1, "act", nn.Tanh()), (False, False), id="odd"),
    ],
)
def test_ends_that_the_kernels_cannot_take_run_timms_layers(options, change, expected):
    network, x = make_network(**options), make_input(2, 5, 5, channels=3)
    fused = fused_copy(network, candidates=True)
    for changed in (network, fused) if change else ():
        change(changed)
    with Operations() as operations:
        actual = step(fused, x)
    assert_same_step(actual, exact_step(network, x))
    assert through_kernels(operations) == expected


def test_a_checkpointed_network_recomputes_its_blocks_as_timms_does():
    network, x = make_network(), make_input(2, 5, 5, channels=3)
    network.set_grad_checkpointing()
    assert_same_step(step(fused_copy(network, candidates=True), x), exact_step(network, x))


def test_a_network_of_other_blocks_runs_plain_and_says_why():
    network = make_network(act_layer=nn.ReLU6)
    fused, x = copy.deepcopy(network), make_input(2, 5, 5, channels=3)
    reason = "its activation is ReLU6, not SiLU"
    assert fuse(fused, candidates=True) == Fusion(0, {"blocks.0.0": reason, "blocks.1.0": reason})
    assert_same_step(step(fused, x), step(network, x))


def test_a_plain_convolution_may_be_the_first_block():
    network, x = make_network(first="cn_r1_k3_s1_e1_c8"), make_input(2, 5, 5, channels=3)
    assert_same_step(step(fused_copy(network, candidates=True), x), exact_step(network, x))


def test_unfusing_and_eval_mode_give_timms_network():
    network, x = make_network().eval(), make_input(2, 5, 5, channels=3)
    fused = fused_copy(network, candidates=True)
    assert torch.equal(fused(x), network(x))
    unfuse(fused)
    assert type(fused) is EfficientNet
    assert vars(fused).keys() == vars(network).keys()
