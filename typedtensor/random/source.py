"""Where all randomness comes from: a hash of a key and a counter.

The top byte of the counter names a stream, and the rest is the element's row-major position. So
draws, split keys and folded keys never share a counter.
"""

import math
from enum import IntEnum

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Bitcast, Guard
from typedtensor.ir.graph import Sizes
from typedtensor.ops import raw
from typedtensor.ops.elementary import cos, log, sqrt
from typedtensor.ops.generics import Ints
from typedtensor.ops.raw import Scalar
from typedtensor.shapes.dtypes import (
    BFloat16,
    DType,
    Float16,
    Float32,
    Float64,
    Int32,
    Int64,
    KeyBits,
    UInt32,
    UInt64,
    computing_dtype,
)

_POSITION_BITS = 56
_PRECISION: dict[type[DType], int] = {BFloat16: 8, Float16: 11, Float32: 24, Float64: 53}


class Stream(IntEnum):
    FIRST_DRAW = 0
    SECOND_DRAW = 1
    SPLIT = 2
    FOLD = 3


def parameters(*values: Tensor | Scalar, dtype: type[DType]) -> list[Tensor]:
    """The parameters of a distribution, as tensors of `dtype` with one shape."""
    return raw.broadcast(*[raw.cast(raw.tensor(value, dtype), dtype) for value in values])


def sample_shape(shape: Ints | None, parameter: Tensor) -> Sizes:
    return parameter.shape if shape is None else raw.ints(shape)


def words(key: Tensor, shape: Sizes, stream: Stream = Stream.FIRST_DRAW) -> Tensor:
    """Independent `UInt64` values."""
    counters = raw.iota((math.prod(shape),), dtype=UInt64)
    if stream:
        counters |= stream << _POSITION_BITS
    return raw.apply(ew.RANDOM_BITS, key, raw.reshape(counters, shape))


def as_key(word: Tensor) -> Tensor:
    return bind(Bitcast(KeyBits), word)


def folded(key: Tensor, number: Tensor) -> Tensor:
    """A key of its own for each integer."""
    parent = as_key(words(key, (), Stream.FOLD))
    return as_key(bind(ew.RANDOM_BITS, parent, raw.cast(number, UInt64)))


def fractions(words: Tensor, dtype: type[DType]) -> Tensor:
    """Evenly spaced from 0 up to 1, as finely as `dtype` holds exactly, in its computing dtype."""
    precision = _PRECISION[dtype]
    whole = raw.cast(words >> 64 - precision, Int64 if dtype is Float64 else Int32)
    return raw.cast(whole, computing_dtype(dtype)) * 2.0**-precision


def open_fractions(words: Tensor) -> Tensor:
    """`Float64` values that are never 0 or 1, and lie symmetrically about a half."""
    return fractions(words | 1 << 11, Float64)


def standard_normal(key: Tensor, shape: Sizes, dtype: type[DType]) -> Tensor:
    """By the transform of Box and Muller, in `Float32` or `Float64`."""
    first = words(key, shape)
    if dtype is Float64:
        level, turn = open_fractions(first), words(key, shape, Stream.SECOND_DRAW)
    else:
        # The small levels, which make the tails, keep all their 32 bits.
        level, turn = (raw.cast(raw.cast(first, UInt32), dtype) + 0.5) * 2.0**-32, first
    return sqrt(-2 * log(level)) * cos(fractions(turn, dtype) * (2 * math.pi))


def below(key: Tensor, shape: Sizes, bound: Tensor) -> Tensor:
    """Integers from 0 up to a `UInt64` bound.

    It scales a fraction of 128 bits, so each probability is right to within one part in 2**64.
    """
    coarse, fine = words(key, shape), words(key, shape, Stream.SECOND_DRAW)
    bound = raw.broadcast_to(bound, shape)
    middle = coarse * bound
    carry = middle + _high_product(fine, bound) < middle
    return _high_product(coarse, bound) + raw.cast(carry, UInt64)


def provided(key: Tensor, is_valid: Tensor, complaint: str) -> Tensor:
    """`key`, but whatever draws from it raises `ValueError` unless all of `is_valid` holds."""
    all_valid = raw.reduce(ew.AND, is_valid, range(is_valid.ndim), keepdims=False)
    return as_key(bind(Guard(ValueError, complaint), all_valid, bind(Bitcast(UInt64), key)))


def _high_product(a: Tensor, b: Tensor) -> Tensor:
    """The upper half of the 128-bit product."""
    (a_low, a_high), (b_low, b_high) = _halves(a), _halves(b)
    kept, carried = _halves(a_high * b_low + (a_low * b_low >> 32))
    return a_high * b_high + carried + (a_low * b_high + kept >> 32)


def _halves(x: Tensor) -> tuple[Tensor, Tensor]:
    return raw.cast(raw.cast(x, UInt32), UInt64), x >> 32
