"""Each op of both policies against PIL. RandAugment's magnitudes are checked through timm, which calls PIL."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from timm.data import auto_augment

from effnet.config.augment import Augment
from effnet.data.augment.edits import apply_edits
from effnet.data.augment.policies import AutoAugment, Choice, RandAugment
from tests.data.augment.pictures import assorted, batch, noise

GREY = (128, 128, 128)
PILS_BLEND, PILS_AUTOCONTRAST = Image.blend, ImageOps.autocontrast


@pytest.fixture(autouse=True)
def rounding_of_pillow_before_13_1(monkeypatch):
    """Ours must give the same bytes whichever release is installed. A later one may give one level more."""

    def cut_off(values, installed):
        cut = values.clip(0, 255).astype(np.uint8)
        assert np.isin(np.asarray(installed, int) - cut, (0, 1)).all()
        return Image.fromarray(cut)

    def blend(base, image, factor):
        start, end = np.asarray(base, np.float32), np.asarray(image, np.float32)
        return cut_off(start + np.float32(factor) * (end - start), PILS_BLEND(base, image, factor))

    def autocontrast(image):
        values = np.asarray(image, np.float64)
        low, span = values.min((0, 1)), np.ptp(values, (0, 1))
        scale = 255 / span.clip(1)
        return cut_off(np.where(span, values * scale - low * scale, values), PILS_AUTOCONTRAST(image))

    monkeypatch.setattr(Image, "blend", blend)
    monkeypatch.setattr(ImageOps, "autocontrast", autocontrast)


def affine(image, *matrix):
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.NEAREST, fillcolor=GREY)


# TensorFlow shears about the centre of the top-left pixel, which PIL calls (0.5, 0.5).
PAPER_OPS = {
    "Rotate": lambda image, level, sign: image.rotate(sign * 3 * level, fillcolor=GREY),
    "ShearX": lambda image, level, sign: affine(image, 1, sign * 0.03 * level, -sign * 0.015 * level, 0, 1, 0),
    "ShearY": lambda image, level, sign: affine(image, 1, 0, 0, sign * 0.03 * level, 1, -sign * 0.015 * level),
    "TranslateY": lambda image, level, sign: affine(image, 1, 0, 0, 0, 1, sign * 25 * level),
    "Color": lambda image, level, _: ImageEnhance.Color(image).enhance(0.1 + 0.18 * level),
    "Posterize": lambda image, level, _: ImageOps.posterize(image, max(1, level * 4 // 10)),
    "Solarize": lambda image, level, _: ImageOps.solarize(image, level * 256 // 10),
    "SolarizeAdd": lambda image, level, _: image.point(lambda x: x + 11 * level * (x < 128)),
    "Equalize": lambda image, *_: ImageOps.equalize(image),
    "AutoContrast": lambda image, *_: ImageOps.autocontrast(image),
    "Invert": lambda image, *_: ImageOps.invert(image),
}


def assert_edits_match(policy, name, levels, side, reference):
    """One batch holds every level and sign, so each image must get its own argument."""
    cases = [(image, level, sign) for image in assorted(side) for level in levels for sign in (1, -1)]
    images = batch(image for image, _, _ in cases)
    apply_edits(images, [[policy.edit(Choice(name, level, sign < 0), side)] for _, level, sign in cases])
    for ours, case in zip(images, cases, strict=True):
        assert np.array_equal(ours, reference(*case)), case


@pytest.mark.parametrize("name", PAPER_OPS)
@pytest.mark.parametrize(("side", "levels"), [(8, range(11)), (37, range(11)), (50, range(11)), (300, [9])])
def test_autoaugment_ops_equal_pil(name, side, levels):
    assert_edits_match(AutoAugment(Augment()), name, levels, side, PAPER_OPS[name])


@pytest.mark.parametrize("timm_name", auto_augment._RAND_INCREASING_TRANSFORMS)
@pytest.mark.parametrize("side", [9, 64])
def test_randaugment_ops_equal_timms_under_nearest_sampling(timm_name, side, monkeypatch):
    name = timm_name.removesuffix("Increasing").removesuffix("Rel")

    def timms(image, level, sign):
        if name.startswith("Shear"):
            return PAPER_OPS[name](image, level, sign)
        monkeypatch.setattr(auto_augment, "_randomly_negate", lambda value: sign * value)
        settings = {"interpolation": Image.Resampling.NEAREST, "img_mean": GREY, "magnitude_max": 30}
        return auto_augment.AugmentOp(timm_name, prob=1, magnitude=level, hparams=settings)(image)

    assert_edits_match(RandAugment(Augment(black_posterize=True)), name, [0, 2.7, 8.63, 10, 17, 29], side, timms)


def test_each_image_gets_its_own_edits_in_its_own_order():
    plans = [["Solarize", "Equalize"], [], ["Equalize", "Solarize"], ["Rotate"], ["Color", "Rotate", "Invert"]]
    expected = [noise(33, 33, seed) for seed in range(len(plans))]
    images, policy = batch(expected), AutoAugment(Augment())
    apply_edits(images, [[policy.edit(Choice(name, 4, False), 33) for name in plan] for plan in plans])
    for ours, image, plan in zip(images, expected, plans, strict=True):
        for name in plan:
            image = PAPER_OPS[name](image, 4, 1)
        np.testing.assert_array_equal(ours, image)
