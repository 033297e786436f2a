"""A study's scores beside the paper's, as plots, tables and activation maps."""

from collections.abc import Mapping

import numpy as np
from optuna.trial import FrozenTrial

from effnet.config.study import Published, Study
from effnet.inference import cam_figure
from effnet.models.load import load_classifier
from effnet.studies.entry import Entry
from effnet.studies.findings import ERROR_BARS, SCORE_COLUMNS, Findings, repeats, score_cells, scores_of
from effnet.studies.lab import Lab
from effnet.studies.noise import mean_and_error, verdict
from effnet.studies.plots import Line, Panel, Point
from effnet.training.run.folder import RunFolder

AXES = {"macs": "Multiply-adds", "params": "Parameters"}

Scores = Mapping[str, list[float]]
Groups = Mapping[tuple[str, str], list[Entry]]
"""By data set and panel."""


def study_findings(
    study: Study, lab: Lab, entries: list[Entry], trials: Mapping[str, FrozenTrial], seeds: int
) -> Findings:
    scores = {each.name: scores_of(trials, repeats(each.name, seeds)) for each in entries}
    scored = [each for each in entries if scores[each.name]]
    groups: dict[tuple[str, str], list[Entry]] = {}
    for each in scored:
        groups.setdefault((each.task.data_name, each.series.panel), []).append(each)
    on_our_data = [series for series in study.published if series.dataset in {data for data, _ in groups}]
    published = on_our_data or list(study.published)

    findings = Findings(lab, "study", study.title or study.name)
    findings.note_failures(trials)
    findings.notes += [f"{_title(*key)}: {_verdict(group, scores)}" for key, group in groups.items()]
    for axis in study.against:
        ours = [_our_panel(_title(*key), group, scores, axis, study.labels) for key, group in groups.items()]
        theirs = _published_panels(published, axis, study.labels)
        source = f" Published: {study.source}." if theirs and study.source else ""
        caption = f"Accuracy against {AXES[axis].lower()}. {ERROR_BARS}{source}"
        findings.plot(f"{axis}.png", caption, [ours + theirs] if len(ours + theirs) <= 2 else [ours, theirs])
    _tabulate(findings, groups, scores, published)
    if study.maps:
        _draw_maps(findings, lab, scored, study.maps)
    return findings


def _title(data: str, panel: str) -> str:
    return f"{data}, {panel}" if panel else data


def _verdict(group: list[Entry], scores: Scores) -> str:
    """Among the points of one series, or among the largest networks of several."""
    last = {each.series.name: each for each in group}
    if len(last) == 1:
        return verdict({each.label: scores[each.name] for each in group})
    return verdict({f"{series} ({each.label})": scores[each.name] for series, each in last.items()})


def _our_panel(title: str, group: list[Entry], scores: Scores, axis: str, labels: bool) -> Panel:
    lines: dict[str, list[Point]] = {}
    for each in group:
        point = Point(getattr(each.cost, axis), *mean_and_error(scores[each.name]), each.label if labels else "")
        lines.setdefault(each.series.name, []).append(point)
    drawn = [Line(name, sorted(points, key=lambda point: point.x)) for name, points in lines.items()]
    task = group[0].task
    return Panel(f"Ours: {title}", AXES[axis], f"{task.metric} (%)", drawn, y_scale=f"Ours: {task.data_name}")


def _published_panels(published: list[Published], axis: str, labels: bool) -> list[Panel]:
    panels: dict[tuple[str, str], list[Line]] = {}
    for series in published:
        placed = [(p, (p.gmacs or 0) * 1e9 if axis == "macs" else (p.million_params or 0) * 1e6) for p in series.points]
        if points := [Point(x, point.score, None, point.label if labels else "") for point, x in placed if x]:
            panels.setdefault((series.dataset, series.panel), []).append(Line(series.name, points, series.line))
    return [
        Panel(f"Published: {_title(data, panel)}", AXES[axis], "Accuracy (%)", lines, y_scale=f"Published: {data}")
        for (data, panel), lines in panels.items()
    ]


def _tabulate(findings: Findings, groups: Groups, scores: Scores, published: list[Published]) -> None:
    theirs = {(series.dataset, series.panel, point.label): point for series in published for point in series.points}
    sets = {series.dataset for series in published}
    only = next(iter(sets)) if len(sets) == 1 else None
    rows = []
    for (data, panel), group in groups.items():
        for entry in {each.name: each for each in group}.values():
            point = theirs.pop((only or data, panel, entry.label), None)
            ours = [entry.label, entry.run(0).model.resolution, *entry.cost, *score_cells(scores[entry.name])]
            rows.append([_title(data, panel), *ours, *(point[1:3] if point else (None, None))])
    columns = ["On", "Network", "Side", "Parameters", "MACs", *SCORE_COLUMNS]
    columns += [f"Published on {only}" if only else "Published", "Published GMACs"]
    findings.table("Ours, beside what was published at full size" if published else "Results", columns, rows)
    if others := [[_title(data, panel), *point] for (data, panel, _), point in theirs.items()]:
        findings.table("Other published points", ["On", "Network", "Accuracy", "GMACs", "Million parameters"], others)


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
