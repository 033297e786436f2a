import gc
import signal
import weakref
from functools import partial
from unittest.mock import patch

import pytest
import torch

import effnet
from effnet.config.augment import Preprocessing
from effnet.config.load import load_recipe
from effnet.data.progression import Progression
from effnet.machine.signals import handling_stop
from effnet.training.job import make_job
from effnet.training.module import EfficientNetModule
from effnet.training.run.progress import Meter
from effnet.training.step import passes, routes
from tests.runs import assert_same_run, checkpoint, prepare, train, train_until
from tests.training.steps import each_step

# 13 steps, in stages that start at 0, 4 and 8. Epochs end at 4, 9 and 13.
STAGED = {
    "progressive.stages": 3,
    "progressive.first_strength": 0.2,
    "model.resolution": 48,
    "augment.policy": "randaugment",
    "augment.mixup": 0.5,
    "machine.device_batch": 8,
}


def progression(recipe, side, steps):
    return Progression(load_recipe(recipe), Preprocessing(resolution=side, crop_share=1, crop_mode="tf"), steps)


def test_size_and_regularisation_rise_together_to_the_recipes_own():
    stages = progression("imagenet-fast/b3", 300, 1000).stages
    assert [(stage.steps.start, stage.pre.resolution) for stage in stages] == [
        (0, 152),
        (250, 200),
        (500, 248),
        (750, 300),
    ]
    assert [stage.augment.randaugment_magnitude for stage in stages] == pytest.approx([3.96, 6.64, 9.32, 12])
    assert [stage.augment.mixup for stage in stages] == pytest.approx([0.066, 0.111, 0.155, 0.2], abs=1e-3)
    assert stages[-1].augment == load_recipe("imagenet-fast/b3").augment


@pytest.mark.parametrize(("steps", "sides"), [(0, []), (1, [224]), (2, [152, 224]), (5, [112, 152, 184, 224, 224])])
def test_however_short_a_run_is_it_ends_at_the_full_size(steps, sides):
    short = progression("imagenet-fast/b0", 224, steps)
    assert [short.at(step).pre.resolution for step in range(steps + 1)] == [*sides, 224]


def test_the_time_left_allows_for_the_larger_images_to_come():
    meter = Meter(progression("imagenet-fast/b3", 300, 8))
    with patch("time.perf_counter", side_effect=[0, 152**2]):  # One second for each pixel of a step.
        meter.batch_done(16, 1)
        meter.batch_done(16, 2)
    assert meter.pace().seconds_left == 2 * (200**2 + 248**2 + 300**2)


def test_the_fast_recipes_claim_no_score_and_without_data_give_the_demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variant in (f"b{number}" for number in range(8)):
        recipe = load_recipe(f"imagenet-fast/{variant}")
        assert (recipe.model.name, recipe.expected.published, recipe.expected.measured) == (variant, (), ())
        assert make_job(f"imagenet-fast/{variant}", {}) == make_job(f"imagenet/{variant}", {})


def test_the_network_gets_each_stages_size_augmentation_and_dropout_and_old_buffers_are_freed(colours):
    seen, buffers = [], []
    for module in each_step(colours, STAGED | {"model.dropout": 0.5}):
        images, dropout = module._passes._images, module._masks.factors[:, -module.state.network.num_features :]
        assert module.resolution == images.shape[-1]
        seen.append((images.shape, module._augment._augment.mixup, (dropout == 0).float().mean().item()))
        buffers.append(weakref.ref(images))
    shapes, alphas, dropped = zip(*seen, strict=True)
    assert shapes == tuple((8, 3, side, side) for side in [24] * 4 + [32] * 4 + [48] * 5)
    assert alphas == pytest.approx([0.1] * 4 + [0.3] * 4 + [0.5] * 5)
    assert dropped == pytest.approx([0.1] * 4 + [0.3] * 4 + [0.5] * 5, abs=0.04)
    assert [buffer() is not None for buffer in buffers] == [False] * 8 + [True] * 5


@pytest.fixture(scope="module")
def unbroken(colours, tmp_path_factory):
    sides, validate = set(), EfficientNetModule.validation_step

    def noting(module, batch):
        sides.add(batch.images.shape[1])
        validate(module, batch)

    with patch.object(EfficientNetModule, "validation_step", noting):
        train(colours, out := tmp_path_factory.mktemp("staged"), STAGED)
    return out, sides


