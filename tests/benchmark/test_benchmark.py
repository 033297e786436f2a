"""That the benchmark runs and reckons rightly. No measured figure is asserted."""

import itertools
import json
import os
import time

import pytest
import timm
import torch

from effnet.benchmark import case, compare, request, timer
from effnet.benchmark.case import Timing
from effnet.benchmark.estimates import imagenet_hours, projection
from effnet.benchmark.figures import figures
from effnet.benchmark.request import Request, subject
from effnet.benchmark.saved import read_rows
from effnet.config.load import load_recipe, shipped
from scripts import performance_table
from tests.inference.helpers import run


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(timer, "in_processes", lambda count, work: work())
    monkeypatch.setattr(os, "environ", os.environ.copy())


@pytest.fixture
def calls(monkeypatch, in_this_process, tmp_path):
    """Sides that note how they were called. Ours does 6400 images a second over its side, and stock does 10."""
    noted = []

    def own(case):
        noted.append(("ours", case.resolution, os.environ.get("TRITON_CACHE_DIR")))
        now = time.time()
        return Timing([6400 / case.resolution] * 5, 30, "plain", 10**6, now + 7, now + 9)

    def other(case):
        noted.append(("stock", case.resolution, os.environ.get("TRITON_CACHE_DIR")))
        if case.batch > 16:
            raise torch.OutOfMemoryError
        return Timing([10] * 5, 60, first_at=time.time() + 14)

    other.__module__ = "stock"
    monkeypatch.setattr(compare, "SIDES", dict.fromkeys(compare.SIDES, (own, other)))
    monkeypatch.chdir(tmp_path)
    return noted


def benchmark(data, *arguments):
    done = run("benchmark", *arguments, "--data", data, "--config", "cpu", "--json")
    return done.code, {row["case"]: row for row in json.loads(done.out or "[]")}, done.err


def test_the_stopwatch_leaves_out_the_warm_up_and_counts_whole_bursts(monkeypatch):
    now = [0.0]
    durations = itertools.chain([10] * 11, [4, 0, 0, 0], itertools.cycle([1, 0, 0, 0]))  # Four workers at once.
    monkeypatch.setattr(case.time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(case.time, "time", lambda: now[0] + 1000)
    watch = case.Stopwatch(5, 8, torch.device("cpu"), producers=4)
    timing = watch.time(lambda: now.append(now.pop() + next(durations))).timing()
    assert timing.rates == [8, 32, 32, 32, 32]
    assert (timing.first_at, timing.full_speed_at) == (1010, 1114)


def test_each_case_is_timed_on_both_sides(colours, in_this_process, tmp_path, monkeypatch):
    monkeypatch.setattr(request, "TABLE_4", {"test_resnet": 32})
    (tmp_path / "mine.yaml").write_text("extends: b0\nmodel: {depth: 0.25, width: 0.25, resolution: 32}")
    cases = ["step", "input", "train", "eval", "predict", "latency"]
    options = ["--batch-size", 4, "--workers", 1, "--seconds", 0.01]
    code, rows, err = benchmark(colours, tmp_path / "mine.yaml", "--cases", ", ".join(cases).upper(), *options)
    assert (code, list(rows)) == (0, [*(f"mine/{kind}" for kind in cases), "test_resnet/latency"]), err
    assert rows["mine/step"]["stock"] == rows["mine/train"]["stock"]
    for name, row in rows.items():
        faster = row["stock"] / row["ours"] if "latency" in name else row["ours"] / row["stock"]
        assert row["ratio"] == pytest.approx(faster, abs=0.001)
        assert (row["distinct_images"], row["in_page_cache"], row["resolution"]) == (72, True, 32)
    assert str(colours) not in json.dumps(rows)


def test_stock_builds_timms_own_b1_and_a_scaled_network_as_ours_is(tmp_path):
    (tmp_path / "deep.yaml").write_text("extends: b0\nmodel: {depth: 2, width: 0.5}")
    with torch.device("meta"):
        b1, deep = (subject(Request((), ""), str(each), "", 99).case for each in ("B1", tmp_path / "deep.yaml"))
        assert repr(b1.timm_network()) == repr(timm.create_model("efficientnet_b1", drop_rate=0.2, drop_path_rate=0.2))
        assert [len(stage) for stage in deep.timm_network().blocks] == [2, 4, 4, 6, 6, 8, 2]
    assert (b1.resolution, b1.batch) == (240, 16)


def test_every_shipped_recipe_that_freezes_nothing_can_be_asked_for():
    for name in (name for name in shipped("recipes") if load_recipe(name).batch_norm.mode != "frozen"):
        assert subject(Request((), ""), name, "", 99).stages()[-1].recipe.model.weights is None


def test_a_rerun_times_only_what_failed_or_changed(colours, calls, tmp_path):
    arguments = ["b0", "--cases", "eval", "--save", "rows.json"]
    code, rows, _ = benchmark(colours, *arguments, "--batch-size", 32, "b1")
    assert code == 1 and list(rows) == ["b0/eval", "b1/eval"]
    assert [rows["b1/eval"][key] for key in ("ours", "stock", "ratio")] == [26.67, None, None]
    assert rows["b1/eval"]["error"] == "stock: Out of memory. Lower --batch-size."
    for changes, timed in [([], 2), ([], 0), (["b2"], 2), (["--resolution", 64], 2)]:
        calls.clear()
        code, rows, _ = benchmark(colours, *arguments, *changes)
        assert (code, len(calls)) == (0, timed)
    saved = read_rows(tmp_path / "rows.json")
    assert [row["case"] for row in saved] == ["b0/eval", "b1/eval", "b2/eval"] and saved[0] == rows["b0/eval"]


def test_a_cold_start_comes_first_and_a_warm_one_reuses_its_caches(colours, calls):
    _, rows, _ = benchmark(colours, "b0", "--cases", "step,startup")
    assert list(rows) == ["b0/startup-cold", "b0/step", "b0/startup-warm"]
    assert calls[:2] == calls[2:] and calls[0][2] != calls[1][2]
    cold = rows["b0/startup-cold"]
    assert cold["ours_full_speed"] - cold["ours"] == pytest.approx(2, abs=0.02)
    assert cold["ratio"] > 1 and cold["peak_ratio"] == 0.5


def test_the_candidate_cases_set_our_kernels_against_each_other(colours, in_this_process, monkeypatch):
    def time(case):
        return Timing([3 if case.machine.kernels == "candidate" else 2])

    monkeypatch.setattr(Request, "kinds", lambda _: ["candidate"])
    monkeypatch.setattr(compare, "SIDES", dict.fromkeys(compare.SIDES, (time, time)))
    _, rows, _ = benchmark(colours, "b0")
    assert {name: row["ratio"] for name, row in rows.items()} == {"b0/candidate": 1.5, "b0/candidate-eval": 1.5}


def test_a_progressive_recipe_is_timed_at_each_size(colours, calls):
    _, rows, _ = benchmark(colours, "imagenet-fast/b0", "--cases", "train")
    sides = [side for who, side, _ in calls if who == "ours"]
    assert len(set(sides)) == 4 and sides[-1] == 224
    assert rows["imagenet-fast/b0/train"]["ours"] == pytest.approx(6400 * 4 / sum(sides), abs=0.01)


def test_the_plain_report_keeps_the_published_latency_apart(colours, calls):
    out = run("benchmark", "b0", "--cases", "all", "--data", colours, "--config", "cpu").out
    assert "B1 is 0.9 times as fast as ResNet-152. Published, not ours: 0.098 s and 0.554 s, 5.7 times" in out
    assert "candidate" not in out and "efficiency" not in out


def test_a_side_that_overruns_is_ended_and_no_other_starts():
    clock, b0 = timer.Timer(minutes=0.01), subject(Request((), "", seconds=999), "b0", "", 99).case
    assert clock.time(compare.stock.time_passes, b0, None) == timer.OUT_OF_TIME
    assert clock.time(None, b0, None) == timer.OUT_OF_TIME


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--cases", "evl"], "Did you mean 'eval'"),
        (["--cases", "candidate"], "only on an NVIDIA GPU"),
        (["b0", "b33"], "Did you mean"),
        (["transfer/probe"], "freezes layers"),
        (["--batch-size", 73], "more than the 72"),
        (["--batch-size", 0], "batch_size"),
        (["--save", "notes.txt"], "not a file of benchmark results"),
    ],
)
def test_bad_input_is_refused_before_anything_is_timed(colours, calls, tmp_path, arguments, words):
    (tmp_path / "notes.txt").write_text("[1]")
    code, _, err = benchmark(colours, *arguments)
    assert (code, calls) == (2, []) and words in err


