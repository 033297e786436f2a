"""The largest network within a latency, from few and noisy measurements."""

import math

from effnet.config.machine import Machine
from effnet.machine.console import say
from effnet.models.footprint import spec_footprint
from effnet.scaling import Variant
from effnet.studies.budgets import Budget, Costs, amount
from effnet.studies.ladder import Ladder

GROWTH = 4
"""In MACs from one try to the next, until one fits and one does not. So nothing far too slow is ever built."""
CLOSE_ENOUGH = 1.05
"""In MACs. Finer differences are lost in the noise of a timing."""


class Stopwatch:
    """Times networks on this machine, and remembers the figures."""

    def __init__(self, machine: Machine, classes: int, most: float) -> None:
        import torch

        from effnet.machine.device import default_threads, device_name, device_type, free_memory

        self._device, self._classes, self._most = torch.device(device_type(machine)), classes, most
        self.threads = machine.threads or default_threads(1)
        self.device_name = device_name(self._device)
        self._free_bytes = free_memory(self._device, 1)
        self._seconds: dict[object, float] = {}

    def has_room_for(self, variant: Variant) -> bool:
        size = spec_footprint(variant.spec, variant.resolution, self._classes)
        return 4 * 4 * (size.params + size.largest) < self._free_bytes / 2  # Four float32 copies of each.

    def seconds(self, variant: Variant) -> float:
        """Other programs only ever slow a pass down, so a network that misses the budget is timed once more."""
        if (key := (variant.spec, variant.resolution)) not in self._seconds:
            first = self._measure(variant)
            self._seconds[key] = first if first <= self._most else min(first, self._measure(variant))
        return self._seconds[key]

    def _measure(self, variant: Variant) -> float:
        from effnet.inference.latency import latency
        from effnet.models.build import build_network, variant_card

        network = build_network(variant_card(variant, tuple(map(str, range(self._classes)))))
        seconds = latency(network, variant.resolution, self._device, self.threads)
        say(
            f"Timed depth {variant.depth}, width {variant.width}, {variant.resolution} px: {amount('latency', seconds)}"
        )
        return seconds


def largest_timed(ladder: Ladder, top: int, budget: Budget, costs: Costs) -> int:
    """The highest rung up to `top` that was measured within `budget`."""

    def macs(rung: int) -> int:
        return costs.macs(ladder[rung])

    def rung_at(most: float) -> int:
        return ladder.last(lambda variant: costs.macs(variant) <= most)

    fitting, missing = ladder.lowest - 1, top + 1
    rung = min(0, top)
    while True:
        fitting, missing = (rung, missing) if budget.allows(ladder[rung]) else (fitting, rung)
        if missing == ladder.lowest:
            raise budget.refusal(ladder[missing])
        if fitting == top:
            return top
        if fitting < ladder.lowest:
            rung = max(ladder.lowest, rung_at(macs(missing) / GROWTH))
            continue
        aim = macs(fitting) * GROWTH if missing > top else math.sqrt(macs(fitting) * macs(missing))
        following = rung_at(macs(fitting)) + 1  # The next network may lie beyond the aim.
        rung = min(max(rung_at(aim), following), top)
        if missing <= top and (macs(rung) == macs(missing) or macs(missing) <= CLOSE_ENOUGH * macs(fitting)):
            return fitting
