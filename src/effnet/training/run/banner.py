"""The first lines of a run, which say what was found and what was chosen."""

from typing import Any

import torch

from effnet.data.named import differences
from effnet.data.roles import HELD_OUT
from effnet.data.wording import counted, printable
from effnet.machine.console import say
from effnet.machine.device import device_name
from effnet.training.module import EfficientNetModule
from effnet.training.plan import Plan
from effnet.training.run.folder import RunFolder
from effnet.training.sizing import SOUND_BATCH, Sizing


def announce(plan: Plan, module: EfficientNetModule, folder: RunFolder, device: torch.device) -> None:
    clock, layout, card = plan.clock, module.layout, module.card
    params = sum(parameter.numel() for parameter in module.state.network.parameters())
    start = plan.recipe.model.weights or "scratch"
    unofficial = differences(plan.recipe.data.name, plan.index) if plan.recipe.data.name else []
    threads = counted(torch.get_num_threads(), "thread")
    lines = [
        ("Run", f"{folder.path}{' (demo)' if plan.is_demo else ''}"),
        ("Model", f"{card.architecture} at {card.preprocessing.resolution} px, {params:,} parameters, from {start}"),
        ("Data", f"{plan.index.layout}: {clock.images:,} training images, {counted(len(card.classes), 'class')}"),
        *(("Data", note) for note in plan.index.notes),
        *(("Data", f"not comparable with the paper: {difference}") for difference in unofficial),
        ("Result", _describe_splits(plan)),
        *(("Adapted", note) for note in plan.adaptations),
        ("Machine", f"{layout.ranks} x {device_name(device)}, {module.precision}, channels-last, {threads}"),
    ]
    if clock.total_steps:
        passes = f"{layout.accumulation} x {layout.device_batch} on each device"
        steps = f"{counted(clock.total_steps, 'step')} of {clock.batch:,} images ({passes})"
        lines += [("Schedule", f"{counted(clock.epochs, 'epoch')}, {steps}"), ("Norm", _describe_norm(module.sizing))]
    if len(stages := module.progression.stages) > 1:
        sides = ", ".join(f"{stage.pre.resolution} px from step {stage.steps.start:,}" for stage in stages)
        lines.append(("Stages", f"{sides}; validation at {card.preprocessing.resolution} px"))
    for topic, text in lines:
        say(f"{topic + ':':<10}{printable(text)}")


def announce_resume(checkpoint: dict[str, Any], sizing: Sizing, environment: dict[str, Any]) -> None:
    say(f"Resuming at step {checkpoint['step']:,}.")
    if checkpoint["sizing"] is not None:
        old, new = _exactness(checkpoint["sizing"], checkpoint["environment"]), _exactness(sizing.record(), environment)
        if changes := [f"{key} {old.get(key)} -> {value}" for key, value in new.items() if old.get(key) != value]:
            say(f"The sample order stays, but numbers may differ from an unbroken run's: {', '.join(changes)}.")


def _exactness(sizing: dict[str, Any], environment: dict[str, Any]) -> dict[str, Any]:
    return {**sizing, "threads": environment["threads"], **environment["versions"]}


def _describe_splits(plan: Plan) -> str:
    reported, watched = plan.roles.reported, plan.roles.watched
    if reported.name == "train":
        why = "too few images in each class to hold any out" if plan.recipe.data.held_out else "data.held_out is 0"
        hint = "; to see it fit them, add augment.crop=none augment.policy=none" * (not plan.recipe.model.weights)
        return f"no validation split, and {why}: training on everything and reporting split: train{hint}"
    source = " (there is no validation split)" if reported.name == HELD_OUT else ""
    selects = plan.roles.selects and plan.recipe.selection.checkpoint == "best"
    checkpoint = (
        f"the best checkpoint on {len(watched.split):,} {watched.name} images" if selects else "the last weights"
    )
    return f"{checkpoint}, scored on {len(reported.split):,} {reported.name} images{source}"


def _describe_norm(sizing: Sizing) -> str:
    if sizing.norm_mode == "frozen":
        return "batch norm is frozen"
    how = "synchronised over all devices" if sizing.norm_mode == "sync" else "on each device"
    warning = ", which is few enough to cost accuracy" if sizing.norm_batch < SOUND_BATCH else ""
    return f"batch norm {how}, {sizing.norm_batch} images at a time{warning}"
