"""Samplers give exact shapes and dtypes, and take one key."""

from typing import Literal as L, assert_type

import typedtensor as tt
from typedtensor import Bool, Float32, Float64, Int64, Rank0, Tensor, random
from typedtensor.dims import B, D


def draws(key: random.Key, x: Tensor[tuple[B, D], Float32]) -> None:
    assert_type(random.split(key, 3), tuple[random.Key, random.Key, random.Key])
    assert_type(random.keys(key, x.shape[0]), Tensor[tuple[B], random.KeyBits])
    assert_type(random.uniform(key), Tensor[Rank0, Float32])
    assert_type(random.normal(key, x.shape, dtype=Float64), Tensor[tuple[B, D], Float64])
    assert_type(random.truncated_normal(key, x, 5.0), Tensor[tuple[B, D], Float32])
    assert_type(random.gamma(key, 2.0, (3,)), Tensor[tuple[L[3]], Float32])
    assert_type(random.randint(key, (4,), 0, 10), Tensor[tuple[L[4]], Int64])
    assert_type(random.bernoulli(key, x), Tensor[tuple[B, D], Bool])
    assert_type(random.poisson(key, x), Tensor[tuple[B, D], Int64])
    assert_type(random.categorical(key, x), Tensor[tuple[B], Int64])
    assert_type(random.permutation(key, x), Tensor[tuple[B, D], Float32])
    assert_type(random.permutation(key, x.shape[1]), Tensor[tuple[D], Int64])

    random.normal(random.keys(key, 2))  # E: tensor-shape
    random.bernoulli(key, tt.zeros(3), (4,))  # E: tensor-shape
