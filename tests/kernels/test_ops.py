"""Each kernel against its reference in float64."""

import pytest
import torch

from effnet.kernels import algebra, reference
from effnet.kernels.tiling import WIDEST_PROJECTION, cdiv
from tests.kernels.helpers import BFLOAT16_STEP, DEVICE, TOLERANCE, assert_close, in_float64, randn, relative_error

ops = pytest.importorskip("effnet.kernels.ops", reason="needs Triton", exc_type=ModuleNotFoundError)

FLOAT32, BFLOAT16 = torch.float32, torch.bfloat16


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def exact(name, *arguments):
    return in_float64(getattr(reference, name), *arguments)


@pytest.mark.parametrize(
    ("shape", "size", "stride", "top", "left", "activate", "dtype"),
    [
        pytest.param((1, 29, 2, 5), 3, 1, 1, 1, False, FLOAT32, id="several bands, no activation"),
        pytest.param((2, 2, 7, 20), 3, 1, 1, 1, True, BFLOAT16, id="a ragged channel block"),
        pytest.param((35, 1, 1, 3), 5, 1, 2, 2, True, FLOAT32, id="one pixel, more strips than programs"),
        pytest.param((1, 3, 13, 61), 5, 1, 2, 2, True, FLOAT32, id="several strips, a wide channel block"),
        pytest.param((2, 4, 6, 7), 3, 2, 1, 1, True, FLOAT32, id="symmetric on even sides"),
        pytest.param((1, 30, 5, 7), 3, 2, 0, 1, True, FLOAT32, id="SAME on even by odd, several bands"),
        pytest.param((2, 5, 14, 7), 5, 2, 2, 1, True, FLOAT32, id="SAME on odd by even"),
        pytest.param((2, 4, 3, 7), 5, 2, 1, 2, False, BFLOAT16, id="SAME, no activation"),
    ],
)
def test_depthwise_kernels_match_float64(shape, size, stride, top, left, activate, dtype):
    images, height, width, channels = shape
    z, taps = randn(*shape, dtype=dtype), randn(size * size, channels)
    arguments = (z, randn(channels), randn(channels), taps, stride, top, left, activate)
    dy = randn(images, cdiv(height, stride), cdiv(width, stride), channels, dtype=dtype)
    for name, given in (("depthwise_forward", arguments), ("depthwise_backward", (dy, *arguments))):
        (out, sums), (exact_out, exact_sums) = getattr(ops, name)(*given), exact(name, *given)
        assert (out.dtype, sums.dtype) == (dtype, FLOAT32)
        assert_close(out, exact_out)
        for row, exact_row in zip(sums, exact_sums, strict=True):
            assert_close(row, exact_row)
    assert_close(ops.depthwise_inference(*arguments), exact("depthwise_forward", *arguments)[0])


@pytest.mark.parametrize(
    "name", ["squeeze", "excite", "excite_backward_sums", "excite_backward", "moments", "norm_backward"]
)
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        pytest.param((3, 1, 1, 5), FLOAT32, id="one pixel"),
        pytest.param((2, 5, 7, 20), BFLOAT16, id="a ragged channel block"),
        pytest.param((1, 7, 37, 123), FLOAT32, id="several spans"),
    ],
)
def test_span_kernels_match_float64(name, shape, dtype):
    images, _, _, channels = shape
    dout, gate = randn(*shape, dtype=dtype), randn(images, channels)
    norm, k = (randn(channels), randn(channels)), (randn(channels), randn(channels))
    others = {
        "squeeze": norm,
        "excite": (*norm, gate),
        "excite_backward_sums": (*norm, dout),
        "excite_backward": (*norm, dout, gate, randn(images, channels), *k),
        "moments": (),
        "norm_backward": (dout, *k),
    }
    arguments = (randn(*shape, dtype=dtype), *others[name])
    actual, expected = getattr(ops, name)(*arguments), exact(name, *arguments)
    assert_close(actual if expected.ndim == 4 else actual.sum(1), expected)


