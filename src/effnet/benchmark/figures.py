"""From two sides' timings to the figures of a row."""

import statistics
from collections.abc import Callable
from typing import Any

from effnet.benchmark.case import Case, Timing
from effnet.benchmark.estimates import imagenet_hours, projection
from effnet.benchmark.request import Subject
from effnet.kernels.fuse import unavailable
from effnet.training.step.passes import Route

Row = dict[str, Any]

PAPER_SECONDS = {"b1": 0.098, "resnet152": 0.554}
PAPER_SOURCE = "arXiv:1905.11946v5, table 4: one core of a Xeon E5-2690"


def figures(kind: str, subject: Subject, ours: Timing | str, stock: Timing | str) -> Row:
    """A side that failed is its reason, and leaves nulls."""
    unit, read = _UNITS.get(kind, ("images/s", _rate))
    row: Row = {"unit": unit, "ratio": None, "peak_ratio": None, "path": getattr(ours, "route", None)}
    errors = []
    for name, side in {"ours": ours, "stock": stock}.items():
        known = {} if isinstance(side, str) else read(side) | {"_peak_bytes": side.peak_bytes}
        row |= {name + key: value for key, value in (dict.fromkeys(["", "_range", "_peak_bytes"]) | known).items()}
        errors += [f"{name}: {side}"] if isinstance(side, str) else []
    if isinstance(ours, Timing):
        row |= _derived(kind, subject, ours)
        errors += _wrong_path(kind, subject.case, ours)
    if isinstance(ours, Timing) and isinstance(stock, Timing):
        row["ratio"] = round(row["stock"] / row["ours"] if unit == "s" else row["ours"] / row["stock"], 3)
        if ours.peak_bytes and stock.peak_bytes:
            row["peak_ratio"] = round(ours.peak_bytes / stock.peak_bytes, 3)
    return row | ({"error": " ".join(errors)} if errors else {})


def _rate(timing: Timing) -> Row:
    return {"": round(timing.median, 2), "_range": [round(extreme(timing.rates), 2) for extreme in (min, max)]}


def _latency(timing: Timing) -> Row:
    seconds = [1 / rate for rate in timing.rates]
    return {"": round(statistics.mean(seconds), 6), "_range": [round(extreme(seconds), 6) for extreme in (min, max)]}


def _start_up(timing: Timing) -> Row:
    return {"": round(timing.first_at, 2), "_full_speed": round(timing.full_speed_at, 2)}


_UNITS: dict[str, tuple[str, Callable[[Timing], Row]]] = {
    "latency": ("s", _latency),
    "startup-cold": ("s", _start_up),
    "startup-warm": ("s", _start_up),
}


def _derived(kind: str, subject: Subject, ours: Timing) -> Row:
    if kind == "train":
        return {"estimated_imagenet_hours": imagenet_hours(subject.written, ours.median)}
    if kind == "step" and ours.gradient_bytes:
        seconds = subject.case.batch / ours.median if subject.case.device.type == "cuda" else None
        return {"gradient_bytes": ours.gradient_bytes, "projection": projection(ours.gradient_bytes, seconds)}
    if kind == "latency" and subject.name in PAPER_SECONDS:
        return {"published": {"seconds": PAPER_SECONDS[subject.name], "source": PAPER_SOURCE}}
    return {}


def _wrong_path(kind: str, case: Case, ours: Timing) -> list[str]:
    """A run falls back when a path fails its start-up comparison. That must not pass for the fast path's figure."""
    machine, architecture = case.machine, case.card.architecture
    if not ours.route or case.device.type != "cuda" or "efficientnet" not in architecture or not case.card.spec:
        return []
    candidates = kind == "candidate" or machine.kernels == "candidate"
    fused = candidates or not (machine.kernels == "plain" or unavailable(case.device, case.dtype))
    compiled = machine.compile != "never"
    fastest = str(Route(case.dtype, fused=fused, candidates=candidates, compiled=compiled, graphed=True))
    if ours.route == fastest:
        return []
    return [f"ours: It ran as '{ours.route}' and not as '{fastest}'. The Path line above says why."]
