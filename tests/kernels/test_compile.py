"""Fused blocks under torch.compile and in a CUDA graph."""

import copy

import pytest
import torch
from torch import nn

from tests.kernels.helpers import (
    DEVICE,
    assert_same_step,
    exact_step,
    fused_copy,
    inference_copy,
    make_block,
    make_input,
    make_network,
    step,
)

launches = pytest.importorskip("effnet.kernels.launches", reason="needs Triton", exc_type=ModuleNotFoundError)

ALIGNMENT = 256  # bytes


@pytest.fixture(autouse=True)
def forget_compiled_code():
    yield
    torch.compiler.reset()


@pytest.fixture
def launched(monkeypatch):
    """Each kernel that has run, with the types of its inputs."""
    found, run = [], launches.Launch.run

    def record(launch):
        found.append((launch.describe(), [tensor.dtype for tensor in launch.inputs if tensor is not None]))
        return run(launch)

    monkeypatch.setattr(launches.Launch, "run", record)
    return found


def two_blocks():
    # Without the Tanh, the first block's last bias has a gradient of zero, which no relative error can measure.
    return nn.Sequential(make_block(expands=False), nn.Tanh(), make_block(3, 2, pad_type="same"))


def alias_into_flat_buffers(model):
    """Make parameters and buffers views of a few flat tensors, as the training step does."""
    floats = [buffer for buffer in model.buffers() if buffer.is_floating_point()]
    counters = [buffer for buffer in model.buffers() if not buffer.is_floating_point()]
    for tensors in (list(model.parameters()), floats, counters):
        slot = ALIGNMENT * (max(tensor.numel() for tensor in tensors) // ALIGNMENT + 1)
        flat = tensors[0].new_zeros(len(tensors) * slot)
        for index, tensor in enumerate(tensors):
            tensor.data = flat.as_strided(tensor.shape, tensor.stride(), index * slot).copy_(tensor.data)
    return model


def test_blocks_in_flat_buffers_compile_to_one_graph_that_trains_like_timms(launched):
    model, x = two_blocks(), make_input(3, 4, 5)
    model[2].conv_pw.requires_grad_(False)
    fused = alias_into_flat_buffers(fused_copy(model))
    compiled = torch.compile(fused, backend="aot_eager", fullgraph=True)
    assert_same_step(step(fused, x, call=compiled), exact_step(model, x))
    assert len(launched) == 2 * 6


def test_compiling_under_autocast_lowers_no_kernels_precision(launched):
    fused, x = fused_copy(make_block()), make_input(3).bfloat16()
    step(fused, x, autocast=torch.bfloat16)
    step(fused, x, call=torch.compile(fused, backend="aot_eager", fullgraph=True), autocast=torch.bfloat16)
    assert launched[6:] == launched[:6]


def test_a_network_with_the_candidates_compiles_to_one_graph_that_trains_like_timms(launched):
    network, x = make_network(), make_input(2, 6, 5, channels=3)
    fused = alias_into_flat_buffers(fused_copy(network, candidates=True))
    compiled = torch.compile(fused, backend="aot_eager", fullgraph=True)
    assert_same_step(step(fused, x, call=compiled), exact_step(network, x))
    assert {"norm_backward", "project_backward", "excite_backward"} <= {name.split()[0] for name, _ in launched}


@torch.no_grad()
def test_inference_compiles_to_one_graph(launched):
    block, x = make_block().eval(), make_input()
    out = torch.compile(inference_copy(block), backend="aot_eager", fullgraph=True)(x)
    assert_same_step({"output": out}, {"output": block.double()(x.double())})
    assert len(launched) == 6


@pytest.mark.gpu
@pytest.mark.parametrize(("candidates", "compiles"), [(False, True), (True, True), (True, False)])
def test_a_step_replayed_from_a_cuda_graph_trains_like_timms(candidates, compiles):
    model, x = make_network().requires_grad_(), make_input(8, 60, 61, channels=3)
    fused = alias_into_flat_buffers(fused_copy(model, candidates))
    compiled, given = torch.compile(fused, fullgraph=True, disable=not compiles), torch.randn_like(x)

    def gradients(network, images):
        return torch.autograd.grad(network(images).sin().sum(), list(network.parameters()))

    stream, graph = torch.cuda.Stream(DEVICE), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        gradients(compiled, given)
    with torch.cuda.graph(graph, stream=stream):
        replayed = gradients(compiled, given)
    given.copy_(x)
    graph.replay()
    exact = gradients(copy.deepcopy(model).double(), x.double())
    assert_same_step(*({"gradients": torch.cat([g.flatten() for g in each])} for each in (replayed, exact)))
