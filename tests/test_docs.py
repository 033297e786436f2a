import itertools
import re
import shlex
from pathlib import Path

import pytest

from effnet.cli.main import app
from effnet.config.layers import keys_of
from effnet.config.load import load_settings, with_short_names
from effnet.config.machine import Config
from effnet.config.recipe import Recipe
from scripts.settings_reference import page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_settings_reference_is_that_of_the_schema():
    assert (ROOT / "docs/settings.md").read_text() == page() + "\n"


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_the_docs_name_only_settings_and_pages_that_exist(path):
    keys, text = {*keys_of(Recipe), *keys_of(Config)}, path.read_text()
    sections = "|".join({key.partition(".")[0] for key in keys if "." in key})
    named = set(re.findall(rf"(?<![\w./-])(?:{sections})\.[a-z_]+(?=[=`])", text))
    assert {name for name in named if not name.endswith((".py", ".md", ".onnx", ".safetensors", ".yaml"))} <= keys
    assert all((path.parent / link).exists() for link in re.findall(r"\]\((?!https?:)([^)#]+)", text))


def test_contributing_names_only_files_that_exist():
    text = (ROOT / "CONTRIBUTING.md").read_text()
    named = re.findall(r"`((?:src|recipes|tests|docs|scripts)/[\w./-]+)", text)
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_command_for_timms_users_asks_for_what_timms_does(monkeypatch):
    text = (ROOT / "docs/from-timm.md").read_text().replace("\\\n", "")
    theirs, ours = (shlex.split(re.search(rf"(?m)^ +{name} .*", text)[0]) for name in ("torchrun", "effnet"))
    asked = []

    def train(recipe, overrides, config, out, from_run, **short):
        asked.extend(load_settings(recipe, config, with_short_names(overrides, **short)))
        raise SystemExit

    monkeypatch.setattr("effnet.api.train", train)
    with pytest.raises(SystemExit):
        app(ours[1:])
    (recipe, config), flags = asked, dict(itertools.pairwise(theirs))
    optimizer, schedule = recipe.optimizer, recipe.schedule
    same = {
        "-b": schedule.batch_size / config.machine.devices,
        "--lr": optimizer.lr * schedule.batch_size / optimizer.lr_at_batch,
        "--opt-eps": optimizer.eps,
        "--weight-decay": optimizer.weight_decay,
        "--epochs": schedule.epochs,
        "--decay-epochs": schedule.decay_every_epochs * schedule.epochs / schedule.written_for_epochs,
        "--decay-rate": schedule.decay,
        "--drop": recipe.model.dropout,
        "--drop-path": recipe.model.drop_path,
        "--reprob": recipe.augment.erasing,
        "--model-ema-decay": recipe.ema.decay,
    }
    assert same == pytest.approx({flag: float(flags[flag]) for flag in same})
    assert recipe.model.name == flags["--model"]
