"""Keys, and the sameness of what is drawn from them."""

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import random

KEY = random.key(7)

EXACT_SAMPLERS = {
    "bits": lambda key: random.bits(key, (3, 37)),
    "uniform": lambda key: random.uniform(key, (3, 37)),
    "uniform between": lambda key: random.uniform(key, (37,), tt.Float64, -0.3, 1.7),
    "uniform half": lambda key: random.uniform(key, (37,), tt.BFloat16),
    "normal": lambda key: random.normal(key, (3, 37)),
    "truncated_normal": lambda key: random.truncated_normal(key, -1, 3, (37,)),
    "randint": lambda key: random.randint(key, (37,), -5, 1000),
    "bernoulli": lambda key: random.bernoulli(key, 0.3, (37,)),
    "categorical": lambda key: random.categorical(key, tt.linspace(0, 2, 11), shape=(37,)),
    "permutation": lambda key: random.permutation(key, 37),
    "gamma": lambda key: random.gamma(key, 0.7, (37,)),
    "poisson": lambda key: random.poisson(key, tt.linspace(0, 30, 37)),
    "split": lambda key: random.bits(random.split(key, 3)[2]),
    "fold_in": lambda key: random.bits(random.fold_in(key, 5)),
}
each_sampler = pytest.mark.parametrize("sample", EXACT_SAMPLERS.values(), ids=EXACT_SAMPLERS)


@each_sampler
def test_jit_and_vmap_draw_what_eager_calls_do(sample):
    eager = np.stack([sample(key).numpy() for key in random.split(KEY, 3)])
    assert not np.array_equal(eager[0], eager[1])
    np.testing.assert_array_equal(tt.jit(sample)(random.split(KEY, 3)[1]).numpy(), eager[1])
    np.testing.assert_array_equal(tt.vmap(sample)(random.keys(KEY, 3)).numpy(), eager)


def test_scan_runs_over_stacked_keys():
    _, draws = tt.scan(lambda _, key: (None, random.uniform(key)), None, random.keys(KEY, 4))
    assert draws.tolist() == [random.uniform(key).item() for key in random.split(KEY, 4)]


def test_the_bits_of_a_seed_are_threefry():
    """The published answer for a key and a counter of zeros."""
    assert random.bits(random.key(0), (), tt.UInt64).item() == 0x99BA4EFE_6B200159


def test_a_draw_depends_on_the_position_and_not_on_the_shape():
    long = random.uniform(KEY, 100_000).numpy()
    np.testing.assert_array_equal(random.uniform(KEY, (3, 5)).numpy().ravel(), long[:15])


def test_draws_splits_and_folds_share_nothing():
    numbers = [
        *random.bits(KEY, 50, tt.UInt64).tolist(),
        *[key.item() for key in random.split(KEY, 50)],
        *[random.fold_in(KEY, step).item() for step in range(-25, 25)],
        KEY.item(),
    ]
    assert len(set(numbers)) == len(numbers)


@pytest.mark.parametrize("count", [0, 1, 2, 20])
def test_split_gives_the_stacked_keys(count):
    keys = random.split(KEY, count)
    assert isinstance(keys, tuple)
    assert all(isinstance(key, random.Key) for key in keys)
    assert [key.item() for key in keys] == random.keys(KEY, count).tolist()


@pytest.mark.parametrize("seed", [0, 5, -1, -(2**63)])
def test_seeds_and_folded_numbers_may_be_tensors(seed):
    expected = random.fold_in(random.key(seed), seed).item()
    assert tt.jit(lambda n: random.fold_in(random.key(n), n))(tt.asarray(seed)).item() == expected


def test_a_seed_has_64_bits():
    assert random.key(2**64 - 1).item() == random.key(np.int64(-1)).item()
    with pytest.raises(ValueError, match="does not fit in 64 bits"):
        random.key(2**64)
    with pytest.raises(TypeError):
        random.key(0.5)
    with pytest.raises(tt.ShapeError, match="seed"):
        random.key(tt.arange(2))


def test_only_a_key_is_a_key():
    assert isinstance(KEY, random.Key)
    assert not isinstance(random.keys(KEY, 2), random.Key)
    assert not isinstance(tt.asarray(0), random.Key)
    with pytest.raises(tt.DTypeError):
        KEY + 1
    with pytest.raises(tt.DTypeError, match="key"):
        random.normal(tt.asarray(0))
    with pytest.raises(tt.ShapeError, match="key"):
        random.normal(random.keys(KEY, 2))