@pytest.mark.parametrize(
    ("kind", "path", "sound"),
    [
        ("step", "fused, compiled, CUDA graph", True),
        ("step", "fused, CUDA graph", False),
        ("train", "plain", False),
        ("candidate", "candidate, compiled, CUDA graph", True),
        ("candidate", "fused, compiled, CUDA graph", False),
    ],
)
def test_on_a_gpu_a_fallback_fails_the_row(monkeypatch, kind, path, sound):
    b0 = subject(Request((), ""), "b0", "", 99)
    monkeypatch.setattr(case.Case, "device", torch.device("cuda"))
    monkeypatch.setattr(case.Case, "dtype", torch.bfloat16)
    monkeypatch.setattr("effnet.benchmark.figures.unavailable", lambda *_: None)
    assert ("error" not in figures(kind, b0, Timing([2], route=path), Timing([1]))) == sound


def test_hours_and_the_projection_follow_by_hand():
    assert imagenet_hours(load_recipe("b0"), 10_000) == 12.2  # 350 epochs of 1,256,145 images.
    assert imagenet_hours(load_recipe("transfer/pets"), 10_000) is None
    eight, many = projection(64_000_000, 0.01)
    assert eight["all_reduce_seconds"] == pytest.approx(14 * (40e-6 + 2e-6))
    assert (eight["efficiency"], many["efficiency"]) == (0.944, 0.591)


def test_the_performance_page_shows_the_committed_results():
    text, rows = performance_table.PAGE.read_text("utf-8"), read_rows(performance_table.RESULTS)
    assert performance_table.page(text, rows) == text


def test_the_page_keeps_a_cpus_figures_apart_from_a_gpus(colours, calls):
    _, rows, _ = benchmark(colours, "b0", "--cases", "all", "--resolution", 64)
    page = performance_table.page(performance_table.PAGE.read_text("utf-8"), list(rows.values()))
    assert "## On a GPU\n\nNot measured." in page and "72 distinct images, in the page cache" in page
    assert "| `b0/eval` | 64, 49 | images/s | 100 (100 to 100) | 10.0 (10.0 to 10.0) | 10.0 |" in page
    assert "| `imagenet/b0` | not measured | 1,221 |" in page and page.count("GPU step not measured") == 2


@pytest.mark.gpu
def test_on_a_gpu_training_takes_the_fast_path_and_inference_runs(colours):
    rows = compare.compare(Request(("b0",), "train,eval,predict", str(colours), 8, 64, 2, seconds=0.1))
    assert [row.get("error") for row in rows] == [None] * 3
