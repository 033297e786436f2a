import copy
import sys
from functools import partial

import pytest
import timm
import torch
import torch.nn.functional as F

from effnet.config.machine import Machine
from effnet.data.augment.device import DeviceAugment
from effnet.kernels import fuse as fusing
from effnet.machine import ranks
from effnet.machine.launch import in_processes
from effnet.training.step import passes
from effnet.training.step.masks import uniform_from_keys
from effnet.training.step.norms import configure_norms
from tests.runs import prepare

CPU = torch.device("cpu")
NO_DROPS = {"model.dropout": 0, "model.drop_path": 0}


def first_step(data, settings, device=CPU):
    """The module after all passes of its first step, and the last micro-batch."""
    module, datamodule = prepare(data, settings)
    module.size_for(device, 1)
    module.to(device).on_train_start()
    for task in datamodule.order.micro_batches(range(1), module.layout, ranks.rank()):
        module.accumulate(datamodule.images[task].to(device))
    return module, datamodule.images[task].to(device)


def relative_error(values, exact):
    return ((values - exact).norm() / exact.norm()).item()


@pytest.mark.parametrize("mixing", [{}, {"augment.mixup": 1, "augment.cutmix": 1}])
def test_the_gradient_is_that_of_the_plain_model_in_float64(colours, mixing):
    settings = NO_DROPS | mixing | {"model.resolution": 64}
    module, batch = first_step(colours, settings)
    plain = prepare(colours, settings)[0].state.network.double()
    mixed = DeviceAugment(module.card.preprocessing, module.recipe.augment)(
        batch.images, torch.as_tensor(batch.draws), torch.float32
    )
    own = F.one_hot(batch.labels, 3).double()
    targets = own * mixed.share[:, None] + own[mixed.partner] * (1 - mixed.share[:, None])
    loss = F.cross_entropy(plain(mixed.images.double()), targets, label_smoothing=0.1)
    loss.backward()
    exact = module.state.weight_packing.filled(lambda name: plain.get_parameter(name).grad)
    assert module.state.loss.item() == pytest.approx(loss.item(), rel=1e-5)
    assert relative_error(module.state.gradient, exact) < 1e-3


def reduced_step(data, settings):
    module, _ = first_step(data, settings)
    module.finish_step()
    return module.sizing.record(), module.state.gradient.clone(), module.state.stats.clone()


def reduced_steps_on_rank(data, cases):
    with ranks.joined(Machine(accelerator="cpu", threads=1)):
        return [reduced_step(data, settings) for settings in cases]


def test_ranks_and_accumulation_give_the_gradient_of_one_large_batch(colours, learned):
    # An odd batch, so that passes are padded. Dropout and AutoAugment stay on.
    frozen = {"model.weights": str(learned), "batch_norm.mode": "frozen", "schedule.batch_size": 15}
    synced = {"model.resolution": 64, "model.depth": 0.5}
    cases = [frozen, frozen | {"machine.device_batch": 3}, synced]
    on_two = in_processes(2, partial(reduced_steps_on_rank, colours, cases))
    _, large_batch, stats = reduced_step(colours, cases[0])
    for sizing, gradient, own_stats in [reduced_step(colours, cases[1]), *on_two[:2]]:
        assert sizing["device_batch"] < 15
        assert relative_error(gradient, large_batch) < 1e-4
        assert torch.equal(own_stats, stats)

    (sizing, gradient, own_stats), (_, large_batch, stats) = on_two[2], reduced_step(colours, synced)
    assert (sizing["batch_norm_mode"], sizing["device_batch"], sizing["batch_norm_batch"]) == ("sync", 8, 16)
    assert relative_error(gradient, large_batch) < 1e-3
    assert relative_error(own_stats, stats) < 1e-5


