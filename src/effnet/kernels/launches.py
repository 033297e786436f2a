"""Each kernel's outputs, grid and arguments for given inputs. `reference.py` says what the functions compute.

Building a launch reads no data, so the same code serves running, tracing and compiling ahead of time.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from effnet.kernels.jit import depthwise, squeeze_excite
from effnet.kernels.tiling import BACKWARD_TILINGS, FORWARD_TILINGS, SPAN_TILINGS, cdiv, plan_spans, plan_strips


@dataclass(frozen=True)
class Launch:
    kernel: Any
    grid: tuple[int, ...]
    inputs: tuple[Tensor | None, ...]
    outputs: tuple[Tensor, ...]
    sizes: tuple[float, ...]
    constants: dict[str, int]

    def run(self) -> tuple[Tensor, ...]:
        inputs = [None if tensor is None else tensor.contiguous() for tensor in self.inputs]
        with torch.cuda.device_of(self.outputs[0]):  # Triton launches on the current device, wherever the tensors are.
            self.kernel[self.grid](*inputs, *self.outputs, *self.sizes, **self.constants)
        return self.outputs

    def compile(self) -> Any:
        """Compile for the current device what `run` would launch."""
        dtypes = [None if tensor is None else tensor.dtype for tensor in (*self.inputs, *self.outputs)]
        return self.kernel.warmup(*dtypes, *self.sizes, grid=self.grid, **self.constants)

    def describe(self) -> str:
        """The kernel and the constants that are compiled into it."""
        return " ".join([self.kernel.__name__, *(f"{name}={value}" for name, value in self.constants.items())])


def multiprocessors(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).multi_processor_count if device.type == "cuda" else 1


def depthwise_forward(
    z: Tensor, scale: Tensor, shift: Tensor, taps: Tensor, stride: int, top: int, left: int, activate: bool
) -> Launch:
    images, height, width, channels = z.shape
    size = math.isqrt(len(taps))
    out_shape = (images, cdiv(height, stride), cdiv(width, stride), channels)
    plan = plan_strips(FORWARD_TILINGS[size, stride], out_shape, size / stride - 1, multiprocessors(z.device))
    return Launch(
        depthwise.depthwise_forward,
        plan.grid,
        inputs=(z, scale, shift, taps),
        outputs=(z.new_empty(out_shape), taps.new_empty(plan.grid[1], 2, channels)),
        sizes=(images, height, width, *out_shape[1:3], plan.length),
        constants={"K": size, "S": stride, "TOP": top, "LEFT": left, "ACT": activate, **plan.constants},
    )


def depthwise_inference(*arguments: Any) -> Launch:
    """`depthwise_forward` with its second output left unwritten."""
    launch = depthwise_forward(*arguments)
    return replace(launch, constants={**launch.constants, "SUMS": False})


def depthwise_backward(
    dy: Tensor, z: Tensor, scale: Tensor, shift: Tensor, taps: Tensor, stride: int, top: int, left: int, activate: bool
) -> Launch:
    images, height, width, channels = z.shape
    size = math.isqrt(len(taps))
    cell_rows, cell_columns = cdiv(top % stride + height, stride), cdiv(left % stride + width, stride)
    cells = (images, cell_rows, cell_columns, channels)
    plan = plan_strips(BACKWARD_TILINGS[size, stride], cells, cdiv(size, stride) - 1, multiprocessors(z.device))
    return Launch(
        depthwise.depthwise_backward,
        plan.grid,
        inputs=(dy, z, scale, shift, taps),
        outputs=(z.new_empty(z.shape), taps.new_empty(plan.grid[1], len(taps) + 2, channels)),
        sizes=(images, height, width, *dy.shape[1:3], plan.length, cell_rows, cell_columns),
        constants={"K": size, "S": stride, "TOP": top, "LEFT": left, "ACT": activate, **plan.constants},
    )


def _over_spans(name: str, y: Tensor, *others: Tensor, sums: int = 0) -> Launch:
    """A squeeze-and-excitation kernel, which gives `sums` sums for each span, or else a tensor like y."""
    images, height, width, channels = y.shape
    plan = plan_spans(SPAN_TILINGS[name], images, height * width, channels)
    out = y.new_empty(images, plan.grid[1], sums, channels, dtype=torch.float32) if sums else y.new_empty(y.shape)
    sizes = (height * width, plan.length, channels)
    return Launch(getattr(squeeze_excite, name), plan.grid, (y, *others), (out,), sizes, plan.constants)


def squeeze(y: Tensor, scale: Tensor, shift: Tensor) -> Launch:
    return _over_spans("squeeze", y, scale, shift, sums=1)


def excite(y: Tensor, scale: Tensor, shift: Tensor, gate: Tensor) -> Launch:
    return _over_spans("excite", y, scale, shift, gate)


def excite_backward_sums(y: Tensor, scale: Tensor, shift: Tensor, dout: Tensor) -> Launch:
    return _over_spans("excite_backward_sums", y, scale, shift, dout, sums=5)


def excite_backward(
    y: Tensor, scale: Tensor, shift: Tensor, dout: Tensor, gate: Tensor, dpool: Tensor, k1: Tensor, k0: Tensor
) -> Launch:
    return _over_spans("excite_backward", y, scale, shift, dout, gate, dpool, k1, k0)


def moments(y: Tensor) -> Launch:
    return _over_spans("moments", y, sums=2)


def norm_backward(y: Tensor, direct: Tensor, k1: Tensor, k0: Tensor) -> Launch:
    return _over_spans("norm_backward", y, direct, k1, k0)
