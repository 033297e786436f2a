"""What a `finetune` command asks for: a transfer recipe, with the data set and the weights filled in."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from effnet.config.load import load_settings
from effnet.data.named import data_settings
from effnet.errors import InputError, suggest
from effnet.training.job import Job, as_folder_name, run_folder

PROTOCOLS = {"default": "transfer/{}", "paper": "transfer/paper/{}", "probe": "transfer/probe"}


def make_finetune_job(
    dataset: str | Path,
    variant: str | None,
    weights: str | Path | None,
    protocol: str,
    overrides: Mapping[str, Any],
    config: str | Path | None,
    out: str | Path | None,
) -> Job:
    if (protocol := protocol.lower()) not in PROTOCOLS:
        raise InputError(f"There is no protocol '{protocol}'. {suggest(protocol, PROTOCOLS)}")
    values: dict[str, Any] = data_settings(str(dataset), has_copy="data.path" in overrides)
    name = values.get("data.name") or _last_word(str(dataset))
    if weights is not None:
        values |= {"model.weights": str(weights), "model.name": None}
    if variant is not None:
        values["model.name"] = variant
    if twice := sorted(key for key in values.keys() & overrides.keys() if values[key] is not None):
        raise InputError(f"{twice[0]} is given twice: as itself, and as the data set, --variant or --weights.")
    values |= overrides
    model = _last_word(values.get("model.name") or values.get("model.weights") or "b0").lower()
    values.setdefault("name", "-".join([name, model, *([] if protocol == "default" else [protocol])]))
    recipe, settings = load_settings(PROTOCOLS[protocol].format(values.get("data.name", "default")), config, values)
    return Job(recipe, settings, run_folder(recipe, out))


def _last_word(reference: str) -> str:
    return as_folder_name(Path(reference).expanduser().resolve().name).strip(".-") or "run"