def test_synchronised_batch_norm_keeps_timms_activation():
    plain = timm.create_model("test_efficientnet")
    synced = copy.deepcopy(plain)
    configure_norms(synced, "sync", 0.1, 1)
    images = torch.randn(4, 3, 64, 64)
    assert type(synced.bn1) is not type(plain.bn1)
    torch.testing.assert_close(synced(images), plain(images), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(synced.eval()(images), plain.eval()(images), atol=1e-4, rtol=1e-4)


def test_momentum_is_per_step_however_many_passes_it_takes():
    norm = torch.nn.BatchNorm2d(1)
    configure_norms(norm, "local", 0.1, 4)
    for _ in range(4):
        norm(torch.ones(2, 1, 1, 1))
    assert norm.running_mean.item() == pytest.approx(0.1)


def test_checkpointing_changes_neither_gradient_nor_statistics(colours):
    off, on = (first_step(colours, {"machine.activation_checkpointing": how})[0] for how in ("never", "always"))
    assert on.state.network.grad_checkpointing
    torch.testing.assert_close([on.state.gradient, on.state.stats], [off.state.gradient, off.state.stats])


def test_fp16_scales_the_loss_and_comes_back_to_the_same_gradient(colours):
    half, full = (
        reduced_step(colours, {"machine.precision": name, "model.resolution": 64}) for name in ("fp16", "fp32")
    )
    assert relative_error(half[1], full[1]) < 0.2


def test_mask_draws_are_splitmix64s():
    first_outputs_for_seed_1234567 = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    drawn = uniform_from_keys(torch.tensor([1234567]), 3)[0].tolist()
    assert drawn == [(output >> 40) / 2**24 for output in first_outputs_for_seed_1234567]


def test_masks_drop_at_their_rates_and_differ_by_image(colours):
    module, _ = first_step(colours, {"model.depth": 1, "model.drop_path": 0.8, "schedule.batch_size": 64})
    network = module.state.network
    seen = []
    network.classifier.register_forward_pre_hook(lambda layer, inputs: seen.append(inputs[0]))
    network(torch.randn(64, 3, 32, 32))
    assert (seen[0] == 0).float().mean().item() == pytest.approx(0.2, abs=0.01)
    assert len({tuple(row.tolist()) for row in seen[0] == 0}) == 64
    kept = network.blocks[5][3].drop_path(torch.ones(64, 1, 1, 1))  # Block 14 of 16.
    assert kept.unique().tolist() == pytest.approx([0, 1 / 0.3])
    assert 10 < kept.count_nonzero() < 30
    network.eval()(torch.randn(64, 3, 32, 32))
    assert seen[1].all()


ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda", 0) if ON_GPU else CPU
FUSED = {"machine.kernels": "fused", "machine.precision": "fp32", "schedule.batch_size": 4, "model.resolution": 40}


@pytest.fixture
def one_fused_block(monkeypatch):
    """The interpreter takes a second for each block."""

    def fuse_one(network, candidates):
        fusing.fuse(network.blocks[4], candidates=candidates)

    monkeypatch.setattr(passes, "fuse", fuse_one)


@pytest.mark.usefixtures("one_fused_block")
def test_the_fused_route_proves_itself_and_leaves_no_trace_of_the_comparison(colours, pretrained):
    settings = FUSED | {"model.weights": str(pretrained), "batch_norm.mode": "local"}
    fused, plain = (first_step(colours, settings | {"machine.kernels": how}, DEVICE)[0] for how in ("fused", "plain"))
    assert fused.route.startswith("fused") and plain.route.startswith("plain")
    assert torch.equal(fused.state.weights, plain.state.weights)
    assert relative_error(fused.state.stats, plain.state.stats) < 1e-3
    assert relative_error(fused.state.gradient, plain.state.gradient) < 1e-2


def wrong_output(block):
    return block.bn3.register_forward_hook(lambda layer, inputs, output: output.flip(-1))


def wrong_gradient(block):
    return block.conv_dw.weight.register_hook(lambda gradient: gradient.flip(-1))


def wrong_statistics(block):
    return block.register_forward_hook(lambda *_: block.bn2.running_var.data.mul_(0.5) is None or None)


def small_wrong_gradient(block):
    return block.se.conv_reduce.bias.register_hook(lambda gradient: -3 * gradient)


def failure_to_compile(block):
    raise RuntimeError("ptxas is missing")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (wrong_output, "is off by"),
        (wrong_gradient, "gradient (blocks.conv_dw.weight)"),
        (small_wrong_gradient, "gradient (blocks.se.conv_reduce.bias)"),
        (wrong_statistics, "running statistic"),
        (failure_to_compile, "ptxas is missing"),
    ],
)
def test_a_faulty_route_gives_way_to_the_plain_one_and_says_why(colours, monkeypatch, capsys, fault, reason):
    hooks = []
    plain, _ = first_step(colours, FUSED | {"machine.kernels": "plain"}, DEVICE)
    monkeypatch.setattr(passes, "fuse", lambda network, **_: hooks.append(fault(network.blocks[1][0])))
    monkeypatch.setattr(passes, "unfuse", lambda network: [hook.remove() for hook in hooks])
    module, _ = first_step(colours, FUSED, DEVICE)
    assert module.route == "plain"
    assert reason in capsys.readouterr().err
    assert relative_error(module.state.gradient, plain.state.gradient) <= (1e-2 if ON_GPU else 0)
    assert relative_error(module.state.stats, plain.state.stats) <= (1e-3 if ON_GPU else 0)


