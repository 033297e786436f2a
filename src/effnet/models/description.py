"""A network's size, as `effnet show` and `effnet scale` give it."""

from dataclasses import asdict
from typing import Any

from effnet.models.cost import stage_costs
from effnet.models.footprint import Footprint, spec_footprint
from effnet.scaling import NetworkSpec, Variant


def describe(architecture: str, size: Footprint, macs: int, resolution: int, classes: int) -> dict[str, Any]:
    return {
        "architecture": architecture,
        "params": size.params,
        "macs": macs,
        "depth": None,
        "width": None,
        "resolution": resolution,
        "classes": classes,
        "training_bytes_fixed": size.fixed_bytes,
        "training_bytes_per_image": 2 * size.passing,  # In bf16.
        "stages": [],
    }


def describe_spec(
    architecture: str, spec: NetworkSpec, variant: Variant | None, resolution: int, classes: int
) -> dict[str, Any]:
    stages, size = stage_costs(spec, resolution, classes), spec_footprint(spec, resolution, classes)
    summary = describe(architecture, size, sum(stage.macs for stage in stages), resolution, classes)
    multipliers = {"depth": variant.depth, "width": variant.width} if variant else {}
    return summary | multipliers | {"stages": [asdict(stage) for stage in stages]}
