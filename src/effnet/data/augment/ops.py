"""PIL's image operations on a batch of [N, S, S, 3] bytes, each image with its own argument.

The arithmetic is in integers or takes one float rounding a kernel, so a CPU and a GPU give the same bytes.
Fractions are cut off, as Pillow did up to 13.0.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

LEVELS = 256
FILL = 128
FRACTION_BITS = 16
"""Of the fixed-point numbers in `warp`'s matrices."""
GREY_WEIGHTS = (19595 / 65536, 38470 / 65536, 7471 / 65536)
MAX_HISTOGRAM_LANES = 16


def look_up(images: Tensor, tables: Tensor) -> Tensor:
    """Sends each byte through its image's table, [N, 256]."""
    return tables.gather(1, images.flatten(1).int()).view_as(images)


def equalize(images: Tensor) -> Tensor:
    values = images.int()
    counts = _histograms(values)
    darker = counts.cumsum(1) - counts
    # PIL leaves out the pixels of the brightest level that is present.
    step = (darker * (counts > 0)).amax(1, keepdim=True) // (LEVELS - 1)
    return _look_up_by_channel(values, (darker + step // 2) // step.clamp(min=1), unchanged=step == 0)


def autocontrast(images: Tensor) -> Tensor:
    # Down the columns first, where a reduction reads neighbouring bytes together.
    low = images.amin(1).amin(1, keepdim=True).double()
    span = images.amax(1).amax(1, keepdim=True) - low
    scale = torch.full_like(span, LEVELS - 1) / span.clamp(min=1)  # `255 / span` would round twice.
    return _look_up_by_channel(images.int(), _levels(images) * scale - low * scale, unchanged=span == 0)


def color(images: Tensor, factors: Tensor) -> Tensor:
    return _blend(_grey(images), images, factors)


def contrast(images: Tensor, factors: Tensor) -> Tensor:
    pixels = images.shape[1] * images.shape[2]
    total = _grey(images).sum((1, 2), keepdim=True, dtype=torch.int64)
    return _blend(((2 * total + pixels) // (2 * pixels)).float(), images, factors)


def brightness(images: Tensor, factors: Tensor) -> Tensor:
    return _blend(factors.new_zeros(1), images, factors)


def sharpness(images: Tensor, factors: Tensor) -> Tensor:
    """Blends with a 3x3 blur that weighs the centre 5 in 13 and leaves the border as it is."""
    wide = images.short()
    columns = wide[:, :-2] + wide[:, 1:-1] + wide[:, 2:]
    squares = columns[:, :, :-2] + columns[:, :, 1:-1] + columns[:, :, 2:]
    blurred = images.float()
    blurred[:, 1:-1, 1:-1] = squares.add_(wide[:, 1:-1, 1:-1], alpha=4).add_(6) // 13
    return _blend(blurred, images, factors)


def warp(images: Tensor, matrices: Tensor) -> Tensor:
    """Pixel (x, y) becomes the one at floor(matrix @ (x, y, 1)), or grey. Matrices are [N, 2, 3] in fixed point."""
    count, side = images.shape[:2]
    steps = torch.arange(side, dtype=torch.int32, device=images.device)
    per_x, per_y, origin = matrices[..., None, None].unbind(2)
    # Whatever falls outside is clamped onto a grey frame, which spares a mask.
    framed = pad(images, (0, 0, 1, 1, 1, 1), value=FILL)
    source = (per_x * steps + (origin + (1 << FRACTION_BITS))) + per_y * steps[:, None]
    x, y = source.bitwise_right_shift_(FRACTION_BITS).clamp_(0, side + 1).unbind(1)
    index = torch.add(x, y, alpha=side + 2).view(count, -1, 1)
    return framed.flatten(1, 2).gather(1, index.expand(-1, -1, 3)).view_as(images)


def _histograms(values: Tensor) -> Tensor:
    """[N, 256, 3] counts. `bincount` would wait for the device."""
    count, side = values.shape[:2]
    # Neighbouring pixels count into separate lanes, so a flat sky does not queue its atomic adds on one address.
    lanes = max(lanes for lanes in range(1, MAX_HISTOGRAM_LANES + 1) if side * side % lanes == 0)
    index = values.view(count, -1, lanes * 3)
    counts = values.new_zeros(count, LEVELS, lanes * 3).scatter_add_(1, index, values.new_ones(1).expand_as(index))
    return counts.view(count, LEVELS, lanes, 3).sum(2)


def _levels(like: Tensor) -> Tensor:
    return torch.arange(LEVELS, device=like.device)[:, None]


def _look_up_by_channel(values: Tensor, tables: Tensor, unchanged: Tensor) -> Tensor:
    """Applies [N, 256, 3] tables, except to the channels that [N, 1, 3] `unchanged` marks."""
    tables = torch.where(unchanged, _levels(values), tables).clamp_(0, LEVELS - 1).byte()
    return tables.gather(1, values.flatten(1, 2)).view_as(values)


def _grey(images: Tensor) -> Tensor:
    """[N, S, S, 1] whole numbers in float32, which holds every partial sum exactly."""
    grey = torch.full((*images.shape[:3], 1), 0.5, dtype=torch.float32, device=images.device)
    for channel, weight in zip(images.split(1, dim=3), GREY_WEIGHTS, strict=True):
        grey.add_(channel, alpha=weight)
    return grey.floor_()


def _blend(base: Tensor, images: Tensor, factors: Tensor) -> Tensor:
    """`base` at factor 0, the image at 1, and further from `base` above 1."""
    return (images - base).mul_(factors.view(-1, 1, 1, 1)).add_(base).clamp_(0, LEVELS - 1).byte()
