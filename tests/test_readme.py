"""The README's commands as they are written, on stand-ins for the data and the weights."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import timm
from safetensors.torch import save_file

from effnet.config.weights import DEFAULT_WEIGHTS
from scripts import readme_tables
from tests.runs import TINY

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
OF_THE_CALLER = ("MAKE", "MFLAGS", "CONDA_", "PYTEST_", "PYTHONPATH")
SMALL = TINY | {"schedule.epochs": 1, "logging.report": False}
OWN_SIZE = {key: value for key, value in SMALL.items() if key not in ("model.depth", "model.width")}
STEPS = {  # Each command, the settings that make it short, and what it must print.
    "make train VARIANT=b3": (SMALL | {"schedule.batch_size": 256}, r"Demo: top-1 .*runs/demo-b3/model"),
    "make test": ({}, r"1 passed"),
    "make train VARIANT=b3 DATA=/path/to/imagenet": (SMALL, r"^top-1 .* on 21 images .*runs/imagenet-b3/model"),
    "make finetune DATASET=cifar100": (OWN_SIZE, r"^top-1 .*runs/cifar100-b0/model"),
    ".venv/bin/effnet predict runs/cifar100-b0 photo.jpg": ({}, r"photo\.jpg\s+[\d.]+% +(red|green|blue)"),
    ".venv/bin/effnet report runs/": ({}, r"Wrote report\.html"),
    ".venv/bin/effnet --help": ({}, r"Commands:\s+train"),
}


def commands(text):
    """Every line of a block of code, and inline code that starts with a program."""
    fenced, prose = (text.split("```")[start::2] for start in (1, 0))
    lines = [line for block in fenced for line in block.splitlines()[1:]]
    lines += re.findall(r"(?m)^ {4}(\S.*)", "".join(prose))
    lines += re.findall(r"`((?:make|pip|python3?|conda|micromamba|git|\S*effnet) [^`]+)`", "".join(prose))
    return [command for line in lines if (command := line.partition("#")[0].strip())]


@pytest.fixture
def clone(colours, tmp_path):
    """As a user's clone is once it is set up, with one test, CIFAR-100 and B0's weights in the hub's cache."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "test_stand_in.py").write_text("def test_is_found():\n    pass\n")
    shutil.copytree(colours, tmp_path / "data/cifar100")
    shutil.copy(colours / "val/red/0.jpg", tmp_path / "photo.jpg")
    cached = tmp_path / "hub" / f"models--timm--{DEFAULT_WEIGHTS['b0']}"
    for folder in "refs", "snapshots/stand-in":
        (cached / folder).mkdir(parents=True)
    (cached / "refs/main").write_text("stand-in")
    save_file(timm.create_model(DEFAULT_WEIGHTS["b0"]).state_dict(), cached / "snapshots/stand-in/model.safetensors")
    return tmp_path


def test_the_readme_has_no_command_that_is_not_run_here():
    assert commands(README) == list(STEPS)
    assert commands("Or `pip install .`\n\n    make bench\n\n```sh\nls  # all\n```\n") == [
        "ls",
        "make bench",
        "pip install .",
    ]


def test_the_commands_work_in_their_order(clone, colours):
    env = {name: value for name, value in os.environ.items() if not name.startswith(OF_THE_CALLER)}
    env |= {"HF_HUB_CACHE": str(clone / "hub"), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    for command, (settings, promised) in STEPS.items():
        words = [word.replace("/path/to/imagenet", str(colours)) for word in shlex.split(command)]
        if words[0] == "make":
            words += ["--old-file=.venv/installed", "ARGS=" + " ".join(f"{k}={v}" for k, v in settings.items())]
        done = subprocess.run(words, cwd=clone, env=env, capture_output=True, text=True)
        assert done.returncode == 0 and re.search(promised, done.stdout, re.DOTALL), (command, done.stdout, done.stderr)


def test_the_figures_are_those_of_the_recipes_and_the_benchmark():
    assert len(readme_tables.WRITTEN.findall(README)) == 2
    assert readme_tables.page(README) == README, "Run python -m scripts.readme_tables"


def test_a_cpus_speed_never_passes_for_a_gpus():
    row = {"case": "b0/train", "recipe": "imagenet/b0", "device": "cpu", "hardware": {"cores": 2}}
    row |= {"ours": 30, "stock": 20, "ratio": 1.5}
    others = [row | {"device": "H100", "error": "out of memory"}, row | {"case": "b0/input"}]
    assert readme_tables.speed([row, *others]).splitlines()[2:] == [
        "| GPU |  | not measured | not measured |  |",
        "| 2 CPU cores | `imagenet/b0` | 30.0 | 20.0 | 1.50 |",
    ]


def test_every_page_of_the_docs_is_linked():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(re.findall(r"\]\(([^)#]+)", README))
