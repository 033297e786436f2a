"""Joining the other ranks, and the few things that all of them do together."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from effnet.config.machine import Machine
from effnet.errors import EffnetError, InputError
from effnet.machine.device import claim_device
from effnet.machine.placement import Placement, announced_placement, as_environment

T = TypeVar("T")

RENDEZVOUS = "EFFNET_RENDEZVOUS"
"""Set by our launcher to a file:// address. Other launchers give MASTER_ADDR and MASTER_PORT."""


class LostRank(EffnetError):
    """Another rank failed. Its own error is the one that matters."""


@contextmanager
def joined(machine: Machine, *, alone: bool = False) -> Iterator[tuple[Placement, torch.device]]:
    """Takes this process's device, and joins the process group if it is one of several and not to work `alone`."""
    place = announced_placement() or Placement()
    _require_shape(machine, place)
    device = claim_device(machine, place.local_rank, place.local_size)
    if alone:
        place = Placement(local_size=place.local_size)
    if place.size == 1 or dist.is_initialized():
        yield place, device
        return
    os.environ.update(as_environment(place))
    dist.init_process_group(
        "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo",
        init_method=os.environ.get(RENDEZVOUS) or _master_address(),
        rank=place.rank,
        world_size=place.size,
        timeout=timedelta(minutes=machine.timeout_minutes),
        device_id=device if device.type == "cuda" else None,
    )
    try:
        yield place, device
    except RuntimeError as error:
        if isinstance(error, dist.DistError) or "gloo" in str(error).lower():
            raise LostRank(f"Rank {place.rank} lost contact with another rank: {str(error)[:300]}") from error
        raise
    # Not after a failure, when it would wait for ranks that never come.
    dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def add_up(tensor: torch.Tensor) -> torch.Tensor:
    """Sums `tensor` over the ranks, in place."""
    if dist.is_initialized():
        dist.all_reduce(tensor)
    return tensor


def gather(value: T) -> list[T]:
    """Every rank's `value`, on every rank."""
    if size() == 1:
        return [value]
    values: list[Any] = [None] * size()
    dist.all_gather_object(values, value)
    return values


def together(action: Callable[[], T]) -> list[T]:
    """Every rank's result of `action`. If it fails with a message on one rank, it does so on all."""
    return [_raising(outcome) for outcome in gather(_outcome(action))]


def on_first_rank(action: Callable[[], T]) -> T:
    """Runs `action` on rank 0 alone, and gives all ranks its result or its error."""
    outcomes: list[Any] = [_outcome(action) if rank() == 0 else None]
    if size() > 1:  # A gather would hold one copy for each rank, and this may be a whole checkpoint.
        dist.broadcast_object_list(outcomes)
    return _raising(outcomes[0])


def _outcome(action: Callable[[], T]) -> T | EffnetError:
    try:
        return action()
    except EffnetError as error:
        return error


def _raising(outcome: T | EffnetError) -> T:
    if isinstance(outcome, EffnetError):
        raise outcome
    return outcome


def _master_address() -> str:
    if "MASTER_ADDR" not in os.environ or "MASTER_PORT" not in os.environ:
        from lightning.fabric.plugins.environments import SLURMEnvironment

        nodes = os.environ.get("SLURM_STEP_NODELIST", "127.0.0.1")
        os.environ.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(nodes))
        os.environ.setdefault("MASTER_PORT", str(15000 + int(os.environ.get("SLURM_JOB_ID", 0)) % 10000))
    return "env://"


def _require_shape(machine: Machine, place: Placement) -> None:
    if place.size % place.local_size:
        raise InputError(f"{place.size} ranks are spread unevenly. Start the same number on each machine.")
    if machine.devices not in (None, place.local_size):
        raise InputError(
            f"The config asks for {machine.devices} devices on each machine, and the launcher started "
            f"{place.local_size} processes on each. Make them agree, or leave machine.devices unset."
        )
    if machine.nodes not in (None, place.nodes):
        raise InputError(
            f"The config is for {machine.nodes} machines, and this run has {place.nodes}. "
            "Start it through scripts/torchrun.sh or scripts/slurm.sbatch."
        )