@pytest.mark.parametrize(
    ("shape", "outputs", "dtype"),
    [
        pytest.param((3, 1, 1, 5), 3, FLOAT32, id="one pixel"),
        pytest.param((3, 5, 7, 40), 20, FLOAT32, id="ragged tiles, several images to a program"),
        pytest.param((1, 25, 41, 8), 8, BFLOAT16, id="several spans"),
        pytest.param((2, 5, 7, 120), 128, BFLOAT16, id="the widest"),
        pytest.param((2, 9, 8, 24), 136, BFLOAT16, id="wider, forward only"),
    ],
)
def test_project_kernels_match_float64(shape, outputs, dtype):
    images, _, _, channels = shape
    start = (randn(*shape, dtype=dtype), randn(channels), randn(channels))
    gate, weight = randn(images, channels), randn(outputs, channels, dtype=dtype)
    narrow = randn(*shape[:3], outputs, dtype=dtype)
    for ending in ((None, None, None), (randn(outputs), randn(outputs), narrow)):
        arguments = (*start, gate, weight, *ending)
        assert_close(ops.project_forward(*arguments), exact("project_forward", *arguments))
    if outputs > WIDEST_PROJECTION:
        return
    arguments = (*start, narrow, gate, weight)
    (sums, dweight), expected = ops.project_backward_sums(*arguments), exact("project_backward_sums", *arguments)
    for row, exact_row in zip(sums.sum(1).unbind(1), expected[0].unbind(1), strict=True):
        assert_close(row, exact_row)
    # Its input is rounded to bfloat16 on the way, and the result is not.
    assert relative_error(dweight, expected[1]) <= (BFLOAT16_STEP if dtype == BFLOAT16 else TOLERANCE)
    arguments = (*start, narrow, gate, randn(images, channels), randn(channels), randn(channels), weight)
    assert_close(ops.project_backward(*arguments), exact("project_backward", *arguments))


@pytest.mark.parametrize(("images", "narrow", "wide", "dtype"), [(2, 8, 16, BFLOAT16), (131, 130, 133, FLOAT32)])
def test_per_channel_kernels_match_float64(images, narrow, wide, dtype):
    a, b, c, d, e = (randn(wide) for _ in range(5))
    mu, weight, count = randn(narrow), randn(wide, narrow), 7
    expand, norm = (weight, mu, weight * (1 + mu.abs())), (a, b, 0.1)
    cases = {
        "fold_norm": (c, d.abs(), *norm),
        "norm_statistics": (torch.stack([c, c * c + 1]), count, *norm),
        "norm_gradients": (randn(images, 5, wide), randn(images, wide), randn(images, wide), a, b, c, count),
        "expand_statistics": (*expand, count, *norm),
        "expand_gradients": (*expand, randn(wide, narrow), a, b, c, d, e, count),
        "expand_offset": (weight, mu, randn(narrow, narrow, dtype=dtype), a, count),
        "add_gradients": (randn(3, 3, 5, narrow, dtype=dtype), randn(3, 3, 5, narrow, dtype=dtype), mu),
    }
    for name, arguments in cases.items():
        actual, expected = getattr(ops, name)(*arguments), in_float64(getattr(algebra, name), *arguments)
        for pair in zip(actual, expected, strict=True) if isinstance(actual, tuple) else [(actual, expected)]:
            assert_close(*pair)


def test_inputs_may_have_any_strides():
    arguments = (randn(2, 6, 3, 4).permute(0, 2, 3, 1), randn(12)[::2], randn(6), randn(6, 2).T)
    assert_close(ops.excite(*arguments), exact("excite", *arguments))


@pytest.mark.gpu
def test_the_last_image_of_a_batch_beyond_int32_offsets_is_right():
    shape, channels = (66, 256, 256, 512), 512
    if torch.cuda.mem_get_info()[0] < 20 * 2**30:
        pytest.skip("needs 20 GiB of GPU memory")
    z = torch.randn(shape, device=DEVICE, dtype=BFLOAT16)
    affine, gate = (randn(channels), randn(channels)), randn(len(z), channels)
    rest = (*affine, randn(9, channels), 1, 1, 1, True)
    assert_close(ops.depthwise_forward(z, *rest)[0][-1:], exact("depthwise_forward", z[-1:], *rest)[0])
    assert_close(ops.depthwise_backward(z, z, *rest)[0][-1:], exact("depthwise_backward", z[-1:], z[-1:], *rest)[0])
    assert_close(ops.excite(z, *affine, gate)[-1:], exact("excite", z[-1:], *affine, gate[-1:]))
    weight = randn(16, channels, dtype=BFLOAT16)
    out = ops.project_forward(z, *affine, gate, weight, None, None, None)
    assert_close(out[-1:], exact("project_forward", z[-1:], *affine, gate[-1:], weight, None, None, None))
    last = (z[-1:], *affine, out[-1:], gate[-1:])
    sums = ops.project_backward_sums(z, *affine, out, gate, weight)[0]
    assert_close(sums[-1:].sum(1), exact("project_backward_sums", *last, weight)[0])
    dy = ops.project_backward(z, *affine, out, gate, gate, *affine, weight)
    assert_close(dy[-1:], exact("project_backward", *last, gate[-1:], *affine, weight))
