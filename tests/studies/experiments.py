"""Searches and studies whose runs take a second."""

import json
import shutil

from effnet.studies.request import Request

QUICK = {
    "model.depth": 0.25,
    "schedule.steps": 6,
    "schedule.batch_size": 16,
    "machine.accelerator": "cpu",
    "machine.threads": 1,
    "machine.workers": 0,
    "logging.wandb": "disabled",
}


def request(data, out, settings=None, **options):
    return Request(data=str(data), out=out, overrides=QUICK | (settings or {}), **options)


def results(out):
    return {path.parent.name: json.loads(path.read_text()) for path in sorted(out.glob("trials/*/result.json"))}


def with_test_split_that_cannot_be_read(data, copy):
    shutil.copytree(data, copy)
    shutil.copytree(copy / "val", copy / "test")
    for path in copy.glob("test/*/*.jpg"):
        path.write_bytes(path.read_bytes()[:100])
    return copy
