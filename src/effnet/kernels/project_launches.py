"""The launches of the project kernels. `reference.py` says what they compute."""

from torch import Tensor

from effnet.kernels.jit import project
from effnet.kernels.launches import Launch, multiprocessors
from effnet.kernels.tiling import Plan, cdiv, even_share, plan_products

RESIDENT_WARPS = 8  # of `project_backward_sums`, that a multiprocessor has the registers for


def _plan(name: str, y: Tensor, weight: Tensor) -> tuple[Plan, tuple[int, ...]]:
    images, height, width, channels = y.shape
    plan = plan_products(name, (images, height * width, channels), weight.shape[0], y.element_size())
    return plan, (height * width, plan.length, channels, weight.shape[0])


def project_forward(
    y: Tensor,
    scale: Tensor,
    shift: Tensor,
    gate: Tensor,
    weight: Tensor,
    out_scale: Tensor | None,
    out_shift: Tensor | None,
    skip: Tensor | None,
) -> Launch:
    plan, (pixels, _, channels, outputs) = _plan("project_forward", y, weight)
    return Launch(
        project.project_forward,
        (cdiv(pixels, plan.constants["BM"]) * cdiv(outputs, plan.constants["BD"]), 1, y.shape[0]),
        inputs=(y, scale, shift, gate, weight, out_scale, out_shift, skip),
        outputs=(y.new_empty(*y.shape[:3], outputs),),
        sizes=(pixels, channels, outputs),
        constants={"NORM": out_scale is not None, "SKIP": skip is not None, **plan.constants},
    )


def project_backward_sums(
    y: Tensor, scale: Tensor, shift: Tensor, dout: Tensor, gate: Tensor, weight: Tensor
) -> Launch:
    plan, sizes = _plan("project_backward_sums", y, weight)
    blocks, spans, images = plan.grid
    most = max(1, multiprocessors(y.device) * RESIDENT_WARPS // plan.constants["num_warps"] // blocks)
    programs = even_share(images * spans, most)
    return Launch(
        project.project_backward_sums,
        (blocks, programs),
        inputs=(y, scale, shift, dout, gate, weight),
        outputs=(scale.new_empty(images, spans, 5, y.shape[3]), scale.new_empty(programs, *weight.shape)),
        sizes=(images, *sizes),
        constants=plan.constants,
    )


def project_backward(
    y: Tensor,
    scale: Tensor,
    shift: Tensor,
    dout: Tensor,
    gate: Tensor,
    dpool: Tensor,
    k1: Tensor,
    k0: Tensor,
    weight: Tensor,
) -> Launch:
    plan, sizes = _plan("project_backward", y, weight)
    inputs = (y, scale, shift, dout, gate, dpool, k1, k0, weight)
    return Launch(project.project_backward, plan.grid, inputs, (y.new_empty(y.shape),), sizes, plan.constants)
