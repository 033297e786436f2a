from dataclasses import replace

import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from effnet.config.load import load_recipe
from effnet.models.footprint import spec_footprint
from effnet.models.initial import named_card, training_network
from effnet.models.memory import footprint
from effnet.models.stages import freeze_stages
from tests.models.peak import PeakBytes, step_peak
from tests.models.test_bases import CLASSES, ODD_STAGES
from tests.runs import prepare

BASES = {name: {"model.name": name} for name in ("b0", "mobilenetv1", "mobilenetv2", "resnet50")}
BASES["searched"] = {"model.stages": ODD_STAGES}
VALUE_BYTES = {"fp32": 4, "bf16": 2}
CHOICES = {
    "expansion": (1, 3, 6),
    "kernel": (3, 5),
    "stride": (2, 1),
    "channels": (16, 40, 112),
    "layers": (1, 2),
    "squeeze": (0, 0.25),
    "skip": ("identity", "none", "pooling"),
}
STAGES = st.fixed_dictionaries({key: st.sampled_from(values) for key, values in CHOICES.items()})


def sized(base, depth, width, resolution):
    return BASES[base] | {"model.depth": depth, "model.width": width, "model.resolution": resolution}


def predicted_and_measured(data, model, batch, precision, device):
    plain = {"machine.precision": precision, "machine.kernels": "plain", "machine.compile": "never"}
    module, datamodule = prepare(data, model | plain | {"schedule.batch_size": batch, "machine.device_batch": batch})
    size = spec_footprint(module.card.spec, module.card.preprocessing.resolution, len(module.card.classes))
    return size.peak_bytes(batch, VALUE_BYTES[precision]), step_peak(module, datamodule, device)


@pytest.mark.parametrize("precision", VALUE_BYTES)
@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize(
    ("depth", "width", "resolution", "batch"),
    [(0.3, 0.25, 97, 12), (0.2, 0.6, 32, 2), (0.6, 0.4, 64, 8)],
    ids=["mostly activations", "mostly weights", "both"],
)
def test_predicted_memory_is_within_15_percent_of_a_real_step(
    colours, base, depth, width, resolution, batch, precision
):
    model = sized(base, depth, width, resolution)
    predicted, measured = predicted_and_measured(colours, model, batch, precision, torch.device("cpu"))
    assert predicted == pytest.approx(measured, rel=0.15)


@settings(max_examples=12)
@given(
    st.lists(STAGES, min_size=1, max_size=5), st.integers(32, 80), st.integers(2, 12), st.sampled_from([*VALUE_BYTES])
)
def test_predicted_memory_is_within_15_percent_for_random_stage_tables(colours, stages, resolution, batch, precision):
    model = sized("b0", 1, 0.5, resolution) | {"model.stages": stages}
    predicted, measured = predicted_and_measured(colours, model, batch, precision, torch.device("cpu"))
    assert predicted == pytest.approx(measured, rel=0.15)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", VALUE_BYTES)
@pytest.mark.parametrize("base", BASES)
def test_predicted_memory_is_within_15_percent_of_what_cuda_allocates(colours, monkeypatch, base, precision):
    # A graph's warm-up and cuDNN's trials of algorithms are not part of a plain step.
    monkeypatch.setattr("effnet.training.module.EfficientNetModule._choose_route", lambda module, passes: None)
    with torch.backends.cudnn.flags(enabled=True, benchmark=False):
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        predicted, _ = predicted_and_measured(colours, sized(base, 1.2, 1.1, 256), 32, precision, torch.device("cuda"))
    assert predicted == pytest.approx(torch.cuda.max_memory_allocated() - before, rel=0.15)


@pytest.mark.parametrize("base", BASES)
@settings(max_examples=2)
@given(st.floats(0.2, 0.7), st.floats(0.2, 2), st.integers(33, 400))
def test_the_spec_gives_what_autograd_keeps_in_the_built_network(base, depth, width, resolution):
    recipe = load_recipe("b0", sized(base, depth, width, resolution) | {"model.dropout": 0.2})
    card = named_card(recipe, CLASSES)
    with torch.device("meta"):
        assert footprint(training_network(card, recipe), resolution) == spec_footprint(card.spec, resolution, 7)


@pytest.mark.parametrize(("name", "frozen"), [("convnext_atto", 0), ("resnet18", 0), ("efficientnet_b0", 6)])
def test_any_timm_model_is_estimated_by_the_same_rule(name, frozen):
    with torch.device("meta"):
        network = timm.create_model(name)
    freeze_stages(network, frozen)
    size = replace(footprint(network, 224), params=0)
    with PeakBytes() as traced:
        network(torch.empty(1024, 3, 224, 224, device="meta")).sum().backward()
    assert 0.95 < size.peak_bytes(1024, 4) / traced.peak < 1.6
