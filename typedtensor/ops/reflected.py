"""The reflected operators, as in `1 - x`, and the forms of `==` and `!=` that Python expects.

Each has the name of the op it stands for, which is the name that its errors give.
"""

import functools
from typing import Any, cast

import numpy as np

from typedtensor.core.tensor import Tensor
from typedtensor.ops import arithmetic, comparison, logic
from typedtensor.ops.decorator import C, op
from typedtensor.ops.generics import (
    D,
    InexactT,
    IntegerT,
    NumericT,
    RealT,
)
from typedtensor.ops.raw import Scalar
from typedtensor.ops.scalar_operands import SCALAR_TYPES
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Bool

_LIKE_A_TENSOR = (Tensor, *SCALAR_TYPES, np.ndarray, list, tuple)


def _declining_other_types(comparison: C) -> C:
    """Lets `x == None` be False. An array or a list still raises, as False would mislead."""

    @functools.wraps(comparison)
    def compare(x: Tensor, y: object) -> Any:
        return comparison(x, y) if isinstance(y, _LIKE_A_TENSOR) else NotImplemented

    return cast(C, compare)


@_declining_other_types
@op(rules.broadcast)
def equal(x: Tensor[Any, D], y: Tensor[Any, D] | Scalar) -> Tensor[Any, Bool]:
    return comparison.equal(x, y)


@_declining_other_types
@op(rules.broadcast)
def not_equal(x: Tensor[Any, D], y: Tensor[Any, D] | Scalar) -> Tensor[Any, Bool]:
    return comparison.not_equal(x, y)


@op(rules.broadcast)
def subtract(y: Tensor[Any, NumericT], x: Tensor[Any, NumericT] | Scalar) -> Tensor[Any, NumericT]:
    return arithmetic.subtract(x, y)


@op(rules.broadcast)
def divide(y: Tensor[Any, InexactT], x: Tensor[Any, InexactT] | Scalar) -> Tensor[Any, InexactT]:
    return arithmetic.divide(x, y)


@op(rules.broadcast)
def floor_divide(y: Tensor[Any, RealT], x: Tensor[Any, RealT] | Scalar) -> Tensor[Any, RealT]:
    return arithmetic.floor_divide(x, y)


@op(rules.broadcast)
def remainder(y: Tensor[Any, RealT], x: Tensor[Any, RealT] | Scalar) -> Tensor[Any, RealT]:
    return arithmetic.remainder(x, y)


@op(rules.broadcast)
def pow(y: Tensor[Any, NumericT], x: Tensor[Any, NumericT] | Scalar) -> Tensor[Any, NumericT]:
    return arithmetic.pow(x, y)


@op(rules.broadcast)
def bitwise_left_shift(
    y: Tensor[Any, IntegerT], x: Tensor[Any, IntegerT] | Scalar
) -> Tensor[Any, IntegerT]:
    return logic.bitwise_left_shift(x, y)


@op(rules.broadcast)
def bitwise_right_shift(
    y: Tensor[Any, IntegerT], x: Tensor[Any, IntegerT] | Scalar
) -> Tensor[Any, IntegerT]:
    return logic.bitwise_right_shift(x, y)
