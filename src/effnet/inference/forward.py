"""A network's float32 outputs for a stream of batches, by the fastest way that the job repays."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from effnet.config.augment import Preprocessing
from effnet.data.augment.normalisation import normalise
from effnet.data.batch import EvalBatch
from effnet.data.eval_images import eval_loader
from effnet.data.joined import Images
from effnet.data.loader import Workers
from effnet.data.progress import progress
from effnet.inference.batches import eval_batch_size
from effnet.inference.folding import folded
from effnet.kernels.fuse import unavailable
from effnet.machine import ranks

Item = TypeVar("Item")

REPAYS_FOLDING = {"cpu": 16, "cuda": 2000}
"""Images. Folding and packing B0 take about a tenth of a second."""
MOST_LANES = 8
"""Beyond this many, they would queue for the interpreter's lock."""


def split_outputs(
    network: nn.Module,
    images: Images,
    pre: Preprocessing,
    device: torch.device,
    workers: Workers,
    title: str,
    *,
    features: bool = False,
    candidates: bool = False,
) -> Iterator[tuple[EvalBatch, Tensor]]:
    """This rank's share of `images` in order, under a progress bar: each batch on `device`, with its logits.

    `network` is on `device` and in evaluation mode. With `features`, the output is its classifier's input.
    `candidates` is for machine.kernels=candidate.
    """
    loader = eval_loader(images, pre, eval_batch_size(device, pre.resolution), workers, ranks.rank(), ranks.size())
    batches = ((batch, batch.images) for batch in (each.to(device) for each in loader))
    share = math.ceil(len(images) / ranks.size())
    with progress(title, " images", len(images)) as bar:
        for batch, output in outputs(network, pre, device, batches, share, features=features, candidates=candidates):
            yield batch, output
            bar.update(min(len(output) * ranks.size(), len(images) - bar.n))


def outputs(
    network: nn.Module,
    pre: Preprocessing,
    device: torch.device,
    batches: Iterable[tuple[Item, Tensor]],
    count: int,
    *,
    features: bool = False,
    candidates: bool = False,
) -> Iterator[tuple[Item, Tensor]]:
    """Replaces the [N, S, S, 3] bytes of each pair by their output. `count` is the number of images to come."""
    candidates = candidates and not unavailable(device, torch.float32)
    worthwhile = count >= REPAYS_FOLDING.get(device.type, math.inf)
    network = folded(network, candidates=candidates) if worthwhile or candidates else network
    with ExitStack() as stack:
        compute = stack.enter_context(_features_of(network)) if features else network

        @torch.inference_mode()
        def forward(images: Tensor) -> Tensor:
            return compute(normalise(images, pre, torch.float32))

        if worthwhile and device.type == "cpu" and not candidates:  # Triton's interpreter takes one thread.
            yield from _in_lanes(forward, batches, math.ceil(count / eval_batch_size(device, pre.resolution)))
        else:
            yield from ((item, forward(images)) for item, images in batches)


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _in_lanes(
    forward: Callable[[Tensor], Tensor], batches: Iterable[tuple[Item, Tensor]], count: int
) -> Iterator[tuple[Item, Tensor]]:
    """Each core takes whole batches. Cores that share a layer wait for each other, and for whichever is decoding."""
    cores = torch.get_num_threads()
    width = math.ceil(cores / min(count, MOST_LANES))
    lanes = cores // width
    waiting: deque[tuple[Item, Future[Tensor]]] = deque()
    with torch_threads(1), ThreadPoolExecutor(lanes, initializer=torch.set_num_threads, initargs=(width,)) as pool:
        for item, images in batches:
            waiting.append((item, pool.submit(forward, images)))
            if len(waiting) > 2 * lanes:
                item, output = waiting.popleft()
                yield item, output.result()
        for item, output in waiting:
            yield item, output.result()


@contextmanager
def _features_of(network: nn.Module) -> Iterator[Callable[[Tensor], Tensor]]:
    """The classifier's input, whatever the model does before it."""
    own = threading.local()

    def features(inputs: Tensor) -> Tensor:
        network(inputs)
        return own.features

    classifier: nn.Module = network.get_classifier()  # type: ignore[operator]
    with classifier.register_forward_pre_hook(lambda _layer, inputs: setattr(own, "features", inputs[0])):
        yield features
