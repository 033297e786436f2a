"""The layers that timm builds from a spec, as sizes for one image. Nothing is built."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from effnet.scaling import NetworkSpec, Stage

VALUES_IN_AN_INDEX = 4
"""Max pooling keeps 64-bit indices, which are as large as four 16-bit values."""


class Layer(NamedTuple):
    """A convolution with its norm and activation, or a linear layer."""

    params: int
    macs: int
    output: int
    kept: tuple[int, ...]
    """Values in each tensor that autograd keeps for the backward pass."""


@dataclass(frozen=True)
class Row:
    """One row of the paper's Table 1."""

    operator: str
    input_side: int
    channels: int
    blocks: int
    layers: list[Layer]


def rows_of(spec: NetworkSpec, resolution: int, classes: int) -> list[Row]:
    resnet = spec.family == "resnet"
    side, channels = math.ceil(resolution / 2), spec.stem
    if resnet:  # Its stem ends in pooling.
        stem, side = _conv(3, channels, resolution, 7, 2, padded=False, activated=False), math.ceil(side / 2)
        stem = _keeping(stem, stem.output, VALUES_IN_AN_INDEX * channels * side**2)
    else:
        stem = _conv(3, channels, resolution, 3, 2)
    rows = [Row("Conv 7x7" if resnet else "Conv 3x3", resolution, channels, 1, [stem])]
    for stage in spec.stages:
        block, out = (_bottleneck, stage.channels * stage.expansion) if resnet else (_mobile_block, stage.channels)
        out_side = math.ceil(side / stage.stride)
        first, later = block(spec, stage, channels, side, stage.stride), block(spec, stage, out, out_side, 1)
        name = "Bottleneck" if resnet else "Conv" if stage.operator == "conv" else f"MBConv{stage.expansion}"
        layers = first + later * (stage.layers - 1)
        rows.append(Row(f"{name} {stage.kernel}x{stage.kernel}", side, out, stage.layers, layers))
        side, channels = out_side, out
    features = spec.head or channels
    last_relu = (channels * side**2,) if resnet else ()
    linear = Layer((features + 1) * classes, features * classes, classes, (*last_relu, features, features))
    if spec.head:
        return [*rows, Row("Conv 1x1, pool, linear", side, features, 1, [_conv(channels, features, side), linear])]
    return [*rows, Row("Pool, linear", side, features, 1, [linear])]


def _conv(
    inputs: int,
    outputs: int,
    side: int,
    kernel: int = 1,
    stride: int = 1,
    *,
    depthwise: bool = False,
    padded: bool = True,
    activated: bool = True,
) -> Layer:
    """The convolution keeps its input, and the norm keeps the convolution's output.

    At stride 2, TensorFlow's padding makes that input a `padded` copy. If `activated`, SiLU or ReLU6 keeps the norm's
    output. ReLU keeps only its own, which is the next layer's input.
    """
    out_side = math.ceil(side / stride)
    side = max(side, (out_side - 1) * stride + kernel) if padded and stride > 1 else side
    weights, output = (1 if depthwise else inputs) * kernel**2 * outputs, outputs * out_side**2
    kept = (inputs * side**2, output, output) if activated else (inputs * side**2, output)
    return Layer(weights + 2 * outputs, weights * out_side**2, output, kept)


def _keeping(layer: Layer, *more: int) -> Layer:
    return layer._replace(kept=layer.kept + more)


def _mobile_block(spec: NetworkSpec, stage: Stage, channels: int, side: int, stride: int) -> list[Layer]:
    if stage.operator == "conv":
        return [_conv(channels, stage.channels, side, stage.kernel, stride)]
    wide = channels * stage.expansion
    layers = [_conv(channels, wide, side)] if stage.expansion > 1 else []
    layers.append(depthwise := _conv(wide, wide, side, stage.kernel, stride, depthwise=True))
    if stage.squeeze:
        hidden = max(1, math.floor(channels * stage.squeeze))
        layers.append(Layer((wide + 1) * hidden, wide * hidden, hidden, (wide, hidden)))
        layers.append(Layer((hidden + 1) * wide, wide * hidden, wide, (hidden, wide, depthwise.output)))
    return [*layers, _conv(wide, stage.channels, math.ceil(side / stride), activated=spec.family == "mobilenetv1")]


def _bottleneck(_spec: NetworkSpec, stage: Stage, channels: int, side: int, stride: int) -> list[Layer]:
    narrow, out = stage.channels, stage.channels * stage.expansion
    layers = [
        _conv(channels, narrow, side, activated=False),
        _conv(narrow, narrow, side, stage.kernel, stride, padded=False, activated=False),
        _conv(narrow, out, math.ceil(side / stride), activated=False),
    ]
    if stride > 1 or channels != out:
        shortcut = _conv(channels, out, side, 1, stride)
        layers.append(shortcut._replace(kept=(shortcut.output,)))  # Its input is the first layer's.
    return layers
