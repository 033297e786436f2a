import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.inference.helpers import run
from tests.reporting.made_up import STORED, write_run, write_study


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def page(*paths):
    done = run("report", *paths, "--json")
    assert done.code == 0, done.err
    return Path(json.loads(done.out)["file"]).read_text()


def test_runs_of_the_released_version_are_reported_without_importing_pytorch():
    code = "import sys; from effnet.cli.main import app; app(standalone_mode=False); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "report", STORED], check=True)
    text = Path("report.html").read_text()
    assert "50.00" in text and "This run is unfinished" in text and "kept no results by class" in text
    assert "77.1" not in text and "not the whole of ImageNet" in text


def test_a_run_in_training_shows_its_whole_rows_and_its_target():
    folder = write_run(Path("run"))
    (folder / "result.json").unlink()
    row = {
        "format_version": 1,
        "step": 625,
        "epoch": 3,
        "val/split": "minival",
        "val/top1": 31.25,
        "published/top1": 77.1,
    }
    with (folder / "metrics.jsonl").open("a") as file:
        file.write(json.dumps(row) + '\n{"format_version": 1, "step": 6')
    text = page(folder)
    assert "31.25" in text and "77.1" in text and "from step 625" in text


def test_a_folder_gives_its_runs_and_studies_once_each_and_no_trials_and_names_the_damaged():
    write_run(Path("runs/one"), top1=71.25), write_run(Path("runs/deeper/two"), top1=76.5), write_study(Path("runs/s"))
    write_run(Path("runs/one/grid/point"))
    (write_run(Path("runs/broken")) / "result.json").write_text("{")
    text = page("runs", "runs/one")
    assert "2 runs and 1 study" in text and "One dimension at a time" in text and "broken/result.json" in text
    assert text.index("deeper/two") < text.index(">one<") and "trial-1" not in text and "grid/point" not in text
    assert "this run is 0.60 below" in text


def test_only_pictures_inside_a_study_are_embedded():
    Image.new("RGB", (8, 8)).save("outside.png")
    names = ["figure.png", "../outside.png", str(Path("outside.png").absolute()), "link.png", "study.json", "gone.png"]
    folder = write_study(Path("study"), figures=[{"file": name, "caption": "c"} for name in names])
    (folder / "link.png").symlink_to("../outside.png")
    text = page(folder)
    assert text.count(";base64,") == 1 and text.count("is not a PNG, JPEG or SVG file") == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing is not a folder"),
        (["empty"], "holds no run or study"),
        (["all-damaged"], "Nothing there can be read"),
        (["later"], "upgrade effnet"),
        (["damaged"], "result.json is damaged"),
        (["study"], "study.json is damaged or not ours (at tables.0.columns)"),
        (["run", "--out", "run/result.json"], "must end in .html"),
        (["run", "--out", "mine.html"], "not a report of effnet's"),
    ],
)
def test_bad_input_gets_a_message_and_no_page(arguments, message):
    Path("empty").mkdir(), Path("mine.html").write_text("mine"), write_study(Path("study"), tables=[{"rows": []}])
    write_run(Path("run")), write_run(Path("later"), format_version=2), write_run(Path("damaged"), top1="high")
    write_run(Path("all-damaged/run"), recipe=None)
    done = run("report", *arguments)
    assert done.code == 2 and message in done.err
    assert not Path("report.html").exists() and Path("mine.html").read_text() == "mine"
