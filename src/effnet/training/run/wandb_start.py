"""Opens a run in W&B: what it is called and told about the run, and whether it is online."""

import os
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import wandb
from wandb.sdk.mailbox.mailbox_handle import ServerResponseError

from effnet.config.machine import Logging
from effnet.data.sources.imagenet import wordnet_ids
from effnet.data.wording import printable
from effnet.machine.console import say
from effnet.reporting.wandb_setup import project_name
from effnet.reporting.wandb_uploads import without_folders
from effnet.training.plan import Plan

SECONDS_TO_CONNECT = 20
SECONDS_BEFORE_CONNECTING_AGAIN = 600
LONGEST_TAG = 64
UNREACHABLE_MARK = ".wandb-unreachable"
"""Beside a trial's folder, so that a study's hundreds of short runs do not each wait to connect."""


def describe_run(name: str, plan: Plan, settings: Logging, *, is_trial: bool) -> dict[str, Any]:
    """The arguments of `wandb.init` that say what a run is. Paths lose their folders."""
    recipe, config = plan.recipe, plan.recipe.model_dump(mode="json")
    for section, key in ("data", "path"), ("model", "weights"):
        config[section][key] = config[section][key] and printable(without_folders(config[section][key]))
    is_imagenet = plan.index.classes == wordnet_ids()
    dataset = "demo" if plan.is_demo else recipe.data.name or ("imagenet" if is_imagenet else config["data"]["path"])
    kind = "transfer" if recipe.model.weights else "scratch"
    tags = [recipe.model.name, dataset, settings.group, kind, "trial" if is_trial else None]
    return {
        "name": printable(name if not plan.is_demo or "demo" in name else f"demo-{name}"),
        "project": project_name(settings.project),
        "group": settings.group or recipe.name,
        "tags": list(dict.fromkeys(tag[:LONGEST_TAG] for tag in tags if tag)),
        "config": config,
    }


def start_run(
    folder: Path,
    described: dict[str, Any],
    seconds_to_finish: float,
    mode: Literal["online", "offline"],
    *,
    again: bool,
) -> Any:
    """`again` says that the run has logged rows before."""
    settings = wandb.Settings(
        console="off",
        init_timeout=SECONDS_TO_CONNECT,
        finish_timeout=seconds_to_finish,
        finish_timeout_raises=True,
        # Otherwise it sends the command line, the host's name, the working folder and the git remote.
        program="effnet",
        host="",
        x_disable_meta=True,
        disable_git=True,
        save_code=False,
        x_save_requirements=False,
    )
    # `wandb sync` puts a resumed start's rows after those that W&B has, and any other start's rows over them.
    resume: Literal["allow"] | None = "allow" if again else None
    return wandb.init(dir=folder, mode=mode, resume=resume, reinit="create_new", settings=settings, **described)


def open_run(start: Callable[[str], Any], folder: Path, run_id: str, *, offline: bool, is_trial: bool) -> Any:
    """Online if that is wanted and possible, and otherwise offline. Says which."""
    mark = folder.parent / UNREACHABLE_MARK
    if offline or os.environ.get("WANDB_MODE") in ("offline", "dryrun"):
        reason = "as configured"
    elif is_trial and mark.exists() and time.time() - mark.stat().st_mtime < SECONDS_BEFORE_CONNECTING_AGAIN:
        reason = "an earlier trial could not reach it"
    else:
        try:
            if wandb.login(prompt=False, verify=False):
                run = start("online")
                say(f"W&B:      {run.url}")
                return run
            reason = "there is no key"
        except wandb.Error as error:
            reason = str(error).splitlines()[0]
            # A start that failed keeps the id, and W&B would refuse it to the offline run as being in use.
            wandb.setup().assert_service().inform_finish(run_id=run_id)
            if is_trial and isinstance(error, wandb.errors.CommError):
                mark.touch()
    say(f"W&B:      offline ({reason}); to upload: {sync_command(folder / 'wandb')}/offline-run-*")
    for _ in range(SECONDS_TO_CONNECT):
        with suppress(ServerResponseError):  # Until the service has let go of the id.
            return start("offline")
        time.sleep(1)
    return start("offline")


def sync_command(*arguments: Path | str) -> str:
    return printable(shlex.join(["wandb", "sync", *map(str, arguments)]))
