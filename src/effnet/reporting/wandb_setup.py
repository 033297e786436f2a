"""What runs and `effnet dashboard` both do before they talk to W&B."""

import os


def project_name(given: str | None) -> str:
    return given or os.environ.get("WANDB_PROJECT") or "effnet"


def quieten_wandb() -> None:
    # Without this, W&B reports its own errors to its makers even for users who never set it up.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    os.environ.setdefault("WANDB_SILENT", "true")
