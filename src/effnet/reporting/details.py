"""details.json: what a run got right and wrong by class, with pictures, so that a report needs no data or model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, NonNegativeInt, PositiveInt, model_validator

from effnet.reporting.run_files import RUN_FORMAT

MOST_CLASSES_IN_MATRIX = 20


class Sample(BaseModel):
    label: str
    image: str
    """A JPEG in base64, as are the maps."""


class Mistake(Sample):
    file: str
    predicted: str
    probability: float
    predicted_map: str | None = None
    label_map: str | None = None


class ClassResult(NamedTuple):
    name: str
    images: int
    top1: float
    precision: float | None
    """None if no image was given this class."""
    most_taken_for: str | None


@dataclass(frozen=True)
class Matrix:
    classes: list[str]
    counts: list[list[int]]
    """A row for each true class. A column for each predicted one, and a last one for all others unless `is_whole`."""
    is_whole: bool


class Details(BaseModel):
    format_version: int = RUN_FORMAT
    classes: list[str]
    counts: list[tuple[NonNegativeInt, NonNegativeInt, PositiveInt]]
    """(true class, predicted class, images), commonest first: the confusion matrix without its zeros."""
    params: int
    macs: int
    mistakes: list[Mistake] = []
    samples: list[Sample] = []

    @model_validator(mode="after")
    def _counts_name_classes(self) -> Self:
        if not self.counts or any(max(cell[:2]) >= len(self.classes) for cell in self.counts):
            raise ValueError("its counts do not fit its classes")
        return self

    def by_class(self) -> list[ClassResult]:
        """The classes that have images, worst first."""
        labels, predicted, counts = np.array(self.counts).T
        images, given, right = (
            np.bincount(classes, weights, len(self.classes))
            for classes, weights in ((labels, counts), (predicted, counts), (labels, counts * (labels == predicted)))
        )
        taken_for = {label: self.classes[other] for label, other, _ in reversed(self._errors())}
        results = [
            ClassResult(
                name=self.classes[c],
                images=int(images[c]),
                top1=float(100 * right[c] / images[c]),
                precision=float(100 * right[c] / given[c]) if given[c] else None,
                most_taken_for=taken_for.get(c),
            )
            for c in np.flatnonzero(images).tolist()
        ]
        return sorted(results, key=lambda result: result.top1)

    def confusions(self, most: int) -> list[tuple[str, str, int]]:
        return [(self.classes[label], self.classes[other], count) for label, other, count in self._errors()[:most]]

    def matrix(self) -> Matrix:
        """All of a few classes. Of many, those in the commonest confusions, each near the ones it is taken for."""
        is_whole = len(self.classes) <= MOST_CLASSES_IN_MATRIX
        shown = list(range(len(self.classes))) if is_whole else self._most_confused()
        place = {label: position for position, label in enumerate(shown)}
        counts = np.zeros((len(shown), len(shown) + (not is_whole)), int)
        for label, predicted, count in self.counts:
            if label in place:
                counts[place[label], place.get(predicted, -1)] += count
        return Matrix([self.classes[label] for label in shown], counts.tolist(), is_whole)

    def _errors(self) -> list[tuple[int, int, int]]:
        return [cell for cell in self.counts if cell[0] != cell[1]]

    def _most_confused(self) -> list[int]:
        shown: list[int] = []
        for label, predicted, _ in self._errors():
            new = [each for each in (label, predicted) if each not in shown]
            if len(shown) + len(new) <= MOST_CLASSES_IN_MATRIX:
                at = next((shown.index(each) + 1 for each in (label, predicted) if each in shown), len(shown))
                shown[at:at] = new
        return shown


def count_pairs(labels: Sequence[int], predicted: Sequence[int]) -> list[tuple[int, int, int]]:
    return [(*pair, count) for pair, count in Counter(zip(labels, predicted, strict=True)).most_common()]
