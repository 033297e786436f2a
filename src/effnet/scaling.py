"""The compound scaling rule: the base networks' stage tables, and how depth and width change them."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

IMAGENET_CLASSES = 1000
PAPER_COEFFICIENTS = (1.2, 1.1, 1.15)
"""Alpha, beta and gamma: what one step of phi multiplies depth, width and resolution by."""


@dataclass(frozen=True)
class Stage:
    """A run of equal blocks. Only the first one has the stride."""

    expansion: int
    """1 is a depthwise separable block. In a ResNet, how many times wider than `channels` the output is."""
    kernel: int
    stride: int
    channels: int
    layers: int
    squeeze: float = 0.25
    """Hidden width of squeeze-and-excitation, as a share of the block's input channels."""
    operator: Literal["mbconv", "conv"] = "mbconv"
    skip: Literal["identity", "none", "pooling"] = "identity"
    """What is added to a block that keeps its shape: its input, nothing, or its input's 3x3 mean."""

    def __post_init__(self) -> None:
        for name, most in {"expansion": 16, "stride": 2, "channels": 65_536, "layers": 1024}.items():
            if not 1 <= getattr(self, name) <= most:
                raise ValueError(f"a stage's {name} must be from 1 to {most:,}")
        if self.kernel not in (1, 3, 5, 7) or not 0 <= self.squeeze <= 1:
            raise ValueError("a stage's kernel must be 1, 3, 5 or 7, and its squeeze from 0 to 1")
        if self.operator == "conv" and (self.squeeze or self.expansion > 1):
            raise ValueError("a plain conv stage needs expansion 1 and squeeze 0")


@dataclass(frozen=True)
class NetworkSpec:
    stem: int
    stages: tuple[Stage, ...]
    head: int
    """Channels of the last 1x1 convolution, or 0 where there is none."""
    family: Literal["efficientnet", "mobilenetv1", "mobilenetv2", "resnet"] = "efficientnet"


B0 = NetworkSpec(
    stem=32,
    stages=(
        Stage(expansion=1, kernel=3, stride=1, channels=16, layers=1),
        Stage(expansion=6, kernel=3, stride=2, channels=24, layers=2),
        Stage(expansion=6, kernel=5, stride=2, channels=40, layers=2),
        Stage(expansion=6, kernel=3, stride=2, channels=80, layers=3),
        Stage(expansion=6, kernel=5, stride=1, channels=112, layers=3),
        Stage(expansion=6, kernel=5, stride=2, channels=192, layers=4),
        Stage(expansion=6, kernel=3, stride=1, channels=320, layers=1),
    ),
    head=1280,
)
MOBILENET_V1 = NetworkSpec(
    stem=32,
    stages=tuple(
        Stage(1, 3, stride, channels, layers, squeeze=0, skip="none")
        for stride, channels, layers in ((1, 64, 1), (2, 128, 2), (2, 256, 2), (2, 512, 6), (2, 1024, 2))
    ),
    head=0,
    family="mobilenetv1",
)
MOBILENET_V2 = NetworkSpec(
    stem=32,
    stages=tuple(
        replace(stage, kernel=3, channels=channels, layers=layers, squeeze=0)
        for stage, channels, layers in zip(
            B0.stages, (16, 24, 32, 64, 96, 160, 320), (1, 2, 3, 4, 3, 3, 1), strict=True
        )
    ),
    head=1280,
    family="mobilenetv2",
)
RESNET_50 = NetworkSpec(
    stem=64,
    stages=tuple(
        Stage(4, 3, stride, channels, layers, squeeze=0)
        for stride, channels, layers in ((1, 64, 3), (2, 128, 4), (2, 256, 6), (2, 512, 3))
    ),
    head=0,
    family="resnet",
)


@dataclass(frozen=True)
class Variant:
    width: float
    depth: float
    resolution: int
    dropout: float
    base: NetworkSpec = B0

    @property
    def spec(self) -> NetworkSpec:
        return scale_network(self.base, depth=self.depth, width=self.width)

    @property
    def architecture(self) -> str:
        """timm's name for it, if it has one."""
        spec = self.spec
        names = (f"tf_efficientnet_{name}" for name, named in VARIANTS.items() if named.spec == spec)
        return next(names, f"scaled_{self.base.family}")

    def scaled(self, *, depth: float = 1, width: float = 1, resolution: float = 1) -> "Variant":
        """With each dimension multiplied. Four decimals keep a recipe readable."""
        return replace(
            self,
            depth=round(self.depth * depth, 4),
            width=round(self.width * width, 4),
            resolution=round(self.resolution * resolution),
        )

    def compound(self, phi: float, coefficients: tuple[float, float, float] = PAPER_COEFFICIENTS) -> "Variant":
        """The paper's Equation 3."""
        alpha, beta, gamma = coefficients
        return self.scaled(depth=alpha**phi, width=beta**phi, resolution=gamma**phi)


# No single phi gives the released variants, so they are a table.
VARIANTS = {
    "b0": Variant(1.0, 1.0, 224, 0.2),
    "b1": Variant(1.0, 1.1, 240, 0.2),
    "b2": Variant(1.1, 1.2, 260, 0.3),
    "b3": Variant(1.2, 1.4, 300, 0.3),
    "b4": Variant(1.4, 1.8, 380, 0.4),
    "b5": Variant(1.6, 2.2, 456, 0.4),
    "b6": Variant(1.8, 2.6, 528, 0.5),
    "b7": Variant(2.0, 3.1, 600, 0.5),
    "b8": Variant(2.2, 3.6, 672, 0.5),
    "l2": Variant(4.3, 5.3, 800, 0.5),
}
B0_SIDE = VARIANTS["b0"].resolution
SCALABLE = VARIANTS | {
    "mobilenetv1": Variant(1.0, 1.0, 224, 0.2, MOBILENET_V1),
    "mobilenetv2": Variant(1.0, 1.0, 224, 0.2, MOBILENET_V2),
    "resnet50": Variant(1.0, 1.0, 224, 0.0, RESNET_50),
}


def scale_channels(channels: int, width: float) -> int:
    """The nearest multiple of 8, raised by 8 where rounding would lose more than a tenth."""
    exact = channels * _as_written(width)
    rounded = max(8, math.floor(exact / 8 + Fraction(1, 2)) * 8)
    return rounded + 8 if 10 * rounded < 9 * exact else rounded


def scale_layers(layers: int, depth: float) -> int:
    return math.ceil(layers * _as_written(depth))


def scale_network(base: NetworkSpec, *, depth: float, width: float) -> NetworkSpec:
    stages = tuple(
        replace(stage, channels=scale_channels(stage.channels, width), layers=scale_layers(stage.layers, depth))
        for stage in base.stages
    )
    stem = base.stem if base.family == "resnet" else scale_channels(base.stem, width)  # As in timm's wide ResNets.
    return NetworkSpec(stem, stages, base.head and scale_channels(base.head, width), base.family)


def _as_written(multiplier: float) -> Fraction:
    # In binary floating point 10 * 1.1 is just over 11, which would round up to an extra layer.
    return Fraction(str(multiplier))
