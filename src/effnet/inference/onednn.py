"""Convolutions on an x86 CPU through oneDNN, with packed weights and the activation applied as they store."""

import torch
from timm.layers import Conv2dSame
from timm.layers.padding import get_same_padding, pad_same
from torch import Tensor, nn

ACTIVATIONS: dict[type, str] = {nn.SiLU: "swish", nn.ReLU: "relu", nn.Hardswish: "hardswish"}


def suits(conv: nn.Conv2d) -> bool:
    library = torch.backends.mkldnn
    usable = library.is_available() and library.enabled and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    plain = conv.padding_mode == "zeros" and not isinstance(conv.padding, str)
    return bool(usable) and plain and conv.weight.is_cpu and conv.weight.dtype == torch.float32


def absorb(conv: nn.Conv2d, activation: nn.Module) -> nn.Module:
    """Switches `conv` to oneDNN, and returns what is left of the `activation` after it."""
    vars(conv).update(same=isinstance(conv, Conv2dSame), activation=ACTIVATIONS.get(type(activation), "none"))
    conv.__class__ = PackedConv
    return nn.Identity() if type(activation) in ACTIVATIONS else activation


class PackedConv(nn.Conv2d):
    """Calls the operators that torch.compile would, without its compiler or its wait."""

    same: bool
    activation: str
    _packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if not self.same:
            return self._convolve(x, list(self.padding))
        if self.groups == 1:
            padded = pad_same(x, list(self.kernel_size), list(self.stride), list(self.dilation))
            return self._convolve(padded, [0, 0])
        # A padded copy of a wide input costs as much as its depthwise convolution. Uneven padding gives the same
        # windows as even padding that is one stride wider, less the first output.
        (rows, row_padding), (columns, column_padding) = (self._same_windows(x, axis) for axis in (0, 1))
        return self._convolve(x, [row_padding, column_padding])[:, :, rows, columns]

    def _same_windows(self, x: Tensor, axis: int) -> tuple[slice, int]:
        length, stride = x.shape[2 + axis], self.stride[axis]
        before, uneven = divmod(get_same_padding(length, self.kernel_size[axis], stride, self.dilation[axis]), 2)
        return slice(uneven, uneven + -(-length // stride)), before + uneven * stride

    def _convolve(self, x: Tensor, padding: list[int | str]) -> Tensor:
        geometry = padding, self.stride, self.dilation, self.groups
        if self._packed is None:  # The best layout depends on the input's shape. Any other shape is only slower.
            self._packed = torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, x.shape)
        return torch.ops.mkldnn._convolution_pointwise(x, self._packed, self.bias, *geometry, self.activation, [], "")
