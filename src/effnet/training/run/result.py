"""The end of a run: the chosen weights go to model/, and their score to result.json."""

from dataclasses import dataclass
from typing import Any

import torch

from effnet.data.loader import Workers
from effnet.data.named import NAMED, differences
from effnet.errors import InputError
from effnet.files import write_json
from effnet.inference.scoring import Scoring, score
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.models.card import Classifier
from effnet.models.load import network_with
from effnet.models.store import Weights, read_checkpoint, write_model
from effnet.reporting.published import Published, published_for
from effnet.training.module import EfficientNetModule
from effnet.training.plan import Plan
from effnet.training.run.answers import LastAnswers
from effnet.training.run.folder import RUN_FORMAT, RunFolder
from effnet.training.run.ledger import Ledger
from effnet.training.run.provenance import environment


@dataclass(frozen=True)
class Conclusion:
    result: dict[str, Any]
    weights: Weights
    scoring: Scoring | None
    """None if the last validation gave the scores, and nobody asked for its answers."""


def conclude(
    plan: Plan,
    module: EfficientNetModule,
    folder: RunFolder,
    ledger: Ledger,
    device: torch.device,
    workers: Workers,
    answers: LastAnswers | None,
) -> Conclusion:
    chosen = ranks.on_first_rank(lambda: _selected_checkpoint(folder))
    unreadable = set(ledger.unreadable)
    just_scored = plan.roles.watched is plan.roles.reported and chosen["step"] == module.step and module.scores
    if just_scored and module.precision == "fp32":
        scores = module.scores[chosen["kind"]]
        scoring = answers.scoring(chosen["kind"]) if answers else None
    else:
        network = network_with(module.card, chosen["weights"], folder.best)
        scoring = score(Classifier(network, module.card), plan.roles.reported, device, workers)
        scores = scoring.scores
        unreadable |= {plan.short_name(image) for image in scoring.unreadable}
    name, unofficial = plan.recipe.data.name, _unofficial(plan)
    result = {
        "format_version": RUN_FORMAT,
        **scores,
        "split": plan.roles.reported.name,
        "demo": plan.is_demo,
        "dataset": name,
        "metric": NAMED[name].metric if name else "top1",
        "comparable_with_paper": not unofficial and plan.roles.reported.name == "test" if name else None,
        "differs_from_official": unofficial,
        "run": str(folder.path),
        "weights": chosen["kind"],
        "selected_step": chosen["step"],
        "steps": module.step,
        "epochs": plan.clock.epochs,
        "seed": plan.recipe.seed,
        "seconds": round(ledger.seconds, 1),
        "skipped_steps": int(module.state.read_tallies()["skipped"]),
        "unreadable_images": len(unreadable),
        "unreadable": sorted(unreadable),
        "continued_from": ledger.continued_from,
        "path": module.route,
        "precision": module.precision,
        **module.sizing.record(),
        **environment(device),
        **plan.identity(),
    }

    def write() -> None:
        with folder.writing():
            write_model(folder.model, module.card, chosen["weights"])
            write_json(folder.result, result)  # Last, because it marks the run as finished.
            folder.previous.unlink(missing_ok=True)

    ranks.on_first_rank(write)
    return Conclusion(result, chosen["weights"], scoring)


def published_scores(plan: Plan) -> Published:
    if not plan.recipe.expected.published:
        return Published({})  # Without counting the labels.
    return published_for(plan.recipe, plan.identity()["data"], _unofficial(plan))


def _unofficial(plan: Plan) -> list[str]:
    return differences(plan.recipe.data.name, plan.index) if plan.recipe.data.name else []


def _selected_checkpoint(folder: RunFolder) -> dict[str, Any]:
    try:
        checkpoint = read_checkpoint(folder.best)
    except InputError as error:
        say(f"{error} Using the last checkpoint instead.")
        checkpoint = read_checkpoint(folder.last)
    kind = checkpoint["chosen"]
    return {"weights": checkpoint["weights"][kind], "kind": kind, "step": checkpoint["step"]}
