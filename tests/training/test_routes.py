import copy
from types import SimpleNamespace

import pytest
import timm
import torch

from effnet.kernels import fuse as fusing
from effnet.training.step import passes, routes
from effnet.training.step.cpu_depthwise import use_strips
from tests.runs import prepare
from tests.training.steps import each_step

DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"
SMALL = {"machine.precision": "fp32", "schedule.batch_size": 4, "model.resolution": 40}
LEARNING = {"optimizer.name": "sgd", "schedule.name": "cosine", "schedule.warmup_epochs": 0, "augment.policy": "none"}


@pytest.mark.parametrize(("faulty", "route"), [((), "candidate"), ((True,), "fused"), ((True, False), "plain")])
def test_candidate_kernels_give_way_to_the_ordinary_ones_and_those_to_none(colours, monkeypatch, capsys, faulty, route):
    def fuse(network, candidates):
        if candidates in faulty:
            hooks.append(network.blocks[1][0].conv_dw.weight.register_hook(lambda gradient: -gradient))

    hooks = []
    monkeypatch.setattr(passes, "fuse", fuse)
    monkeypatch.setattr(passes, "unfuse", lambda network: [hook.remove() for hook in hooks])
    module = next(each_step(colours, SMALL | {"machine.kernels": "candidate", "machine.compile": "never"}, DEVICE))
    said = capsys.readouterr().err
    assert module.route.startswith(route) and f"Path:     {route}" in said
    assert said.count("failed its start-up comparison") == len(faulty)


@pytest.mark.parametrize(
    ("kernels", "epochs", "step", "used"),
    [("auto", 30, 0, False), ("fused", 30, 0, True), ("auto", 30_000, 0, True), ("auto", 30_000, 134_999, True)],
)
def test_a_run_too_short_to_repay_the_kernels_skips_them_and_a_resumed_one_does_not(
    colours, monkeypatch, kernels, epochs, step, used
):
    def as_on_a_gpu(passes, machine, sizing, work):
        obstacles.append(routes._obstacle(machine, sizing, torch.device("cuda"), torch.bfloat16, work))
        return routes.Choice(passes.route, [])

    obstacles = []
    monkeypatch.setattr(routes, "unavailable", lambda device, dtype: None)
    monkeypatch.setattr("effnet.training.module.choose_route", as_on_a_gpu)
    b0 = {"model.depth": 1, "model.width": 1, "model.resolution": 224, "machine.kernels": kernels}
    module, _ = prepare(colours, b0 | {"schedule.epochs": epochs})
    module.size_for(torch.device("cpu"), 1)
    module.step = step
    module._choose_route(SimpleNamespace(route="plain"))
    assert obstacles == [None] if used else "too short" in obstacles[0]


def curve(data, settings, kernels):
    losses = []
    for module in each_step(data, LEARNING | settings | {"machine.kernels": kernels}, DEVICE):
        assert module.route.startswith(kernels)
        losses.append(module.state.loss.item())
    return torch.tensor(losses)


def test_a_small_network_learns_along_the_same_curve_on_the_plain_and_the_fused_path(colours, monkeypatch):
    # One block, because the interpreter takes a second for each. Those before it learn through it.
    monkeypatch.setattr(passes, "fuse", lambda network, **options: fusing.fuse(network.blocks[3], **options))
    settings = SMALL | {"schedule.batch_size": 8, "model.resolution": 64, "schedule.steps": 8, "optimizer.lr": 0.3}
    plain, fused = (curve(colours, settings, kernels) for kernels in ("plain", "fused"))
    assert plain[-2:].mean() < 0.9 * plain[:2].mean()
    torch.testing.assert_close(fused, plain, rtol=1e-3 if DEVICE == "cpu" else 0.02, atol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("kernels", ["fused", "candidate"])
def test_b0_learns_the_digits_in_bfloat16_along_the_same_curve_on_both_paths(kernels):
    b0 = {"model.depth": 1, "model.width": 1, "model.resolution": 224, "machine.accelerator": "cuda"}
    adamw = {"optimizer.name": "adamw", "optimizer.lr": 0.004, "schedule.warmup_epochs": 1, "augment.crop": "none"}
    settings = b0 | adamw | {"schedule.batch_size": 64, "schedule.steps": 300, "augment.flip": 0}
    plain, fused = (curve("demo:digits", settings, each).view(6, 50).mean(1) for each in ("plain", kernels))
    assert plain[-1] < 0.5 * plain[0]
    torch.testing.assert_close(fused, plain, rtol=0.15, atol=0)  # Rounding alone makes single steps drift apart.


@pytest.mark.parametrize(("name", "shape"), [("tf_efficientnet_b0", (45, 64)), ("efficientnet_b0", (32, 70))])
def test_filter_gradients_from_strips_are_timms_in_float64(name, shape):
    stock = timm.create_model(name, num_classes=3).eval()
    ours, images = copy.deepcopy(stock), torch.randn(2, 3, *shape)
    use_strips(ours, True)
    stock.double()
    mine, exact = (
        torch.autograd.grad(network(x).sum(), list(network.parameters()))
        for network, x in ((ours, images), (stock, images.double()))
    )
    for gradient, expected in zip(mine, exact, strict=True):
        assert (gradient - expected).norm() <= 1e-3 * expected.norm()
