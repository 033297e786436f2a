"""Picks the fastest route that applies here and proves itself on every rank."""

from dataclasses import dataclass, replace

import torch
from timm.models import EfficientNet

from effnet.config.machine import Machine
from effnet.data.progression import Progression
from effnet.kernels.fuse import fuse, unavailable, unfuse
from effnet.machine import ranks
from effnet.training.sizing import Sizing
from effnet.training.step.passes import Passes, Route
from effnet.training.step.proof import Proof

WORK_THAT_REPAYS_COMPILING = 5e13
"""About ten minutes of a fast GPU."""
WORK_THAT_REPAYS_KERNELS = 2e12
"""About a minute of a fast GPU on the plain route, half of which the kernels save: what two cores need to compile them.

Whether they are cached does not count, because the route changes rounding, and a repeated run must take the same one.
"""


@dataclass(frozen=True)
class Work:
    """Layer outputs that one rank computes."""

    whole_run: float
    """The kernels serve every image size."""
    rest_of_stage: float
    """torch.compile starts again at each size."""


@dataclass(frozen=True)
class Choice:
    route: Route
    notes: list[str]
    """Why the route is not a faster one."""


def work_ahead(progression: Progression, step: int, full_step: float) -> Work:
    """`full_step` is the work of one step at the last stage's size."""
    per_pixel = full_step / progression.stages[-1].pre.resolution ** 2
    rest_of_stage = progression.pixels(step, progression.at(step).steps.stop)
    return Work(progression.pixels(0) * per_pixel, rest_of_stage * per_pixel)


def choose_route(passes: Passes, machine: Machine, sizing: Sizing, work: Work) -> Choice:
    """Leaves `passes` on the chosen route."""
    plain = Route(passes.route.dtype, sizing.checkpointing)
    best, notes = _fastest_that_applies(passes, plain, machine, sizing, work)
    if len(set(ranks.gather(best))) > 1:
        best, notes = plain, ["the ranks' machines differ in what they can run"]
    proof = None
    ordinary = replace(best, candidates=False)
    for route in dict.fromkeys([best, ordinary, replace(ordinary, compiled=False)]):
        if route.is_plain:
            break
        try:
            proof = proof or Proof(passes, plain.dtype)
            fault = proof.disagreement(route)
        except Exception as error:  # Compilers and drivers fail in ways that nobody can list.
            fault = f"{type(error).__name__}: {str(error).strip()[:300]}"
        fault = next(filter(None, ranks.gather(fault)), None)
        if fault is None:
            return Choice(route, notes)
        notes.append(f"the route '{route}' failed its start-up comparison: {fault}")
    passes.take(plain)
    return Choice(plain, notes)


def _fastest_that_applies(
    passes: Passes, plain: Route, machine: Machine, sizing: Sizing, work: Work
) -> tuple[Route, list[str]]:
    network, device = passes.state.network, passes.state.values.device
    if not isinstance(network, EfficientNet):
        return plain, ["the kernels are for EfficientNets"]
    if sizing.norm_mode == "sync":
        return plain, ["synchronised batch norm needs a collective in each layer"]
    notes = []
    if obstacle := _obstacle(machine, sizing, device, plain.dtype, work):
        fused = False
        notes.append(obstacle)
    else:
        fusion = fuse(network)
        unfuse(network)
        fused = fusion.fused > 0
        notes += [f"some blocks run plain: {reason}" for reason in sorted(set(fusion.plain.values()))]
    graphed = device.type == "cuda" and not sizing.checkpointing
    worthwhile = graphed and work.rest_of_stage > WORK_THAT_REPAYS_COMPILING
    compiled = not sizing.checkpointing and {"always": True, "never": False, "auto": worthwhile}[machine.compile]
    if graphed and machine.compile == "auto" and not compiled:
        notes.append("too little is left at this size to repay torch.compile")
    candidates = fused and machine.kernels == "candidate"
    return replace(plain, fused=fused, candidates=candidates, compiled=compiled, graphed=graphed), notes


def _obstacle(machine: Machine, sizing: Sizing, device: torch.device, dtype: torch.dtype, work: Work) -> str | None:
    if machine.kernels == "plain":
        return "machine.kernels is plain"
    if sizing.norm_mode == "frozen":
        return "the kernels compute batch statistics, and batch norm is frozen"
    if machine.kernels == "auto" and device.type != "cuda":
        return "the fused kernels need a GPU"
    if reason := unavailable(device, dtype):
        return reason
    if machine.kernels == "auto" and work.whole_run < WORK_THAT_REPAYS_KERNELS:
        return "the run is too short to repay compiling the kernels (machine.kernels=fused uses them anyway)"
    return None
