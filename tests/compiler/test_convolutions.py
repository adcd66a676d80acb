"""The rewrites of convolutions. Whole numbers keep every route exact."""

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import nn

RNG = np.random.default_rng(0)


def whole_numbers(*shape):
    return RNG.integers(-3, 4, shape).astype(np.float32)


def direct(x, w, padding, dilation=1):
    """The result, and the function from its cotangent to the image's."""
    padded = np.pad(x.astype(float), [(0, 0), *padding, (0, 0)])
    height, width = (padded.shape[1 + i] - (w.shape[i] - 1) * dilation for i in range(2))
    taps = {
        np.s_[i, j]: np.s_[:, i * dilation :, j * dilation :] for i, j in np.ndindex(w.shape[:2])
    }

    def pull_back(cotangent):
        result = np.zeros_like(padded)
        for tap, part in taps.items():
            result[part][:, :height, :width] += cotangent @ w[tap].T
        return result[:, padding[0][0] :, padding[1][0] :][:, : x.shape[1], : x.shape[2]]

    return sum(padded[part][:, :height, :width] @ w[tap] for tap, part in taps.items()), pull_back


def check(x, w, padding, dilation=1):
    expected, expected_pull_back = direct(x, w, padding, dilation)
    kernel, cotangent = tt.asarray(w), whole_numbers(*expected.shape)
    with tt.profile() as timings:
        result, pull_back = tt.vjp(
            lambda x: nn.conv2d(x, kernel, padding=padding, dilation=dilation), tt.asarray(x)
        )
        (gradient,) = pull_back(tt.asarray(cotangent))
    np.testing.assert_array_equal(result, expected)
    np.testing.assert_array_equal(gradient, expected_pull_back(cotangent))
    return timings.events, expected.size * w[..., 0].size


@pytest.mark.parametrize("window", [(1, 1), (1, 3), (2, 2), (3, 3), (5, 2)])
@pytest.mark.parametrize("padding", [((0, 0), (0, 0)), ((1, 1), (1, 1)), ((0, 3), (6, 1))])
@pytest.mark.parametrize(("batch", "n_in", "n_out", "dilation"), [(1, 1, 4, 1), (3, 5, 1, 2)])
def test_the_gradient_for_the_image(window, padding, batch, n_in, n_out, dilation):
    x, w = whole_numbers(batch, 9, 11, n_in), whole_numbers(*window, n_in, n_out)
    check(x, w, padding, dilation)


@pytest.mark.parametrize("image", [(1, 30, 30), (3, 15, 22), (20, 7, 7)])
@pytest.mark.parametrize("margin", [0, 1])
def test_large_three_by_three_convolutions_take_fewer_multiplications(image, margin):
    x, w = whole_numbers(*image, 64), whole_numbers(3, 3, 64, 70)
    events, multiplications = check(x, w, ((margin, margin),) * 2)
    if margin:
        assert sum(event.flops for event in events) < 0.7 * 4 * multiplications


def test_their_error_is_that_of_a_direct_sum_and_nan_stays_in_its_window():
    x, w = RNG.standard_normal((2, 24, 24, 96), "f"), RNG.standard_normal((3, 3, 96, 64), "f")
    x[1, 10, 11, 5] = np.nan
    expected, _ = direct(x, w, ((1, 1),) * 2)
    found = nn.conv2d(tt.asarray(x), tt.asarray(w), padding=1)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6 * np.nanmax(abs(expected)))
