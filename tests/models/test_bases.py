from dataclasses import replace

import pytest
import timm
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.flop_counter import FlopCounterMode

import effnet
from effnet.config.load import load_recipe
from effnet.models.build import build_network, variant_card
from effnet.models.cost import total_cost
from effnet.models.initial import initial_classifier
from effnet.scaling import B0, SCALABLE, Stage
from tests.inference.helpers import run_snippet
from tests.runs import train

CLASSES = tuple("abcdefg")
ODD_STAGES = [
    {"operator": "conv", "expansion": 1, "kernel": 5, "stride": 2, "channels": 64, "layers": 8, "squeeze": 0},
    {"expansion": 3, "kernel": 3, "stride": 2, "channels": 64, "layers": 8, "skip": "pooling"},
    {"expansion": 1, "kernel": 3, "stride": 1, "channels": 96, "layers": 4, "squeeze": 0, "skip": "none"},
]


def counted(variant):
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network = build_network(variant_card(variant, CLASSES)).eval()
        network(torch.empty(1, 3, variant.resolution, variant.resolution))
    return sum(parameter.numel() for parameter in network.parameters()), counter.get_total_flops() // 2


@pytest.mark.parametrize(
    ("name", "stock", "options"),
    [
        ("mobilenetv1", "mobilenetv1_100", {"pad_type": "same", "bn_eps": 1e-3}),
        ("mobilenetv2", "mobilenetv2_100", {"pad_type": "same", "bn_eps": 1e-3}),
        ("resnet50", "resnet50", {"zero_init_last": False}),
    ],
)
def test_an_unscaled_base_computes_what_timms_model_does(name, stock, options):
    theirs = timm.create_model(stock, num_classes=len(CLASSES), **options)
    ours = build_network(variant_card(SCALABLE[name], CLASSES, options.get("bn_eps", 1e-5)))
    ours.load_state_dict(theirs.state_dict())
    images = torch.randn(2, 3, 45, 45)
    torch.testing.assert_close(ours(images), theirs(images))


@settings(max_examples=10)
@given(
    st.sampled_from(["b0", "mobilenetv1", "mobilenetv2", "resnet50", "searched"]),
    st.floats(0.3, 1.6),
    st.floats(0.1, 2.5),
    st.floats(0.1, 2),
)
def test_the_cost_of_a_spec_is_what_torch_counts_in_the_built_network(name, depth, width, resolution):
    searched = replace(SCALABLE["b0"], base=replace(B0, stages=tuple(Stage(**stage) for stage in ODD_STAGES)))
    variant = SCALABLE.get(name, searched).scaled(depth=depth, width=width, resolution=resolution)
    assert total_cost(variant.spec, variant.resolution, len(CLASSES)) == counted(variant)


@pytest.mark.parametrize("name", ["mobilenetv1", "mobilenetv2", "resnet50"])
def test_the_cost_of_each_base_is_what_torch_counts(name):
    variant = SCALABLE[name].scaled(depth=0.6, width=1.2, resolution=1.3)
    assert total_cost(variant.spec, variant.resolution, len(CLASSES)) == counted(variant)


def test_each_kind_of_shortcut_adds_what_it_says():
    def second_block(skip):
        variant = replace(SCALABLE["b0"], base=replace(B0, stages=(Stage(3, 3, 1, 16, 2, skip=skip),)))
        torch.manual_seed(0)
        return build_network(variant_card(variant, CLASSES)).blocks[0][1].eval()

    x = torch.randn(1, 16, 5, 5)
    branch = second_block("none")(x)
    torch.testing.assert_close(second_block("identity")(x), branch + x)
    means = F.unfold(F.pad(x, [1] * 4, value=torch.nan), 3).view(1, 16, 9, 5, 5).nanmean(2)
    torch.testing.assert_close(second_block("pooling")(x), branch + means)


@pytest.mark.parametrize("name", ["mobilenetv1", "mobilenetv2", "resnet50", "searched"])
def test_a_scaled_base_trains_and_opens_in_effnet_and_by_the_docs_snippet(colours, tmp_path, monkeypatch, name):
    model = {"model.stages": ODD_STAGES} if name == "searched" else {"model.name": name}
    monkeypatch.chdir(tmp_path)
    result = train(colours, out := tmp_path / "runs/pets", model | {"schedule.epochs": 1})
    assert effnet.evaluate(out, workers=0)["top1"] == result["top1"]
    variant = load_recipe(out / "recipe.yaml").model.variant
    stored = effnet.load(out).network
    assert sum(parameter.numel() for parameter in stored.parameters()) == total_cost(variant.spec, 32, 3).params
    images, by_hand = torch.randn(4, 3, 32, 32), run_snippet("decode_arch_def")["network"]
    torch.testing.assert_close(
        by_hand.train().forward_features(images), stored.cpu().train().forward_features(images), atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize("name", ["b0", "mobilenetv2"])
def test_with_zero_residuals_a_deeper_network_starts_as_its_first_blocks_alone(name):
    recipe = load_recipe(
        "b0", {"model.name": name, "model.width": 0.25, "model.depth": 2, "model.zero_residuals": True}
    )
    for stage in initial_classifier(recipe, CLASSES).network.eval().blocks[1:]:
        x = torch.randn(2, stage[0].conv_pw.in_channels, 6, 6)
        assert stage[0](x).any()
        assert torch.equal(stage(x), stage[0](x))


def test_zero_residuals_holds_for_a_pooled_shortcut_and_spares_a_block_with_none():
    recipe = load_recipe("b0", {"model.stages": ODD_STAGES, "model.zero_residuals": True})
    conv, pooled, bare = (stage[1] for stage in initial_classifier(recipe, CLASSES).network.blocks)
    assert [bool(norm.weight.any()) for norm in (conv.bn1, pooled.bn3, bare.bn2)] == [False, False, True]


def test_resnet50_stays_timms_own_unless_it_is_scaled():
    assert load_recipe("b0", {"model.name": "resnet50"}).model.variant is None


@pytest.mark.parametrize(
    ("change", "named"),
    [({"kernel": 4}, "kernel"), ({"layers": 0}, "layers"), ({"squeeze": 0.25}, "squeeze"), ({"chanels": 8}, "chanels")],
)
def test_a_bad_stage_is_refused_by_name(change, named):
    with pytest.raises(effnet.InputError, match=named):
        load_recipe("b0", {"model.stages": [ODD_STAGES[0] | change]})
