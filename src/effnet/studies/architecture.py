"""`effnet search architecture`: Optuna's TPE sampler beside random search, then their winners again on new seeds."""

import zlib
from functools import partial
from typing import Any

import optuna
from optuna.pruners import MedianPruner
from optuna.trial import FrozenTrial, TrialState

from effnet.config.model import Model
from effnet.errors import EffnetError
from effnet.machine.console import say
from effnet.models.build import variant_card
from effnet.models.cost import total_cost
from effnet.scaling import VARIANTS, Variant
from effnet.studies.architecture_findings import SAMPLERS, publish_search
from effnet.studies.attempt import Attempt
from effnet.studies.findings import repeats
from effnet.studies.lab import Lab
from effnet.studies.request import Request
from effnet.studies.reward import Target
from effnet.studies.space import draw_network, network_of
from effnet.studies.task import Task, announce_cost
from effnet.studies.trial import time_network

TRIALS = {"small": 30, "paper": 1000}
SEEDS = 3
TRIALS_BEFORE_PRUNING = 5


def search_architecture(request: Request, target: Target, trials: int | None, *, compare: bool) -> dict[str, Any]:
    task = Task(*request.search_settings("architecture"))
    trials, seeds = trials or TRIALS[request.size], request.seeds or SEEDS
    arms = list(SAMPLERS)[: 2 if compare else 1]
    lab = Lab("architecture", request, [task], keep_weights=False)
    typical = (task, task.run_of(Model.of(VARIANTS["b0"])))
    cost = announce_cost([typical] * (len(arms) * (trials + seeds) + seeds), " if each were B0 and none were pruned")
    say(target.description())
    if request.dry_run:
        return {"cost": cost}
    lab.open({"kind": "architecture", "target": target.value, "is_latency": target.is_latency})

    def try_drawn(_name: str, attempt: Attempt) -> float:
        return _reward(draw_network(attempt.trial.suggest_categorical), attempt, task, target, repeat=0)

    pruner = MedianPruner(n_startup_trials=TRIALS_BEFORE_PRUNING)
    sampler = partial(_sampler, task.recipe.seed)
    boards = {
        arm: lab.board(arm, [f"{arm}-{n:04}" for n in range(trials)], sampler=sampler, pruner=pruner) for arm in arms
    }
    lab.run(list(boards.values()), try_drawn)
    searched = {arm: board.settled() for arm, board in boards.items()}

    # The best of many noisy scores is too high, so the winners start afresh.
    finalists = {"b0": VARIANTS["b0"]} | dict(_winner(arm, tried) for arm, tried in searched.items())
    reruns = {run: (finalists[name], n) for name in finalists for n, run in enumerate(repeats(name, seeds), 1)}
    final = lab.board("final", list(reruns))
    lab.run([final], lambda name, attempt: _reward(reruns[name][0], attempt, task, target, repeat=reruns[name][1]))
    return publish_search(lab, searched, finalists, final.settled(), target, cost)


def _sampler(seed: int, name: str) -> optuna.samplers.BaseSampler:
    return SAMPLERS[name.partition("-")[0]].kind(seed=zlib.crc32(f"{seed} {name}".encode()))


def _reward(network: Variant, attempt: Attempt, task: Task, target: Target, repeat: int) -> float:
    """The cost is the full-size network's, and the accuracy that of its run on the proxy task."""
    run, trial = task.run_of(Model.of(network), repeat), attempt.trial
    cost: float = total_cost(network.spec, network.resolution, len(task.index.classes)).macs
    if target.is_latency:
        cost = attempt.in_child(partial(time_network, attempt.job(run), variant_card(network, task.index.classes)))
    trial.set_user_attr("cost", cost)

    def give_up(step: int, top1: float) -> bool:
        trial.report(target.reward(top1, cost), step)
        return trial.should_prune()

    return target.reward(attempt.train(run, None if repeat else give_up), cost)


def _winner(arm: str, trials: dict[str, FrozenTrial]) -> tuple[str, Variant]:
    if not (complete := {name: trial for name, trial in trials.items() if trial.state == TrialState.COMPLETE}):
        raise EffnetError(f"No trial of the {SAMPLERS[arm].title} search ran to its end. The same command tries again.")
    name = max(complete, key=lambda name: complete[name].values[0])
    return name, network_of(complete[name].params)
