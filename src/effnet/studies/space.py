"""MnasNet's factorised search space: each of MobileNetV2's seven stages makes six choices."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from effnet.scaling import B0, MOBILENET_V2, VARIANTS, Stage, Variant, scale_channels

EXPANSIONS = {"conv": 1, "separable": 1, "mbconv3": 3, "mbconv6": 6}
CHOICES: dict[str, tuple[Any, ...]] = {
    "operator": tuple(EXPANSIONS),
    "kernel": (3, 5),
    "squeeze": (0.0, 0.25),  # A plain convolution has none, whatever is chosen.
    "skip": ("none", "identity", "pooling"),
    "channels": (0.75, 1.0, 1.2, 1.25),  # 1.2 is not MnasNet's. It gives B0's 112 and 192.
    "layers": (-1, 0, 1),
}


def draw_network(choose: Callable[[str, tuple[Any, ...]], Any]) -> Variant:
    """`choose` is given the name of each choice, such as `3.kernel`, and its options."""
    stages = tuple(
        _stage(reference, {name: choose(f"{number}.{name}", options) for name, options in CHOICES.items()})
        for number, reference in enumerate(MOBILENET_V2.stages, 1)
    )
    return replace(VARIANTS["b0"], base=replace(B0, stages=stages))


def network_of(choices: Mapping[str, Any]) -> Variant:
    return draw_network(lambda name, _options: choices[name])


def _stage(reference: Stage, chosen: dict[str, Any]) -> Stage:
    is_conv = chosen["operator"] == "conv"
    return Stage(
        operator="conv" if is_conv else "mbconv",
        expansion=EXPANSIONS[chosen["operator"]],
        kernel=chosen["kernel"],
        stride=reference.stride,
        channels=scale_channels(reference.channels, chosen["channels"]),
        layers=max(1, reference.layers + chosen["layers"]),
        squeeze=0.0 if is_conv else chosen["squeeze"],
        skip=chosen["skip"],
    )
