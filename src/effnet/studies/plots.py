"""Panels of points with error bars, as PNG for pages and PDF for papers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator
from matplotlib.transforms import Bbox

from effnet.data.wording import printable
from effnet.files import atomic_write

# Okabe and Ito's colours, which stay apart for colour-blind readers. The markers do so in print.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9")
MARKERS = "os^Dv<"
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "text.parse_math": False,  # Users' names stay text.
    "pdf.fonttype": 42,
}
MOST_COLUMNS = 4
_LABEL_PLACES = ((1, 0), (-1, 0), (1, -1), (-1, 1), (1, 1), (-1, -1), (0, -1), (0, 1), (0, -3), (0, 3))
"""Steps right and up from a point. The last two clear an error bar."""


class Point(NamedTuple):
    x: float
    y: float
    error: float | None = None
    label: str = ""


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[Point]
    joined: bool = True


@dataclass(frozen=True)
class Panel:
    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    x_is_cost: bool = True
    y_scale: str | None = None
    """Panels that name the same one have the same range."""


def draw(rows: Sequence[Sequence[Panel]], path: Path) -> None:
    """Writes `path` and a PDF beside it. Lines of one name look the same in all panels."""
    rows = [row[start : start + MOST_COLUMNS] for row in rows for start in range(0, len(row), MOST_COLUMNS)]
    names = dict.fromkeys(line.name for row in rows for panel in row for line in panel.lines)
    looks = dict(zip(names, cycle(zip(COLOURS, MARKERS, strict=True)), strict=False))
    columns = max(map(len, rows))
    width, height = (4.8, 3.7) if columns <= 2 else (3.6, 3.0)
    with rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(width * columns, height * len(rows)), dpi=130, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        drawn: list[tuple[Axes, Panel]] = []
        for number, row in enumerate(rows):
            for column, panel in enumerate(row):
                alike = next((axes for axes, other in drawn if panel.y_scale and panel.y_scale == other.y_scale), None)
                axes = figure.add_subplot(len(rows), columns, number * columns + column + 1, sharey=alike)
                _draw_panel(axes, panel, looks)
                drawn.append((axes, panel))
        handles = {line.get_label(): line for axes, _ in drawn for line in axes.get_legend_handles_labels()[0]}
        if len(handles) > 1:  # Inside a panel, its markers would pass for points.
            figure.legend(handles=handles.values(), loc="outside lower center", ncols=min(len(handles), 2 * columns))
        canvas.draw()
        figure.set_layout_engine("none")  # Labels are placed for this layout.
        for axes, panel in drawn:
            _label_points(axes, panel)
        for target in (path, path.with_suffix(".pdf")):
            with atomic_write(target) as file:
                figure.savefig(file, format=target.suffix[1:])


def _draw_panel(axes: Axes, panel: Panel, looks: dict[str, tuple[str, str]]) -> None:
    for line in panel.lines:
        colour, marker = looks[line.name]
        xs, ys = [point.x for point in line.points], [point.y for point in line.points]
        errors = [point.error or math.nan for point in line.points]
        axes.plot(xs, ys, marker=marker, markersize=4, color=colour, lw=1.3 * line.joined, label=printable(line.name))
        axes.errorbar(xs, ys, errors, fmt="none", ecolor=colour, elinewidth=0.9, capsize=2)
    axes.set(title=printable(panel.title), xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.x_is_cost:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.minorticks_off()
    axes.margins(0.12)
    low, high = axes.get_xlim()
    if panel.x_is_cost and high > 4 * low:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(color="0.9", linewidth=0.6)


def _label_points(axes: Axes, panel: Panel) -> None:
    """A label goes where it covers nothing and its own point is the nearest, or is left to the table."""
    points = list(dict.fromkeys(point for line in panel.lines for point in line.points))
    centres = axes.transData.transform([point[:2] for point in points])
    taken = [Bbox([centre - 4, centre + 4]) for centre in centres]
    drawn: list[Any] = axes.get_legend_handles_labels()[0]
    paths = [axes.transData.transform_path(line.get_path()) for line in drawn if line.get_linewidth()]
    for number, point in enumerate(points):
        for right, up in _LABEL_PLACES if point.label else ():
            where: dict[str, Any] = {"xytext": (5 * right, 4 * up), "textcoords": "offset points"}
            where |= {"ha": ("center", "left", "right")[right], "va": ("center", "bottom", "top")[np.sign(up)]}
            text = axes.annotate(printable(point.label), point[:2], fontsize=7, color="0.25", **where)
            box = text.get_window_extent()
            covers = box.count_overlaps(taken) or any(path.intersects_bbox(box, filled=False) for path in paths)
            distances = np.linalg.norm(centres - centres.clip(box.min, box.max), axis=1)
            inside = axes.bbox.x0 <= box.x0 and box.x1 <= axes.bbox.x1 + 4
            if inside and not covers and distances[number] == distances.min():
                taken.append(box)
                break
            text.remove()
