import os
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import pytest
import torch
import torch.distributed as dist
from lightning import Callback
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from effnet.config.machine import Machine
from effnet.machine import ranks
from effnet.machine.launch import in_processes
from effnet.training.job import make_job
from effnet.training.run import keeper
from effnet.training.train import train_on_rank
from tests.runs import TINY, checkpoint, train

HOST_READS = {"item", "tolist", "cpu", "__bool__", "__float__", "__int__", "__index__", "__format__", "__array__"}
WAITING_OPS = {"_local_scalar_dense", "nonzero", "masked_select", "equal"}


class Calls(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func.__name__ in HOST_READS:
            self.note(func.__name__)
        return func(*args, **kwargs or {})


class Ops(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if "c10d" in func.namespace or func.overloadpacket.__name__ in WAITING_OPS:
            self.note(func.overloadpacket.__name__)
        return func(*args, **kwargs or {})


class Traffic(Callback):
    """By step: the collectives, what would wait for a GPU, and the polls, from its first batch to the next step's."""

    def __init__(self):
        self.steps, self._modes = [[]], ExitStack()

    def on_train_start(self, trainer, module):
        for mode in Calls(), Ops():
            mode.note = self.note
            self._modes.enter_context(mode)

    def on_validation_start(self, trainer, module):
        self._modes.close()

    def on_train_batch_start(self, trainer, module, batch, index):
        if batch.index == 0:
            self.steps.append([])

    def note(self, name):
        self.steps[-1].append(name)


def traffic_of_a_run(data, out):
    traffic, poll = Traffic(), keeper.Keeper._poll

    def polling(self):
        traffic.note("poll")
        poll(self)

    settings = {"schedule.steps": 7, "selection.every_epochs": 99, "logging.every_steps": 50, "batch_norm.batch": 4}
    settings |= {"data.path": str(data), "augment.mixup": 1, "optimizer.clip_norm": 1}
    job = make_job("b0", TINY | settings, out=out)
    with patch.object(keeper.Keeper, "_poll", polling), patch.object(keeper, "SECONDS_BETWEEN_POLLS", 1e9):
        result = train_on_rank(job, [traffic])
    return result, traffic.steps[1:]


def on_both(work):
    with ranks.joined(Machine(accelerator="cpu", threads=1)):
        return ranks.gather(work())


def test_between_polls_a_step_has_one_collective_and_reads_nothing_from_the_device(colours, tmp_path):
    for result, steps in in_processes(2, partial(on_both, partial(traffic_of_a_run, colours, tmp_path / "run"))):
        assert (result["ranks"], result["accumulation"]) == (2, 2)
        # Polls come after 1, 3 and 7 of the 14 batches, and at the end. That they show proves the counting.
        polled = [step for step in steps if "poll" in step]
        assert len(polled) == 4 and all({"tolist", "allgather_"} <= set(step) for step in polled)
        assert [step for step in steps if "poll" not in step] == [["allreduce_"]] * 3


ON_GPU = {
    "machine.accelerator": "cuda",
    "machine.kernels": "fused",
    "machine.precision": "fp32",
    "machine.device_batch": 16,
    "model.resolution": 64,
    "schedule.batch_size": 32,
    "schedule.steps": 6,
}


def train_over(backend, size, data, out):
    """A group that is there already is used as it is, which is how ranks can share a GPU."""
    torch.cuda.set_device(0)
    rank = int(os.environ["RANK"])
    dist.init_process_group(backend, os.environ[ranks.RENDEZVOUS], rank=rank, world_size=size)
    job = make_job("b0", TINY | ON_GPU | {"data.path": str(data)}, out=out)
    with patch.object(dist, "all_reduce", wraps=dist.all_reduce) as added:
        result = train_on_rank(job)
    dist.destroy_process_group()
    return result, sum(call.args[0].numel() > 1000 for call in added.call_args_list)


@pytest.mark.gpu
@pytest.mark.parametrize(("backend", "size"), [("nccl", 1), ("gloo", 2)])
def test_the_graphed_step_in_a_process_group_trains_as_it_does_alone(colours, tmp_path, monkeypatch, backend, size):
    train(colours, tmp_path / "alone", ON_GPU | {"machine.devices": 1})
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0])
    result, reductions = in_processes(size, partial(train_over, backend, size, colours, tmp_path / "group"))
    assert (result["path"], result["ranks"], reductions) == ("fused, CUDA graph", size, 6)
    alone, group = (checkpoint(tmp_path / name)["optimizer"]["slots"]["momentum"] for name in ("alone", "group"))
    alone, group = (torch.cat([part.flatten() for part in each.values()]) for each in (alone, group))
    assert (group - alone).norm() < 0.1 * alone.norm()
