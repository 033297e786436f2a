"""The network that a recipe trains."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from effnet.config.augment import MAX_RESOLUTION
from effnet.config.base import Rate, Section
from effnet.scaling import SCALABLE, VARIANTS, Stage, Variant


class Model(Section):
    name: str | None = "b0"
    """`b0` to `b8`, `l2`, `mobilenetv1`, `mobilenetv2`, or any timm classifier. Unset: whatever the weights are."""
    stages: tuple[Stage, ...] = Field((), max_length=64)
    """A stage table in place of B0's, as `effnet search architecture` writes it."""
    depth: float | None = Field(None, gt=0, le=32)
    """Multiplies the layers of B0, a MobileNet or `resnet50`. Unset: the variant's."""
    width: float | None = Field(None, gt=0, le=16)
    """Multiplies their channels. Unset: the variant's."""
    resolution: int | None = Field(None, ge=8, le=MAX_RESOLUTION)
    """The side of the input. Unset: that of the weights or the variant."""
    crop_share: float | None = Field(None, gt=0, le=1)
    """The evaluation crop's share of the shorter side. Unset: that of the weights, or the paper's."""
    dropout: Rate | None = None
    """Before the classifier. Unset: the variant's."""
    drop_path: Rate = 0.2
    """Stochastic depth: block i of N is dropped at this rate times i/N."""
    zero_residuals: bool = False
    """From scratch, each residual branch starts at zero, so that a deep network learns within a short run."""
    weights: str | None = None
    """A timm name with its tag, a run folder, a file, `default` or `paper`. Unset: the paper's initialisation."""
    head: Literal["zero", "probe"] = "zero"
    """How a new classifier on pretrained weights starts. `probe` first fits it to the network's features."""
    probe_images: int = Field(50_000, ge=2)
    """The most training images whose features the probe is fitted to."""
    frozen_stages: int = Field(0, ge=0)
    """Stages after the stem that keep their pretrained weights. With any, the stem does too."""

    @field_validator("name")
    @classmethod
    def _any_letter_case(cls, name: str | None) -> str | None:
        return name and name.lower()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.name not in SCALABLE and (self.depth or self.width):
            raise ValueError(f"depth and width cannot scale '{self.name}', only {', '.join(SCALABLE)}")
        if self.stages and self.name not in VARIANTS:
            raise ValueError(f"stages replace those of an EfficientNet, and '{self.name}' is not one of b0 to b8 or l2")
        if self.weights is None and (self.name is None or self.frozen_stages or self.head == "probe"):
            raise ValueError("with no model.weights, a model needs a name, no frozen stages and no probe")
        return self

    @classmethod
    def of(cls, variant: Variant) -> Self:
        name = next(name for name, named in SCALABLE.items() if named.base.family == variant.base.family)
        stages = () if variant.base == SCALABLE[name].base else variant.base.stages
        sizes = {key: getattr(variant, key) for key in ("depth", "width", "resolution", "dropout")}
        return cls(name=name, stages=stages, **sizes)

    @property
    def variant(self) -> Variant | None:
        """The named variant with this section's changes, or None for a timm classifier."""
        if self.name not in SCALABLE or (self.name == "resnet50" and not (self.depth or self.width)):
            return None
        named = SCALABLE[self.name]
        changes = self.model_dump(include={"depth", "width", "resolution", "dropout"}, exclude_none=True)
        return replace(named, base=replace(named.base, stages=self.stages or named.base.stages), **changes)
