import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import effnet
from effnet.inference import batches
from effnet.inference.spreadsheet import as_text
from tests.data.datasets import encoded, write
from tests.inference.helpers import CLASSES, photo, photo_file, run, tiny_model, tiny_probabilities


def require_prediction_of(image, result, top=5):
    expected = tiny_probabilities(image).topk(top)
    assert [each["label"] for each in result["predictions"]] == [CLASSES[c] for c in expected.indices]
    assert [each["probability"] for each in result["predictions"]] == pytest.approx(expected.values.tolist(), abs=1e-4)


@pytest.mark.parametrize("devices", [1, 2])
def test_bad_files_are_reported_in_their_place_and_lose_no_other_result(model, tmp_path, devices, monkeypatch):
    monkeypatch.setattr("effnet.inference.predict.eval_batch_size", lambda *_: 2)
    bad = {2: b"", 3: photo_file(3)[:-99], 6: b"text"}
    write(tmp_path, {f"in/{n}.png": bad.get(n, photo_file(n)) for n in range(10)})
    done = run("predict", model, "in", "gone.jpg", "--json", "--devices", devices)
    results = json.loads(done.out)
    assert done.code == 2
    assert [result["file"] for result in results] == [*(f"in/{n}.png" for n in range(10)), "gone.jpg"]
    for n, result in enumerate(results):
        if n in (*bad, 10):
            assert result["predictions"] == [] and result["file"] in result["error"] and result["error"] in done.err
        else:
            require_prediction_of(photo(n), result)


def test_a_long_job_answers_as_timm_does(model, tmp_path):
    write(tmp_path, {f"in/{n:02}.png": photo_file(n) if n != 5 else b"" for n in range(21)})
    results = effnet.load(model, device="cpu").predict("in")
    assert ["error" in result for result in results] == [n == 5 for n in range(21)]
    for n, result in enumerate(results):
        if n != 5:
            require_prediction_of(photo(n), result)


def test_folders_and_globs_give_their_photos_and_no_clutter(model, tmp_path):
    photos = ["in/[a].png", "in/b.PNG", "in/deep/c.png"]
    clutter = ["in/.DS_Store", "in/._b.PNG", "in/__MACOSX/b.png", "in/notes.txt", "in/Thumbs.db"]
    write(tmp_path, dict.fromkeys(photos, 1) | dict.fromkeys(clutter, "junk"))
    predict = effnet.load(model).predict
    for given, found in (("in", photos), ("in/[a].png", photos[:1]), ("in/*.*", photos[:2]), ("in/d*/**", photos[2:])):
        assert [result["file"] for result in predict(given)] == found


@pytest.mark.parametrize("given", ["gone.jpg", "*.jpg", "model", [], np.zeros((8, 8, 3), np.uint8), None])
def test_input_that_holds_no_image_is_refused(model, given):
    with pytest.raises(effnet.InputError):
        effnet.load(model).predict(given)


def test_a_pil_image_is_read_by_the_rule_for_files(model, tmp_path):
    (exif := Image.Exif())[274] = 6
    see_through = photo(1).convert("RGBA")
    see_through.putalpha(photo(2).convert("L"))
    files = {"turned.png": encoded(photo(0).transpose(Image.Transpose.ROTATE_90), exif=exif)}
    files |= {"alpha.png": encoded(see_through), "cmyk.jpg": encoded(photo(3).convert("CMYK"), "JPEG")}
    files |= {"deep.png": encoded(Image.fromarray(np.asarray(photo(4).convert("L")).astype(np.uint16) * 257))}
    write(tmp_path, files)
    loaded = effnet.load({"run": model, "top1": 1})
    assert loaded.classes == CLASSES
    results = loaded.predict(map(Image.open, files))
    assert results == loaded.predict(list(map(Path, files)))
    require_prediction_of(photo(0), results[0])
    require_prediction_of(photo(5), loaded.predict(photo(5), top=99)[0], top=6)
    assert "error" in loaded.predict(Image.open(io.BytesIO(photo_file(0)[:-99])))[0]


