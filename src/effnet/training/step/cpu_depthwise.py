"""A quicker filter gradient for depthwise convolutions on x86 CPUs. The sums are the same, in another order.

oneDNN's own kernel for it takes filters of up to 3 columns, on maps no smaller than the filter. For anything else it
runs a matrix product for each channel, which is up to 30 times slower. So it is given strips of a padded input.
"""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from timm.layers import Conv2dSame, pad_same
from torch import Tensor, nn

WIDEST_STRIP = 3


def use_strips(network: nn.Module, wanted: bool) -> None:
    """Switches a network's depthwise layers, for calls on a CPU without autocast. The state dict stays the same."""
    wanted &= torch.backends.cpu.get_cpu_capability().startswith("AVX")
    for layer in filter(_is_depthwise, network.modules()):
        vars(layer).pop("forward", None)
        if wanted:
            layer.forward = partial(_forward, layer)


def _is_depthwise(layer: Any) -> bool:
    return (
        type(layer) in (nn.Conv2d, Conv2dSame)
        and layer.groups == layer.in_channels == layer.out_channels
        and layer.bias is None
        and (layer.dilation, layer.padding_mode) == ((1, 1), "zeros")
        and not isinstance(layer.padding, str)
    )


def _forward(layer: Any, x: Tensor) -> Tensor:
    rows, columns = layer.kernel_size
    is_quick = columns <= WIDEST_STRIP and x.shape[2] >= rows and x.shape[3] >= columns
    learns = torch.is_grad_enabled() and layer.weight.requires_grad
    if is_quick or not learns or not x.is_cpu or torch.is_autocast_enabled("cpu"):
        return type(layer).forward(layer, x)
    if isinstance(layer, Conv2dSame):
        x = pad_same(x, [rows, columns], list(layer.stride))
    return _Depthwise.apply(x, layer.weight, layer.stride, layer.padding)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, stride: tuple[int, int], padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.stride, ctx.padding = stride, padding
        return F.conv2d(x, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), (top, left) = ctx.saved_tensors, ctx.padding
        backward = partial(torch.ops.aten.convolution_backward, grad, bias_sizes=None, stride=ctx.stride)
        backward = partial(backward, dilation=(1, 1), transposed=False, output_padding=(0, 0), groups=len(weight))
        grad_x = backward(x, weight, padding=ctx.padding, output_mask=(ctx.needs_input_grad[0], False, False))[0]
        travel, strips = (grad.shape[3] - 1) * ctx.stride[1], []
        for number, strip in enumerate(weight.split(WIDEST_STRIP, dim=3)):
            start = number * WIDEST_STRIP - left
            seen = F.pad(x, (-start, start + travel + strip.shape[3] - x.shape[3], top, top))  # Negative amounts cut.
            seen = seen.contiguous(memory_format=torch.channels_last)
            strips.append(backward(seen, strip, padding=(0, 0), output_mask=(False, True, False))[1])
        return grad_x, torch.cat(strips, dim=3), None, None
