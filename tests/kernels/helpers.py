"""Blocks to test on, and one training step's results by name."""

import copy

import torch
from timm.models import EfficientNet
from timm.models._efficientnet_blocks import DepthwiseSeparableConv, InvertedResidual, SqueezeExcite
from timm.models._efficientnet_builder import decode_arch_def
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from effnet.kernels.fuse import fuse, fuse_for_inference
from effnet.kernels.support import BLOCKS, parts_of

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# For float32. A GPU's tanh instruction is good to 2^-11; the interpreter computes it exactly.
TOLERANCE = 5e-3 if DEVICE.type == "cuda" else 1e-4
BFLOAT16_STEP = 2**-7


def make_block(size=3, stride=1, *, expands=True, channels=8, outputs=None, **options):
    """One of timm's blocks as EfficientNet has them, with no parameter left at a value that would hide a mistake."""
    torch.manual_seed(0)
    options = {"act_layer": nn.SiLU, "se_layer": SqueezeExcite, **({"exp_ratio": 2} if expands else {}), **options}
    kind = InvertedResidual if expands else DepthwiseSeparableConv
    block = kind(channels, outputs or channels, size, stride, **options)
    return _disturbed(block)


def make_input(images=2, height=3, width=4, channels=8):
    values = torch.randn(images, height, width, channels, generator=torch.Generator().manual_seed(1)) + 0.5
    return values.to(DEVICE).permute(0, 3, 1, 2)


def make_network(stem=12, first="ds_r1_k3_s1_e1_c8_se0.25", **options):
    """An EfficientNet of two blocks."""
    torch.manual_seed(0)
    stages = decode_arch_def([[first], ["ir_r1_k3_s2_e2_c8_se0.25"]])
    options = {"act_layer": nn.SiLU, "se_layer": SqueezeExcite, "pad_type": "same", **options}
    network = EfficientNet(stages, 3, 20, stem_size=stem, round_chs_fn=lambda channels: channels, **options)
    # The next norm cancels a block's last bias, and no relative error can measure a gradient of zero.
    for block in (module for module in network.modules() if isinstance(module, BLOCKS)):
        parts_of(block).project_norm.bias.requires_grad_(False)
    return _disturbed(network)


def _disturbed(model):
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    for buffer in filter(torch.is_floating_point, model.buffers()):
        buffer += torch.rand_like(buffer)
    return model.to(DEVICE, memory_format=torch.channels_last)


def randn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(DEVICE, dtype)


def in_float64(function, *arguments):
    return function(*(a.double() if isinstance(a, torch.Tensor) else a for a in arguments))


def assert_close(actual, expected):
    """Within bfloat16's rounding, or float32's tolerance."""
    assert relative_error(actual, expected) <= (BFLOAT16_STEP if actual.dtype == torch.bfloat16 else TOLERANCE)


def fused_copy(model, candidates=False):
    model = copy.deepcopy(model)
    assert not fuse(model, candidates=candidates).plain
    return model


def inference_copy(model):
    model = copy.deepcopy(model)
    assert not fuse_for_inference(model).plain
    return model


def step(model, x, *, call=None, autocast=None):
    """The output, every gradient and every buffer after a forward and a backward pass."""
    x = x.detach().requires_grad_()
    leaves = {"input": x} | {name: value for name, value in model.named_parameters() if value.requires_grad}
    with torch.autocast(DEVICE.type, autocast, enabled=autocast is not None):
        out = (model if call is None else call)(x)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(2)).bfloat16().to(out)
    gradients = torch.autograd.grad(out, list(leaves.values()), dout)
    return {"output": out.detach(), **dict(zip(leaves, gradients, strict=True)), **dict(model.named_buffers())}


def exact_step(model, x):
    return step(copy.deepcopy(model).double(), x.double())


def relative_error(actual, expected):
    assert actual.shape == expected.shape
    return ((actual.double() - expected.double()).norm() / expected.double().norm().clamp_min(1e-30)).item()


def assert_same_step(actual, expected, tolerance=TOLERANCE):
    assert actual.keys() == expected.keys()
    errors = {name: relative_error(actual[name], expected[name]) for name in expected}
    too_far = {name: error for name, error in errors.items() if not error <= tolerance}
    assert not too_far, too_far


def ran_fused(out):
    """Whether the kernels are in the autograd graph that made `out`."""
    nodes = [out.grad_fn]
    while nodes:
        node = nodes.pop()
        if "DepthwiseExcite" in node.name():
            return True
        nodes += [parent for parent, _ in node.next_functions if parent is not None]
    return False


class Operations(TorchDispatchMode):
    """Notes the name of each operator that is called under it, views apart."""

    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if not func.is_view:
            self.names.append(func.name())
        return func(*args, **(kwargs or {}))

    @property
    def kernels(self):
        return {name.removeprefix("effnet::") for name in self.names if name.startswith("effnet::")}
