"""The kernels as torch operators: torch.compile treats them as opaque, and fuses the small algebra around them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from effnet.kernels import launches, norm_launches, project_launches
from effnet.kernels.launches import Launch

_DEPTHWISE = "Tensor z, Tensor scale, Tensor shift, Tensor taps, int stride, int top, int left, bool activate"
_SPANS = "Tensor y, Tensor scale, Tensor shift"
_GRADIENT = f"{_SPANS}, Tensor dout, Tensor gate, Tensor dpool, Tensor k1, Tensor k0"
_NORM = "Tensor gamma, Tensor beta, float eps"
_STATISTICS = "Tensor mean, Tensor rstd, Tensor scale, SymInt count"
_EXPAND = "Tensor weight, Tensor mu, Tensor weight_sigma"

BUILDERS: dict[str, Callable[..., Launch]] = {}  # by the operator's name


def _define(
    build: Callable[..., Launch], arguments: str, results: int = 1, finish: Callable[..., Any] | None = None
) -> Callable[..., Any]:
    """An operator that runs the launch from `build` and returns its outputs, or `finish` of them."""
    give = finish or (lambda *outputs: outputs if results > 1 else outputs[0])
    name, schema = f"effnet::{build.__name__}", f"({arguments}) -> ({', '.join(['Tensor'] * results)})"
    operator = torch.library.custom_op(name, lambda *given: give(*build(*given).run()), mutates_args=(), schema=schema)
    operator.register_fake(lambda *given: give(*build(*given).outputs))
    BUILDERS[name] = build
    return operator


def _add_programs(out: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """The number of programs depends on the GPU, and must not show in the shapes that torch.compile caches."""
    return out, shares.sum(0)


depthwise_forward = _define(launches.depthwise_forward, _DEPTHWISE, 2, _add_programs)
depthwise_backward = _define(launches.depthwise_backward, f"Tensor dy, {_DEPTHWISE}", 2, _add_programs)
# Sums are left per span, for torch.compile to add up inside the kernel that uses them.
squeeze = _define(launches.squeeze, _SPANS)
excite = _define(launches.excite, f"{_SPANS}, Tensor gate")
excite_backward_sums = _define(launches.excite_backward_sums, f"{_SPANS}, Tensor dout")
excite_backward = _define(launches.excite_backward, _GRADIENT)

# The rest are candidates.
depthwise_inference = _define(launches.depthwise_inference, _DEPTHWISE)
moments = _define(launches.moments, "Tensor y")
norm_backward = _define(launches.norm_backward, "Tensor y, Tensor direct, Tensor k1, Tensor k0")
project_forward = _define(
    project_launches.project_forward,
    f"{_SPANS}, Tensor gate, Tensor weight, Tensor? out_scale, Tensor? out_shift, Tensor? skip",
)
project_backward_sums = _define(
    project_launches.project_backward_sums, f"{_SPANS}, Tensor dout, Tensor gate, Tensor weight", 2, _add_programs
)
project_backward = _define(project_launches.project_backward, f"{_GRADIENT}, Tensor weight")

fold_norm = _define(norm_launches.fold_norm, f"Tensor mean, Tensor variance, {_NORM}", 2)
norm_statistics = _define(norm_launches.norm_statistics, f"Tensor sums, SymInt count, {_NORM}", 5)
norm_gradients = _define(norm_launches.norm_gradients, f"Tensor sums, Tensor gate, Tensor dpool, {_STATISTICS}", 4)
expand_statistics = _define(norm_launches.expand_statistics, f"{_EXPAND}, SymInt count, {_NORM}", 5)
expand_gradients = _define(
    norm_launches.expand_gradients, f"{_EXPAND}, Tensor direct, Tensor dscale, Tensor dshift, {_STATISTICS}", 4
)
expand_offset = _define(norm_launches.expand_offset, "Tensor weight, Tensor mu, Tensor mix, Tensor dmean, SymInt count")
add_gradients = _define(norm_launches.add_gradients, "Tensor direct, Tensor mixed, Tensor offset")
