"""All that is needed to rebuild a model and to feed it, apart from its weights."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from effnet.config.augment import Preprocessing
from effnet.config.base import Section
from effnet.config.recipe import Data
from effnet.scaling import NetworkSpec


class Origin(Section):
    """The data that one of our runs trained on, so that evaluation can keep away from the training images."""

    data: Data
    fingerprint: str


class Card(Section):
    architecture: str
    """timm's name for the network, or one like `scaled_efficientnet` where timm has none."""
    spec: NetworkSpec | None = None
    """Set if the network is built from our stage table."""
    norm_eps: float | None = None
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    origin: Origin | None = None

    def with_values(self, **values: Any) -> "Card":
        return self.model_copy(update=values)


@dataclass(frozen=True)
class Classifier:
    """A timm network with its card."""

    network: nn.Module
    card: Card

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def on(self, device: torch.device) -> "Classifier":
        """Moves the network to `device`, ready for inference."""
        self.network.eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self
