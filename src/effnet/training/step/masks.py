"""Dropout and stochastic depth from given masks, which are a function of each image's key.

So a CUDA graph takes them as inputs, and an image gets the same masks on any number of devices.
"""

import torch
from timm.layers import DropPath
from timm.models import EfficientNet
from torch import Tensor, nn


def uniform_from_keys(keys: Tensor, columns: int) -> Tensor:
    """[len(keys), columns] numbers in [0, 1): the outputs of SplitMix64 seeded with each key."""
    state = keys[:, None] + torch.arange(1, columns + 1, device=keys.device) * _signed(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ _shift_right(state, shift)) * _signed(factor)
    return _shift_right(state, 40).float() * 2.0**-24  # Its last step leaves these top bits as they are.


class GivenMask(nn.Module):
    """Multiplies by `factors`, which hold 0 or 1/survival."""

    def __init__(self, rate: float, columns: int) -> None:
        super().__init__()
        self.rate, self.columns = rate, columns
        self.factors = torch.ones(())

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        return x * self.factors.to(x.dtype).view(*self.factors.shape, *[1] * (x.ndim - 2))

    def before(self, layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return self.forward(inputs[0]) if layer.training else inputs[0]


class Masks:
    """Takes over a network's DropPath layers and, in an EfficientNet, its dropout. The state dict stays the same."""

    def __init__(self, network: nn.Module) -> None:
        self._masks: list[GivenMask] = []
        for parent in list(network.modules()):
            for name, child in parent.named_children():
                if isinstance(child, DropPath) and child.drop_prob and child.scale_by_keep:
                    self._masks.append(GivenMask(child.drop_prob, 1))
                    setattr(parent, name, self._masks[-1])
        self._dropout: GivenMask | None = None
        if isinstance(network, EfficientNet) and network.drop_rate:
            self._dropout = GivenMask(network.drop_rate, network.classifier.in_features)
            self._masks.append(self._dropout)
            network.classifier.register_forward_pre_hook(self._dropout.before)
            network.drop_rate = 0.0
        self._rates = self.factors = torch.empty(0, 0)

    def allocate(self, images: int, device: torch.device, dropout_share: float) -> None:
        rates: list[float] = []
        for mask in self._masks:
            rates += [mask.rate * (dropout_share if mask is self._dropout else 1)] * mask.columns
        self._rates = torch.tensor(rates, device=device)
        self.factors = torch.ones(images, len(rates), device=device)
        start = 0
        for mask in self._masks:
            mask.factors = self.factors[:, start : start + mask.columns]
            start += mask.columns

    def draw(self, keys: Tensor) -> None:
        torch.div(uniform_from_keys(keys, len(self._rates)) >= self._rates, 1 - self._rates, out=self.factors)


def _signed(value: int) -> int:
    return value - 2**64


def _shift_right(values: Tensor, bits: int) -> Tensor:
    """As if unsigned."""
    return (values >> bits) & (2 ** (64 - bits) - 1)
