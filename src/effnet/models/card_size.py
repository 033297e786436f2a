"""The size of a card's network, from its spec or else from a pass without values."""

from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from effnet.models.build import build_network
from effnet.models.card import Card
from effnet.models.cost import total_cost
from effnet.models.description import describe, describe_spec
from effnet.models.memory import IMAGES, footprint, run_without_values
from effnet.scaling import SCALABLE, Variant


def size_of(card: Card) -> tuple[int, int]:
    """Parameters, and multiply-adds for one image."""
    if card.spec:
        return total_cost(card.spec, card.preprocessing.resolution, len(card.classes))
    summary = describe_card(card, None)
    return summary["params"], summary["macs"]


def describe_card(card: Card, variant: Variant | None) -> dict[str, Any]:
    variant = variant or SCALABLE.get(card.architecture.removeprefix("tf_").removeprefix("efficientnet_"))
    resolution, classes = card.preprocessing.resolution, len(card.classes)
    if spec := card.spec or (variant.spec if variant else None):
        return describe_spec(card.architecture, spec, variant, resolution, classes)
    with torch.device("meta"):
        network = build_network(card).eval()
    macs = _count_macs(network, resolution)
    return describe(card.architecture, footprint(network, resolution), macs, resolution, classes)


def _count_macs(network: torch.nn.Module, resolution: int) -> int:
    with FlopCounterMode(display=False) as counter:
        run_without_values(network, resolution)
    return counter.get_total_flops() // (2 * IMAGES)  # Two operations to a multiply-add.
