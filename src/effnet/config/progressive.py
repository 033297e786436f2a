"""Progressive resizing: the images and the regularisation grow together, in stages of equal length."""

from pydantic import Field

from effnet.config.base import Section


class Progressive(Section):
    stages: int = Field(1, ge=1, le=16)
    """1 trains at one size throughout. The last stage, and all validation, is at `model.resolution`."""
    first_size: float = Field(0.5, gt=0, le=1)
    """The first stage's side, as a share of the last one's. Sides are rounded to multiples of 8."""
    first_strength: float = Field(0.33, ge=0.01, le=1)
    """The first stage's share of the RandAugment magnitude, the mixup and CutMix alphas, and the dropout rate."""
