"""Training without a Trainer."""

import torch

from effnet.machine import ranks
from tests.runs import prepare


def each_step(data, settings, device="cpu"):
    """Trains by hand, and gives the module after each step."""
    (module, datamodule), device = prepare(data, settings), torch.device(device)
    module.size_for(device, 1)
    module.to(device).on_train_start()
    for task in datamodule.order.micro_batches(range(module.clock.total_steps), module.layout, ranks.rank()):
        module.accumulate(datamodule.images[task].to(device))
        if task.index == module.layout.accumulation - 1:
            module.finish_step()
            yield module
