import json
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import threading
from unittest.mock import patch

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

import effnet
from effnet.reporting import published
from effnet.reporting.workspaces import workspaces
from effnet.training.run import wandb_log, wandb_start
from tests.reporting.mock_wandb import serving
from tests.runs import after_batches, assert_same_run, rows, train, train_until, write_colours

ON = {"logging.wandb": "auto"}
PICTURES = (b"\xff\xd8\xff\xe0", b"\x89PNG", b"/9j/4AAQ", b"iVBORw0K")  # JPEG and PNG, plain and in base64.


@pytest.fixture
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("home")) as service:
        yield service


def records(path):
    """W&B's offline file is a LevelDB log: 32 KiB blocks of fragments, after a 7-byte header."""
    data, at, whole = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := -at % 32768) and left < 7:
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        whole, at = whole + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(whole)
            whole = b""


def offline(out, kind):
    logged = [record for path in sorted(out.glob("wandb/offline-run-*/*.wandb")) for record in records(path)]
    return [getattr(record, kind) for record in logged if record.HasField(kind)]


def values(items):
    return {item.key or item.nested_key[0]: json.loads(item.value_json) for item in items}


def losses(history):
    return [(row["step"], row["train/loss"]) for row in history if "train/loss" in row]


def crash():
    raise KeyError


def test_a_keyless_run_logs_offline_and_a_resumed_one_keeps_its_id_and_repeats_no_step(
    colours, tmp_path, service, capsys
):
    del os.environ["WANDB_API_KEY"]
    with after_batches(10, crash), pytest.raises(KeyError):  # Steps 6 and 8 are logged, and trained again.
        train(colours, tmp_path, ON)
    assert capsys.readouterr().err.count(f"offline (there is no key); to upload: wandb sync {tmp_path}/wandb/") == 1
    train(colours, tmp_path, ON)
    ids = [run.run_id for run in offline(tmp_path, "run")]
    assert len(ids) >= 2 and len(set(ids)) == 1
    assert losses(values(row.item) for row in offline(tmp_path, "history")) == losses(rows(tmp_path))
    assert not service.received and not list((tmp_path / "wandb").glob("*/files/media/images"))


def test_every_key_and_tag_of_the_workspaces_is_in_the_offline_files(colours, pretrained, tmp_path, service):
    os.environ["WANDB__STATS_SAMPLING_INTERVAL"] = "0.1"
    target = [{"top1": 1, "top5": 2, "mean_per_class": 3}]
    settings = ON | {"logging.wandb": "offline", "logging.upload_images": True, "expected.published": target}
    with (
        patch.object(published, "_other_data", lambda *_: None),
        patch.object(published, "_other_network", lambda _: None),
    ):
        train(colours, tmp_path / "a", settings | {"schedule.epochs": 1})
    trial = {"logging.wandb": "offline", "logging.group": "figure-8", "model.weights": str(pretrained)}
    train(colours, tmp_path / "b", ON | trial | {"schedule.epochs": 1})

    history = {key for row in offline(tmp_path / "a", "history") for key in values(row.item)}
    summary = {key: value for each in offline(tmp_path / "a", "summary") for key, value in values(each.update).items()}
    run, trial_run = (offline(tmp_path / name, "run")[0] for name in "ab")
    config = {
        f"{name}.value.{key}"
        for name, part in values(run.config.update).items()
        if name != "_wandb" and isinstance(part, dict)
        for key in part
    }
    specs = [each._to_model().spec.model_dump(by_alias=True, exclude_none=True) for each in workspaces("team", "p")]
    panels = [p for spec in specs for part in spec["section"]["panelBankConfig"]["sections"] for p in part["panels"]]
    for panel in panels:
        keys = {re.sub("^(summary|config):", "", key) for key in keys_in(panel["config"])}
        assert keys or panel["viewType"] == "Run Comparer"
        # W&B's own monitor logs these where there is a GPU.
        assert {key for key in keys if not key.startswith("system/gpu.")} <= {*history, *summary, *config}
    assert offline(tmp_path / "a", "stats")
    filters = [each for spec in specs for each in spec["section"]["runSets"][0]["filters"]["filters"]]
    assert {tag for each in filters for tag in each["value"]} == {"scratch", "transfer", "trial", "demo"}
    assert (run.run_group, run.tags) == ("imagenet/b0", ["b0", colours.name, "scratch"])
    assert (trial_run.run_group, trial_run.tags) == ("figure-8", ["b0", colours.name, "figure-8", "transfer", "trial"])
    assert "model" not in [artifact.type for artifact in offline(tmp_path / "b", "artifact")]
    assert summary["model/params"] == sum(each.numel() for each in effnet.load(tmp_path / "a").network.parameters())
    assert (summary["published/top1"], rows(tmp_path / "a")[-1]["published/top5"]) == (1, 2)


def keys_in(config):
    """The metrics that a panel's stored form reads."""
    for name, value in config.items():
        if name in ("xAxis", "yAxis", "accessor", "val"):
            yield value
        elif name in ("metrics", "mediaKeys"):
            yield from value
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                yield from keys_in(inner)


