"""`effnet eval`: a model's accuracy on a data set, overall and by class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from effnet.config.machine import Machine
from effnet.config.recipe import Data
from effnet.data.index import SPLITS, DataIndex
from effnet.data.joined import Joined
from effnet.data.loader import choose_workers
from effnet.data.roles import MINIVAL, Scored, assign_roles
from effnet.data.sources import DEMO, open_data, open_named
from effnet.errors import InputError, suggest
from effnet.inference.batches import eval_batch_size
from effnet.inference.outputs import output_path
from effnet.inference.scoring import Scoring, require_readable, score
from effnet.inference.spreadsheet import header, write_csv
from effnet.machine import ranks
from effnet.machine.console import say
from effnet.machine.launch import on_every_device
from effnet.models.card import Card
from effnet.models.load import files_of, load_classifier

MOST_CONFUSIONS = 20
COLUMNS = ("file", "label", "prediction", "probability")


def evaluate_model(
    model: str, data: str | None, split: str | None, machine: Machine, predictions: str | Path | None = None
) -> dict[str, Any]:
    table = None if predictions is None else output_path(predictions, [data, *files_of(model)])
    return on_every_device(machine, partial(_evaluate_on_rank, model, data, split, machine, table))


def _evaluate_on_rank(
    model: str, data: str | None, split: str | None, machine: Machine, table: Path | None
) -> dict[str, Any]:
    with ranks.joined(machine) as (place, device):
        classifier = load_classifier(model)
        card = classifier.card
        index = _open(data, card, model).with_classes(card.classes)
        for note in index.notes:
            say(note)
        scored, as_in_training = _choose_split(index, card, split)
        if table:
            _refuse_to_replace_data(table, scored)
        side = card.preprocessing.resolution
        workers = choose_workers(machine, device, place.local_size, eval_batch_size(device, side) * 3 * side**2)
        scoring = score(classifier, scored, device, workers, candidates=machine.kernels == "candidate")
        if not as_in_training:
            require_readable(scoring.unreadable, scored.name)
    if table and place.rank == 0:
        write_csv(table, COLUMNS, _prediction_rows(scoring, scored, card.classes))
    for reason in scoring.unreadable.values():
        say(f"Left out, as in training: {reason}")
    demo = card.origin is not None and card.origin.data.path == DEMO
    return {**scoring.scores, "split": scored.name, "demo": demo, **_by_class(scoring, scored, card.classes)}


def _open(data: str | None, card: Card, model: str) -> DataIndex:
    """With no `data`, that of the run, if it is on this machine: a stored model must not start a download."""
    own = card.origin.data if card.origin else Data()
    if data is None and not (own.path and (own.path == DEMO or Path(own.path).exists())):
        raise InputError(f"Say what to score {model} on, with --data {own.path or own.name or 'PATH'}.")
    path = str(own.path) if data is None else data
    is_own_copy = own.path is not None and Path(path).expanduser().resolve() == Path(own.path).resolve()
    return open_named(own.name, path) if own.name and is_own_copy else open_data(path)


def _choose_split(index: DataIndex, card: Card, name: str | None) -> tuple[Scored, bool]:
    """On the data that a run trained on, the run's own splits, so that training images stay out of the score."""
    choices: dict[str, Scored] = {
        each: Scored(each, index.splits[each]) for each in reversed(SPLITS) if each in index.splits
    }
    own_data = card.origin is not None and card.origin.fingerprint == index.fingerprint
    if card.origin and own_data:
        roles = assign_roles(index, card.origin.data)
        choices = {roles.reported.name: roles.reported} | choices | {"train": Scored("train", roles.train)}
        if isinstance(roles.train, Joined):
            choices["val"] = Scored("val, which this run trained on", index.splits["val"])
        if roles.watched.name == MINIVAL:
            choices[MINIVAL] = roles.watched
    if name is not None and name not in choices:
        raise InputError(f"There is no split '{name}' here, only {', '.join(choices)}. {suggest(name, choices)}")
    return choices[name or next(iter(choices))], own_data


def _refuse_to_replace_data(table: Path, scored: Scored) -> None:
    """Any file among the data may hold its labels, unless it is an earlier table of predictions."""
    if table.exists() and table.is_relative_to(scored.split.root):
        with table.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            if file.readline(100) != header(COLUMNS):
                raise InputError(f"Cannot write {table}: it is a file of the data set. Choose another path.")


def _prediction_rows(scoring: Scoring, scored: Scored, classes: Sequence[str]) -> Iterator[list[object]]:
    split = scored.split
    for row, predicted, probability in zip(scoring.rows, scoring.predicted, scoring.probability, strict=True):
        yield [split.name(row), classes[split.labels[row]], classes[predicted], round(float(probability), 6)]


def _by_class(scoring: Scoring, scored: Scored, classes: Sequence[str]) -> dict[str, Any]:
    labels = scored.split.labels[scoring.rows]
    wrong = labels != scoring.predicted
    images, mistakes = np.bincount(labels), np.bincount(labels, wrong)
    confusions = Counter(zip(labels[wrong].tolist(), scoring.predicted[wrong].tolist(), strict=True))
    return {
        "per_class": [
            {"label": classes[c], "images": int(images[c]), "top1": round(100 * (1 - mistakes[c] / images[c]), 4)}
            for c in np.flatnonzero(images).tolist()
        ],
        "confusions": [
            {"label": classes[label], "predicted": classes[predicted], "images": count}
            for (label, predicted), count in confusions.most_common(MOST_CONFUSIONS)
        ],
    }
