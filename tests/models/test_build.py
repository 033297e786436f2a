import math

import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from timm.layers import DropPath
from torch.utils.flop_counter import FlopCounterMode

from effnet.config.load import load_recipe
from effnet.config.weights import DEFAULT_WEIGHTS
from effnet.errors import InputError
from effnet.models.build import build_network, variant_card
from effnet.models.cost import stage_costs
from effnet.models.initial import initial_classifier, named_card, training_network
from effnet.models.memory import footprint
from effnet.models.summary import summarise
from effnet.scaling import VARIANTS, Variant
from tests.models.peak import PeakBytes

THOUSAND = tuple(map(str, range(1000)))
# Parameters, GMACs, resolution and dropout of the released networks.
PAPER = {
    "b0": (5_288_548, 0.386, 224, 0.2),
    "b1": (7_794_184, 0.687, 240, 0.2),
    "b2": (9_109_994, 0.994, 260, 0.3),
    "b3": (12_233_232, 1.827, 300, 0.3),
    "b4": (19_341_616, 4.394, 380, 0.4),
    "b5": (30_389_784, 10.266, 456, 0.4),
    "b6": (43_040_704, 19.068, 528, 0.5),
    "b7": (66_347_960, 37.746, 600, 0.5),
}


def shapes(network):
    return {name: tensor.shape for name, tensor in network.state_dict().items()}


@pytest.mark.parametrize("name", PAPER)
def test_each_recipe_builds_the_papers_network(name):
    params, gmacs, resolution, dropout = PAPER[name]
    recipe = load_recipe(name)
    card = named_card(recipe, THOUSAND)
    with torch.device("meta"):
        network = training_network(card, recipe)
    assert sum(parameter.numel() for parameter in network.parameters()) == params
    assert sum(row.macs for row in stage_costs(card.spec, resolution, 1000)) / 1e9 == pytest.approx(gmacs, abs=1e-3)
    assert (card.preprocessing.resolution, network.drop_rate) == (resolution, dropout)
    assert card.preprocessing.crop_share == resolution / (resolution + 32)
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    assert {(norm.momentum, norm.eps) for norm in norms} == {(0.01, 1e-3)}
    blocks = [block for stage in network.blocks for block in stage]
    rates = [block.drop_path.drop_prob if isinstance(block.drop_path, DropPath) else 0 for block in blocks]
    assert rates == pytest.approx([0.2 * i / len(blocks) for i in range(len(blocks))])


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_has_the_tensors_of_timms(name):
    with torch.device("meta"):
        ours, timms = (
            build_network(variant_card(VARIANTS[name], THOUSAND)),
            timm.create_model(f"tf_efficientnet_{name}"),
        )
    assert shapes(ours) == shapes(timms)


@pytest.mark.parametrize(("name", "side"), [("b0", 64), ("b3", 75)])
def test_a_state_dict_gives_the_same_logits_in_timm(name, side):
    ours = build_network(variant_card(VARIANTS[name], THOUSAND))
    timms = timm.create_model(f"tf_efficientnet_{name}")
    timms.load_state_dict(ours.state_dict())
    images = torch.randn(4, 3, side, side)
    with torch.no_grad():
        logits = ours(images)
        assert logits.std() > 0.05
        assert torch.equal(logits, timms(images))


@settings(max_examples=8)
@given(st.integers(2, 25), st.integers(2, 15), st.integers(17, 300))
def test_the_cost_of_any_scaled_network_is_what_torch_counts(width, depth, resolution):
    card = variant_card(Variant(width / 10, depth / 10, resolution, 0.2), THOUSAND[:7])
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network = build_network(card).eval()
        network(torch.empty(1, 3, resolution, resolution))
    rows = stage_costs(card.spec, resolution, 7)
    assert sum(row.params for row in rows) == sum(parameter.numel() for parameter in network.parameters())
    assert 2 * sum(row.macs for row in rows) == counter.get_total_flops()


def test_initialisation_is_the_papers():
    network = initial_classifier(load_recipe("b0"), THOUSAND).network
    block = network.blocks[5][1]
    assert block.conv_pw.weight.std().item() == pytest.approx(math.sqrt(2 / 1152), rel=0.02)
    assert block.conv_dw.weight.std().item() == pytest.approx(math.sqrt(2 / 25), rel=0.02)
    assert network.classifier.weight.abs().max().item() == pytest.approx(1000**-0.5, rel=1e-3)
    assert not network.classifier.bias.any() and not block.se.conv_reduce.bias.any()
    assert (block.bn3.weight == 1).all()


def test_a_head_for_few_classes_starts_no_larger_than_imagenets():
    network = initial_classifier(load_recipe("b0"), ("cat", "dog")).network
    assert network.classifier.weight.abs().max().item() == pytest.approx(1000**-0.5, rel=1e-2)


def test_a_new_head_on_pretrained_weights_starts_at_a_loss_of_ln_classes(pretrained):
    recipe = load_recipe("b0", {"model.name": None, "model.weights": str(pretrained)})
    network = initial_classifier(recipe, THOUSAND[:10]).network
    loss = torch.nn.functional.cross_entropy(network(torch.randn(4, 3, 32, 32)), torch.arange(4))
    assert loss.item() == pytest.approx(math.log(10))
    assert initial_classifier(recipe, ("a", "b", "c")).network.classifier.weight.any()


def test_weights_of_another_network_are_refused(pretrained):
    with pytest.raises(InputError, match="the recipe's model is b3"):
        initial_classifier(load_recipe("b3", {"model.weights": str(pretrained)}), THOUSAND)


def test_default_weights_exist_in_timm_and_saw_only_imagenet():
    for variant, name in DEFAULT_WEIGHTS.items():
        assert name in timm.list_pretrained(f"*efficientnet_{variant}.*")
        assert name.split(".")[1] in {"ra_in1k", "ra2_in1k", "ft_in1k", "aa_in1k"}


def test_show_counts_variants_scaled_networks_and_timm_models():
    assert summarise("B3", {})["params"] == PAPER["b3"][0]
    assert summarise("efficientnet_b0.ra_in1k", {})["params"] == PAPER["b0"][0]
    scaled = summarise("b0", {"model.depth": 1.4, "model.width": 1.2, "model.resolution": 300})
    assert scaled["macs"] / 1e9 == pytest.approx(PAPER["b3"][1], abs=1e-3)
    assert summarise("resnet50", {})["macs"] / 1e9 == pytest.approx(4.1, abs=0.02)
    with pytest.raises(InputError, match="Did you mean"):
        summarise("b33", {})


@pytest.mark.parametrize(("name", "checkpointing"), [("b0", False), ("b0", True), ("b7", False), ("b7", True)])
def test_the_memory_estimate_covers_a_traced_pass_without_much_to_spare(name, checkpointing):
    side, batch = VARIANTS[name].resolution, 64
    with torch.device("meta"):
        network = build_network(variant_card(VARIANTS[name], THOUSAND), dropout=0.2, drop_path=0.2)
    estimate = footprint(network, side).bytes_per_image(torch.float32, checkpointing=checkpointing)
    network.set_grad_checkpointing(checkpointing)
    with PeakBytes() as traced:
        network(torch.empty(batch, 3, side, side, device="meta")).sum().backward()
    assert 1 <= estimate * batch / traced.peak < 1.4
