import os
import shutil
import signal
from dataclasses import replace

import psutil
import pytest
from PIL import Image

import effnet
from effnet.config.load import load_settings, shipped
from effnet.config.model import Model
from effnet.config.study import load_study
from effnet.scaling import VARIANTS
from effnet.studies.request import Request
from effnet.studies.study import run_study
from effnet.studies.task import Task
from tests.runs import checkpoint, start, wait_for
from tests.studies.experiments import QUICK, request, results

MINE = """
title: Mine
series:
  - {name: Width, width: [1, 2]}
  - {name: Depth, model: B0, depth: [1, 4]}
maps: 2
published: [{name: Width, points: [[w=2, 78.9, 1.8], [Other, 70, 1]]}]
"""


def study_of(folder, text):
    (folder / "mine.yaml").write_text(text)
    return load_study(str(folder / "mine.yaml"))


@pytest.mark.parametrize(
    ("name", "paper", "small"),
    [
        ("figure-1", 9, 7),
        ("figure-3", 17, 17),
        ("figure-4", 16, 12),
        ("figure-6", 9, 5),
        ("table-3", 14, 14),
        ("table-7", 9, 9),
    ],
)
def test_each_shipped_study_plans_its_networks_at_both_sizes(colours, name, paper, small):
    assert name in shipped("studies")
    for size, networks in {"paper": paper, "small": small}.items():
        asked = Request(data=str(colours), size=size, seeds=1, dry_run=True)
        assert run_study(load_study(name), asked)["cost"]["runs"] == networks


def test_at_the_papers_size_a_variant_is_itself_and_at_the_small_size_it_shrinks_as_b0_does(colours):
    def b3_under(recipe):
        return Task(*load_settings(recipe, None, {"data.path": str(colours)})).run_of(Model(name="b3")).model.variant

    assert b3_under("imagenet/b0") == VARIANTS["b3"]
    small = b3_under("proxy/small")
    assert (small.depth, small.width, small.resolution) == (0.7, 0.3, 32)


@pytest.mark.parametrize("steps", [2, 1000])
def test_the_small_size_warms_up_for_the_same_steps_however_many_epochs_they_make(colours, steps):
    asked = Request(str(colours), overrides={"schedule.steps": steps, "schedule.batch_size": 4})
    plan = Task(*asked.search_settings("architecture")).plan
    warm_up = plan.recipe.schedule.warmup_epochs * plan.clock.steps_per_epoch
    assert warm_up == pytest.approx({2: 0.4, 1000: 100}[steps], rel=1e-4)


def test_a_study_trains_each_network_once_and_sets_the_published_points_beside_it(colours, tmp_path):
    asked = request(colours, out := tmp_path / "out", {"machine.devices": 2}, seeds=1)
    found = run_study(study_of(tmp_path, MINE), asked)
    runs = results(out)
    assert sorted(runs) == ["b0-d1-w1-r1-seed0", "b0-d1-w2-r1-seed0", "b0-d4-w1-r1-seed0"]
    table, others = found["tables"]
    row = dict(zip(table["columns"], table["rows"][1], strict=True))
    network = effnet.load(out / "trials/b0-d1-w2-r1-seed0").network
    assert (row["Network"], row["Published on ImageNet"]) == ("w=2", 78.9)
    assert row["Ours"] == round(runs["b0-d1-w2-r1-seed0"]["top1"], 2)
    assert row["Parameters"] == sum(parameter.numel() for parameter in network.parameters())
    assert others["rows"] == [["ImageNet", "Other", 70, 1]]
    assert [Image.open(out / figure["file"]).format for figure in found["figures"]] == ["PNG", "PNG"]

    shutil.rmtree(out / "trials")  # The scores are in the storage, under whatever name the folder has.
    moved = run_study(study_of(tmp_path, MINE), replace(asked, out=out.rename(tmp_path / "moved")))
    assert moved["tables"] == found["tables"] and not results(tmp_path / "moved")


def test_equal_multipliers_on_two_models_are_told_apart(colours, tmp_path):
    study = study_of(tmp_path, "series: [{name: Wide, model: [b0, mobilenetv2], width: 2}]")
    [table] = run_study(study, request(colours, tmp_path / "out", seeds=1))["tables"]
    assert [row[1] for row in table["rows"]] == ["B0 w=2", "mobilenetv2 w=2"]


def test_what_a_study_would_ignore_or_corrupt_is_refused(colours, tmp_path, monkeypatch):
    with pytest.raises(effnet.InputError, match="each trial has its own"):
        run_study(load_study("table-7"), request(colours, tmp_path, {"model.name": "mobilenetv2"}))
    for name, value in {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(effnet.InputError, match="--storage"):
        run_study(load_study("table-7"), request(colours, tmp_path))


def test_a_study_survives_a_trial_that_fails(colours, tmp_path):
    (blocked := tmp_path / "out/trials/b0-d1-w2-r1-seed0").mkdir(parents=True)
    (blocked / "last.ckpt").write_text("damaged")
    found = run_study(
        study_of(tmp_path, "series: [{name: All, width: [2, 1]}]"), request(colours, tmp_path / "out", seeds=1)
    )
    assert list(results(tmp_path / "out")) == ["b0-d1-w1-r1-seed0"]
    assert "1 of 2 trials failed" in " ".join(found["notes"])
    with pytest.raises(effnet.EffnetError, match="1 of 1 trials have failed"):
        run_study(study_of(tmp_path, "series: [{name: All, width: 2}]"), request(colours, tmp_path / "out", seeds=1))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_stop_signal_saves_the_running_trial_and_leaves_no_process(colours, tmp_path, send):
    study_of(tmp_path, "series: [{name: One}]")
    settings = QUICK | {"schedule.steps": 10**6, "logging.every_steps": 1, "machine.workers": 1}
    words = ["study", "mine.yaml", "--data", str(colours), *(f"{key}={value}" for key, value in settings.items())]
    process, trial = (
        start(words, cwd=tmp_path, start_new_session=True),
        tmp_path / "runs/mine-small/trials/b0-d1-w1-r1-seed0",
    )
    wait_for(lambda: any(path.read_text().count("\n") > 2 for path in trial.glob("metrics.jsonl")), process)
    [server] = [each for each in psutil.Process(process.pid).children() if each.children()]
    [training] = server.children()
    assert [worker.children() for worker in training.children()] == [[]]  # Its own child, so it ends with it.
    everyone = psutil.Process(process.pid).children(recursive=True)
    send(process.pid, signal.SIGTERM)
    printed = process.communicate(timeout=120)[1]
    assert "same command" in printed and "failed" not in printed
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(everyone, 10)[1])
    assert process.returncode == 75
    assert checkpoint(trial)["step"] > 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("series: [{name: A, width: [1, 2], depth: [1, 2, 3]}]", "equally long"),
        ("series: [{name: A, widht: 2}]", "Did you mean 'width'"),
        ("series: [{name: A, model: resnet18, width: 2}]", "cannot scale 'resnet18'"),
        ("series: [{name: A, model: b33}]", "'b33' is not"),
        ("title: Nothing", "has no series"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(colours, tmp_path, text, cause):
    with pytest.raises(effnet.InputError, match=cause):
        run_study(study_of(tmp_path, text), request(colours, tmp_path / "out"))
    assert not (tmp_path / "out").exists()
