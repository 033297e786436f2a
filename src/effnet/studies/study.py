"""`effnet study`: trains each network of a study."""

from collections import Counter
from typing import Any

from effnet.config.study import Study
from effnet.errors import InputError
from effnet.studies.entry import Entry
from effnet.studies.findings import repeats
from effnet.studies.lab import Lab
from effnet.studies.request import Request
from effnet.studies.study_findings import study_findings
from effnet.studies.task import Task, announce_cost

MOST_RUNS = 10_000


def run_study(study: Study, request: Request) -> dict[str, Any]:
    size = getattr(study, request.size)
    tasks = {source: Task(*settings) for source, settings in request.study_settings(study).items()}
    models = {(series.panel, network.model) for series in study.series for network in series.networks}
    models_in = Counter(panel for panel, _ in models)
    entries = [
        Entry(task, series, network, f"{source}-" if len(tasks) > 1 else "", models_in[series.panel] > 1)
        for source, task in tasks.items()
        for series in study.series
        for network in series.networks[: size.points]
    ]
    seeds = request.seeds or size.seeds
    if len(entries) * seeds > MOST_RUNS:
        raise InputError(f"{study.name} comes to {len(entries) * seeds:,} runs. A study has up to {MOST_RUNS:,}.")
    # Seed by seed, so that a study that is cut short has all its networks.
    runs = {repeats(each.name, seeds)[n]: (each.task, each.run(n)) for n in range(seeds) for each in entries}
    lab = Lab(study.name, request, list(tasks.values()), keep_weights=True)
    cost = announce_cost(list(runs.values()))
    if request.dry_run:
        return {"cost": cost}
    lab.open({"kind": "study"})
    board = lab.board("runs", list(runs))
    lab.run([board], lambda name, attempt: attempt.train(runs[name][1]))
    return study_findings(study, lab, entries, board.settled(), seeds).publish(cost=cost)
