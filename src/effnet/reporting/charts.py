"""The page's charts, as SVG. Users' names never enter one: the page writes the legends."""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from effnet.reporting.published import METRICS
from effnet.reporting.stored_run import StoredRun

COLOURS = ("#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#dc2626", "#64748b")
INK, GRID = "#5b6472", "#e8ebf0"
MOST_POINTS, MOST_MARKED_POINTS = 400, 30
PLAIN_CURVES = {
    "train/loss": "Training loss",
    "train/lr": "Learning rate",
    "train/grad_norm": "Gradient norm",
    "time/images_per_second": "Images a second",
    "time/data_wait": "Share of time waiting for data",
}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "effnet",
    "font.size": 9,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.edgecolor": "#c5cbd5",
    "axes.labelcolor": INK,
    "grid.color": GRID,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": INK for axis in "xy"},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
}


@dataclass(frozen=True)
class Chart:
    title: str
    address: str
    key: str = ""
    """What the kinds of line mean."""


def curves(runs: Sequence[StoredRun]) -> list[Chart]:
    """Against epochs, each run in the colour of its place. A curve of one point is not drawn."""
    drawn = [(run, colour) for run, colour in zip(runs, COLOURS, strict=False) if len(run.rows) > 1]
    charts = [_accuracy(drawn)] if any(run.last_validation for run, _ in drawn) else []
    resized = any(len(set(run.curve("train/resolution")[1])) > 1 for run, _ in drawn)
    for key, title in (PLAIN_CURVES | ({"train/resolution": "Training resolution"} if resized else {})).items():
        if any(len(run.curve(key)[0]) > 1 for run, _ in drawn):
            with _axes("epoch") as axes:
                for run, colour in drawn:
                    epochs, values = map(_thinned, run.curve(key))
                    _line(axes, epochs, values, colour, "-")
                if key != "train/loss":
                    axes.set_ylim(0, 1.05 * axes.dataLim.y1 or 1)
                is_long = any(len(run.curve(key)[0]) > MOST_POINTS for run, _ in drawn)
                charts.append(Chart(title, _address(axes), "Each point is a mean of several rows." * is_long))
    return charts


def accuracy_by_class(top1: Sequence[float], colour: str) -> Chart:
    with _axes("classes, worst first", height=3.1) as axes:
        axes.stairs(top1, np.arange(len(top1) + 1), fill=True, color=colour, alpha=0.8)
        axes.axhline(float(np.mean(top1)), color="#111827", linestyle=":", linewidth=1.2)
        axes.set(xlim=(0, len(top1)), ylim=(0, 100))
        return Chart("Top-1 of each class", _address(axes), "Dotted: their mean")


def _accuracy(drawn: list[tuple[StoredRun, str]]) -> Chart:
    metrics = {run.metric for run, _ in drawn}
    metric = metrics.pop() if len(metrics) == 1 else "top1"
    splits = sorted({str(row.get("val/split")) for run, _ in drawn if (row := run.last_validation)})
    keys = {}
    with _axes("epoch") as axes:
        for run, colour in drawn:
            _line(axes, *run.curve(f"val/{metric}"), colour, "-")
            if (average := run.curve(f"val/ema_{metric}"))[0]:
                _line(axes, *average, colour, "--")
                keys["ema"] = "Solid: raw. Dashed: averaged."
            if metric in run.published.scores and "train" not in splits:
                axes.axhline(run.published.scores[metric], color=colour, linestyle=":", linewidth=1.4)
                keys["published"] = "Dotted: published."
        low, high = axes.get_ylim()
        margin = (high - low) / 40
        axes.set(xlim=(0, None), ylim=(max(low, -margin), min(high, 100 + margin)))
        where = " or ".join("training" if split == "train" else split for split in splits)
        return Chart(f"{METRICS[metric]} on {where} images", _address(axes), " ".join(keys.values()))


def _thinned(values: list[float]) -> list[float]:
    """Thousands of noisy rows would draw a solid block."""
    return [float(part.mean()) for part in np.array_split(values, min(len(values), MOST_POINTS))] if values else []


def _line(axes: Axes, x: list[float], y: list[float], colour: str, style: Literal["-", "--"]) -> None:
    marker = "o" if len(x) <= MOST_MARKED_POINTS else ""
    axes.plot(x, y, color=colour, linestyle=style, linewidth=1.5, marker=marker, markersize=3)


@contextmanager
def _axes(label: str, height: float = 2.3) -> Iterator[Axes]:
    with matplotlib.style.context(_STYLE, after_reset=True):
        axes = Figure(figsize=(3.8, height)).add_axes((0.15, 0.4 / height, 0.8, 1 - 0.5 / height))
        axes.set_xlabel(label)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.6g}"))
        yield axes


def _address(axes: Axes) -> str:
    file = io.BytesIO()
    axes.figure.savefig(file, format="svg", transparent=True, metadata={"Date": None})  # type: ignore[union-attr]
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
