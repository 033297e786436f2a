"""Cards for variants and timm names, and the networks that timm builds from them."""

from typing import Any

import timm
from torch import nn

from effnet.config.augment import Preprocessing
from effnet.errors import InputError, suggest
from effnet.models.card import Card
from effnet.models.from_spec import network_of
from effnet.scaling import SCALABLE, Variant

PAPER_NORM_EPS = 1e-3


def variant_card(variant: Variant, classes: tuple[str, ...], norm_eps: float = PAPER_NORM_EPS) -> Card:
    side = variant.resolution
    return Card(
        architecture=variant.architecture,
        spec=variant.spec,
        norm_eps=norm_eps,
        classes=classes,
        preprocessing=Preprocessing(resolution=side, crop_share=paper_crop_share(side), crop_mode="tf"),
    )


def paper_crop_share(resolution: int) -> float:
    return resolution / (resolution + 32)


def timm_card(name: str, classes: tuple[str, ...]) -> Card:
    """The card of a timm name, with the preprocessing of its tag."""
    architecture = require_timm_name(name)
    config = timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
    return Card(architecture=architecture, classes=classes, preprocessing=timm_preprocessing(config.to_dict(), name))


def timm_preprocessing(config: dict[str, Any], source: object) -> Preprocessing:
    channels, height, width = config["input_size"]
    crop_mode = config.get("crop_mode", "center")
    if channels != 3 or height != width or crop_mode not in ("center", "squash"):
        raise InputError(f"{source} does not take a square RGB crop, and effnet gives no other input.")
    return Preprocessing(
        resolution=height,
        crop_share=min(1.0, config["crop_pct"]),
        crop_mode=crop_mode,
        interpolation=config["interpolation"],
        mean=config["mean"],
        std=config["std"],
    )


def require_timm_name(name: str) -> str:
    """The architecture of a name in timm's registry. Hub and folder prefixes are not names."""
    architecture, _, tag = name.partition(".")
    if not timm.is_model(architecture):
        nearest = suggest(name, [*SCALABLE, *timm.list_pretrained()])
        raise InputError(f"'{name}' is not a file, a run folder, a variant or a timm model. {nearest}")
    tagged = timm.list_pretrained(f"{architecture}.*")
    if tag and name not in tagged:
        raise InputError(f"timm has no weights named '{name}'. {suggest(name, tagged)}")
    return architecture


def build_network(card: Card, *, dropout: float = 0.0, drop_path: float = 0.0) -> nn.Module:
    """A newly initialised network. timm's initialisation of EfficientNets is the paper's."""
    options: dict[str, Any] = {"num_classes": len(card.classes), "drop_rate": dropout}
    if drop_path:
        options["drop_path_rate"] = drop_path
    if card.spec:
        return network_of(card.spec, card.norm_eps or PAPER_NORM_EPS, options)
    config = timm.get_pretrained_cfg(require_timm_name(card.architecture))
    if config and config.fixed_input_size:
        options["img_size"] = card.preprocessing.resolution
    try:
        return timm.create_model(card.architecture, **options)
    except TypeError as error:
        if "drop_path_rate" not in str(error):
            raise
        return build_network(card, dropout=dropout)  # It has no residual branches to drop.
