import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import effnet
from effnet.config.load import load_recipe
from effnet.config.machine import Machine
from effnet.errors import InputError
from effnet.kernels.fuse import fuse
from effnet.models.cost import total_cost
from effnet.models.initial import named_card, training_network
from effnet.models.memory import footprint
from effnet.models.summary import summarise
from effnet.scaling import PAPER_COEFFICIENTS, SCALABLE
from effnet.studies.budgets import Costs
from effnet.studies.ladder import Ladder
from effnet.studies.scale import scale
from effnet.training.sizing import Room, choose_sizing
from tests.models.test_bases import ODD_STAGES
from tests.runs import TINY

BASES = ["b0", "mobilenetv1", "mobilenetv2", "resnet50"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cost(variant):
    return total_cost(variant.spec, variant.resolution, 1000)


def built(result):
    recipe = load_recipe(result["recipe"])
    with torch.device("meta"):
        return recipe, training_network(named_card(recipe, tuple(map(str, range(result["classes"])))), recipe)


def write(path, value):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(value))


@pytest.mark.parametrize("base", BASES)
def test_no_network_of_a_brute_force_scan_is_larger_and_within_the_budgets(base):
    scan = {cost(SCALABLE[base].compound(step / 200)) for step in range(-1400, 1000)}
    for macs, params in [(2e9, 1e12), (1e12, 9e6), (150e6, 7e6), (5e9, 15e6), sorted(scan)[len(scan) // 2][::-1]]:
        best = max(found for found in scan if found.macs <= macs and found.params <= params)
        result = scale(base, macs=macs, params=params)
        assert best.macs <= result["macs"] <= macs and best.params <= result["params"] <= params
        assert cost(SCALABLE[base].compound(result["phi"])) == (result["params"], result["macs"])
        following = min(found for found in scan if found.macs > result["macs"])
        broken = {"macs": following.macs > macs, "params": following.params > params}
        assert result["binding"] and all(broken[name] for name in result["binding"])


@given(st.sampled_from(BASES), st.tuples(*[st.floats(1, 1.5)] * 3), st.integers(-80_000, 30_000), st.integers(1, 2000))
def test_no_cost_falls_as_phi_rises(base, coefficients, rung, step):
    costs, (smaller, larger) = (
        Costs(10, 32, 2),
        (SCALABLE[base].compound(n / 1e4, coefficients) for n in (rung, rung + step)),
    )
    assert all(of(smaller) <= of(larger) for of in (costs.macs, costs.params, costs.memory))


def test_the_budget_of_a_base_gives_the_base():
    result = scale("EfficientNet-B3", params="12,233,232", macs=cost(SCALABLE["b3"]).macs)
    assert [result[key] for key in ("phi", "depth", "width", "resolution", "dropout")] == [0, 1.4, 1.2, 300, 0.3]


def test_phi_is_the_papers_equation_3_and_show_agrees():
    result = scale("B0", phi=2)
    assert [result[key] for key in ("depth", "width", "resolution")] == [1.44, 1.21, 296] and result["dropout"] > 0.2
    shown = summarise(result["recipe"], {})
    assert shown == {key: result[key] for key in shown}


def test_an_impossible_budget_names_the_smallest_network_which_is_then_possible():
    ladder = Ladder(SCALABLE["b0"], PAPER_COEFFICIENTS)
    least = cost(ladder[ladder.lowest]).macs
    with pytest.raises(InputError, match=f"8 px, and takes {least:,} MACs"):
        scale("b0", macs=least - 1)
    assert not list(Path().iterdir()) and scale("b0", macs=least)["macs"] == least


@pytest.mark.parametrize(("coefficients", "key", "limit"), [(None, "depth", 32), ("1,1,1.4", "resolution", 4096)])
def test_a_huge_budget_stops_at_what_a_recipe_allows(coefficients, key, limit):
    result = scale("mobilenetv1", macs="1e30", coefficients=coefficients)
    assert result["binding"] == ["recipe_limits"]
    assert getattr(load_recipe(result["recipe"]).model, key) == pytest.approx(limit, abs=0.01)


@pytest.mark.parametrize(
    ("base", "batch", "config", "dtype"), [("b0", 32, None, torch.bfloat16), ("resnet50", 8, "cpu", torch.float32)]
)
def test_a_run_with_that_much_memory_keeps_the_batch_and_with_less_does_not(base, batch, config, dtype):
    result = scale(base, memory="2GiB", batch_size=batch, config=config)
    recipe, network = built(result)
    size, needed = footprint(network, result["resolution"]), result["budgets"]["memory"]["cost"]

    def keeps_batch(free):
        sizing = choose_sizing(recipe, Machine(), size, Room("cuda", dtype, 1, free))
        return (sizing.layout.device_batch, sizing.checkpointing) == (batch, False)

    assert result["binding"] == ["memory"] and result["training_bytes"] < needed <= 2**31
    assert keeps_batch(2**31) and keeps_batch(needed) and keeps_batch(2**40) and not keeps_batch(needed - 100)


def test_every_block_of_a_scaled_b0_is_fused():
    result = scale("b0", macs="2G")
    fusion = fuse(built(result)[1])
    assert (fusion.fused, fusion.plain) == (sum(stage["layers"] for stage in result["stages"][1:-1]), {})


def test_the_recipe_trains_on_the_data_that_it_was_scaled_for(colours):
    result = scale("b0", macs="2M", data=colours)
    machine = {key: value for key, value in TINY.items() if not key.startswith("model.")} | {"schedule.epochs": 1}
    trained = effnet.load(effnet.train(result["recipe"], overrides=machine)).network
    assert result["classes"] == 3 and sum(weight.numel() for weight in trained.parameters()) == result["params"]


def test_the_folders_of_both_searches_are_taken():
    write("Found/best.yaml", {"extends": "demo", "model": {"stages": ODD_STAGES}})
    write("grid/study.json", {"format_version": 1, "kind": "coefficients", "coefficients": [2, 1, 1.5]})
    result = scale("Found", phi=1, coefficients="grid", out="family/one.yaml")
    recipe = load_recipe("family/one.yaml")
    assert [stage.layers for stage in recipe.model.variant.spec.stages] == [16, 16, 8]
    assert (result["resolution"], recipe.data.path) == (48, "demo:digits")


@pytest.mark.parametrize(
    ("base", "given", "named"),
    [
        ("b0", {}, "either --phi or budgets"),
        ("b0", {"phi": 1, "macs": "2G"}, "either --phi or budgets"),
        ("b0", {"phi": 1e9}, "Give from -"),
        ("b0", {"phi": float("nan")}, "Give from -"),
        ("b0", {"memory": "8GiB", "batch_size": 0}, "--batch-size"),
        ("b0", {"phi": 1, "classes": 0}, "classes"),
        ("b0", {"phi": 1, "classes": 3, "data": "x"}, "Leave --classes out"),
        ("b0", {"phi": 1, "out": ""}, ".yaml"),
        ("b0", {"phi": 1, "out": "timm.yaml"}, "exists"),
        ("b0", {"phi": 1, "coefficients": "1.2,1.1"}, "three coefficients"),
        ("b0", {"phi": 1, "coefficients": "0.9, 1.1, 1.2"}, "1 or more"),
        ("b0", {"phi": 1, "coefficients": (1, 1, 1)}, "1 or more"),
        ("b0", {"phi": 1, "coefficients": "later"}, "format version 2"),
        ("b0", {"phi": 1, "coefficients": "."}, "study.json"),
        ("later", {"phi": 1}, "no best.yaml"),
        ("mobilenet", {"phi": 1}, "mobilenetv2"),
        ("transfer/default", {"phi": 1}, "pretrained"),
        ("timm.yaml", {"phi": 1}, "resnet18"),
    ],
)
def test_bad_input_is_refused_with_its_cause(base, given, named):
    write("later/study.json", {"format_version": 2, "kind": "coefficients"})
    write("timm.yaml", {"model": {"name": "resnet18"}})
    with pytest.raises(InputError, match=named):
        scale(base, **given)


def test_the_command_answers_without_importing_torch():
    def run(*more):
        command = [sys.executable, "-X", "importtime", "-m", "effnet", "scale", "b0", "--macs", "2G", *more]
        return subprocess.run([*command, "--memory", "8GiB"], capture_output=True, text=True, check=True)

    done = run("--json")
    assert "effnet.studies.budgets" in done.stderr and " torch\n" not in done.stderr
    assert f"effnet train {json.loads(done.stdout)['recipe']} --data PATH" in run().stdout


@pytest.mark.parametrize("base", BASES)
def test_show_gives_the_stages_of_every_base_scaled_or_not(base):
    for changes in ({}, {"depth": 1.4, "width": 1.2}):
        shown = summarise(base.upper(), {f"model.{key}": value for key, value in changes.items()})
        assert shown["stages"] and (shown["params"], shown["macs"]) == cost(SCALABLE[base].scaled(**changes))
