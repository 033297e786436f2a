"""The paper's Equation 2 under the compound rule, for the costs that follow from the spec."""

from collections.abc import Callable
from dataclasses import dataclass

from effnet.errors import InputError
from effnet.models.cost import total_cost
from effnet.models.footprint import spec_footprint
from effnet.scaling import Variant
from effnet.studies.ladder import Ladder


@dataclass(frozen=True)
class Costs:
    """What a network's costs depend on, apart from the network."""

    classes: int
    batch: int
    value_bytes: int

    def macs(self, variant: Variant) -> int:
        return total_cost(variant.spec, variant.resolution, self.classes).macs

    def params(self, variant: Variant) -> int:
        return total_cost(variant.spec, variant.resolution, self.classes).params

    def memory(self, variant: Variant) -> int:
        size = spec_footprint(variant.spec, variant.resolution, self.classes)
        return size.free_bytes_needed(self.batch, self.value_bytes)


@dataclass(frozen=True)
class Budget:
    name: str
    most: float
    cost: Callable[[Variant], float]

    def allows(self, variant: Variant) -> bool:
        return self.cost(variant) <= self.most

    def refusal(self, smallest: Variant) -> InputError:
        return InputError(
            f"No network is within the --{self.name} of {amount(self.name, self.most)}. The smallest has depth "
            f"{smallest.depth}, width {smallest.width} and {smallest.resolution} px, and takes "
            f"{amount(self.name, self.cost(smallest))}. {_ADVICE[self.name]}"
        )


_ADVICE = {
    "macs": "Raise the budget; 400M is B0's size.",
    "params": "Raise the budget, or give your own --classes: the classifier counts.",
    "memory": "Raise the budget, or lower --batch-size or --classes.",
    "latency": "Raise the budget, or choose a base with fewer layers.",
}


def largest_within(ladder: Ladder, budgets: list[Budget]) -> tuple[int, list[str]]:
    """The highest rung within all budgets, and those that the next network breaks."""
    for budget in budgets:
        if not budget.allows(smallest := ladder[ladder.lowest]):
            raise budget.refusal(smallest)
    rung = ladder.last(lambda variant: all(budget.allows(variant) for budget in budgets))
    return rung, [budget.name for budget in budgets if rung < ladder.highest and not budget.allows(ladder[rung + 1])]


def amount(name: str, value: float) -> str:
    """A cost of the budget `name`, as it could be typed."""
    if name == "latency":
        return f"{value * 1000:.4g} ms"
    if name == "memory":
        return f"{value / 2**30:.2f} GiB" if value >= 2**30 else f"{value / 2**20:.2f} MiB"
    return f"{value:,} {'MACs' if name == 'macs' else 'parameters'}"
