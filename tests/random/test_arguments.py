"""The shapes and dtypes that samplers give, and what they refuse."""

import math

import pytest

import typedtensor as tt
from typedtensor import random

KEY = random.key(0)

BY_SHAPE = [
    (lambda shape: random.bits(KEY, shape), tt.UInt32),
    (lambda shape: random.uniform(KEY, shape), tt.Float32),
    (lambda shape: random.normal(KEY, shape, tt.Float16), tt.Float16),
    (lambda shape: random.truncated_normal(KEY, shape=shape), tt.Float32),
    (lambda shape: random.randint(KEY, shape, 0, 5), tt.Int64),
    (lambda shape: random.bernoulli(KEY, shape=shape), tt.Bool),
    (lambda shape: random.categorical(KEY, tt.zeros(1), shape=shape), tt.Int64),
    (lambda shape: random.gamma(KEY, 2, shape), tt.Float32),
    (lambda shape: random.poisson(KEY, 20, shape), tt.Int64),
]


@pytest.mark.parametrize(("sample", "dtype"), BY_SHAPE)
@pytest.mark.parametrize("shape", [(), (2, 0), (2, 1, 3)])
def test_gives_the_shape_asked_for(sample, dtype, shape):
    x = sample(shape)
    assert (x.shape, x.dtype) == (shape, dtype)


@pytest.mark.parametrize("shape", [None, (4, 2, 3)])
def test_parameters_broadcast(shape):
    low, high = tt.zeros((2, 1)), tt.ones((1, 3))
    for x in (
        random.uniform(KEY, shape, minval=low, maxval=high),
        random.truncated_normal(KEY, low, high, shape),
        random.bernoulli(KEY, low * high, shape),
        random.categorical(KEY, tt.zeros((2, 7, 3)), 1, shape),
        random.gamma(KEY, low + high, shape),
        random.poisson(KEY, low + high, shape),
    ):
        assert x.shape == (shape or (2, 3))


def test_randint_takes_a_bound_for_each_element():
    low = tt.arange(5, dtype=tt.Int32)
    assert random.randint(KEY, (2, 5), low, low + 1).tolist() == [[0, 1, 2, 3, 4]] * 2


@pytest.mark.parametrize("count", [0, 1])
def test_trivial_permutations(count):
    assert random.permutation(KEY, count).tolist() == list(range(count))


@pytest.mark.parametrize("transform", [lambda function: function, tt.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("sample", "error", "message"),
    [
        (lambda key: random.uniform(key, minval=2), ValueError, "minval <= maxval"),
        (lambda key: random.uniform(key, maxval=math.inf), ValueError, "finite"),
        (lambda key: random.truncated_normal(key, 1, -1), ValueError, "lower must not exceed"),
        (lambda key: random.truncated_normal(key, 50, 60), ValueError, "within 36 of 0"),
        (lambda key: random.randint(key, 3, 4, 4), ValueError, "less than maxval"),
        (lambda key: random.randint(key, 3, 0, 257, tt.UInt8), ValueError, "does not fit UInt8"),
        (lambda key: random.bernoulli(key, tt.asarray([0.5, 1.5])), ValueError, "from 0 to 1"),
        (lambda key: random.categorical(key, tt.full(3, -math.inf)), ValueError, "finite"),
        (lambda key: random.categorical(key, tt.asarray([0, math.nan])), ValueError, "finite"),
        (lambda key: random.gamma(key, 0), ValueError, "positive"),
        (lambda key: random.gamma(key, math.nan), ValueError, "positive"),
        (lambda key: random.poisson(key, -1), ValueError, "lam must lie"),
        (lambda key: random.poisson(key, math.inf), ValueError, "lam must lie"),
        (lambda key: random.normal(key, (2, -1)), tt.ShapeError, "cannot be negative"),
        (lambda key: random.bernoulli(key, tt.zeros(3), (4,)), tt.ShapeError, "p, axis 0 is 3"),
        (lambda key: random.categorical(key, tt.zeros((2, 0))), tt.ShapeError, "no class"),
        (lambda key: random.permutation(key, tt.asarray(3)), tt.ShapeError, "out of range"),
        (lambda key: random.normal(key, 3, tt.Int32), tt.DTypeError, "dtype"),
        (lambda key: random.randint(key, 3, 0, 2.5), (TypeError, tt.DTypeError), "maxval"),
    ],
)
def test_refuses(transform, sample, error, message):
    with pytest.raises(error, match=message):
        transform(sample)(KEY)


def test_an_untaken_branch_neither_raises_nor_loops_forever():
    def sample(key, a):
        return tt.cond(a > 0, lambda: random.gamma(key, a), lambda: tt.zeros(()))

    draws = tt.vmap(sample)(random.keys(KEY, 3), tt.asarray([2.0, -1.0, math.nan])).tolist()
    assert draws[0] > 0
    assert draws[1:] == [0, 0]