def test_output_that_is_not_finite_is_never_a_prediction(tmp_path):
    (result,) = effnet.load(tiny_model(tmp_path, "ab", bias=[torch.nan, 0])).predict(photo(0))
    assert result["predictions"] == [] and "not finite" in result["error"]


def test_wordnet_ids_come_with_their_readable_names(tmp_path):
    model = tiny_model(tmp_path / "model", ["n01440764", "other"], bias=[1.0, 0.0])
    assert "73.1%  tench (n01440764)" in run("predict", model, write(tmp_path, {"a.png": 1})).out


def test_names_reach_any_terminal_as_plain_text(tmp_path):
    model = tiny_model(tmp_path / "model", ["猫\x1b[2J", "[red]x"])
    write(tmp_path / "data", {"val/猫\x1b[2J/a.png": 1, "val/[red]x/b.png": 2})
    for arguments in (["predict", model], ["eval", model, "--data"], ["check"]):
        done = run(*arguments, tmp_path / "data", encoding="ascii")
        assert done.code == 0 and r"\u732b\x1b[2J" in done.out and "[red]x" in done.out


def test_the_csv_has_a_row_for_each_image_and_keeps_names_as_text(model, tmp_path):
    model = tiny_model(tmp_path / "odd", ["=1+1", "001", 'é,"'], bias=[2.0, 1.0, 0.0])
    write(tmp_path, {"@a.png": 1, "bad.png": b""})
    assert run("predict", model, "@a.png", "bad.png", "--csv", "out.csv").code == 2
    good, bad = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [good[key] for key in ("file", "label", "label_2", "label_3")] == ["'@a.png", "'=1+1", "'001", 'é,"']
    assert (good["probability"], good["error"], bad["label"]) == ("0.665241", "", "")
    assert "empty" in bad["error"] and Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_only_names_that_a_spreadsheet_would_change_get_an_apostrophe():
    for name in ("=a", " +a", "-a", "@a", "\ta", "'a", "001", "1-2", "1e5", "1.10", "3/4", "MAR1", "true", "1" * 16):
        assert as_text(name) == f"'{name}"
    for name in ("cat", "0", "7", "may", "747-400 cargo", "n01440764", "photos/1.jpg", ""):
        assert as_text(name) == name


@pytest.mark.parametrize("out", ["a.png", "link.csv", "model/config.json", "model", "missing/out.csv", "new/"])
def test_a_bad_output_path_is_refused_before_the_model_loads(model, tmp_path, monkeypatch, out):
    monkeypatch.delattr("effnet.inference.predict.load_classifier")
    write(tmp_path, {"a.png": 1})
    Path("link.csv").symlink_to("a.png")
    done = run("predict", model, "a.png", "--csv", out)
    assert done.code == 2 and f"Cannot write {out}" in done.err


def test_a_failed_write_leaves_the_earlier_file(model, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    write(tmp_path, {"a.png": 1, "out.csv": "earlier"})
    monkeypatch.setattr("os.fsync", full_disk)
    assert "No space left" in run("predict", model, "a.png", "--csv", "out.csv").err
    assert [path.read_text() for path in tmp_path.glob("out.csv*")] == ["earlier"]


def test_decoding_stays_a_few_batches_ahead_however_many_images_there_are(model):
    class Watched(list):
        furthest = 0

        def __getitem__(self, rows):
            self.furthest = rows.stop
            return super().__getitem__(rows)

    sources = Watched([photo(0)] * 1000)
    next(batches.view_batches(sources, effnet.load(model).preprocessing, 4))
    assert 4 < sources.furthest <= 16


def test_help_imports_no_torch_and_predict_no_training_library(model, tmp_path):
    write(tmp_path, {"a.png": 1})
    script = (
        "import sys; from effnet.cli.main import app, claim_process; claim_process();"
        "app(['--help'], standalone_mode=False);"
        "assert not {'torch', 'numpy'} & set(sys.modules);"
        "app(['predict', 'model', 'a.png'], standalone_mode=False); print(*sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert {"a.png", "timm"} <= set(words)
    assert not {"lightning", "torchmetrics", "wandb", "albumentations", "matplotlib", "onnx"} & set(words)
