"""What an architecture search maximises."""

from dataclasses import dataclass

from effnet.studies.budgets import amount

COST_EXPONENT = -0.07
PAPER_TARGET = 400_000_000


@dataclass(frozen=True)
class Target:
    """The cost at which the reward equals the accuracy: multiply-adds, or else seconds."""

    value: float = PAPER_TARGET
    is_latency: bool = False

    def reward(self, accuracy: float, cost: float) -> float:
        return float(accuracy * (cost / self.value) ** COST_EXPONENT)

    def description(self) -> str:
        cost = f"latency / {amount('latency', self.value)}" if self.is_latency else f"MACs / {self.value:,}"
        return f"The reward is accuracy x ({cost})^{COST_EXPONENT}. The target is no limit."
