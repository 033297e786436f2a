"""How long a network takes over one image, with its norms folded as in prediction."""

import copy
import statistics
import time

import torch
from torch import nn

from effnet.inference.folding import folded
from effnet.inference.forward import torch_threads

WARM_UP_RUNS = 2
RUNS = 9
PAPER_RUNS = 20


def latency(network: nn.Module, resolution: int, device: torch.device, threads: int | None = None) -> float:
    """The median seconds of a forward pass at batch 1 in float32. `network` stays as it is."""
    return statistics.median(pass_times(ready(network, device), resolution, device, threads, RUNS))


def ready(network: nn.Module, device: torch.device) -> nn.Module:
    return folded(copy.deepcopy(network).eval().to(device, memory_format=torch.channels_last))  # type: ignore[call-overload]


@torch.inference_mode()
def pass_times(
    network: nn.Module, resolution: int, device: torch.device, threads: int | None, runs: int
) -> list[float]:
    """The seconds of each of `runs` passes, after warming up."""
    image = torch.randn(1, resolution, resolution, 3, generator=torch.Generator().manual_seed(0))
    image = image.to(device).permute(0, 3, 1, 2)
    times = []
    with torch_threads(threads or torch.get_num_threads()):
        for _ in range(WARM_UP_RUNS + runs):
            start = time.perf_counter()
            network(image).cpu()  # The copy waits for a GPU.
            times.append(time.perf_counter() - start)
    return times[WARM_UP_RUNS:]
