"""timm's two MBConv blocks and its EfficientNet, with a forward that goes through the kernels."""

from typing import Any

import torch
from timm.models import EfficientNet
from timm.models._efficientnet_blocks import DepthwiseSeparableConv, InvertedResidual
from torch import Tensor, nn

from effnet.kernels import branches
from effnet.kernels.functions import without_autocast
from effnet.kernels.support import (
    DTYPES,
    Fused,
    head_pools,
    interpreted,
    norms_of,
    parts_of,
    stem_folds,
    unsupported_norm,
)
from effnet.kernels.tiling import addressable, cdiv

_INTERPRETED = interpreted()


class FusedInvertedResidual(Fused, InvertedResidual):
    plain_class = InvertedResidual

    def forward(self, x: Tensor) -> Tensor:
        return _forward(self, x)


class FusedDepthwiseSeparableConv(Fused, DepthwiseSeparableConv):
    plain_class = DepthwiseSeparableConv

    def forward(self, x: Tensor, stem_norm: Any = None) -> Tensor:
        """With `stem_norm`, that comes first."""
        return _forward(self, x, stem_norm)


class FusedEfficientNet(Fused, EfficientNet):
    plain_class = EfficientNet

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.grad_checkpointing:
            return EfficientNet.forward(self, x)
        x = self.conv_stem(x)
        if stem_folds(self):
            stages: list[Any] = list(self.blocks)
            first, *others = stages[0]
            x = first(x, self.bn1)
            for layer in (*others, *stages[1:]):
                x = layer(x)
        else:
            x = self.blocks(self.bn1(x))
        x = self.conv_head(x)
        if head_pools(self) and _norms_apply([self.bn2], True) and _input_applies(x, x.dtype, 1, x.shape[1]):
            return self.forward_head(branches.pool(self.bn2, x.permute(0, 2, 3, 1).contiguous())[:, :, None, None])
        return self.forward_head(self.bn2(x))


FUSED_CLASSES: dict[type[nn.Module], Any] = {
    fused.plain_class: fused for fused in (FusedInvertedResidual, FusedDepthwiseSeparableConv, FusedEfficientNet)
}


def _forward(block: Any, x: Tensor, stem_norm: Any = None) -> Tensor:
    parts = parts_of(block, stem_norm)
    dtype = torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else x.dtype
    in_mode = not (block.training or torch.is_grad_enabled()) if block.inference else block.training
    widest = max(parts.depthwise.out_channels, parts.project.out_channels)
    stride = parts.depthwise.stride[0]
    if not (in_mode and _norms_apply(norms_of(parts), block.training) and _input_applies(x, dtype, stride, widest)):
        return block.plain_class.forward(block, x if stem_norm is None else stem_norm(x))
    with without_autocast(x):
        pixels = x.to(dtype).permute(0, 2, 3, 1).contiguous()
        if block.inference:
            # timm adds a wider input without rounding it, so the kernel leaves that sum alone.
            inside = block.has_skip and x.dtype == dtype
            out = branches.infer(parts, pixels, inside).permute(0, 3, 1, 2)
            return out + x if block.has_skip and not inside else out
        out = branches.train(parts, pixels, block.candidates).permute(0, 3, 1, 2)
    out = parts.project_norm(out)
    return block.drop_path(out) + x if block.has_skip else out


def _norms_apply(norms: list[Any], training: bool) -> bool:
    """A norm can be frozen, replaced or converted after `fuse`."""
    return all(
        norm.training == training and not unsupported_norm(norm) and norm.weight.dtype == torch.float32
        for norm in norms
    )


def _input_applies(x: Tensor, dtype: torch.dtype, stride: int, channels: int) -> bool:
    if not (x.is_cuda or _INTERPRETED) or dtype not in DTYPES:
        return False
    images, _, height, width = x.shape
    if images * cdiv(height, stride) * cdiv(width, stride) < 2:  # No variance to take; PyTorch says so.
        return False
    return addressable(images, height * width, channels)
