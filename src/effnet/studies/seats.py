"""Divides this machine's devices and cores among the trials that run at once."""

import os
from dataclasses import dataclass

import torch

from effnet.config.layers import changed
from effnet.config.machine import Config
from effnet.errors import InputError
from effnet.machine.device import default_threads, device_type, process_count, worker_count
from effnet.machine.placement import announced_placement


@dataclass(frozen=True)
class Seat:
    config: Config
    environment: dict[str, str]
    on_gpu: bool


def take_seats(config: Config, devices_per_trial: int) -> list[Seat]:
    """Under torchrun or srun, each process has one seat."""
    machine, place = config.machine, announced_placement()
    devices = place.local_size * devices_per_trial if place else process_count(machine)
    if devices % devices_per_trial:
        raise InputError(f"--devices-per-trial {devices_per_trial} does not divide the {devices} devices in use.")
    device = torch.device(device_type(machine))
    shares = {
        "machine.devices": devices_per_trial,
        "machine.nodes": None,
        "machine.threads": machine.threads or default_threads(devices),
        "machine.workers": worker_count(machine, device, devices),
    }
    numbers = [place.local_rank] if place else range(devices // devices_per_trial)
    on_gpu = device.type == "cuda"
    return [Seat(changed(config, shares), _gpus(n, devices_per_trial) if on_gpu else {}, on_gpu) for n in numbers]


def _gpus(seat: int, count: int) -> dict[str, str]:
    given = os.environ.get("CUDA_VISIBLE_DEVICES")
    visible = given.split(",") if given else list(map(str, range(torch.cuda.device_count())))
    # SLURM may show each task only its own.
    return {"CUDA_VISIBLE_DEVICES": ",".join(visible[(seat * count + n) % len(visible)] for n in range(count))}
