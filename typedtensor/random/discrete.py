"""Samplers of integers, truth values and orders."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from typing_extensions import TypeVar

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind, bind_all
from typedtensor.ir import elementwise as ew
from typedtensor.ir.control import HostCall
from typedtensor.ir.graph import Spec
from typedtensor.ir.structural import Accumulate, Gather
from typedtensor.ops import raw
from typedtensor.ops.arithmetic import minimum
from typedtensor.ops.comparison import isfinite, where
from typedtensor.ops.decorator import op
from typedtensor.ops.elementary import exp
from typedtensor.ops.generics import D, Ints
from typedtensor.random.keying import Key
from typedtensor.random.source import below, fractions, parameters, provided, sample_shape, words
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import (
    Bool,
    Float64,
    Floating,
    Int64,
    Integer,
    SignedInteger,
    UInt32,
    UInt64,
    UnsignedInteger,
    computing_dtype,
)

IntegerOrInt64 = TypeVar("IntegerOrInt64", bound=Integer, default=Int64)
UnsignedOrUInt32 = TypeVar("UnsignedOrUInt32", bound=UnsignedInteger, default=UInt32)


@op(rules.given_shape)
def bits(
    key: Key,
    shape: Ints = (),
    dtype: type[UnsignedOrUInt32] = UInt32,  # type: ignore[assignment]
) -> Tensor[Any, UnsignedOrUInt32]:
    """Unsigned integers of which every bit is random.

    >>> hex(tt.random.bits(tt.random.key(0)).item())
    '0x6b200159'
    """
    return raw.cast(words(key, raw.ints(shape)), dtype)


@op(rules.uniform)
def randint(
    key: Key,
    shape: Ints,
    minval: Tensor[Any, SignedInteger] | int,
    maxval: Tensor[Any, SignedInteger] | int,
    dtype: type[IntegerOrInt64] = Int64,  # type: ignore[assignment]
) -> Tensor[Any, IntegerOrInt64]:
    """Integers from `minval` up to `maxval`, which is never drawn. Each is equally likely.

    >>> sorted(set(tt.random.randint(tt.random.key(0), (100,), 1, 7).tolist()))
    [1, 2, 3, 4, 5, 6]
    """
    low, high = parameters(minval, maxval, dtype=Int64)
    key = provided(key, low < high, "randint: minval must be less than maxval")
    limits = np.iinfo(dtype.type)
    fits = (low >= limits.min) & (high - 1 <= min(limits.max, np.iinfo(np.int64).max))
    key = provided(key, fits, f"randint: the range from minval to maxval does not fit {dtype}")
    offsets = below(key, raw.ints(shape), raw.cast(high - low, UInt64))
    return raw.cast(raw.apply(ew.ADD, low, raw.cast(offsets, Int64)), dtype)


@op(rules.bernoulli)
def bernoulli(
    key: Key, p: Tensor[Any, Floating] | float = 0.5, shape: Ints | None = None
) -> Tensor[Any, Bool]:
    """`True` with probability `p`.

    >>> tt.random.bernoulli(tt.random.key(0), tt.asarray([0.0, 1.0])).tolist()
    [False, True]
    """
    (chance,) = parameters(p, dtype=Float64)
    key = provided(key, (chance >= 0) & (chance <= 1), "bernoulli: p must lie from 0 to 1")
    return raw.apply(ew.LESS, fractions(words(key, sample_shape(shape, chance)), Float64), chance)


@op(rules.categorical)
def categorical(
    key: Key, logits: Tensor[Any, Floating], axis: int = -1, shape: Ints | None = None
) -> Tensor[Any, Int64]:
    """Positions along `axis`, with the probabilities `softmax(logits, axis)`.

    A logit of `-inf` is never drawn. For several draws from each distribution, give a `shape` with
    more leading axes.

    >>> tt.random.categorical(tt.random.key(0), tt.asarray([-99.0, 0.0]), shape=(3,)).tolist()
    [1, 1, 1]
    """
    last, classes = logits.ndim - 1, logits.shape[axis]
    rows = raw.moveaxis(bind(ew.STOP_GRADIENT, logits), axis % logits.ndim, last)
    rows = raw.cast(rows, computing_dtype(rows.dtype))
    largest = raw.reduce(ew.MAXIMUM, rows, [last])
    key = provided(key, isfinite(largest), "categorical: the largest logit must be finite")

    # Integer weights add up exactly, so a class without weight takes no share of the total.
    weights = raw.cast(exp(rows - largest) * 2.0 ** (62 - classes.bit_length()), Int64)
    running = bind(Accumulate(ew.ADD, last), weights)
    total = raw.squeeze(raw.narrow(running, last, classes - 1, 1), [last])
    target = below(key, sample_shape(shape, total), raw.cast(total, UInt64))
    return _count_up_to(running, raw.cast(target, Int64))


@op(rules.permutation, is_constant=lambda count: True)
def permutation(key: Key, x: Tensor[Any, D] | int, axis: int = 0) -> Tensor[Any, D]:
    """`x` with its slices along `axis` in a random order. An int stands for `arange(x)`.

    >>> sorted(tt.random.permutation(tt.random.key(0), 4).tolist())
    [0, 1, 2, 3]
    """
    # An int arrives as a constant of rank 0. The rule lets no other tensor of that rank through.
    items = raw.tensor(x, Int64)
    count = items.shape[axis] if items.ndim else int((raw.constant_value(items) or 0).real)
    places = below(key, (count,), raw.iota((count,), dtype=UInt64) + 1)
    shuffle = HostCall(_shuffled, (Spec((count,), Int64),), is_pure=True, is_vectorized=True)
    (order,) = bind_all(shuffle, raw.cast(places, Int64))
    return raw.take(items, order, axis % items.ndim) if items.ndim else order


def _shuffled(places: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    if places.size:
        _shuffle_rows(places.reshape(-1, places.shape[-1]))
    return [places]


@njit(cache=True, nogil=True)
def _shuffle_rows(rows: NDArray[np.int64]) -> None:
    """Fisher and Yates's shuffle. Each number takes the place that its element names, in place."""
    for row in rows:
        for number in range(len(row)):
            place = row[number]
            row[number] = row[place]
            row[place] = number


def _count_up_to(ascending: Tensor, target: Tensor) -> Tensor:
    """How many elements of its row each target reaches, by bisection. None reaches the last."""
    *others, length = ascending.shape
    row = [raw.broadcast_to(raw.iota(tuple(others), k), target.shape) for k in range(len(others))]
    count = raw.full_like(target, 0)
    for bit in reversed(range((length - 1).bit_length())):
        more = minimum(count + (1 << bit), length)
        count = where(bind(Gather(), ascending, *row, more - 1) <= target, more, count)
    return count
