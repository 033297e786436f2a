"""The images that a benchmark reads: the user's, or JPEG files of ImageNet's typical size."""

from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from effnet.data.index import Split
from effnet.data.sources import open_data
from effnet.data.sources.imagenet import wordnet_ids
from effnet.errors import InputError

COUNT = 1000
SIZE = (500, 375)
QUALITY = 96  # Gives files of about 100 kB, as ImageNet's are.
MOST_TO_PRELOAD = 20_000


def training_split(data: str | None) -> Split:
    if "train" not in (splits := open_data(data or "").splits):
        raise InputError(f"{data} has no training images.")
    return splits["train"]


def preload(split: Split) -> bool:
    """Reads a small set into the page cache, so that the first side timed does not pay for the second."""
    if len(split) > MOST_TO_PRELOAD:
        return False
    return sum(len(split.read(row)) for row in range(len(split))) < psutil.virtual_memory().available / 2


def write_photos(folder: Path) -> Path:
    """Random views of scikit-learn's two sample photographs, one for each ImageNet class."""
    from sklearn.datasets import load_sample_images  # The timed processes must not wait for it.

    photos = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    generator = np.random.default_rng(0)
    for number, name in enumerate(wordnet_ids()[:COUNT]):
        photo = photos[number % len(photos)]
        left, top = (int(generator.integers(whole - part)) for whole, part in zip(photo.size, SIZE, strict=True))
        (folder / name).mkdir(parents=True)
        photo.crop((left, top, left + SIZE[0], top + SIZE[1])).save(folder / name / "photo.jpg", quality=QUALITY)
    return folder
