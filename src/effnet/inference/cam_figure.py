"""`effnet cam`: activation maps over their images, one row an image and one column a model, as in Figure 7."""

import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from effnet.config.augment import Preprocessing
from effnet.data.augment.evaluation import eval_view
from effnet.data.sources.imagenet import describe
from effnet.data.wording import printable
from effnet.errors import InputError
from effnet.inference.cam import ActivationMap, activation_map, find_class
from effnet.inference.inputs import Inputs, Source, file_of, find_images, read_image
from effnet.inference.outputs import output_path, writing
from effnet.machine.console import say
from effnet.models.card import Classifier

MOST_IMAGES = 100
FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".pdf": "PDF"}
SIDE, GAP, CAPTION, HEADING = 320, 12, 52, 56  # Pixels.
DPI = 100
FONT = "DejaVu Sans"
LETTERS_A_LINE = 32


def plan_figure(inputs: Inputs, out: str | Path | None, protected: Iterable[Path]) -> tuple[list[Source], Path | None]:
    """The images and the output's path, checked before any model is loaded."""
    sources = find_images(inputs)
    if len(sources) > MOST_IMAGES:
        raise InputError(f"That is {len(sources):,} images, and a figure takes at most {MOST_IMAGES}. Choose fewer.")
    return sources, None if out is None else output_path(out, [*map(file_of, sources), *protected], tuple(FORMATS))


def draw(
    models: Sequence[tuple[str, Classifier]], sources: Sequence[Source], label: str | None, out: Path | None
) -> Image.Image:
    targets = [None if label is None else find_class(str(label), model.card.classes, name) for name, model in models]
    width, height = GAP + (len(models) + 1) * (SIDE + GAP), HEADING + len(sources) * (SIDE + CAPTION)
    figure = Figure(figsize=(width / DPI, height / DPI), dpi=DPI, facecolor="white")
    tiles = {}
    for row, source in enumerate(sources):
        image, file = read_image(source), file_of(source)
        cells = [(ImageOps.pad(image, (SIDE, SIDE), color="white"), _fitted(Path(file or "").name, 2))]
        for (name, model), target in zip(models, targets, strict=True):
            found = activation_map(model, image, file, target)
            if row == 0 and found.values.size == 1:
                say(f"{printable(name)} ends in a 1x1 feature map, which shows no place. It needs a higher resolution.")
            caption = f"{_fitted(describe(found.label), 1)}\n{found.probability:.1%}"
            cells.append((overlay(image, model.card.preprocessing, found), caption))
        for column, (tile, caption) in enumerate(cells):
            top = HEADING + row * (SIDE + CAPTION)
            tiles[_left(column), top] = tile
            _write(figure, caption, column, height - top - SIDE - 5, va="top")
    for column, name in enumerate(["image", *(name for name, _ in models)]):
        _write(figure, _fitted(name, 2), column, height - HEADING + 7, va="bottom", weight="bold")
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    for corner, tile in tiles.items():
        picture.paste(tile, corner)
    if out:
        with writing(out) as stream:
            picture.save(stream, FORMATS.get(out.suffix.lower(), "PNG"), quality=95, compress_level=3)
    return picture


def overlay(image: Image.Image, pre: Preprocessing, found: ActivationMap, side: int = SIDE) -> Image.Image:
    """The crop that the model saw, coloured from the map's lowest value (blue) to its highest (red)."""
    crop = Image.fromarray(eval_view(image, pre.model_copy(update={"resolution": side})))
    values = _with_tame_corners(found.values)
    if not np.ptp(values):
        return crop
    smooth = np.asarray(Image.fromarray(values).resize(crop.size, Image.Resampling.BICUBIC))
    smooth = smooth.clip(values.min(), None)  # Bicubic undershoots beside a peak, which would draw dark rings.
    heat = colormaps["turbo"]((smooth - smooth.min()) / np.ptp(smooth), bytes=True)[..., :3]
    # On grey, so that the photo's own colours cannot pass for heat.
    return Image.blend(crop.convert("L").convert("RGB"), Image.fromarray(heat), 0.5)


def _with_tame_corners(values: np.ndarray) -> np.ndarray:
    """Some networks, such as efficientnet_b3.ra2_in1k, pile evidence in a corner, which would outshine the object."""
    if min(values.shape) < 4:
        return values
    others = np.ones(values.shape, bool)
    others[np.ix_([0, -1], [0, -1])] = False
    return values.clip(values[others].min(), values[others].max())


def _left(column: int) -> int:
    return GAP + column * (SIDE + GAP)


def _fitted(name: str, lines: int) -> str:
    """A long name loses its middle, since paths and numbered files differ at the end."""
    name = "".join(each if _font_with(each) else ascii(each)[1:-1] for each in printable(name).replace("\n", " "))
    most = lines * LETTERS_A_LINE
    if len(name) > most:
        name = f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"
    return "\n".join(textwrap.wrap(name, LETTERS_A_LINE, break_on_hyphens=False))


@cache
def _font_with(letter: str) -> str | None:
    """Matplotlib's own font has no Chinese, for one, and it does not look for another."""
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name != FONT):
        with suppress(OSError, RuntimeError):  # Its list of fonts can be stale.
            if not font.name.startswith("Last Resort") and font_manager.get_font(font.fname).get_char_index(
                ord(letter)
            ):
                return font.name
    return None


def _write(figure: Figure, text: str, column: int, y: int, *, va: str, weight: str = "normal") -> None:
    x = _left(column) + SIDE / 2
    fonts = list(dict.fromkeys([FONT, *filter(None, map(_font_with, text.replace("\n", "")))]))
    style = {"family": fonts, "size": 11, "weight": weight, "color": "black", "parse_math": False, "usetex": False}
    figure.text(x / figure.bbox.width, y / figure.bbox.height, text, style, ha="center", va=va)
