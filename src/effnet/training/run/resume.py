"""Decides whether a command starts a run, resumes it, continues another, or finds it finished."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from effnet.config.layers import differences
from effnet.config.recipe import Recipe
from effnet.errors import InputError
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.models.initial import with_input_of
from effnet.models.store import read_card
from effnet.training.continuing import source_checkpoint
from effnet.training.plan import Plan
from effnet.training.run.folder import RunFolder
from effnet.training.run.ledger import Ledger

_NETWORK = ("model.name", "model.stages", "model.depth", "model.width", "model.weights", "batch_norm.eps")
_SPLITS = ("data.minival", "data.held_out", "data.split_seed", "data.tuning", "data.train_on_val")


@dataclass(frozen=True)
class Stored:
    """What a run folder holds: the result of a finished run, or else its newest checkpoint."""

    content: dict[str, Any]
    checkpoint: Path | None


def read_folder(folder: RunFolder) -> Stored | None:
    if result := folder.read_result():
        return Stored(result, None)
    if found := folder.newest_checkpoint():
        return Stored(found[1], found[0])
    folder.require_unused()
    return None


def continuation(source: Path, plan: Plan) -> dict[str, Any]:
    """The source's checkpoint, as if a run of this plan had written it at the same epoch."""
    checkpoint = source_checkpoint(source)
    card = read_card(checkpoint["card"], source)
    changes = _setting_changes(checkpoint, plan.recipe)
    if card.classes != plan.index.classes or any(key in changes for key in _NETWORK):
        raise InputError(
            f"--from keeps the network and the classes of {source}, and this run changes them. "
            f"To fine-tune its weights instead, set model.weights={source}."
        )
    step = round(checkpoint["epoch"] * plan.clock.steps_per_epoch)
    if checkpoint["epochs_done"] >= plan.clock.epochs or step >= plan.clock.total_steps:
        done = checkpoint["epochs_done"]
        raise InputError(f"{source} has done {done} epochs. --epochs counts them too, so give more than {done}.")
    if _data_change(checkpoint, plan) or any(key in changes for key in _SPLITS):
        say(f"The data or its splits differ from those of {source}, which may have trained on images scored here.")
    optimizer = checkpoint["optimizer"]
    if restarts := sorted(changes.keys() & {"optimizer.name", "model.frozen_stages"}):
        say(f"The optimizer's state starts anew, because {restarts[0]} has changed.")
    optimizer["tallies"] |= dict.fromkeys(("skipped", "skips_in_a_row", "loss_sum", "loss_steps"), 0.0)
    return checkpoint | {
        "step": step,
        "card": with_input_of(plan.recipe.model, card).model_dump(mode="json"),
        "optimizer": None if restarts else optimizer,
        "sizing": None,
        "ledger": Ledger(validated_step=step, continued_from=str(source)).model_dump(),
    }


def require_same_on_all_ranks(plan: Plan) -> None:
    first = ranks.on_first_rank(plan.identity)
    own = [*_setting_changes(first, plan.recipe), *_data_change(first, plan)]
    for rank, lines in enumerate(ranks.gather(own)):
        if lines:
            raise InputError(f"Rank {rank} has another recipe or other data than rank 0: {'; '.join(lines)}.")


def require_same_run(folder: RunFolder, stored: dict[str, Any], plan: Plan, *, continuing: bool) -> None:
    other_start = continuing and not stored.get("ledger", stored)["continued_from"]
    lines = [f"{key}: {old} -> {new}" for key, (old, new) in _setting_changes(stored, plan.recipe).items()]
    lines += _data_change(stored, plan) + ["it was not started with --from"] * other_start
    if lines:
        raise InputError(
            f"{folder.path} holds a run that differs from this one:\n  " + "\n  ".join(lines) + "\n"
            f"To start a new run, give it a folder of its own with --out. To continue that run with these changes, "
            f"use `effnet train --from {folder.path}`. To resume it, repeat its settings, which are in {folder.recipe}."
        )


def _setting_changes(stored: dict[str, Any], recipe: Recipe) -> dict[str, tuple[Any, Any]]:
    # Through the schema, so that a setting added by a later release takes its default.
    return differences(Recipe.model_validate(stored["recipe"]), recipe)


def _data_change(stored: dict[str, Any], plan: Plan) -> list[str]:
    def describe(data: dict[str, Any]) -> str:
        counts = ", ".join(f"{count:,} {split}" for split, count in data["images"].items())
        return f"{counts} images in {data['classes']:,} classes"

    old, new = stored["data"], plan.identity()["data"]
    if old["fingerprint"] == new["fingerprint"]:
        return []
    if describe(old) == describe(new):
        return [f"data: still {describe(new)}, but some were renamed, relabelled or replaced"]
    return [f"data: {describe(old)} -> {describe(new)}"]
