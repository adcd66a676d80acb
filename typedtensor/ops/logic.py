"""Logical ops on `Bool`, and bitwise ops on `Bool` and integers."""

from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import (
    BitsT,
    BoolT,
    IntegerT,
    S,
)
from typedtensor.ops.raw import Scalar
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Bool


@op(rules.broadcast)
def logical_and(x: Tensor[Any, BoolT] | Scalar, y: Tensor[Any, Bool] | Scalar) -> Tensor[Any, Bool]:
    """Whether both hold.

    >>> tt.logical_and(tt.asarray([True, False]), True).tolist()
    [True, False]
    """
    return raw.apply(ew.AND, x, y)


@op(rules.broadcast)
def logical_or(x: Tensor[Any, BoolT] | Scalar, y: Tensor[Any, Bool] | Scalar) -> Tensor[Any, Bool]:
    """Whether either holds.

    >>> tt.logical_or(tt.asarray([True, False]), True).tolist()
    [True, True]
    """
    return raw.apply(ew.OR, x, y)


@op(rules.broadcast)
def logical_xor(x: Tensor[Any, BoolT] | Scalar, y: Tensor[Any, Bool] | Scalar) -> Tensor[Any, Bool]:
    """Whether exactly one holds.

    >>> tt.logical_xor(tt.asarray([True, False]), True).tolist()
    [False, True]
    """
    return raw.apply(ew.XOR, x, y)


@op()
def logical_not(x: Tensor[S, BoolT]) -> Tensor[S, Bool]:
    """Whether `x` does not hold.

    >>> tt.logical_not(tt.asarray([True, False])).tolist()
    [False, True]
    """
    return bind(ew.NOT, x)


@op(rules.broadcast)
def bitwise_and(
    x: Tensor[Any, BitsT] | Scalar, y: Tensor[Any, BitsT] | Scalar
) -> Tensor[Any, BitsT]:
    """`x & y`.

    >>> tt.bitwise_and(tt.asarray([5, 6]), 3).tolist()
    [1, 2]
    """
    return raw.apply(ew.AND, x, y)


@op(rules.broadcast)
def bitwise_or(
    x: Tensor[Any, BitsT] | Scalar, y: Tensor[Any, BitsT] | Scalar
) -> Tensor[Any, BitsT]:
    """`x | y`.

    >>> tt.bitwise_or(tt.asarray([5, 6]), 3).tolist()
    [7, 7]
    """
    return raw.apply(ew.OR, x, y)


@op(rules.broadcast)
def bitwise_xor(
    x: Tensor[Any, BitsT] | Scalar, y: Tensor[Any, BitsT] | Scalar
) -> Tensor[Any, BitsT]:
    """`x ^ y`.

    >>> tt.bitwise_xor(tt.asarray([5, 6]), 3).tolist()
    [6, 5]
    """
    return raw.apply(ew.XOR, x, y)


@op()
def bitwise_invert(x: Tensor[S, BitsT]) -> Tensor[S, BitsT]:
    """`~x`.

    >>> tt.bitwise_invert(tt.asarray([0, 5])).tolist()
    [-1, -6]
    """
    return bind(ew.NOT, x)


@op(rules.broadcast)
def bitwise_left_shift(
    x: Tensor[Any, IntegerT] | Scalar, y: Tensor[Any, IntegerT] | Scalar
) -> Tensor[Any, IntegerT]:
    """`x << y`. A shift by the dtype's width or more gives 0.

    >>> tt.bitwise_left_shift(1, tt.arange(3)).tolist()
    [1, 2, 4]
    """
    return raw.apply(ew.SHIFT_LEFT, x, y)


@op(rules.broadcast)
def bitwise_right_shift(
    x: Tensor[Any, IntegerT] | Scalar, y: Tensor[Any, IntegerT] | Scalar
) -> Tensor[Any, IntegerT]:
    """`x >> y`, which keeps the sign.

    >>> tt.bitwise_right_shift(tt.asarray([8, -8]), 2).tolist()
    [2, -2]
    """
    return raw.apply(ew.SHIFT_RIGHT, x, y)
