"""The folded network, and the stream of batches through it, against timm's plain one."""

import copy
from dataclasses import replace

import pytest
import timm
import torch
from timm.layers import Conv2dSame
from torch import nn

from effnet.config.augment import Preprocessing
from effnet.data.augment.normalisation import normalise
from effnet.inference import forward, onednn
from effnet.inference.folding import folded
from effnet.inference.latency import latency
from effnet.models.build import build_network, variant_card
from tests.inference.helpers import CLASSES, TINY, enliven, tiny_network
from tests.kernels.helpers import DEVICE, TOLERANCE, Operations, make_network, relative_error

CPU = torch.device("cpu")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
PRE = Preprocessing(resolution=64, crop_share=1, crop_mode="tf")
pytestmark = pytest.mark.usefixtures("full_float32")


@pytest.fixture
def full_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@torch.no_grad()
def lively(name, **options):
    """Every norm has a scale, a shift and statistics of its own."""
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=7, **options)
    for norm in norms(network):
        norm.momentum = 1
        norm.weight.uniform_(0.5, 1)
        norm.bias.normal_(0, 0.3)
    network(torch.randn(8, 3, 64, 64))
    return network.eval().to(memory_format=torch.channels_last)


def norms(network):
    return [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]


@torch.no_grad()
def require_as_exact_as_plain(fast, network, side=64):
    device = next(network.parameters()).device
    for count in (3, 1):  # The weights are packed for the first shape.
        images = torch.randn(count, side, side, 3, device=device).permute(0, 3, 1, 2)
        exact = copy.deepcopy(network).double()(images.double())
        plain_error = (network(images) - exact).abs().max()
        assert (fast(images) - exact).abs().max() <= 4 * plain_error + 1e-5 * exact.abs().max()


ONE_BLOCK_A_STAGE = {"layers": (1, 1, 1, 1), "channels": (8, 16, 16, 32)}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("name", "options", "left"),
    [
        ("tf_efficientnet_b0", {}, 0),
        ("tf_efficientnet_lite0", {}, 0),  # ReLU6 stays a layer.
        ("test_efficientnet", {}, 0),  # Edge and plain convolution blocks.
        ("tf_mobilenetv3_small_075", {}, 0),
        ("mobilenetv4_conv_small_035", {}, 1),
        ("resnet18", ONE_BLOCK_A_STAGE, 0),
        ("resnet26d", ONE_BLOCK_A_STAGE, 3),  # Its stem is a sequence.
        ("test_efficientnet_gn", {}, 0),
        ("test_convnext", {}, 0),
        ("test_vit", {"img_size": 64}, 0),
    ],
)
def test_folding_keeps_the_logits_and_leaves_the_network_alone(name, options, left, device):
    network = lively(name, **options).to(device)
    layers, weights = repr(network), copy.deepcopy(network.state_dict())
    fast = folded(network)
    require_as_exact_as_plain(fast, network)
    assert len(norms(fast)) == left
    assert repr(network) == layers
    torch.testing.assert_close(network.state_dict(), weights, rtol=0, atol=0)


def test_without_onednn_the_norms_are_folded_all_the_same(monkeypatch):
    monkeypatch.setattr(onednn, "suits", lambda conv: False)
    network = lively("test_efficientnet")
    require_as_exact_as_plain(fast := folded(network), network)
    assert not norms(fast)


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 2), (5, 2), (2, 1), (1, 2), (3, 3)])
@pytest.mark.parametrize("size", [(8, 8), (7, 10), (2, 1), (1, 1)])
@torch.no_grad()
def test_same_padding_holds_at_any_size(size, kernel, stride, groups):
    conv, images = Conv2dSame(4, 4, kernel, stride, groups=groups), torch.randn(2, *size, 4).permute(0, 3, 1, 2)
    if not onednn.suits(conv):
        pytest.skip("needs oneDNN on x86")
    expected = nn.functional.silu(conv(images))
    left = onednn.absorb(conv, nn.SiLU())
    torch.testing.assert_close(left(conv(images)), expected)


def test_a_pooled_shortcut_survives_folding():
    torch.manual_seed(0)
    stages = tuple(replace(stage, skip="pooling", layers=2) for stage in TINY.base.stages)
    card = variant_card(replace(TINY, depth=1, base=replace(TINY.base, stages=stages)), CLASSES)
    network = enliven(build_network(card))
    require_as_exact_as_plain(fast := folded(network), network)
    assert not norms(fast) and fast.blocks[1][1]._forward_hooks


def test_hooks_and_subclasses_see_what_they_would_without_folding():
    network = lively("test_efficientnet")
    first, second, third = network.blocks[2][0], network.blocks[3][0], network.blocks[4][0]
    first.register_forward_hook(lambda block, inputs, output: output + inputs[0].mean())
    second.conv_dw.register_forward_hook(lambda conv, inputs, output: output.abs())

    class Peeking(type(third)):
        def forward(self, x):
            return super().forward(x) + self.conv_pw(x).std()

    third.__class__ = Peeking
    require_as_exact_as_plain(fast := folded(network), network)
    assert len(norms(fast)) == 1 + 3


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("count", [3, 5000])
def test_a_job_of_any_length_gives_each_batch_timms_output_in_order(count, features, device):
    network = lively("test_efficientnet").to(device)
    batches = [torch.randint(256, (size, 64, 64, 3), dtype=torch.uint8, device=device) for size in (9, 1, 2) * 3]
    with forward.torch_threads(2):
        done = list(forward.outputs(network, PRE, torch.device(device), enumerate(batches), count, features=features))
        assert torch.get_num_threads() == 2
    assert [number for number, _ in done] == list(range(9))
    assert not network.classifier._forward_pre_hooks
    mean, std = (torch.tensor(values, device=device) for values in (PRE.mean, PRE.std))
    for images, (_, output) in zip(batches, done, strict=True):
        maps = network.forward_features(((images / 255 - mean) / std).permute(0, 3, 1, 2))
        torch.testing.assert_close(output, network.forward_head(maps, pre_logits=features), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("candidates", [False, True])
def test_the_untimed_kernels_run_only_when_asked_for(candidates):
    pytest.importorskip("triton")
    network = make_network().eval()
    images = torch.randint(256, (2, 16, 16, 3), dtype=torch.uint8, device=DEVICE)
    with Operations() as operations:
        ((_, output),) = forward.outputs(network, PRE, DEVICE, [(0, images)], 2, candidates=candidates)
    assert bool(operations.kernels) == candidates
    assert relative_error(output, network(normalise(images, PRE, torch.float32))) < TOLERANCE


def test_one_image_pays_for_no_folding(monkeypatch):
    monkeypatch.setattr(forward, "folded", None)
    assert list(forward.outputs(tiny_network(6), PRE, CPU, [(0, torch.zeros(1, 64, 64, 3, dtype=torch.uint8))], 1))


@pytest.mark.parametrize("device", DEVICES)
def test_latency_is_the_median_after_warming_up_and_leaves_its_network_training(monkeypatch, device):
    ends = [100, 100, 1, 2, 3, 4, 5, 6, 7, 8, 90]
    clock = iter([moment for end in ends for moment in (0, end)])
    monkeypatch.setattr("effnet.inference.latency.time", type("Clock", (), {"perf_counter": lambda: next(clock)}))
    network = timm.create_model("test_efficientnet")
    assert latency(network, 32, torch.device(device), threads=1) == 5
    assert network.training and norms(network)[0].num_batches_tracked == 0
