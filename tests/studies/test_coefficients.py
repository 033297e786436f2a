import json
import os
import signal
import statistics
from itertools import product

import pytest

import effnet
from effnet.config.load import load_recipe
from effnet.scaling import VARIANTS
from effnet.studies.bases import find_base
from effnet.studies.coefficients import candidates, grid, search_coefficients
from effnet.studies.task import Task
from tests.runs import start, wait_for
from tests.studies.experiments import QUICK, request, results, with_test_split_that_cannot_be_read


def test_the_grid_is_all_that_about_double_the_cost():
    twentieths = product(range(20, 43), repeat=3)
    by_hand = {(a / 20, b / 20, g / 20) for a, b, g in twentieths if 19 * 20**5 <= 10 * a * (b * g) ** 2 <= 21 * 20**5}
    assert sorted(grid(0.05)) == sorted(by_hand)
    assert (1.2, 1.1, 1.15) in by_hand


def test_candidates_are_merged_exactly_when_they_train_the_same_network(colours, tmp_path):
    merged = candidates(Task(*request(colours, tmp_path).search_settings("coefficients")), VARIANTS["b0"], 0.05)

    def network(alpha, beta, gamma):
        variant = VARIANTS["b0"].scaled(depth=0.25 * alpha, width=0.25 * beta)
        return variant.spec, round(round(224 * gamma) * 36 / 224)

    networks = [{network(*each) for each in same} for same in merged.values()]
    assert {len(same) for same in networks} == {1}
    assert len(set().union(*networks)) == len(merged) < len(list(grid(0.05))) == sum(map(len, merged.values()))


def test_a_dry_run_prints_the_cost_and_writes_nothing(colours, tmp_path, capsys):
    cost = search_coefficients(request(colours, tmp_path / "out", dry_run=True, seeds=2), find_base("b0"), 1)["cost"]
    assert (cost["runs"], cost["images"]) == (6, 6 * 6 * 16)  # The base, the paper's, and twice the depth.
    assert "6 runs" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_search_cannot_be_pointed_at_the_test_split(colours, tmp_path):
    with pytest.raises(effnet.InputError, match="validation"):
        search_coefficients(request(colours, tmp_path, {"data.tuning": False}), find_base("b0"), 1)


def test_two_workers_share_a_search_and_one_finishes_it_after_the_other_is_killed(colours, tmp_path):
    data, out = with_test_split_that_cannot_be_read(colours, tmp_path / "data"), tmp_path / "search"
    words = ["search", "coefficients", "--data", str(data), "--out", str(out), "--step", "1", "--seeds", "2", "--json"]
    words += [f"{key}={value}" for key, value in (QUICK | {"schedule.steps": 20}).items()]
    doomed = start(words, start_new_session=True)
    wait_for(lambda: len(results(out)) == 1 and len(list(out.glob("trials/*/recipe.yaml"))) == 2, doomed)
    os.killpg(doomed.pid, signal.SIGSTOP)  # In the middle of its second trial, which it holds.
    [first] = out.glob("trials/*/result.json")
    written = first.stat().st_mtime_ns
    survivor = start(words)
    try:
        wait_for(lambda: len(results(out)) >= 2, survivor)
    finally:
        os.killpg(doomed.pid, signal.SIGKILL)
        doomed.communicate()
    printed, progress = survivor.communicate(timeout=300)
    assert survivor.returncode == 0, progress
    assert first.stat().st_mtime_ns == written
    assert f"{first.parent.name}:" not in progress

    runs, found = results(out), json.loads(printed)
    assert len(runs) == 6
    assert {run["split"] for run in runs.values()} == {"val"}
    assert not list(out.glob("trials/*/*.ckpt"))
    means = {
        coefficients: statistics.fmean(run["top1"] for key, run in runs.items() if key.startswith(name))
        for coefficients, name in {(1.2, 1.1, 1.15): "a1.2-", (2, 1, 1): "a2-"}.items()
    }
    assert means[tuple(found["coefficients"])] == max(means.values())
    alpha, beta, gamma = found["coefficients"]
    model = load_recipe(out / "family/phi-3.yaml").model
    assert (model.depth, model.width, model.resolution) == (
        round(alpha**3, 4),
        round(beta**3, 4),
        round(224 * gamma**3),
    )
    assert (out / "report.html").read_text().count("data:image/png") == 1

    with pytest.raises(effnet.InputError, match=r"schedule\.steps: 20 -> 6"):
        search_coefficients(request(data, out), find_base("b0"), 1)
