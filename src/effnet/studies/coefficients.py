"""`effnet search coefficients`: the paper's grid at phi = 1, then the winner's family for rising phi."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

from effnet.config.model import Model
from effnet.errors import InputError
from effnet.models.cost import total_cost
from effnet.scaling import IMAGENET_CLASSES, PAPER_COEFFICIENTS, Variant
from effnet.studies.bases import Base
from effnet.studies.findings import ERROR_BARS, SCORE_COLUMNS, Findings, repeats, score_cells, scores_of
from effnet.studies.lab import Lab
from effnet.studies.noise import best_of, mean_and_error, verdict, within_noise_of_best
from effnet.studies.plots import Line, Panel, Point
from effnet.studies.recipe_file import with_family_dropout, write_recipe
from effnet.studies.request import Request
from effnet.studies.task import Task, announce_cost

Coefficients = tuple[float, float, float]

DOUBLING, TOLERANCE = 2, 0.1
STEPS = {"small": 0.1, "paper": 0.05}
SEEDS = 3
FAMILY = range(1, 8)
BASE = "base"


def grid(step: float) -> Iterator[Coefficients]:
    """The paper's own, then all multiples of `step` from 1 up that about double the cost, the nearest first."""
    yield PAPER_COEFFICIENTS
    values = [round(1 + number * step, 4) for number in range(math.ceil((DOUBLING + TOLERANCE - 1) / step) + 1)]
    near = [each for each in product(values, values, values) if _miss(each) <= TOLERANCE + 1e-9]
    yield from sorted(set(near) - {PAPER_COEFFICIENTS}, key=lambda each: (_miss(each), each))


def candidates(task: Task, base: Variant, step: float) -> dict[str, list[Coefficients]]:
    """Coefficients that give `task` the same network, under the name of the first of them."""
    merged: dict[Any, list[Coefficients]] = {}
    for coefficients in grid(step):
        trained = task.run_of(Model.of(base.compound(1, coefficients))).model.variant
        assert trained is not None
        merged.setdefault((trained.spec, trained.resolution), []).append(coefficients)
    return {"a{:g}-b{:g}-g{:g}".format(*same[0]): same for same in merged.values()}


def search_coefficients(request: Request, base: Base, step: float | None) -> dict[str, Any]:
    task = Task(*request.search_settings("coefficients"))
    tried = candidates(task, base.variant, step or STEPS[request.size])
    networks = {BASE: base.variant} | {name: base.variant.compound(1, same[0]) for name, same in tried.items()}
    seeds = request.seeds or SEEDS
    runs = {
        repeats(name, seeds)[repeat]: task.run_of(Model.of(network), repeat)
        for repeat in range(seeds)
        for name, network in networks.items()
    }
    lab = Lab("coefficients", request, [task], keep_weights=False)
    cost = announce_cost([(task, run) for run in runs.values()])
    if request.dry_run:
        return {"cost": cost}
    lab.open({"kind": "coefficients", "base": Model.of(base.variant).model_dump(mode="json")})
    board = lab.board("runs", list(runs))
    lab.run([board], lambda name, attempt: attempt.train(runs[name]))

    trials = board.settled()
    scores = {name: scores_of(trials, repeats(name, seeds)) for name in networks}
    if not (contest := {name: scores[name] for name in tried if scores[name]}):
        raise InputError(f"Every candidate failed. Their logs are in {lab.folder_of('')}.")
    winner = best_of(contest)
    findings = Findings(lab, "coefficients", f"Scaling coefficients for {base.name}")
    findings.notes.append(f"{sum(map(len, tried.values()))} candidates round to {len(tried)} different networks.")
    findings.notes.append(verdict(contest))
    findings.note_failures(trials)
    macs = {name: task.cost_of(runs[repeats(name, 1)[0]]).macs for name in networks}
    ranked = sorted(contest, key=lambda name: -mean_and_error(contest[name])[0])
    rows = [
        [*tried[name][0], len(tried[name]), round(macs[name] / macs[BASE], 2), *score_cells(scores[name])]
        for name in ranked
    ]
    columns = ["alpha (depth)", "beta (width)", "gamma (resolution)", "Merged", "Real cost", *SCORE_COLUMNS]
    findings.table(
        "Step 1: the grid at phi = 1, and last the base", columns, [*rows, [1, 1, 1, 1, 1, *score_cells(scores[BASE])]]
    )
    findings.plot(
        "coefficients.png", f"Each candidate against each coefficient. {ERROR_BARS}", [_panels(task, tried, contest)]
    )
    family = _write_family(findings, lab, base, tried[winner][0])
    close = within_noise_of_best(contest)
    within_noise = None if close is None else [tried[name][0] for name in close]
    return findings.publish(coefficients=tried[winner][0], within_noise=within_noise, family=family, cost=cost)


def _miss(coefficients: Coefficients) -> float:
    alpha, beta, gamma = coefficients
    return abs(alpha * beta**2 * gamma**2 - DOUBLING)


def _panels(task: Task, tried: dict[str, list[Coefficients]], scores: dict[str, list[float]]) -> list[Panel]:
    def group(name: str) -> str:
        return (
            "The paper's" if tried[name][0] == PAPER_COEFFICIENTS else "Best" if name == best_of(scores) else "Others"
        )

    def lines(axis: int) -> list[Line]:
        points: dict[str, list[Point]] = {"Others": [], "Best": [], "The paper's": []}
        for name, own in scores.items():
            points[group(name)].append(Point(tried[name][0][axis], *mean_and_error(own)))
        return [Line(name, some, joined=False) for name, some in points.items() if some]

    labels = ("alpha (depth)", "beta (width)", "gamma (resolution)")
    y_label = f"{task.metric} on {task.data_name} (%)"
    return [Panel("", label, y_label, lines(axis), x_is_cost=False) for axis, label in enumerate(labels)]


def _write_family(findings: Findings, lab: Lab, base: Base, coefficients: Coefficients) -> list[str]:
    rows, files = [], []
    for phi in FAMILY:
        network = with_family_dropout(base.variant, base.variant.compound(phi, coefficients))
        path = lab.folder / "family" / f"phi-{phi}.yaml"
        try:
            write_recipe(
                path, base.recipe, network, "Scaled by {:g}, {:g} and {:g} to phi = {}".format(*coefficients, phi)
            )
        except (InputError, ValueError) as error:  # Beyond the largest network, or edited by the user.
            findings.notes.append(f"No recipe was written for phi = {phi}: {error}")
            continue
        cost = total_cost(network.spec, network.resolution, IMAGENET_CLASSES)
        rows.append([f"family/{path.name}", phi, network.depth, network.width, network.resolution, *cost])
        files.append(str(path))
    columns = ["Recipe", "phi", "Depth", "Width", "Side", "Parameters", "MACs"]
    findings.table("Step 2: the family, at full size with 1,000 classes", columns, rows)
    return files
