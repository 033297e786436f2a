"""Our side of the inference cases: the code that `effnet eval` and `effnet predict` run."""

from collections.abc import Generator
from contextlib import closing

import numpy as np
import torch

from effnet.benchmark.case import Case, Stopwatch, Timing
from effnet.benchmark.photos import training_split
from effnet.data.loader import choose_workers
from effnet.inference.batches import eval_batch_size
from effnet.inference.forward import MOST_LANES, split_outputs
from effnet.inference.latency import PAPER_RUNS, pass_times, ready
from effnet.inference.predict import result_batches
from effnet.inference.scores import Accuracy
from effnet.machine.device import claim_device

JOB_BATCHES = 5000
"""A job this long, started again if need be, stands for a large one. Its images repeat."""


def time_evaluation(case: Case) -> Timing:
    device = claim_device(case.machine, 0, 1)
    model, batch = case.timm_classifier(device), eval_batch_size(device, case.resolution)
    split = training_split(case.recipe.data.path)
    images = split.subset(np.arange(JOB_BATCHES * batch) % len(split))
    workers = choose_workers(case.machine, device, 1, batch * 3 * case.resolution**2)
    accuracy = Accuracy(max(len(model.card.classes), split.labels.max() + 1)).to(device)
    pre, candidates = model.card.preprocessing, case.machine.kernels == "candidate"

    def scored() -> Generator[None, None, None]:
        while True:
            job = split_outputs(model.network, images, pre, device, workers, "Timing", candidates=candidates)
            for each, logits in job:
                accuracy.update(logits, each.labels)
                yield

    return _time_stream(case, device, scored(), workers.count)


def time_prediction(case: Case) -> Timing:
    device = claim_device(case.machine, 0, 1)
    model, split = case.timm_classifier(device), training_split(case.recipe.data.path)
    files = [split.name(row % len(split)) for row in range(JOB_BATCHES * eval_batch_size(device, case.resolution))]

    def predicted() -> Generator[object, None, None]:
        while True:
            yield from result_batches(model, files, 5)

    return _time_stream(case, device, predicted(), 1)


def time_latency(case: Case) -> Timing:
    cpu = claim_device(case.machine.model_copy(update={"accelerator": "cpu"}), 0, 1)
    times = pass_times(ready(case.timm_network(), cpu), case.resolution, cpu, 1, PAPER_RUNS)
    return Timing([1 / seconds for seconds in times])


def _time_stream(case: Case, device: torch.device, batches: Generator[object, None, None], decoders: int) -> Timing:
    lanes = min(MOST_LANES, torch.get_num_threads()) if device.type == "cpu" else 0
    watch = Stopwatch(case.seconds, eval_batch_size(device, case.resolution), device, max(decoders, lanes))
    with closing(batches):
        return watch.time(lambda: next(batches)).timing()
