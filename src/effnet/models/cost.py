"""Parameters and multiply-adds of a spec, counted without building it."""

from dataclasses import dataclass
from typing import NamedTuple

from effnet.models.layers import rows_of
from effnet.scaling import NetworkSpec


@dataclass(frozen=True)
class StageCost:
    operator: str
    input_side: int
    channels: int
    layers: int
    params: int
    macs: int


class Cost(NamedTuple):
    params: int
    macs: int


def total_cost(spec: NetworkSpec, resolution: int, classes: int) -> Cost:
    rows = stage_costs(spec, resolution, classes)
    return Cost(sum(row.params for row in rows), sum(row.macs for row in rows))


def stage_costs(spec: NetworkSpec, resolution: int, classes: int) -> list[StageCost]:
    """The rows of the paper's Table 1. MACs are those of convolutions and the classifier."""
    costs = []
    for row in rows_of(spec, resolution, classes):
        params, macs = sum(layer.params for layer in row.layers), sum(layer.macs for layer in row.layers)
        costs.append(StageCost(row.operator, row.input_side, row.channels, row.blocks, params, macs))
    return costs
