"""Measures the memory that tensors really hold."""

import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class PeakBytes(TorchDispatchMode):
    """The most that the tensors made inside it held at once."""

    def __init__(self):
        super().__init__()
        self.live, self.held, self.peak = {}, 0, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.count(*tree_leaves(result))
        return result

    def count(self, *tensors):
        for storage in (tensor.untyped_storage() for tensor in tensors if isinstance(tensor, torch.Tensor)):
            if id(storage) not in self.live:
                self.live[id(storage)] = storage.nbytes()
                self.held += storage.nbytes()
                weakref.finalize(storage, self._free, id(storage))
        self.peak = max(self.peak, self.held)

    def _free(self, key):
        self.held -= self.live.pop(key)


def step_peak(module, datamodule, device):
    """Bytes at the peak of one real training step: augmentation, the pass and the update."""
    module.size_for(device, 1)
    module.to(device).on_train_start()
    (task,) = datamodule.order.micro_batches(range(1), module.layout, 0)
    batch = datamodule.images[task].to(device)
    with PeakBytes() as traced:
        traced.count(*module.parameters(), *module.buffers(), batch.images)
        module.accumulate(batch)
        module.finish_step()
    assert module._passes.route.is_plain
    return traced.peak
