"""What an architecture search found: its accuracy-cost front, its winner, and how random search did."""

import statistics
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from effnet.errors import EffnetError, InputError
from effnet.scaling import Variant
from effnet.studies.findings import ERROR_BARS, Findings
from effnet.studies.lab import Lab
from effnet.studies.noise import best_of, mean_and_error, verdict
from effnet.studies.plots import Line, Panel, Point
from effnet.studies.recipe_file import require_replaceable, write_recipe
from effnet.studies.reward import Target
from effnet.studies.space import network_of

Trials = Mapping[str, FrozenTrial]


class Sampler(NamedTuple):
    title: str
    kind: Callable[..., optuna.samplers.BaseSampler]


SAMPLERS = {
    "tpe": Sampler("TPE", optuna.samplers.TPESampler),
    "random": Sampler("Random", optuna.samplers.RandomSampler),
}
BASE_RECIPE = "imagenet/b0"


def front(points: Mapping[str, tuple[float, float]]) -> list[str]:
    """Those (cost, accuracy) points that no other beats on both, the cheapest first."""
    kept: list[str] = []
    for name in sorted(points, key=lambda name: (points[name][0], -points[name][1])):
        if not kept or points[name][1] > points[kept[-1]][1]:
            kept.append(name)
    return kept


def publish_search(
    lab: Lab, searched: Mapping[str, Trials], finalists: Mapping[str, Variant], final: Trials, target: Target, cost: Any
) -> dict[str, Any]:
    findings = Findings(lab, "architecture", "Architecture search")
    everything = {name: trial for trials in searched.values() for name, trial in trials.items()}
    points = {name: _point(trial) for name, trial in _complete(everything).items()}
    reruns = {name: [t for run, t in _complete(final).items() if run.startswith(f"{name}-seed")] for name in finalists}
    rewards = {name: [trial.values[0] for trial in trials] for name, trials in reruns.items() if trials}
    if not (found := {name: own for name, own in rewards.items() if name in everything}):
        raise EffnetError(f"The winners failed on new seeds. Their logs are in {lab.folder_of('')}.")
    winner = best_of(found)
    findings.notes += [target.description(), f"By reward on new seeds: {verdict(rewards)}"]
    if best_of(rewards) != winner:
        findings.notes.append("No searched network beat B0. best.yaml is only the best of those searched.")
    findings.notes.append("Costs are those of the full-size networks at 224 px. Accuracy is on the proxy task.")
    findings.note_failures({**everything, **final})

    unit = "Latency (s)" if target.is_latency else "Multiply-adds"
    best = front(points)
    files = {f"front/{name}.yaml": name for name in best} | {"best.yaml": winner}
    for earlier in lab.folder.glob("front/*.yaml"):
        with suppress(InputError):  # The user's edits stay.
            require_replaceable(earlier)
            earlier.unlink(missing_ok=True)
    for file, name in files.items():
        try:
            write_recipe(lab.folder / file, BASE_RECIPE, network_of(everything[name].params), f"Searched: {name}")
        except InputError as error:
            findings.notes.append(str(error))
    rows = [[f"front/{name}.yaml", *map(_short, (*points[name], everything[name].values[0]))] for name in best]
    findings.table("The accuracy-cost front, on one seed", ["Recipe", unit, "Accuracy", "Reward"], rows)
    findings.table("The samplers", ["Sampler", "Trials", "Pruned", "Steps trained", "Best reward"], _spent(searched))
    again = {name: _rerun_point(reruns[name], name) for name in rewards}
    rows = [[name, *map(_short, (*again[name][:3], *mean_and_error(rewards[name])))] for name in rewards]
    columns = ["Network", unit, "Accuracy", "Standard error", "Reward", "Standard error"]
    findings.table(f"The winners and B0 on new seeds. best.yaml is {winner}", columns, rows)

    lines = [
        Line(SAMPLERS[arm].title, [Point(*points[n]) for n in _complete(own)], False) for arm, own in searched.items()
    ]
    lines += [Line("Front", [Point(*points[name]) for name in best]), Line("New seeds", list(again.values()), False)]
    task = lab.tasks[0]
    scatter = Panel("Trials that were not pruned", unit, f"{task.metric} on {task.data_name} (%)", lines)
    progress = Panel("Best so far", "Trials", "Reward", [_best_so_far(*each) for each in searched.items()], False)
    findings.plot(
        "architecture.png", f"The front, and the samplers at equal trials. {ERROR_BARS}", [[scatter, progress]]
    )
    front_points = [{"name": name, "cost": points[name][0], "accuracy": points[name][1]} for name in best]
    return findings.publish(best=str(lab.folder / "best.yaml"), winner=winner, front=front_points, cost=cost)


def _complete(trials: Trials) -> dict[str, FrozenTrial]:
    return {name: trial for name, trial in trials.items() if trial.state == TrialState.COMPLETE}


def _point(trial: FrozenTrial) -> tuple[float, float]:
    return trial.user_attrs["cost"], trial.user_attrs["result"]["score"]


def _rerun_point(trials: list[FrozenTrial], label: str) -> Point:
    costs, scores = zip(*map(_point, trials), strict=True)
    return Point(statistics.median_low(costs), *mean_and_error(scores), label)


def _short(value: float | None) -> float | None:
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _spent(searched: Mapping[str, Trials]) -> list[list[Any]]:
    def steps(trial: FrozenTrial) -> int:
        return int(trial.user_attrs.get("result", {}).get("steps") or trial.last_step or 0)

    return [
        [
            SAMPLERS[arm].title,
            len(trials),
            sum(trial.state == TrialState.PRUNED for trial in trials.values()),
            sum(map(steps, trials.values())),
            _short(max(trial.values[0] for trial in _complete(trials).values())),
        ]
        for arm, trials in searched.items()
    ]


def _best_so_far(arm: str, trials: Trials) -> Line:
    points: list[Point] = []
    for count, trial in enumerate(trials.values(), 1):
        rewards = [point.y for point in points[-1:]] + (trial.values if trial.state == TrialState.COMPLETE else [])
        if rewards:
            points.append(Point(count, max(rewards)))
    return Line(SAMPLERS[arm].title, points)
