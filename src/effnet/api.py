"""The commands as Python functions. Each imports its work when it is called, so `import effnet` is instant."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from effnet.data.datamodule import ImageDataModule
    from effnet.inference.model import Model
    from effnet.training.module import EfficientNetModule


def train(
    recipe: str | Path | None = None,
    *,
    config: str | Path | None = None,
    out: str | Path | None = None,
    from_run: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Trains or resumes a run, as `effnet train` does, and returns its result.json.

    `options` are `data`, `epochs`, `batch_size`, `resolution`, `seed`, `devices` and `workers`.
    `overrides` are any other settings, such as `{"optimizer.name": "adamw"}`.
    """
    from effnet.config.load import with_short_names
    from effnet.training.job import make_job, run_job

    return run_job(make_job(recipe, with_short_names(overrides, **options), config, out, from_run))


def finetune(
    dataset: str | Path,
    *,
    variant: str | None = None,
    weights: str | Path | None = None,
    protocol: str = "default",
    config: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Transfers a pretrained network, as `effnet finetune` does, and returns its result.json. Options as in `train`."""
    from effnet.config.load import with_short_names
    from effnet.training.finetune import make_finetune_job
    from effnet.training.job import run_job

    settings = with_short_names(overrides, **options)
    return run_job(make_finetune_job(dataset, variant, weights, protocol, settings, config, out))


def evaluate(
    model: str | Path,
    data: str | Path | None = None,
    *,
    split: str | None = None,
    predictions: str | Path | None = None,
    config: str | Path | None = None,
    devices: int | None = None,
    workers: int | None = None,
) -> dict[str, Any]:
    """Scores a run, a checkpoint or a timm model, as `effnet eval` does."""
    from effnet.config.load import load_config, with_short_names

    machine = load_config(config, with_short_names({}, devices=devices, workers=workers)).machine
    from effnet.inference.evaluate import evaluate_model

    return evaluate_model(str(model), None if data is None else str(data), split, machine, predictions)


def load(model: str | Path | Mapping[str, Any], *, device: str | None = None) -> "Model":
    """A run, a checkpoint, a timm model or the result of `train`, ready to predict. On a GPU if there is one."""
    from effnet.inference.model import Model

    return Model(model, device)


def scale(base: str | Path, **options: Any) -> dict[str, Any]:
    """Writes the recipe of a compound-scaled network, as `effnet scale` does, and returns its size.

    `options` are `macs`, `params`, `memory`, `latency`, `phi`, `coefficients`, `batch_size`, `classes`, `data`,
    `config` and `out`. A budget is text such as "2G", or a number.
    """
    from effnet.studies.scale import scale

    return scale(base, **options)


def prepare(
    recipe: str | Path, *, config: str | Path | None = None, overrides: Mapping[str, Any] | None = None, **options: Any
) -> tuple["EfficientNetModule", "ImageDataModule"]:
    """The LightningModule and LightningDataModule of a recipe, for a Trainer of your own. Options as in `train`."""
    from effnet.config.load import with_short_names
    from effnet.training.job import make_job
    from effnet.training.plan import build_parts, make_plan, open_training_data

    job = make_job(recipe, with_short_names(overrides, **options), config)
    plan = make_plan(job.recipe, open_training_data(job.recipe.data), job.config.machine)
    return build_parts(plan, job.config.machine)
