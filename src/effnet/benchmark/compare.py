"""Times each case on both sides, one after another, and saves each row as it comes."""

import hashlib
import platform
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from effnet.benchmark import ours, ours_inference, stock
from effnet.benchmark.case import Case, Timing, over_stages
from effnet.benchmark.figures import Row, figures
from effnet.benchmark.photos import preload, training_split, write_photos
from effnet.benchmark.request import Request, Subject, subject, table_4_subjects
from effnet.benchmark.saved import BENCHMARK_FORMAT, Saved
from effnet.benchmark.timer import Side, Timer
from effnet.config.layers import changed
from effnet.data.sources import open_data
from effnet.errors import InputError
from effnet.inference.batches import eval_batch_size
from effnet.machine.console import say
from effnet.machine.device import device_name
from effnet.training.run.provenance import environment

SIDES: dict[str, tuple[Side, Side]] = {
    "train": (ours.time_training, stock.time_passes),
    "step": (ours.time_step, stock.time_passes),
    "startup-cold": (ours.time_training, stock.time_passes),
    "startup-warm": (ours.time_training, stock.time_passes),
    "candidate": (ours.time_step, ours.time_step),
    "candidate-eval": (ours_inference.time_evaluation, ours_inference.time_evaluation),
    "eval": (ours_inference.time_evaluation, stock.time_evaluation),
    "predict": (ours_inference.time_prediction, stock.time_prediction),
    "input": (ours.time_input, stock.time_input),
    "latency": (ours_inference.time_latency, stock.time_latency),
}
_INFERENCE = ("eval", "candidate-eval", "predict", "latency")


def compare(request: Request, save: str | None = None) -> list[Row]:
    """A row that has an `error` lacks a side, or did not run on the fast path."""
    timer, kinds, saved, rows = Timer(request.minutes), request.kinds(), Saved(save), []
    with tempfile.TemporaryDirectory(prefix="effnet-") as folder:
        data = request.data or str(write_photos(Path(folder, "photos")))
        split = training_split(data)
        if "predict" in kinds and not Path(split.name(0)).is_file():
            raise InputError(f"The predict case needs image files, and those of {data} are packed. Leave it out.")
        work = _work(request, kinds, [subject(request, each, data, len(split)) for each in request.recipes])
        images = {"distinct_images": len(split), "in_page_cache": preload(split) or None}
        fingerprint = request.data and open_data(data).fingerprint
        for each, kind in work:
            heading: Row = _heading(each, kind, fingerprint) | images | {"command": request.command()}
            if row := saved.find(heading):
                say(f"{row['case']} is in {save} already.")
            else:
                say(f"Timing {heading['case']} at {heading['resolution']} px, batch {heading['batch']}")
                caches = Path(folder, heading["settings"]) if "startup" in kinds else None
                saved.add(row := heading | figures(kind, each, *_both_sides(timer, each, kind, caches)))
                say(f"  {row.get('error') or 'ours {ours:,}, stock {stock:,} {unit}'.format(**row)}")
            rows.append(row)
    return rows


def _work(request: Request, kinds: list[str], subjects: list[Subject]) -> list[tuple[Subject, str]]:
    named = {each.name: each for each in subjects}
    if clash := [each.name for each in subjects if each.case != named[each.name].case]:
        raise InputError(f"Two of the recipes are named {clash[0]}, so their rows would be too. Rename one.")
    parts = [part for kind in kinds for part in SIDES if part.partition("-")[0] == kind != "latency"]
    parts.sort(key=lambda kind: "startup" in kinds and kind not in ("train", "startup-cold"))  # While it is cold.
    work = [(each, kind) for each in named.values() for kind in parts]
    if "latency" in kinds:
        work += [(each, "latency") for each in (named | {s.name: s for s in table_4_subjects(request)}).values()]
    return work


def _heading(subject: Subject, kind: str, data: str | None) -> Row:
    case = subject.case
    device = torch.device("cpu") if kind == "latency" else case.device
    batch = eval_batch_size(device, case.resolution) if kind in _INFERENCE else case.batch
    placeless = replace(case, recipe=changed(case.recipe, {"data.path": data}))
    return {
        "format_version": BENCHMARK_FORMAT,
        "case": f"{subject.name}/{kind}",
        "recipe": subject.written.name,
        "device": device_name(device),
        "processor": _processor(),
        "batch": 1 if kind == "latency" else batch,
        "resolution": case.resolution,
        "workers": case.workers,
        "settings": hashlib.sha256(repr((placeless, subject.written.schedule)).encode()).hexdigest()[:16],
        **environment(device),
    }


def _processor() -> str:
    facts = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", facts.read_text()) if facts.exists() else None
    return named[1] if named else platform.processor()


def _both_sides(timer: Timer, subject: Subject, kind: str, caches: Path | None) -> list[Timing | str]:
    stages = subject.stages()
    stages = stages[-1:] if kind in _INFERENCE else stages[:1] if kind.startswith("startup") else stages
    own = [_with_candidates(case) for case in stages] if kind.startswith("candidate") else stages
    outcomes: list[Timing | str] = []
    for side, cases in zip(SIDES[kind], (own, stages), strict=True):
        if again := kind == "startup-warm":
            timer.time(side, cases[0], caches)  # A saved cold row has left nothing in these caches.
        timings = [timer.time(side, case, caches, again=again) for case in cases]
        failures = [each for each in timings if isinstance(each, str)]
        outcomes.append(failures[0] if failures else over_stages([t for t in timings if isinstance(t, Timing)]))
    return outcomes


def _with_candidates(case: Case) -> Case:
    return replace(case, machine=case.machine.model_copy(update={"kernels": "candidate"}))
