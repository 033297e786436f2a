"""`effnet study`: trains each network of a study, and sets the scores beside the paper's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import ValidationError

from effnet.config.load import parse_assignments
from effnet.config.model import Model
from effnet.config.recipe import Recipe
from effnet.config.study import Network, Series, Study
from effnet.errors import InputError
from effnet.inference import cam_figure
from effnet.models.cost import Cost
from effnet.models.load import load_classifier
from effnet.scaling import SCALABLE
from effnet.studies.findings import ERROR_BARS, SCORE_COLUMNS, Findings, repeats, score_cells, scores_of
from effnet.studies.lab import Lab
from effnet.studies.noise import mean_and_error, verdict
from effnet.studies.plots import Line, Panel, Point
from effnet.studies.request import Request
from effnet.studies.task import FULL_SIDE, Task, announce_cost
from effnet.training.run.folder import RunFolder

AXES = {"macs": "Multiply-adds", "params": "Parameters"}
MOST_RUNS = 10_000


@dataclass(frozen=True)
class Entry:
    """One network of one series, on one data set."""

    task: Task
    series: Series
    network: Network
    panel: str
    prefix: str

    @property
    def label(self) -> str:
        changes = [f"{axis}={by:g}" for axis, by in zip("dwr", self.network[1:], strict=True) if by != 1]
        return " ".join(changes) or (self.network.model.upper() if len(self.network.model) == 2 else self.network.model)

    @property
    def name(self) -> str:
        """Series that share a network share its runs."""
        return self.prefix + "{}-d{:g}-w{:g}-r{:g}".format(*self.network)

    @cached_property
    def cost(self) -> Cost:
        return self.task.cost_of(self.run(0))

    def run(self, repeat: int) -> Recipe:
        name, depth, width, resolution = self.network
        named = SCALABLE.get(name)
        sizes: dict[str, float] = {}
        if (depth, width) != (1, 1):
            sizes = {"depth": depth * (named.depth if named else 1), "width": width * (named.width if named else 1)}
        if resolution != 1:
            sizes["resolution"] = round(resolution * (named.resolution if named else FULL_SIDE))
        try:
            return self.task.run_of(Model.model_validate({"name": name, **sizes}), repeat)
        except ValidationError as error:
            raise InputError(f"The series '{self.series.name}', at {self.label}: {error.errors()[0]['msg']}") from None


def run_study(study: Study, request: Request) -> dict[str, Any]:
    size = getattr(study, request.size)
    sources = size.datasets if request.data is None and size.datasets else [request.data]
    tasks = [Task(size.recipe, request, source, parse_assignments(size.settings)) for source in sources]
    several = len(tasks) > 1
    entries = [
        Entry(task, series, network, *((task.data_name, f"{source}-") if several else (series.panel, "")))
        for task, source in zip(tasks, sources, strict=True)
        for series in study.series
        for network in series.networks[: size.points]
    ]
    seeds = request.seeds or size.seeds
    if not 0 < len(entries) * seeds <= MOST_RUNS:
        raise InputError(f"{study.name} comes to {len(entries) * seeds:,} runs. A study has from 1 to {MOST_RUNS:,}.")
    # Seed by seed, so that a study that is cut short has all its networks.
    runs = {repeats(each.name, seeds)[n]: (each.task, each.run(n)) for n in range(seeds) for each in entries}
    lab = Lab(study.name, request, tasks, keep_weights=True)
    cost = announce_cost(list(runs.values()))
    if request.dry_run:
        return {"cost": cost}
    lab.open({"kind": "study"})
    board = lab.board("runs", list(runs))
    lab.run([board], lambda name, attempt: attempt.train(runs[name][1]))

    trials = board.settled()
    scores = {each.name: scores_of(trials, repeats(each.name, seeds)) for each in entries}
    findings = Findings(lab, "study", study.title or study.name)
    findings.note_failures(trials)
    scored = [each for each in entries if scores[each.name]]
    for panel in dict.fromkeys(each.panel for each in scored):
        names = {each.name: _in_words(each, scored) for each in scored if each.panel == panel}
        findings.notes.append(f"{panel}: " * bool(panel) + verdict({names[key]: scores[key] for key in names}))
    for axis in study.against:
        ours, theirs = _our_panels(study, scored, scores, axis), _published_panels(study, tasks, axis)
        caption = f"Accuracy against {AXES[axis].lower()}. {ERROR_BARS}" + f" Published: {study.source}." * bool(theirs)
        findings.plot(f"{axis}.png", caption, [ours + theirs] if len(ours + theirs) <= 2 else [ours, theirs])
    _tabulate(findings, study, entries, scores)
    if study.maps:
        _draw_maps(findings, lab, scored, study.maps)
    return findings.publish(cost=cost)


def _in_words(entry: Entry, entries: list[Entry]) -> str:
    """A label alone can stand for networks of several bases."""
    is_shared = any(
        each.label == entry.label and each.name != entry.name for each in entries if each.panel == entry.panel
    )
    return f"{entry.network.model} {entry.label}" if is_shared else entry.label


def _our_panels(study: Study, entries: list[Entry], scores: dict[str, list[float]], axis: str) -> list[Panel]:
    panels: dict[tuple[str, Task], dict[str, list[Point]]] = {}
    for each in entries:
        point = Point(getattr(each.cost, axis), *mean_and_error(scores[each.name]), each.label * study.labels)
        panels.setdefault((each.panel, each.task), {}).setdefault(each.series.name, []).append(point)
    return [
        Panel(
            ", ".join(dict.fromkeys(filter(None, [f"Ours on {task.data_name}", panel != task.data_name and panel]))),
            AXES[axis],
            f"{task.metric} (%)",
            [Line(name, points) for name, points in lines.items()],
        )
        for (panel, task), lines in panels.items()
    ]


def _published_panels(study: Study, tasks: list[Task], axis: str) -> list[Panel]:
    panels: dict[str, list[Line]] = {}
    for series in study.published:
        costs = [(p, p.gmacs and p.gmacs * 1e9, p.million_params and p.million_params * 1e6) for p in series.points]
        placed = [(point, macs if axis == "macs" else params) for point, macs, params in costs]
        points = [Point(x, point.score, None, point.label * study.labels) for point, x in placed if x]
        panels.setdefault(series.panel, []).append(Line(series.name, points, series.line))
    on_own_data = {task.data_name: panels[task.data_name] for task in tasks if task.data_name in panels}
    return [
        Panel(
            f"Published on {panel}" if study.paper.datasets else f"Published on ImageNet{panel and ', '}{panel}",
            AXES[axis],
            "Accuracy (%)",
            lines,
        )
        for panel, lines in (on_own_data or panels).items()
    ]


def _tabulate(findings: Findings, study: Study, entries: list[Entry], scores: dict[str, list[float]]) -> None:
    published = {(series.panel, point.label): point for series in study.published for point in series.points}
    rows = []
    for entry in {(each.panel, each.name): each for each in entries}.values():
        theirs = published.pop((entry.panel or entry.task.data_name * bool(study.paper.datasets), entry.label), None)
        side = entry.run(0).model.resolution
        ours = [entry.panel, entry.label, side, *entry.cost, *score_cells(scores[entry.name])]
        rows.append([*ours, *([theirs.score, theirs.gmacs] if theirs else [None, None])])
    columns = ["Group", "Network", "Side", "Parameters", "MACs", *SCORE_COLUMNS, "Published", "Published GMACs"]
    findings.table("Ours, beside what the paper found at full size", columns, rows)
    if published:
        others = [[panel, *point] for (panel, _), point in published.items()]
        findings.table(
            "Other published points", ["Group", "Network", "Accuracy", "GMACs", "Million parameters"], others
        )


def _draw_maps(findings: Findings, lab: Lab, entries: list[Entry], count: int) -> None:
    shown = {each.name: each for each in [entries[0], *{each.series: each for each in entries}.values()]}
    folders = {each.label: RunFolder(lab.folder_of(repeats(name, 1)[0])).model for name, each in shown.items()}
    if not all(folder.is_dir() for folder in folders.values()):
        findings.notes.append("There are no activation maps: some of their models are not in this folder.")
        return
    split = entries[0].task.plan.roles.reported.split
    rows = np.random.default_rng(0).choice(len(split), min(count, len(split)), replace=False)
    models = [(label, load_classifier(folder)) for label, folder in folders.items()]
    cam_figure.draw(models, [split.image(row) for row in rows.tolist()], None, lab.folder / "maps.png")
    findings.figure("maps.png", "Class activation maps of each model's most probable class, on random scored images.")
