"""`effnet predict`: the most probable classes of each image."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from effnet.config.machine import Machine
from effnet.data.augment.normalisation import normalise
from effnet.data.progress import progress
from effnet.data.sources.imagenet import describe
from effnet.data.wording import printable
from effnet.errors import InputError
from effnet.inference.batches import View, eval_batch_size, view_batches
from effnet.inference.forward import outputs
from effnet.inference.inputs import Inputs, Source, file_of, find_images
from effnet.inference.outputs import output_path
from effnet.inference.spreadsheet import write_csv
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.machine.launch import on_every_device
from effnet.machine.placement import is_first_rank
from effnet.models.card import Classifier
from effnet.models.load import files_of, load_classifier

Result = dict[str, Any]
"""`file` and `predictions`, best first. If `error` is there, it says why the predictions are empty."""


def predict_on_devices(model: str, inputs: Inputs, top: int, csv: str | None, machine: Machine) -> list[Result]:
    sources = find_images(inputs)
    table = None if csv is None else output_path(csv, chain(sources, files_of(model)))
    return deliver(on_every_device(machine, partial(_predict_on_rank, model, sources, top, machine)), table)


def _predict_on_rank(model: str, sources: list[Source], top: int, machine: Machine) -> list[Result]:
    with ranks.joined(machine) as (place, device):
        torch.backends.cudnn.benchmark = len(sources) > 20_000  # Its trials take seconds for each batch size.
        own = predict(load_classifier(model).on(device), sources[place.rank :: place.size], top)
        shares = ranks.gather(own)
    return [shares[row % place.size][row // place.size] for row in range(len(sources))]


def predict(model: Classifier, sources: Sequence[Source], top: int) -> list[Result]:
    if not isinstance(top, int) or top < 1:
        raise InputError(f"top is {top!r}, and must be a whole number of 1 or more.")
    results: list[Result] = []
    with progress("Predicting", " images", len(sources)) as bar:
        bar.disable = ranks.rank() != 0
        for batch in result_batches(model, sources, top):
            results += batch
            bar.update(len(batch))
    return results


def result_batches(model: Classifier, sources: Sequence[Source], top: int) -> Iterator[list[Result]]:
    pre, files = model.card.preprocessing, map(file_of, sources)
    decoded = view_batches(sources, pre, eval_batch_size(model.device, pre.resolution))
    batches = ((views, _stacked(views, pre.resolution).to(model.device)) for views in decoded)
    for views, logits in outputs(model.network, pre, model.device, batches, len(sources)):
        ranked = _ranked(logits.cpu(), model.card.classes, top)
        yield [_result(next(files), view, best) for view, best in zip(views, ranked, strict=True)]


def not_finite(file: str | None) -> str:
    return f"The model's output for {file or 'a PIL image'} is not finite. Its weights are damaged or have diverged."


def network_input(model: Classifier, views: Sequence[np.ndarray]) -> Tensor:
    return normalise(torch.from_numpy(np.stack(views)).to(model.device), model.card.preprocessing, torch.float32)


def prediction(label: str, probability: float) -> dict[str, Any]:
    readable = {"name": name} if (name := describe(label)) != label else {}
    return {"label": label, **readable, "probability": round(probability, 6)}


def deliver(results: list[Result], table: Path | None) -> list[Result]:
    """Reports the failures, and writes the CSV if one was asked for."""
    for result in results:
        if "error" in result:
            say(printable(result["error"]))
    if table and is_first_rank():
        _write_table(table, results)
    return results


def _result(file: str | None, view: View, ranked: list[dict[str, Any]]) -> Result:
    if ranked and not isinstance(view, str):
        return {"file": file, "predictions": ranked}
    return {"file": file, "predictions": [], "error": view if isinstance(view, str) else not_finite(file)}


def _stacked(views: list[View], side: int) -> Tensor:
    blank = np.zeros((side, side, 3), np.uint8)
    return torch.from_numpy(np.stack([blank if isinstance(view, str) else view for view in views]))


def _ranked(logits: Tensor, classes: Sequence[str], top: int) -> Iterator[list[dict[str, Any]]]:
    """Each image's predictions, or none where the output is not finite."""
    best = logits.topk(min(top, len(classes))).indices  # Small probabilities round to equal ones.
    columns = logits.isfinite().all(1), best, logits.softmax(1).gather(1, best)
    for finite, labels, probabilities in zip(*(column.tolist() for column in columns), strict=True):
        yield [prediction(classes[c], p) for c, p in zip(labels, probabilities, strict=True)] if finite else []


def _write_table(path: Path, results: list[Result]) -> None:
    top = max(1, *(len(result["predictions"]) for result in results))
    named = any("name" in each for result in results for each in result["predictions"])
    fields = ("label", "name", "probability") if named else ("label", "probability")
    columns = [f"{field}_{place}" if place > 1 else field for place in range(1, top + 1) for field in fields]

    def row(result: Result) -> list[object]:
        cells = [each.get(field, "") for each in result["predictions"] or [{}] * top for field in fields]
        return [result["file"] or "", *cells, result.get("error", "")]

    write_csv(path, ["file", *columns, "error"], map(row, results))