def test_an_online_run_resumes_as_the_same_run_and_sends_no_image_file_name_or_data_path(tmp_path, service):
    data, out = write_colours(tmp_path / "secret-folder/photos", train=72, val=21), tmp_path / "run"
    for path in list(data.rglob("*.jpg")):
        path.rename(path.with_name(f"secret-file-{path.name}"))
    settings = ON | {"logging.report": True}
    with after_batches(10, crash), pytest.raises(KeyError):
        train(data, out, settings)
    result = train(data, out, settings)

    (name,) = service.runs
    assert losses(service.history[name]) == losses(rows(out))
    assert service.summaries[name]["result/top1"] == result["top1"]
    assert not any(key.startswith("published/") for key in service.summaries[name])
    assert service.uploads[f"/model-{name}/model.safetensors"] == (out / "model/model.safetensors").read_bytes()
    table = json.loads(next(body for path, body in service.uploads.items() if "per_class" in path))
    assert {row[0]: row[1] for row in table["data"]} == {"red": 7, "green": 7, "blue": 7}
    assert b"secret-file" in (out / "report.html").read_bytes()
    sent = b"".join(service.received)
    marks = b"|".join(map(re.escape, (b"secret", os.fsencode(sys.prefix), *PICTURES)))
    assert [sent[found.start() - 200 : found.end() + 40] for found in re.finditer(marks, sent)] == []

    (download := tmp_path / "download").mkdir()
    for file in ("config.json", "model.safetensors"):
        (download / file).write_bytes(service.uploads[f"/model-{name}/{file}"])
    assert effnet.load(download).classes == ("blue", "green", "red")

    train(
        data, tmp_path / "tuned", ON | {"model.weights": str(out), "schedule.epochs": 1, "logging.upload_images": True}
    )
    assert list(service.inputs.values()) == [[f"model-{name}"]]
    sent = b"".join(service.received)
    assert any(mark in sent for mark in PICTURES) and b"secret" not in sent


def test_a_resumed_offline_run_syncs_with_its_model_linked_to_its_starting_weights(
    colours, pretrained, tmp_path, service
):
    shutil.copytree(pretrained, tmp_path / "start")
    settings = {"logging.wandb": "offline", "model.weights": str(tmp_path / "start"), "schedule.epochs": 1}
    train_until(3, colours, out := tmp_path / "run", ON | settings)
    train(colours, out, ON | settings)
    wandb.teardown()
    assert not service.received
    subprocess.run([sys.executable, "-m", "wandb", "sync", *out.glob("wandb/offline-run-*")], check=True, timeout=120)
    (name,) = service.runs
    assert losses(service.history[name]) == losses(rows(out))
    assert service.inputs[name] == ["weights-start"] and f"/model-{name}/model.safetensors" in service.uploads


def test_an_outage_in_mid_run_costs_no_step_and_the_run_says_how_to_sync(
    colours, finished, tmp_path, service, monkeypatch, capsys
):
    def cut_off():
        assert service.has_rows.wait(60)
        service.up.clear()

    os.environ["WANDB__FILE_STREAM_TRANSMIT_INTERVAL"] = "0.1"
    monkeypatch.setattr(wandb_log, "SECONDS_TO_FINISH", 1)
    with after_batches(5, cut_off):
        train(colours, tmp_path, ON)
    assert_same_run(tmp_path, finished)
    command = shlex.split(capsys.readouterr().err.partition("To upload the rest: ")[2].splitlines()[0])
    (name,) = service.runs
    assert 0 < len(service.history[name]) < len(rows(tmp_path))
    service.up.set()
    wandb.teardown()
    subprocess.run([sys.executable, "-m", *command], check=True, timeout=120)
    assert losses(service.history[name]) == losses(rows(tmp_path))
    assert "result/per_class" in service.summaries[name] and f"/model-{name}/model.safetensors" in service.uploads


def test_training_does_not_wait_for_a_service_that_does_not_answer(colours, tmp_path, service, monkeypatch, capsys):
    def init(**given):
        modes.append(given["mode"])
        assert trained.wait(60)
        return original(**given)

    modes, trained, original = [], threading.Event(), wandb.init
    monkeypatch.setattr(wandb, "init", init)
    monkeypatch.setattr(wandb_start, "SECONDS_TO_CONNECT", 2)
    service.up.clear()
    with after_batches(4, trained.set):
        train(colours, tmp_path / "a", ON | {"schedule.epochs": 1, "logging.group": "study"})
    assert "to upload: wandb sync" in capsys.readouterr().err
    assert losses(values(row.item) for row in offline(tmp_path / "a", "history")) == losses(rows(tmp_path / "a"))
    train(colours, tmp_path / "b", ON | {"schedule.epochs": 1, "logging.group": "study"})
    assert modes == ["online", "offline", "offline"]


def test_a_failure_of_wandb_does_not_touch_the_run(colours, finished, tmp_path, service, capsys):
    with patch.object(wandb, "init", side_effect=OSError("no service")):
        train(colours, tmp_path, ON)
    assert "goes on without it" in capsys.readouterr().err
    assert_same_run(tmp_path, finished)
