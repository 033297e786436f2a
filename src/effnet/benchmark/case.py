"""What both sides of a comparison are given, and how either is timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import nn

from effnet.config.augment import Preprocessing
from effnet.config.machine import Machine
from effnet.config.recipe import Recipe
from effnet.data.loader import PREFETCH
from effnet.data.sources.imagenet import wordnet_ids
from effnet.machine.device import DTYPES, device_type, precision_name, worker_count
from effnet.models.card import Card, Classifier
from effnet.models.initial import named_card, training_network

WARM_UP_CALLS = 3
SLICES = 5
FULL_SPEED = 0.9
"""Of the median rate."""


@dataclass(frozen=True)
class Case:
    recipe: Recipe
    """With the data, batch and resolution to time, and with no weights to load."""
    machine: Machine
    seconds: float

    @property
    def batch(self) -> int:
        return self.recipe.schedule.batch_size

    @property
    def card(self) -> Card:
        return named_card(self.recipe, tuple(wordnet_ids()))

    @property
    def resolution(self) -> int:
        return self.card.preprocessing.resolution

    @property
    def device(self) -> torch.device:
        return torch.device(device_type(self.machine))

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[precision_name(self.machine, self.device)]

    @property
    def workers(self) -> int:
        return worker_count(self.machine, self.device, 1)

    def timm_network(self) -> nn.Module:
        """For B0 to B8, timm's twin with even padding, which is the faster one in stock PyTorch."""
        card = self.card
        if card.spec and card.architecture.removeprefix("tf_efficientnet_b").isdigit():
            card = card.with_values(architecture=card.architecture.removeprefix("tf_"), spec=None)
        return training_network(card, self.recipe)

    def timm_classifier(self, device: torch.device) -> Classifier:
        """What both sides of an inference case run: the same network on the same pixels."""
        pre = Preprocessing(resolution=self.resolution, crop_share=0.875, crop_mode="center")
        return Classifier(self.timm_network().requires_grad_(False), self.card.with_values(preprocessing=pre)).on(
            device
        )


@dataclass(frozen=True)
class Timing:
    rates: list[float]
    """Images a second, in each of several slices of the time."""
    peak_bytes: int | None = None
    route: str | None = None
    gradient_bytes: int | None = None
    first_at: float = 0
    """When the first batch was done, by the wall clock."""
    full_speed_at: float = 0

    @property
    def median(self) -> float:
        return statistics.median(self.rates)

    def since(self, start: float) -> "Timing":
        return replace(self, first_at=self.first_at - start, full_speed_at=self.full_speed_at - start)


def over_stages(stages: list[Timing]) -> Timing:
    """The rate of a whole run whose stages hold equally many images. It starts as its first stage does."""
    rates = [statistics.harmonic_mean(each) for each in zip(*(stage.rates for stage in stages), strict=True)]
    route = "; ".join(dict.fromkeys(stage.route for stage in stages if stage.route)) or None
    return replace(stages[0], rates=rates, route=route, peak_bytes=stages[-1].peak_bytes)


class Stopwatch:
    """Told of each batch. It waits for the device only after the first, and at the end of a slice."""

    def __init__(self, seconds: float, batch: int, device: torch.device, producers: int = 0) -> None:
        """`producers` work ahead, so what they queued at the start is left out, and a slice holds whole bursts."""
        self._seconds, self._batch, self._device, self._burst = seconds, batch, device, max(1, producers)
        self._calls = -WARM_UP_CALLS - PREFETCH * producers
        self._first: float | None = None
        self._starts: list[float] = []
        self._rates: list[float] = []

    @property
    def done(self) -> bool:
        return len(self._rates) >= SLICES

    def tick(self) -> None:
        self._calls += 1
        self._first = self._first or self._now()
        if self._calls == 0:
            if self._device.type == "cuda":
                torch.cuda.reset_peak_memory_stats(self._device)
            self._starts.append(self._now())
        elif self._calls > 0 and self._calls % self._burst == 0 and self._slice_is_over():
            self._starts.append(self._now())
            self._rates.append(self._calls * self._batch / (self._starts[-1] - self._starts[-2]))
            self._calls = 0

    def time(self, call: Callable[[], object]) -> "Stopwatch":
        while not self.done:
            call()
            self.tick()
        return self

    def timing(self, route: str | None = None, gradient_bytes: int | None = None) -> Timing:
        # Reserved, not allocated: a CUDA graph's memory counts as free between replays.
        peak = torch.cuda.max_memory_reserved(self._device) if self._device.type == "cuda" else None
        least = FULL_SPEED * statistics.median(self._rates)
        full_speed = next(start for start, rate in zip(self._starts, self._rates, strict=False) if rate >= least)
        timing = Timing(self._rates, peak, route, gradient_bytes, self._first or 0, full_speed)
        return timing.since(time.perf_counter() - time.time())

    def _slice_is_over(self) -> bool:
        return time.perf_counter() - self._starts[-1] >= self._seconds / SLICES

    def _now(self) -> float:
        if self._device.type != "cpu":
            torch.accelerator.synchronize()
        return time.perf_counter()
