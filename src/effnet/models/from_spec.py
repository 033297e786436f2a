"""Has timm build the network of a stage table."""

import math
from functools import partial
from typing import Any

import torch.nn.functional as F
from timm.models import EfficientNet
from timm.models._efficientnet_blocks import SqueezeExcite
from timm.models._efficientnet_builder import decode_arch_def
from timm.models.resnet import Bottleneck, ResNet
from torch import Tensor, nn

from effnet.scaling import NetworkSpec, Stage


def network_of(spec: NetworkSpec, norm_eps: float, options: dict[str, Any]) -> nn.Module:
    norm = partial(nn.BatchNorm2d, eps=norm_eps, momentum=0.01)
    if spec.family == "resnet":
        layers, channels = zip(*((stage.layers, stage.channels) for stage in spec.stages), strict=True)
        return ResNet(Bottleneck, layers, channels=channels, norm_layer=norm, **options)  # type: ignore[arg-type]
    separable = "dsa" if spec.family == "mobilenetv1" else "ds"  # The first has an activation after its 1x1 too.
    network: Any = EfficientNet(
        decode_arch_def([[_stage_definition(stage, separable)] for stage in spec.stages]),
        stem_size=spec.stem,
        num_features=spec.head,
        pad_type="same",
        act_layer=nn.SiLU if spec.family == "efficientnet" else nn.ReLU6,
        norm_layer=norm,
        se_layer=partial(SqueezeExcite, rd_round_fn=_floor_hidden_width),
        round_chs_fn=lambda channels: channels,
        **options,
    )
    for stage, blocks in zip(spec.stages, network.blocks, strict=True):
        for block in blocks:
            if stage.skip == "pooling" and block.has_skip:
                block.has_skip = False
                block.register_forward_hook(_add_pooled_input)
    return network


def has_shortcut(block: nn.Module) -> bool:
    return bool(getattr(block, "has_skip", False)) or _add_pooled_input in block._forward_hooks.values()


def _stage_definition(stage: Stage, separable: str) -> str:
    kind = "cn" if stage.operator == "conv" else separable if stage.expansion == 1 else "ir"
    shape = f"r{stage.layers}_k{stage.kernel}_s{stage.stride}_e{stage.expansion}_c{stage.channels}"
    return f"{kind}_{shape}_se{stage.squeeze}_{'noskip' if stage.skip == 'none' else 'skip'}"


def _floor_hidden_width(width: float) -> int:
    # timm divides the ratio by the expansion and multiplies back, which can land just under a whole number.
    return max(1, math.floor(width + 1e-6))


def _add_pooled_input(block: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    """timm has no such shortcut. As a hook, it leaves the block's class and its state dict alone."""
    return block.drop_path(output) + F.avg_pool2d(inputs[0], 3, 1, 1, count_include_pad=False)
