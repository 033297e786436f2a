"""What happens inside a trial's process: an ordinary run, and for a search, scores along the way."""

import copy
from typing import Any

from lightning import Callback, LightningModule, Trainer

from effnet.errors import EffnetError
from effnet.inference.latency import latency
from effnet.inference.scoring import score
from effnet.machine.device import claim_device
from effnet.models.build import build_network
from effnet.models.card import Card, Classifier
from effnet.studies.child import Ask
from effnet.training.job import Job, run_job
from effnet.training.train import train_on_rank

LOOKS = 2
"""How often a run that may be pruned is scored before its end, at even intervals."""
_KEPT = ("top1", "top5", "mean_per_class", "metric", "split", "images", "steps", "seconds")


class Pruned(EffnetError):
    pass


def train(job: Job, prunable: bool, ask: Ask) -> dict[str, Any]:
    """A `prunable` run asks with each (step, top-1) whether to give up."""
    result = train_on_rank(job, [_Looks(ask)]) if prunable else run_job(job)
    return {key: result[key] for key in _KEPT} | {"score": result[result["metric"]]}


def time_network(job: Job, card: Card, _ask: Ask) -> float:
    device = claim_device(job.config.machine, 0, 1)
    return latency(build_network(card), card.preprocessing.resolution, device)


class _Looks(Callback):
    """Validation waits for the end of an epoch, and a proxy task may be shorter than one."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, _out: Any, batch: Any, _i: int) -> None:
        module: Any = pl_module
        due = {module.clock.total_steps * look // (LOOKS + 1) for look in range(1, LOOKS + 1)}
        if module.step in due and batch.index == module.layout.accumulation - 1:
            data = trainer.datamodule  # type: ignore[attr-defined]
            model = Classifier(copy.deepcopy(module.state.ema), module.card)
            model.network.load_state_dict(module.state.network.state_dict())
            top1 = score(model, data.roles.reported, module.device, data.workers).scores["top1"]
            if self._ask((module.step, top1)):
                raise Pruned
