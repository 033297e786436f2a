"""Parameters and multiply-adds of a spec, counted without building it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from effnet.scaling import NetworkSpec, Stage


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
    resnet = spec.family == "resnet"
    side, channels, kernel = math.ceil(resolution / 2), spec.stem, 7 if resnet else 3
    rows = [StageCost(f"Conv {kernel}x{kernel}", resolution, channels, 1, *_conv_norm(3 * kernel**2, channels, side))]
    side = math.ceil(side / 2) if resnet else side  # Its stem ends in pooling.
    for stage in spec.stages:
        block, out = (_bottleneck, stage.channels * stage.expansion) if resnet else (_mobile_block, stage.channels)
        out_side = math.ceil(side / stage.stride)
        first, later = block(stage, channels, side, out_side), block(stage, out, out_side, out_side)
        if resnet and (stage.stride > 1 or channels != out):
            first.append(_conv_norm(channels, out, out_side))  # The shortcut's projection.
        params, macs = map(sum, zip(*first, *later * (stage.layers - 1), strict=True))
        name = "Bottleneck" if resnet else "Conv" if stage.operator == "conv" else f"MBConv{stage.expansion}"
        rows.append(StageCost(f"{name} {stage.kernel}x{stage.kernel}", side, out, stage.layers, params, macs))
        side, channels = out_side, out
    params, macs = _conv_norm(channels, spec.head, side)
    features = spec.head or channels
    linear = features * classes
    operator = "Conv 1x1, pool, linear" if spec.head else "Pool, linear"
    return [*rows, StageCost(operator, side, features, 1, params + linear + classes, macs + linear)]


def _conv_norm(inputs_per_output: int, channels: int, out_side: int) -> Cost:
    weights = inputs_per_output * channels
    return Cost(weights + 2 * channels, weights * out_side**2)


def _mobile_block(stage: Stage, channels: int, side: int, out_side: int) -> list[Cost]:
    if stage.operator == "conv":
        return [_conv_norm(channels * stage.kernel**2, stage.channels, out_side)]
    wide = channels * stage.expansion
    parts = [_conv_norm(stage.kernel**2, wide, out_side), _conv_norm(wide, stage.channels, out_side)]
    if stage.expansion > 1:
        parts.append(_conv_norm(channels, wide, side))
    if stage.squeeze:
        hidden = max(1, math.floor(channels * stage.squeeze))
        parts.append(Cost(2 * wide * hidden + hidden + wide, 2 * wide * hidden))
    return parts


def _bottleneck(stage: Stage, channels: int, side: int, out_side: int) -> list[Cost]:
    narrow = stage.channels
    return [
        _conv_norm(channels, narrow, side),
        _conv_norm(narrow * stage.kernel**2, narrow, out_side),
        _conv_norm(narrow, narrow * stage.expansion, out_side),
    ]
