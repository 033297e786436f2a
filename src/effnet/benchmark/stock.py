"""The best that stock timm and PyTorch reach."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from timm.data import create_loader, create_transform
from timm.utils import accuracy
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler

from effnet.benchmark.case import Case, Stopwatch, Timing
from effnet.benchmark.photos import training_split
from effnet.data.index import Split
from effnet.inference.batches import eval_batch_size
from effnet.inference.latency import PAPER_RUNS, pass_times
from effnet.machine.device import autocast, default_threads
from effnet.scaling import IMAGENET_CLASSES
from effnet.training.step.passes import capture

ENDLESS = 2**40


def time_passes(case: Case) -> Timing:
    """Forward and backward alone, channels-last, with input, optimizer and EMA given free.

    On a GPU it is compiled and replayed from a CUDA graph.
    """
    device, dtype = _claim(case), case.dtype
    network: Any = case.timm_network()
    network.to(device, memory_format=torch.channels_last)
    images = torch.randn(case.batch, case.resolution, case.resolution, 3, device=device).permute(0, 3, 1, 2)
    labels = torch.randint(IMAGENET_CLASSES, (case.batch,), device=device)
    forward = torch.compile(network) if device.type == "cuda" else network

    def passes() -> None:
        network.zero_grad()
        with autocast(device, dtype):
            loss = F.cross_entropy(forward(images), labels, label_smoothing=0.1)
        loss.backward()

    run = capture(passes).replay if device.type == "cuda" else passes
    return Stopwatch(case.seconds, case.batch, device).time(run).timing()


def time_input(case: Case) -> Timing:
    """timm's loader: PIL decoding, crop, flip and AutoAugment in the workers, and normalising given free."""
    images = _Repeated(training_split(case.recipe.data.path))
    images.transform = create_transform(
        case.resolution, is_training=True, auto_augment="v0", interpolation="bicubic", use_prefetcher=True
    )
    batches = iter(DataLoader(images, case.batch, sampler=RandomSampler(images, True), num_workers=case.workers))
    return Stopwatch(case.seconds, case.batch, torch.device("cpu"), case.workers).time(lambda: next(batches)).timing()


def time_evaluation(case: Case) -> Timing:
    return _time_inference(case, lambda logits, labels: accuracy(logits, labels, (1, 5)))


def time_prediction(case: Case) -> Timing:
    return _time_inference(case, lambda logits, _labels: [part.tolist() for part in logits.softmax(1).topk(5)])


def time_latency(case: Case) -> Timing:
    cpu = torch.device("cpu")
    times = pass_times(case.timm_classifier(cpu).network, case.resolution, cpu, 1, PAPER_RUNS)
    return Timing([1 / seconds for seconds in times])


@torch.inference_mode()
def _time_inference(case: Case, use: Callable[[Tensor, Tensor], object]) -> Timing:
    """timm's transform and loader before its channels-last network, with as many images a batch as ours."""
    device = _claim(case)
    model, batch = case.timm_classifier(device), eval_batch_size(device, case.resolution)
    loader = create_loader(
        _Repeated(training_split(case.recipe.data.path)),  # type: ignore[arg-type]
        case.resolution,
        batch,
        interpolation=model.card.preprocessing.interpolation,
        crop_pct=model.card.preprocessing.crop_share,
        num_workers=case.workers,
        persistent_workers=False,
        use_prefetcher=device.type == "cuda",
        pin_memory=device.type == "cuda",
    )
    batches: Iterator[tuple[Tensor, Tensor]] = iter(loader)

    def run() -> None:
        images, labels = next(batches)
        use(model.network(images.to(device, memory_format=torch.channels_last)), labels.to(device))

    return Stopwatch(case.seconds, batch, device, case.workers).time(run).timing()


def _claim(case: Case) -> torch.device:
    torch.set_num_threads(case.machine.threads or default_threads(1))
    torch.backends.cudnn.benchmark = True
    return case.device


class _Repeated(Dataset[Any]):
    transform: Callable[[Any], Any]

    def __init__(self, split: Split) -> None:
        self._split = split

    def __len__(self) -> int:
        return ENDLESS

    def __getitem__(self, position: int) -> tuple[Any, int]:
        row = position % len(self._split)
        return self.transform(self._split.image(row)), int(self._split.labels[row])
