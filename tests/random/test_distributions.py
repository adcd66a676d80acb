"""The samplers against SciPy's distributions. The keys are fixed, so no test is flaky."""

import itertools
import math

import numpy as np
import pytest
from scipy import special, stats

import typedtensor as tt
from typedtensor import random

KEY = random.key(2024)
COUNT = 100_000
SIGNIFICANCE = 1e-3
WIDE_FLOATS = [tt.Float32, tt.Float64]


def assert_follows(sample, distribution):
    assert stats.kstest(sample.numpy().astype(float), distribution.cdf).pvalue > SIGNIFICANCE


def assert_frequencies(values, probabilities):
    counts = np.bincount(np.asarray(values, int), minlength=len(probabilities))
    possible = np.asarray(probabilities) > 0
    assert not counts[~possible].any()
    expected = np.asarray(probabilities)[possible] * counts.sum()
    assert stats.chisquare(counts[possible], expected).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_uniform(dtype):
    assert_follows(random.uniform(KEY, COUNT, dtype), stats.uniform())
    assert_follows(random.uniform(KEY, COUNT, dtype, -3, 5), stats.uniform(-3, 8))
    assert_follows(random.uniform(KEY, COUNT, dtype, -3e38, 3e38), stats.uniform(-3e38, 6e38))


@pytest.mark.parametrize("dtype", [tt.BFloat16, tt.Float16, tt.Float32])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (96, 97), (-1, 0)])
def test_uniform_never_reaches_its_upper_bound(dtype, low, high):
    x = random.uniform(KEY, 10 * COUNT, dtype, low, high)
    assert x.dtype is dtype
    assert low <= x.min().item() < x.max().item() < high


@pytest.mark.parametrize("dtype", WIDE_FLOATS)
def test_normal(dtype):
    assert_follows(random.normal(KEY, COUNT, dtype), stats.norm())
    beyond = int((random.normal(KEY, 2_000_000, dtype).abs() > 4).sum())
    assert stats.binomtest(beyond, 2_000_000, 2 * stats.norm.sf(4)).pvalue > SIGNIFICANCE


def test_neighbours_and_sibling_keys_are_uncorrelated():
    x, y = (random.normal(key, COUNT).numpy() for key in random.split(KEY))
    z = random.normal(random.key(2025), COUNT).numpy()
    correlations = np.corrcoef([x, y, z, np.roll(x, 1), x * x]) - np.eye(5)
    assert abs(correlations).max() < 4 / math.sqrt(COUNT)


@pytest.mark.parametrize(
    ("lower", "upper"),
    [(-2, 2), (-math.inf, math.inf), (0, math.inf), (8, 9), (-math.inf, -36), (-1e-6, 2e-6)],
)
def test_truncated_normal_is_the_quantile_of_a_uniform(lower, upper):
    x = random.truncated_normal(KEY, lower, upper, 2000, tt.Float64).numpy()
    levels = random.uniform(KEY, 2000, tt.Float64).numpy()
    np.testing.assert_allclose(x, stats.truncnorm(lower, upper).ppf(levels), 1e-11, 1e-14)


@pytest.mark.parametrize("a", [0.05, 0.7, 1, 4.5, 1e3, 1e14])
def test_gamma(a):
    distribution = stats.gamma(a) if a < 1e9 else stats.norm(a, math.sqrt(a))
    assert_follows(random.gamma(KEY, a, COUNT, tt.Float64), distribution)


@pytest.mark.parametrize("rate", [0.01, 1, 9.99, 10, 47.5, 1e4, 2.0**40])
def test_poisson(rate):
    counts = random.poisson(KEY, tt.asarray(rate, tt.Float64), 3 * COUNT).numpy()
    levels = np.linspace(0.002, 0.998, 40)
    edges = np.unique(np.floor(stats.norm.ppf(levels) * math.sqrt(rate) + rate).clip(0))
    probabilities = np.diff([0, *stats.poisson(rate).cdf(edges), 1])
    assert_frequencies(np.searchsorted(edges, counts), probabilities)


def test_poisson_of_zero_is_zero():
    assert not random.poisson(KEY, 0, 1000).numpy().any()


def test_randint():
    assert_frequencies(random.randint(KEY, COUNT, -3, 4).numpy() + 3, np.full(7, 1 / 7))
    assert_frequencies(random.randint(KEY, COUNT, 0, 256, tt.UInt8).numpy(), np.full(256, 1 / 256))


def test_randint_has_no_bias_over_a_huge_range():
    """Scaling or wrapping 64 bits would make one third of this range twice as likely."""
    x = random.randint(KEY, COUNT, -(2**63), 2**62).numpy()
    assert_frequencies(x % 3, np.full(3, 1 / 3))
    assert_frequencies(x // 2**62 + 2, np.full(3, 1 / 3))


@pytest.mark.parametrize("p", [0, 1e-3, 0.5, 0.9, 1])
def test_bernoulli(p):
    successes = int(random.bernoulli(KEY, p, COUNT).sum())
    assert stats.binomtest(successes, COUNT, p).pvalue > SIGNIFICANCE


@pytest.mark.parametrize("dtype", [tt.BFloat16, *WIDE_FLOATS])
def test_categorical(dtype):
    rows = np.array([[0, 1, -np.inf, 2, -1], [-np.inf, 0, 0, 3, -np.inf], [2.0**40] * 5])
    draws = random.categorical(KEY, tt.asarray(rows.T, dtype), axis=0, shape=(COUNT, 3)).numpy()
    for column, logits in zip(draws.T, rows, strict=True):
        assert_frequencies(column, special.softmax(logits))


def test_every_order_is_equally_likely():
    orders = tt.vmap(lambda key: random.permutation(key, 4))(random.keys(KEY, 24_000)).tolist()
    number = {order: index for index, order in enumerate(itertools.permutations(range(4)))}
    assert_frequencies([number[tuple(order)] for order in orders], np.full(24, 1 / 24))


def test_permutation_moves_whole_slices():
    x = np.arange(24.0).reshape(2, 6, 2)
    order = random.permutation(KEY, 6).numpy()
    np.testing.assert_array_equal(random.permutation(KEY, tt.asarray(x), 1).numpy(), x[:, order])


def test_gradients_follow_the_drawn_quantile():
    def draws(sample, parameter):
        at = tt.asarray(np.full(200, parameter))
        return sample(at).numpy(), tt.grad(lambda p: sample(p).sum())(at).numpy()

    for a in (0.3, 2.0, 500.0):
        x, slope = draws(lambda a: random.gamma(KEY, a, dtype=tt.Float64), a)
        above, below = (special.gammaincinv(a + h, special.gammainc(a, x)) for h in (1e-5, -1e-5))
        np.testing.assert_allclose(slope, (above - below) / 2e-5, rtol=1e-5)

    for sample in (
        lambda low: random.uniform(KEY, dtype=tt.Float64, minval=low, maxval=4),
        lambda low: random.truncated_normal(KEY, low, math.inf, dtype=tt.Float64),
    ):
        above, below = (draws(sample, -0.5 + h)[0] for h in (1e-6, -1e-6))
        np.testing.assert_allclose(draws(sample, -0.5)[1], (above - below) / 2e-6, atol=1e-7)
