"""One micro-batch's forward and backward pass, from fixed buffers into the flat gradient.

A GPU replays it from a CUDA graph. Everywhere else the same code runs uncaptured.
"""

import gc
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from effnet.data.augment.device import Augmented
from effnet.data.batch import TrainBatch
from effnet.kernels.fuse import fuse, precompile, unfuse
from effnet.machine.device import autocast
from effnet.training.step.cpu_depthwise import use_strips
from effnet.training.step.flat import in_memory_order, trainable
from effnet.training.step.masks import Masks
from effnet.training.step.state import TrainState

WARM_UP_PASSES = 2


@dataclass(frozen=True)
class Route:
    """One way to compute the pass."""

    dtype: torch.dtype
    checkpointing: bool = False
    fused: bool = False
    candidates: bool = False
    """With the kernels that have not been timed on a GPU."""
    compiled: bool = False
    graphed: bool = False

    @property
    def is_plain(self) -> bool:
        return not (self.fused or self.compiled or self.graphed)

    def __str__(self) -> str:
        extras = {"compiled": self.compiled, "CUDA graph": self.graphed, "checkpointed": self.checkpointing}
        kernels = "candidate" if self.candidates else "fused" if self.fused else "plain"
        return ", ".join([kernels, *(name for name, on in extras.items() if on)])


class Passes:
    def __init__(self, state: TrainState, masks: Masks, like: Tensor, global_batch: int, smoothing: float) -> None:
        """`like` has the shape, type and device of the images, for which the `masks` are allocated."""
        self.state = state
        self._masks, self._global_batch, self._smoothing = masks, global_batch, smoothing
        self._images = torch.empty_like(like)
        self._labels = torch.zeros(2, len(like), dtype=torch.long, device=like.device)
        self._label_weights = torch.zeros(2, len(like), device=like.device)
        self._parameters = list(trainable(state.network).values())
        self._gradients = state.weight_packing.slices(state.gradient)
        self.route = Route(like.dtype)
        self._forward: Callable[[Tensor], Tensor] = state.network
        self._graph: torch.cuda.CUDAGraph | None = None

    def load(self, batch: TrainBatch, augmented: Augmented) -> None:
        """Each image has its own label and that of the image mixed into it."""
        self._images.copy_(augmented.images)
        torch.stack([batch.labels, batch.labels[augmented.partner]], out=self._labels)
        shares = torch.stack([augmented.share, 1 - augmented.share])
        torch.mul(shares, batch.weights / self._global_batch, out=self._label_weights)
        self._masks.draw(batch.keys)

    def run(self) -> None:
        """Adds the loaded micro-batch's share to the state's gradient and loss."""
        if self._graph is None:
            self._forward_backward()
        else:
            self._graph.replay()

    def take(self, route: Route) -> None:
        """Switches to `route`. Capturing runs the pass, so this belongs inside a step that is then abandoned."""
        network = self.state.network
        self._graph = None
        if route.checkpointing != self.route.checkpointing:
            network.set_grad_checkpointing(route.checkpointing)  # type: ignore[operator]
        self.route = route
        use_strips(network, route.is_plain and self._images.is_cpu)
        unfuse(network)
        if route.fused:
            fuse(network, candidates=route.candidates)
            precompile(network, route.dtype, self._images.shape[-1])
        if route.compiled:
            torch.compiler.reset()  # Earlier stages and runs would count towards its limit on recompiling.
        self._forward = torch.compile(network, dynamic=False) if route.compiled else network
        if route.graphed:
            # On other inputs, so that a graph which had copied one would fail the comparison.
            self._roll_inputs(1)
            try:
                self._graph = capture(self._forward_backward)
            finally:
                self._roll_inputs(-1)

    def _roll_inputs(self, by: int) -> None:
        for turns, buffer in enumerate((self._images, self._labels.T, self._label_weights.T, self._masks.factors), 1):
            buffer.copy_(buffer.roll(by * turns, 0))

    def _forward_backward(self) -> None:
        state, route = self.state, self.route
        with autocast(self._images.device, route.dtype):
            logits = self._forward(self._images.to(route.dtype))
        with autocast(self._images.device, torch.float32):
            losses = [
                F.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=self._smoothing)
                for labels in self._labels
            ]
            loss = (torch.stack(losses) * self._label_weights).sum()
            # Recomputing a block would count its batch in the statistics a second time.
            stats = state.stats.clone() if route.checkpointing else None
            scaled = loss * state.tallies["loss_scale"] if state.scales_loss else loss
            gradients = torch.autograd.grad(scaled, self._parameters, materialize_grads=True)
        if stats is not None:
            state.stats.copy_(stats)
        torch._foreach_add_(self._gradients, [in_memory_order(gradient) for gradient in gradients])
        state.loss.add_(loss.detach())


def capture(work: Callable[[], None]) -> torch.cuda.CUDAGraph:
    gc.collect()  # An earlier graph must not be freed in the middle of this capture.
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_PASSES):  # Compiling and autotuning cannot be captured.
            work()
        # By default, the threads that pin batches and watch NCCL would invalidate the capture.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            work()
    torch.cuda.current_stream().wait_stream(stream)
    return graph