def test_validation_is_always_at_the_full_size(unbroken):
    assert unbroken[1] == {48}


def test_resuming_before_at_and_after_a_change_of_stage_is_exact_while_workers_run_ahead(colours, unbroken, tmp_path):
    stops = []
    for batches, workers in (7, 2), (2, 0), (10, 1), (2, 2), (1, 2):
        train_until(batches, colours, tmp_path, STAGED | {"machine.workers": workers})
        stops.append(checkpoint(tmp_path)["step"])
    train(colours, tmp_path, STAGED | {"machine.workers": 2})
    assert stops == [3, 4, 7, 8, 8]
    assert_same_run(tmp_path, unbroken[0])


def test_a_stop_while_a_new_stage_compiles_is_not_put_off_and_loses_no_step(colours, unbroken, tmp_path):
    choose = EfficientNetModule._choose_route

    def signalled(module, passes):
        if module.step == 8:
            signal.raise_signal(signal.SIGTERM)
        choose(module, passes)

    def at_once(_number):
        raise KeyError

    with patch.object(EfficientNetModule, "_choose_route", signalled), handling_stop(at_once), pytest.raises(KeyError):
        train(colours, tmp_path, STAGED)
    assert checkpoint(tmp_path)["step"] == 8
    train(colours, tmp_path, STAGED)
    assert_same_run(tmp_path, unbroken[0])


def test_from_takes_the_stages_of_the_new_length(colours, unbroken, tmp_path, capsys):
    train(colours, tmp_path, STAGED | {"schedule.epochs": 5}, from_run=unbroken[0])  # Steps 13 to 22.
    paths = [line.split(";")[0] for line in capsys.readouterr().err.splitlines() if line.startswith("Path:")]
    assert paths == ["Path:     plain at 32 px", "Path:     plain at 48 px"]


def test_each_size_is_compiled_and_proved_anew_beyond_the_limit_on_recompiling(colours, monkeypatch):
    compiled = []

    def backend(graph, inputs):
        compiled.append(next(each.shape[-1] for each in inputs if each.shape[:2] == (16, 3)))
        return graph

    def compile_stem(network, **options):
        """The whole network would take seconds for each size."""
        stem = real_compile(network.conv_stem, backend=backend, **options)
        return lambda images: network(images) + 0 * stem(images).sum()

    real_compile = torch.compile
    monkeypatch.setattr(torch, "compile", compile_stem)
    settings = STAGED | {"machine.compile": "always", "machine.device_batch": 16, "schedule.steps": 3}
    limit = torch._dynamo.config.patch(recompile_limit=1, fail_on_recompile_limit_hit=True)
    with limit, patch.object(routes, "Proof", wraps=routes.Proof) as proofs:
        assert [module.route for module in each_step(colours, settings)] == ["plain, compiled"] * 3
    assert (compiled, proofs.call_count) == ([24, 32, 48], 3)


def test_what_needs_one_size_is_refused_before_training(colours):
    vit = {"model.name": "test_vit", "model.depth": None, "model.width": None}
    with pytest.raises(effnet.InputError, match=r"progressive\.stages=1"):
        prepare(colours, STAGED | vit)
    with pytest.raises(effnet.InputError, match="24, 24"):
        prepare(colours, STAGED | {"augment.transforms": [{"name": "Resize", "args": {"height": 48, "width": 48}}]})


@pytest.mark.gpu
@pytest.mark.parametrize("compiling", ["never", "always"])
def test_each_stage_gets_a_graph_of_its_own_and_frees_the_one_before(colours, monkeypatch, compiling):
    def noting(capture, work):
        gc.collect()
        assert not any(graph() for graph in graphs)
        graphs.append(weakref.ref(graph := capture(work)))
        return graph

    graphs = []
    monkeypatch.setattr(passes, "capture", partial(noting, passes.capture))
    on_gpu = {"machine.accelerator": "cuda", "machine.kernels": "fused", "machine.compile": compiling}
    route = "fused, compiled, CUDA graph" if compiling == "always" else "fused, CUDA graph"
    for module in each_step(colours, STAGED | on_gpu | {"model.resolution": 128}, "cuda:0"):
        assert module.route == route
    assert (len(graphs), module.resolution, module.state.read_tallies()["updates"]) == (3, 128, 13)
