"""Comparisons, and tests of each element."""

import math
from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import (
    BoolT,
    D,
    NumericT,
    RealT,
    S,
)
from typedtensor.ops.raw import Scalar
from typedtensor.shapes import rules
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import Bool, Complex, Float64, Inexact


@op(rules.broadcast)
def equal(x: Tensor[Any, D] | Scalar, y: Tensor[Any, D] | Scalar) -> Tensor[Any, Bool]:
    """`x == y`.

    >>> tt.equal(tt.arange(3), 1).tolist()
    [False, True, False]
    """
    return raw.apply(ew.EQUAL, x, y)


@op(rules.broadcast)
def not_equal(x: Tensor[Any, D] | Scalar, y: Tensor[Any, D] | Scalar) -> Tensor[Any, Bool]:
    """`x != y`.

    >>> tt.not_equal(tt.arange(3), 1).tolist()
    [True, False, True]
    """
    return raw.apply(ew.NOT_EQUAL, x, y)


@op(rules.broadcast)
def less(x: Tensor[Any, RealT] | Scalar, y: Tensor[Any, RealT] | Scalar) -> Tensor[Any, Bool]:
    """`x < y`.

    >>> tt.less(tt.arange(3), 1).tolist()
    [True, False, False]
    """
    return raw.apply(ew.LESS, x, y)


@op(rules.broadcast)
def less_equal(x: Tensor[Any, RealT] | Scalar, y: Tensor[Any, RealT] | Scalar) -> Tensor[Any, Bool]:
    """`x <= y`.

    >>> tt.less_equal(tt.arange(3), 1).tolist()
    [True, True, False]
    """
    return raw.apply(ew.LESS_EQUAL, x, y)


@op(rules.broadcast)
def greater(x: Tensor[Any, RealT] | Scalar, y: Tensor[Any, RealT] | Scalar) -> Tensor[Any, Bool]:
    """`x > y`.

    >>> tt.greater(tt.arange(3), 1).tolist()
    [False, False, True]
    """
    return raw.apply(ew.LESS, y, x)


@op(rules.broadcast)
def greater_equal(
    x: Tensor[Any, RealT] | Scalar, y: Tensor[Any, RealT] | Scalar
) -> Tensor[Any, Bool]:
    """`x >= y`.

    >>> tt.greater_equal(tt.arange(3), 1).tolist()
    [False, True, True]
    """
    return raw.apply(ew.LESS_EQUAL, y, x)


@op()
def isnan(x: Tensor[S, NumericT]) -> Tensor[S, Bool]:
    """Whether each element, or either part of a complex one, is NaN.

    >>> tt.isnan(tt.asarray([1.0, math.inf, math.nan])).tolist()
    [False, False, True]
    """
    return bind(ew.NOT_EQUAL, x, x)


@op()
def isinf(x: Tensor[S, NumericT]) -> Tensor[S, Bool]:
    """Whether each element, or either part of a complex one, is infinite.

    >>> tt.isinf(tt.asarray([1.0, -math.inf, math.nan])).tolist()
    [False, True, False]
    """
    if issubclass(x.dtype, Complex):
        return bind(ew.OR, isinf(bind(ew.REAL, x)), isinf(bind(ew.IMAG, x)))
    if not issubclass(x.dtype, Inexact):
        return raw.full(x.shape, False, Bool)
    return raw.apply(ew.EQUAL, bind(ew.ABS, x), math.inf)


@op()
def isfinite(x: Tensor[S, NumericT]) -> Tensor[S, Bool]:
    """Whether each element is neither infinite nor NaN.

    >>> tt.isfinite(tt.asarray([1.0, math.inf, math.nan])).tolist()
    [True, False, False]
    """
    if issubclass(x.dtype, Complex):
        return bind(ew.AND, isfinite(bind(ew.REAL, x)), isfinite(bind(ew.IMAG, x)))
    if not issubclass(x.dtype, Inexact):
        return raw.full(x.shape, True, Bool)
    return raw.apply(ew.LESS, bind(ew.ABS, x), math.inf)


@op(rules.broadcast)
@rounds_once
def isclose(
    x: Tensor[Any, NumericT] | Scalar,
    y: Tensor[Any, NumericT] | Scalar,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> Tensor[Any, Bool]:
    """Whether `abs(x - y) <= atol + rtol * abs(y)`. An infinity is close to itself alone.

    >>> tt.isclose(tt.asarray([1.000001, 1.001]), 1.0).tolist()
    [True, False]
    """
    found, wanted = raw.broadcast(x, y)
    if not issubclass(found.dtype, Inexact):
        found, wanted = raw.cast(found, Float64), raw.cast(wanted, Float64)
    gap = bind(ew.ABS, bind(ew.SUBTRACT, found, wanted))
    allowed = raw.apply(ew.ADD, raw.apply(ew.MULTIPLY, bind(ew.ABS, wanted), rtol), atol)
    is_near = bind(ew.AND, bind(ew.LESS_EQUAL, gap, allowed), isfinite(wanted))
    return bind(ew.OR, is_near, _are_same(found, wanted, equal_nan))


@op()
def array_equal(
    x: Tensor[Any, D], y: Tensor[Any, D], equal_nan: bool = False
) -> Tensor[Rank0, Bool]:
    """Whether the shapes and all the elements are equal.

    >>> bool(tt.array_equal(tt.arange(3), tt.asarray([0, 1, 2])))
    True
    """
    if x.shape != y.shape:
        return raw.full((), False, Bool)
    return raw.reduce(ew.AND, _are_same(x, y, equal_nan), range(x.ndim), keepdims=False)


@op(rules.where)
def where(
    condition: Tensor[Any, BoolT] | bool, x: Tensor[Any, D] | Scalar, y: Tensor[Any, D] | Scalar
) -> Tensor[Any, D]:
    """`x` where the condition holds, and `y` elsewhere. The other leaks no NaN into a gradient.

    >>> tt.where(tt.asarray([True, False]), tt.asarray([1, 2]), -1).tolist()
    [1, -1]
    """
    return raw.apply(ew.SELECT, condition, x, y)


def _are_same(x: Tensor, y: Tensor, equal_nan: bool) -> Tensor:
    are_equal = bind(ew.EQUAL, x, y)
    if not equal_nan or not issubclass(x.dtype, Inexact):
        return are_equal
    return bind(ew.OR, are_equal, bind(ew.AND, isnan(x), isnan(y)))
