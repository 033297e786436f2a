"""Small data sets and runs that take a second or two."""

import itertools
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from PIL import Image

import effnet
from effnet.training.run import keeper

TINY = {
    "model.depth": 0.25,
    "model.width": 0.25,
    "model.resolution": 32,
    "schedule.epochs": 3,
    "schedule.batch_size": 16,
    "machine.accelerator": "cpu",
    "machine.threads": 1,
    "machine.workers": 0,
    "logging.wandb": "disabled",
    "logging.report": False,
    "logging.every_steps": 2,
}
COLOURS = {"red": (200, 40, 40), "green": (40, 200, 40), "blue": (40, 40, 200)}


def write_colours(root, **images_by_split):
    """Noisy JPEGs whose class is their colour. Classes take turns."""
    generator = np.random.default_rng(0)
    for split, count in images_by_split.items():
        for number in range(count):
            name, colour = list(COLOURS.items())[number % len(COLOURS)]
            pixels = (generator.normal(colour, 30, (40, 48, 3))).clip(0, 255).astype(np.uint8)
            (root / split / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(root / split / name / f"{number}.jpg")
    return root


def train(data, out, settings=None, **options):
    return effnet.train("b0", data=data, out=out, overrides=TINY | (settings or {}), **options)


def prepare(data, settings=None):
    return effnet.prepare("b0", data=data, overrides=TINY | (settings or {}))


def words(data, out, settings=None):
    """The arguments of the command that `train` stands for."""
    assignments = [f"{key}={value}" for key, value in (TINY | (settings or {})).items()]
    return ["train", "b0", "--data", str(data), "--out", str(out), *assignments]


def start(arguments, launcher=(sys.executable,), env=None, **options):
    command = [*launcher, "-m", "effnet", *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=os.environ | (env or {}), **pipes, **options)


def rows(out):
    """metrics.jsonl without its timings."""
    lines = Path(out, "metrics.jsonl").read_text().splitlines()
    return [{key: value for key, value in json.loads(line).items() if not key.startswith("time/")} for line in lines]


def checkpoint(out, name="last.ckpt"):
    return torch.load(Path(out, name), weights_only=True)


def assert_same_run(out, other):
    """To the last bit."""
    mine, theirs = checkpoint(out), checkpoint(other)
    for part in ("weights", "optimizer", "step"):
        torch.testing.assert_close(mine[part], theirs[part], rtol=0, atol=0)
    assert rows(out) == rows(other)
    assert Path(out, "model/model.safetensors").read_bytes() == Path(other, "model/model.safetensors").read_bytes()


@contextmanager
def after_batches(count, action):
    """Calls `action` once, when this process has been through `count` training and validation batches."""
    seen, original = itertools.count(1), keeper.Keeper._poll

    def counting(self):
        if next(seen) == count:
            action()
        original(self)

    with patch.object(keeper.Keeper, "_poll", counting), patch.object(keeper, "SECONDS_BETWEEN_POLLS", 0):
        yield


def train_until(batches, data, out, settings=None, number=signal.SIGTERM, **options):
    """Trains until a stop signal comes after that many batches. With no `number`, another rank gets it."""
    with after_batches(batches, lambda: number and signal.raise_signal(number)), pytest.raises(effnet.Stopped):
        train(data, out, settings, **options)


def wait_for(condition, process, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        assert time.monotonic() < deadline
        time.sleep(0.01)
