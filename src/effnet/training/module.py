"""The one LightningModule. Every kind of run is this module under another recipe."""

import time
from collections.abc import Callable
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn

from effnet.config.machine import Machine
from effnet.config.recipe import Recipe
from effnet.data.augment.device import DeviceAugment
from effnet.data.augment.normalisation import normalise
from effnet.data.batch import EvalBatch, TrainBatch
from effnet.data.order import Clock, Layout
from effnet.data.progression import Progression
from effnet.errors import InputError
from effnet.inference.scores import Accuracy
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.machine.device import DTYPES, autocast, free_memory, precision_name
from effnet.models.card import Classifier
from effnet.models.memory import footprint
from effnet.training.schedule import ema_decay, learning_rate
from effnet.training.sizing import Room, Sizing, choose_sizing
from effnet.training.step.masks import Masks
from effnet.training.step.norms import configure_norms
from effnet.training.step.passes import Passes
from effnet.training.step.routes import choose_route, work_ahead
from effnet.training.step.state import TrainState


class EfficientNetModule(LightningModule):
    """Sets its own precision, accumulation and reduction over ranks, so a Trainer needs none of those options."""

    sizing: Sizing
    precision: str

    def __init__(self, classifier: Classifier, recipe: Recipe, machine: Machine, clock: Clock) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.card, self.recipe, self.machine, self.clock = classifier.card, recipe, machine, clock
        self.step = 0
        """Optimizer steps done. Sample order, random choices and the learning rate all follow from it."""
        self.route: str | None = None
        self.batch_arrived_at = 0.0
        self.earlier_sizing: dict[str, Any] | None = None
        self.scores: dict[str, dict[str, float]] = {}
        """Of the last validation, for the `raw` and the `ema` weights."""
        self.progression = Progression(recipe, self.card.preprocessing, clock.total_steps)
        self._stage = self.progression.at(0)
        self._footprint = footprint(classifier.network, self.card.preprocessing.resolution)
        self.state = TrainState(classifier.network, recipe.optimizer)
        self._masks = Masks(self.state.network)
        self._augment = DeviceAugment(self._stage.pre, self._stage.augment)
        self._accuracy = nn.ModuleDict({kind: Accuracy(len(self.card.classes)) for kind in self.networks})
        self._passes: Passes | None = None
        self._sized_for: tuple[torch.device, int] | None = None

    @property
    def networks(self) -> dict[str, nn.Module]:
        return {"raw": self.state.network} | ({"ema": self.state.ema} if self.recipe.ema.decay else {})

    @property
    def layout(self) -> Layout:
        return self.sizing.layout

    @property
    def resolution(self) -> int:
        """The side of the images that were last trained on. Validation is always at the card's."""
        return self.progression.at(max(0, self.step - 1)).pre.resolution

    def forward(self, images: Tensor) -> Tensor:
        """The logits of the raw weights for normalised images."""
        return self.state.network(images)

    def setup(self, stage: str) -> None:
        if self.trainer.precision not in ("32-true", "bf16-mixed"):
            raise InputError("Leave the Trainer's precision unset, and set machine.precision instead.")
        if self._sized_for != (self.trainer.strategy.root_device, self.trainer.world_size):
            self.size_for(self.trainer.strategy.root_device, self.trainer.num_devices)

    def size_for(self, device: torch.device, local_size: int) -> None:
        self.precision = precision_name(self.machine, device)
        free = min(ranks.gather(free_memory(device, local_size)))
        room = Room(device.type, DTYPES[self.precision], ranks.size(), free)
        self.sizing = choose_sizing(self.recipe, self.machine, self._footprint, room, self.earlier_sizing)
        self._sized_for = (device, ranks.size())
        self.state.scales_loss = self.precision == "fp16"

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return _Optimizer(self.state.network, self.finish_step)

    def on_train_start(self) -> None:
        configure_norms(
            self.state.network, self.sizing.norm_mode, self.recipe.batch_norm.momentum, self.layout.accumulation
        )

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        self.batch_arrived_at = time.perf_counter()  # The transfer may wait for the GPU, which is not data wait.
        return batch

    def training_step(self, batch: TrainBatch) -> None:
        self.accumulate(batch)
        if batch.index == self.layout.accumulation - 1:
            self.optimizers().step()  # type: ignore[union-attr]
            self.trainer.should_stop |= self.step >= self.clock.total_steps
            if self.trainer.logger is not None:
                self.log("train/loss", self.state.loss)

    def accumulate(self, batch: TrainBatch) -> None:
        if (stage := self.progression.at(batch.step)) is not self._stage:
            self.close()
            self._stage, self._augment = stage, DeviceAugment(stage.pre, stage.augment)
        augmented = self._augment(batch.images, torch.as_tensor(batch.draws), DTYPES[self.precision])
        if starting := self._passes is None:
            self._masks.allocate(len(augmented.images), augmented.images.device, stage.strength)
        passes = self._passes = self._passes or Passes(
            self.state, self._masks, augmented.images, self.clock.batch, self.recipe.loss.label_smoothing
        )
        passes.load(batch, augmented)
        if starting:
            self._choose_route(passes)
        if batch.index == 0:
            self.state.begin_step()
        if passes.route.is_plain:
            self._seed_other_layers(batch)
        passes.run()

    def finish_step(self) -> None:
        lr = learning_rate(self.step, self.recipe, self.clock)
        self.step += 1
        self.state.finish_step(lr, ema_decay(self.step, self.recipe.ema.decay))

    def on_train_end(self) -> None:
        self.close()

    def close(self) -> None:
        """Frees the CUDA graph and its buffers, which follow the module neither off the device nor to another size."""
        self._passes = None

    def validation_step(self, batch: EvalBatch) -> None:
        dtype = DTYPES["fp32" if self.precision == "fp16" else self.precision]  # One overflow would void the score.
        images = normalise(batch.images, self.card.preprocessing, dtype)
        for kind, network in self.networks.items():
            with autocast(self.device, dtype):
                logits = network(images)
            self._accuracy[kind].update(logits, batch.labels)  # type: ignore[operator]

    def on_validation_epoch_end(self) -> None:
        for kind, accuracy in self._accuracy.items():
            assert isinstance(accuracy, Accuracy)
            self.scores[kind] = accuracy.scores()
            accuracy.reset()
        self.log_dict({key: float(value) for key, value in self.validation_row().items()}, sync_dist=True)

    def validation_row(self) -> dict[str, float]:
        row = {f"val/{name}": value for name, value in self.scores["raw"].items()}
        return row | {
            f"val/ema_{name}": value for name, value in self.scores.get("ema", {}).items() if name != "images"
        }

    def weights(self) -> dict[str, dict[str, Tensor]]:
        """A copy on the CPU of the raw and the averaged weights, as of the last finished step."""
        self.state.abandon_step()

        def copy(name: str, tensor: Tensor) -> Tensor:
            # The layers' own counts also include passes that were abandoned.
            counter = name.endswith("num_batches_tracked")
            return torch.tensor(self.step) if counter else tensor.detach().to("cpu", copy=True)

        return {
            kind: {name: copy(name, tensor) for name, tensor in network.state_dict().items()}
            for kind, network in self.networks.items()
        }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"step": self.step, "optimizer": self.state.optimizer_state(), "sizing": self.sizing.record()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.step, self.earlier_sizing = checkpoint["step"], checkpoint["sizing"]
        if checkpoint["optimizer"] is not None:
            self.state.load_optimizer_state(checkpoint["optimizer"])

    def _choose_route(self, passes: Passes) -> None:
        full_step = self.clock.batch / self.layout.ranks * self._footprint.activations
        choice = choose_route(passes, self.machine, self.sizing, work_ahead(self.progression, self.step, full_step))
        self.route = str(choice.route)
        size = f" at {self._stage.pre.resolution} px" if len(self.progression.stages) > 1 else ""
        say(f"Path:     {self.route}{size}" + "".join(f"; {note}" for note in choice.notes))

    def _seed_other_layers(self, batch: TrainBatch) -> None:
        """For timm models with random layers that `Masks` does not take over."""
        part = (batch.step * self.layout.ranks + ranks.rank()) * self.layout.accumulation + batch.index
        torch.manual_seed(hash((self.recipe.seed, part)))


class _Optimizer(torch.optim.Optimizer):
    """Lets Lightning count the steps. The state itself is in `TrainState`."""

    def __init__(self, network: nn.Module, finish_step: Callable[[], None]) -> None:
        super().__init__(network.parameters(), {})
        self._finish_step = finish_step

    def step(self, closure: Callable[[], Any] | None = None) -> None:  # type: ignore[override]
        if closure is not None:
            closure()
        self._finish_step()
