"""tests/stored/search-1 was written in format 1. Later releases must open it, so it is never rewritten."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import effnet
from effnet.config.load import load_recipe
from effnet.reporting.report import write_report
from effnet.studies.architecture import search_architecture
from effnet.studies.reward import Target
from tests.studies.experiments import request

STORED = Path(__file__).parents[1] / "stored/search-1"


def test_a_stored_search_gives_its_findings_again_without_training(tmp_path):
    with closing(sqlite3.connect(tmp_path / "trials.db")) as database:
        database.executescript((STORED / "trials.sql").read_text())
    found = search_architecture(request("demo:digits", tmp_path, seeds=1), Target(), 2, compare=False)
    assert not (tmp_path / "trials").exists()
    assert found["front"] == json.loads((STORED / "study.json").read_text())["front"]
    assert load_recipe(found["best"]).model == load_recipe(STORED / "best.yaml").model


def test_a_stored_search_is_scaled_and_reported(tmp_path):
    scaled = effnet.scale(STORED, macs="2G", out=tmp_path / "scaled.yaml")
    assert load_recipe(scaled["recipe"]).model.stages == load_recipe(STORED / "best.yaml").model.stages
    assert 1.5e9 < scaled["macs"] <= 2e9
    write_report([STORED], tmp_path / "page.html")
    assert "The accuracy-cost front" in (tmp_path / "page.html").read_text()
