"""The paper's eight transfer data sets: where each is, what it should hold and how it is scored."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from effnet.errors import InputError, suggest

if TYPE_CHECKING:  # The command's help imports this module, and must not wait for NumPy.
    from effnet.data.index import DataIndex


@dataclass(frozen=True)
class NamedSet:
    title: str
    hub_id: str
    counts: Mapping[str, int]
    """The official number of images in each split."""
    classes: int
    original_files: str
    telltale_class: str
    """A class that none of the other seven has."""
    metric: Literal["top1", "mean_per_class"] = "top1"
    label_column: str = "label"
    renamed_splits: Mapping[str, str] = field(default_factory=dict)
    """Applied to a copy that has no split under the new name."""
    aliases: tuple[str, ...] = ()
    """Other names that people type, or that its folder or archive has."""


NAMED = {
    "cifar10": NamedSet(
        title="CIFAR-10",
        hub_id="uoft-cs/cifar10",
        counts={"train": 50_000, "test": 10_000},
        classes=10,
        original_files="cifar-10-batches-py/",
        telltale_class="automobile",
        aliases=("cifar-10-batches-py", "cifar-10-python"),
    ),
    "cifar100": NamedSet(
        title="CIFAR-100",
        hub_id="uoft-cs/cifar100",
        counts={"train": 50_000, "test": 10_000},
        classes=100,
        original_files="cifar-100-python/",
        telltale_class="aquarium_fish",
        label_column="fine_label",
        aliases=("cifar-100-python",),
    ),
    "flowers102": NamedSet(
        title="Flowers-102",
        hub_id="dpdl-benchmark/oxford_flowers102",
        counts={"train": 1_020, "val": 1_020, "test": 6_149},
        classes=102,
        original_files="jpg/, imagelabels.mat, setid.mat",
        telltale_class="pink primrose",
        metric="mean_per_class",
        aliases=("flowers", "oxford-flowers", "oxford-flowers-102"),
    ),
    "cars": NamedSet(
        title="Stanford Cars",
        hub_id="tanganke/stanford_cars",
        counts={"train": 8_144, "test": 8_041},
        classes=196,
        original_files="cars_train/, cars_test/, devkit/, cars_test_annos_withlabels.mat",
        telltale_class="AM General Hummer SUV 2000",
        aliases=("cars196",),
    ),
    "pets": NamedSet(
        title="Oxford-IIIT Pets",
        hub_id="timm/oxford-iiit-pet",
        counts={"train": 3_680, "test": 3_669},
        classes=37,
        original_files="images/, annotations/",
        telltale_class="Abyssinian",
        metric="mean_per_class",
        aliases=("oxford-pets", "oxford-pet", "oxford-iiit-pet"),
    ),
    "food101": NamedSet(
        title="Food-101",
        hub_id="ethz/food101",
        counts={"train": 75_750, "test": 25_250},
        classes=101,
        original_files="images/, meta/",
        telltale_class="apple_pie",
        renamed_splits={"val": "test"},
        aliases=("food",),
    ),
    "aircraft": NamedSet(
        title="FGVC Aircraft",
        hub_id="Donghyun99/FGVC-Aircraft",
        counts={"train": 3_334, "val": 3_333, "test": 3_333},
        classes=100,
        original_files="fgvc-aircraft-2013b/",
        telltale_class="707-320",
        metric="mean_per_class",
        label_column="variation",
        aliases=("fgvc-aircraft-2013b",),
    ),
    "birdsnap": NamedSet(
        title="Birdsnap",
        hub_id="sasha/birdsnap",  # 39,860 training images and no test split: the rest are lost.
        counts={"train": 47_386, "test": 2_443},
        classes=500,
        original_files="images.txt, test_images.txt, species.txt, download/images/",
        telltale_class="Acadian_Flycatcher",
    ),
}


def find_named(word: str) -> str | None:
    """The key in `NAMED` for a name as people type it. Anything written as a path has none."""
    spellings = {plain(each): key for key, named in NAMED.items() for each in (key, named.title, *named.aliases)}
    return spellings.get(plain(word))


def data_settings(dataset: str, *, has_copy: bool) -> dict[str, str]:
    """The setting that a name or a path stands for. A folder that happens to be called `flowers` is the user's own."""
    exists = os.path.exists(os.path.expanduser(dataset))  # noqa: PTH110, PTH111 - pathlib takes "" for "."
    if (name := find_named(dataset)) and (has_copy or not exists):
        return {"data.name": name}
    if has_copy:
        raise InputError(f"A local copy can be given of {', '.join(NAMED)}. For your own images, give only the path.")
    if not exists and re.fullmatch(r"[\w -]*", dataset):
        raise InputError(f"'{dataset}' is neither a folder here nor one of the data sets. {suggest(dataset, NAMED)}")
    return {"data.path": dataset}


def plain(name: str) -> str:
    return re.sub(r"[ _-]", "", name).casefold()


def differences(name: str, index: "DataIndex") -> list[str]:
    """How a copy's counts differ from the official ones. Train and val count as one, since both are trained on."""
    named, sizes = NAMED[name], {split: len(images) for split, images in index.splits.items()}
    classes = {label for images in index.splits.values() for label in images.labels.tolist()}
    compared = [("classes", len(classes), named.classes)]
    for what, splits in {"training and validation images": ("train", "val"), "test images": ("test",)}.items():
        found, official = (sum(counts.get(split, 0) for split in splits) for counts in (sizes, named.counts))
        compared.append((what, found, official))
    return [f"{found:,} {what} instead of {official:,}" for what, found, official in compared if found != official]
