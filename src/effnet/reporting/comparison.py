"""What sets runs apart."""

from collections.abc import Sequence
from typing import Any

from effnet.config.layers import differences, flatten
from effnet.reporting.stored_run import StoredRun

OF_THE_MACHINE = ("precision", "ranks", "batch_norm_batch", "path")


def settings_of(run: StoredRun) -> dict[str, Any]:
    flat = flatten(run.recipe.model_dump(mode="json", exclude={"format_version", "expected", "adapt"}))
    return {key: value for key, value in flat.items() if value != ""}


def settings_that_differ(runs: Sequence[StoredRun]) -> dict[str, list[Any]]:
    """Each run's value, for what changes how a run trains."""
    keys = {"data.path", *(key for run in runs[1:] for key in differences(runs[0].recipe, run.recipe))}
    settings = [settings_of(run) for run in runs]
    table = {key: [each.get(key) for each in settings] for key in settings[0] if key in keys}
    if all(run.result for run in runs):
        table |= {key: [(run.result or {}).get(key) for run in runs] for key in OF_THE_MACHINE}
    return {key: values for key, values in table.items() if any(value != values[0] for value in values)}


def scored_on_same_images(runs: Sequence[StoredRun]) -> bool:
    return len({_scored_images(run, run.result) for run in runs if run.result}) <= 1


def best_first(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """Unfinished runs come last. Scores of different images are not ranked."""
    ranked = scored_on_same_images(runs)
    return sorted(runs, key=lambda run: (not run.result, -run.result[run.metric] if ranked and run.result else 0))


def _scored_images(run: StoredRun, result: dict[str, Any]) -> tuple[object, ...]:
    drawn_by = (run.recipe.data.split_seed, run.recipe.data.tuning) if result["split"] == "held-out" else None
    return result["data"]["fingerprint"], result["split"], result["images"], drawn_by
