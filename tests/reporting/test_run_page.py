"""The page and the details that a run writes when it ends."""

import base64
import csv
import io
import json
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image

import effnet
from effnet.reporting import pictures, report
from effnet.training.run import result
from effnet.training.run.answers import LastAnswers
from tests.runs import COLOURS, train

PAGE = {"logging.report": True, "schedule.epochs": 1}


def assert_details_are_those_of_eval(out, table):
    effnet.evaluate(out, predictions=table, config="cpu", workers=0)
    predictions = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    details = json.loads((out / "details.json").read_text())
    names = details["classes"]
    counts = {(names[label], names[predicted]): count for label, predicted, count in details["counts"]}
    assert counts == Counter((row["label"], row["prediction"]) for row in predictions)
    wrong = {Path(row["file"]).name: row for row in predictions if row["label"] != row["prediction"]}
    surest = sorted((float(row["probability"]) for row in wrong.values()), reverse=True)[:12]
    assert surest and [each["probability"] for each in details["mistakes"]] == pytest.approx(surest, abs=1e-4)
    for each in details["mistakes"]:
        row = wrong[Path(each["file"]).name]
        assert (each["label"], each["predicted"]) == (row["label"], row["prediction"])


@pytest.mark.parametrize(("minival", "scorings"), [(0, 0), (9, 1)])
def test_the_details_are_those_of_eval_and_no_image_is_scored_for_them(colours, tmp_path, minival, scorings):
    with patch.object(result, "score", wraps=result.score) as score:
        train(colours, tmp_path, PAGE | {"data.minival": minival})
    assert score.call_count == scorings
    assert_details_are_those_of_eval(tmp_path, tmp_path / "predictions.csv")


def test_two_ranks_count_each_image_once_in_the_details(colours, tmp_path):
    train(colours, tmp_path, PAGE, devices=2)
    assert_details_are_those_of_eval(tmp_path, tmp_path / "predictions.csv")


def test_the_pictures_have_their_labels_colour_and_outlive_the_data_and_the_model(colours, tmp_path):
    data = shutil.copytree(colours, tmp_path / "data")
    train(data, out := tmp_path / "run", PAGE | {"augment.policy": "none", "model.resolution": 64})
    details = json.loads((out / "details.json").read_text())
    assert len(details["samples"]) == 16 and details["mistakes"][0]["label_map"]
    for each in details["samples"] + details["mistakes"]:
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(each["image"]))))
        assert pixels.mean((0, 1)) == pytest.approx(COLOURS[each["label"]], abs=15)
    for folder in data, out / "model":
        shutil.rmtree(folder)
    report.write_report([out], tmp_path / "again.html")
    assert (tmp_path / "again.html").read_bytes() == (out / "report.html").read_bytes()


def test_a_failure_in_drawing_loses_nothing_and_the_same_command_draws_the_page(colours, tmp_path, capsys):
    with (
        patch.object(pictures, "overlay", side_effect=MemoryError),
        patch.object(report, "render", side_effect=OSError),
    ):
        scores = train(colours, tmp_path, PAGE | {"model.resolution": 64})
    assert capsys.readouterr().err.count("The model and the result are saved") == 2
    assert scores == json.loads((tmp_path / "result.json").read_text()) and not (tmp_path / "report.html").exists()
    train(colours, tmp_path, PAGE | {"model.resolution": 64})
    assert "Confusions" in (tmp_path / "report.html").read_text()


def test_a_probe_has_its_classes_but_no_curves_and_no_augmented_samples(colours, pretrained, tmp_path):
    settings = {"logging.wandb": "disabled", "machine.accelerator": "cpu", "machine.threads": 1}
    effnet.finetune(colours, weights=pretrained, protocol="probe", out=tmp_path, workers=0, overrides=settings)
    page = (tmp_path / "report.html").read_text()
    assert "<h2>Classes" in page and "<h2>Training" not in page and "<h2>Augmented" not in page


def test_a_users_own_page_is_not_replaced(colours, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    train(colours, tmp_path, PAGE)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_with_no_report_and_no_wandb_the_end_of_a_run_does_no_more_work(colours, tmp_path):
    with patch.object(pictures, "tally") as tally, patch.object(LastAnswers, "on_validation_start") as listening:
        train(colours, tmp_path, PAGE | {"logging.report": False})
    assert not (tally.called or listening.called)
    assert not {"report.html", "details.json", "wandb"} & {path.name for path in tmp_path.iterdir()}
