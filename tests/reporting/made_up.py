"""Run folders and studies written by hand, for what would take hours to train."""

import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from effnet.config.load import dump_recipe, load_recipe
from effnet.reporting.details import Details, count_pairs

STORED = Path(__file__).parents[1] / "stored/format-1"
IMAGENET = {"fingerprint": "f", "classes": 1000, "images": {"train": 1_281_167, "val": 50_000}}


def write_run(folder, settings=None, details=None, **result):
    """A finished run of the B0 recipe on ImageNet, with the released version's rows."""
    folder.mkdir(parents=True)
    recipe = load_recipe("b0", {"data.path": "/data/imagenet", **(settings or {})})
    (folder / "recipe.yaml").write_text(dump_recipe(recipe))
    shutil.copy(STORED / "finished/metrics.jsonl", folder)
    stored = json.loads((STORED / "finished/result.json").read_text())
    own = {"recipe": recipe.model_dump(mode="json"), "data": IMAGENET, "images": 50_000, "adapted": []}
    (folder / "result.json").write_text(json.dumps(stored | own | result))
    if details:
        (folder / "details.json").write_text(details.model_dump_json())
    return folder


def answers(classes, images_a_class=50):
    """Labels, and predictions that are often a neighbouring class."""
    generator, labels = np.random.default_rng(0), np.repeat(np.arange(classes), images_a_class)
    wrong = generator.random(len(labels)) < generator.beta(2, 6, classes)[labels]
    return labels, (labels + wrong * generator.choice([-2, -1, 1, 1, 1, 7], len(labels))) % classes


def details_of(names, labels, predicted):
    return Details(classes=names, counts=count_pairs(labels.tolist(), predicted.tolist()), params=10**6, macs=10**8)


def write_study(folder, **content):
    write_run(folder / "trials/trial-1")
    Image.new("RGB", (40, 30), "teal").save(folder / "figure.png")
    study = {
        "format_version": 1,
        "kind": "study",
        "name": "figure-3",
        "title": "One dimension at a time",
        "notes": ["Each point is one seed."],
        "figures": [{"file": "figure.png", "caption": "Accuracy against cost"}],
        "tables": [
            {"title": "Points", "columns": ["net", "MACs"], "rows": [["a", 385814752], ["b", None], ["c", 9.5]]}
        ],
        "other": 1,
    }
    (folder / "study.json").write_text(json.dumps(study | content))
    return folder