@pytest.mark.parametrize("share", [1, 0.5])
def test_in_bfloat16_half_a_gradient_is_told_from_rounding_noise(colours, monkeypatch, share):
    def other_rounding(network, **_):
        for block in (block for stage in network.blocks for block in stage):
            hooks.append(block.register_forward_pre_hook(lambda _, inputs: inputs[0] * 1.003))
            hooks.append(block.conv_dw.weight.register_hook(lambda gradient: share * gradient))

    hooks, b0 = [], {"model.depth": 1, "model.resolution": 64, "schedule.batch_size": 8, "machine.precision": "bf16"}
    monkeypatch.setattr(passes, "fuse", other_rounding)
    monkeypatch.setattr(passes, "unfuse", lambda network: [hook.remove() for hook in hooks])
    module, _ = first_step(colours, FUSED | b0, DEVICE)
    assert module.route.startswith("fused" if share == 1 else "plain")


def test_where_the_kernels_do_not_apply_the_run_says_why(colours, pretrained, monkeypatch, capsys):
    def route_and_reason(settings):
        module, _ = first_step(colours, FUSED | settings)
        assert module.route == "plain"
        return capsys.readouterr().err

    assert "need a GPU" in route_and_reason({"machine.kernels": "auto"})
    assert "frozen" in route_and_reason({"model.weights": str(pretrained), "batch_norm.mode": "frozen"})
    named = {"model.depth": None, "model.width": None}
    assert "for EfficientNets" in route_and_reason(named | {"model.name": "test_resnet"})
    if not ON_GPU:
        assert "some blocks run plain" in route_and_reason(named | {"model.name": "mobilenetv2_050"})
        monkeypatch.setitem(sys.modules, "triton", None)
        assert "Triton is not installed" in route_and_reason({})


@pytest.mark.gpu
@pytest.mark.parametrize("compiling", ["never", "always"])
def test_b0_takes_the_graphed_fused_route_and_never_waits_for_the_gpu(colours, compiling):
    b0 = {"model.depth": 1, "model.width": 1, "model.resolution": 224, "schedule.batch_size": 32}
    module, batch = first_step(colours, b0 | {"machine.compile": compiling, "machine.kernels": "fused"}, DEVICE)
    assert module.route == ("fused, compiled, CUDA graph" if compiling == "always" else "fused, CUDA graph")
    torch.cuda.set_sync_debug_mode("error")
    try:
        module.finish_step()
        module.accumulate(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert module.state.gradient.isfinite().all() and module.state.gradient.any()
