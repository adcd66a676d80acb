"""Elementwise arithmetic."""

from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Guard, ScalarOp
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import InexactT, NumericT, OrderedT, RealT, S
from typedtensor.ops.raw import Scalar
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Bool, Integer, SignedInteger

_EASY_EXPONENTS = frozenset({-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4})
"""Those for which a few products or a root are as accurate as a general power."""

has_easy_exponent = _EASY_EXPONENTS.__contains__


@op(rules.broadcast)
def add(
    x: Tensor[Any, NumericT] | Scalar, y: Tensor[Any, NumericT] | Scalar
) -> Tensor[Any, NumericT]:
    """`x + y`. Integers wrap around.

    >>> tt.add(tt.asarray([[1, 2], [3, 4]]), tt.asarray([10, 20])).tolist()
    [[11, 22], [13, 24]]
    """
    return raw.apply(ew.ADD, x, y)


@op(rules.broadcast)
def subtract(
    x: Tensor[Any, NumericT] | Scalar, y: Tensor[Any, NumericT] | Scalar
) -> Tensor[Any, NumericT]:
    """`x - y`.

    >>> tt.subtract(1, tt.asarray([1, 2])).tolist()
    [0, -1]
    """
    return raw.apply(ew.SUBTRACT, x, y)


@op(rules.broadcast)
def multiply(
    x: Tensor[Any, NumericT] | Scalar, y: Tensor[Any, NumericT] | Scalar
) -> Tensor[Any, NumericT]:
    """`x * y`.

    >>> tt.multiply(tt.asarray([1.0, 2.0]), 0.5).tolist()
    [0.5, 1.0]
    """
    return raw.apply(ew.MULTIPLY, x, y)


@op(rules.broadcast)
def divide(
    x: Tensor[Any, InexactT] | Scalar, y: Tensor[Any, InexactT] | Scalar
) -> Tensor[Any, InexactT]:
    """`x / y`. Convert integers first, or use `floor_divide`.

    >>> tt.divide(1, tt.asarray([4.0, 0.0])).tolist()
    [0.25, inf]
    """
    return raw.apply(ew.DIVIDE, x, y)


@op(rules.broadcast)
def floor_divide(
    x: Tensor[Any, RealT] | Scalar, y: Tensor[Any, RealT] | Scalar
) -> Tensor[Any, RealT]:
    """`x // y`, which rounds down. An integer divisor of 0 raises `ZeroDivisionError`.

    >>> tt.floor_divide(tt.asarray([7, -7]), 2).tolist()
    [3, -4]
    """
    return _divided(ew.FLOOR_DIVIDE, *raw.broadcast(x, y))


@op(rules.broadcast)
def remainder(x: Tensor[Any, RealT] | Scalar, y: Tensor[Any, RealT] | Scalar) -> Tensor[Any, RealT]:
    """`x % y`, with the sign of `y`. An integer divisor of 0 raises `ZeroDivisionError`.

    >>> tt.remainder(tt.asarray([7, -7]), 3).tolist()
    [1, 2]
    """
    return _divided(ew.REMAINDER, *raw.broadcast(x, y))


@op(rules.broadcast, is_constant=has_easy_exponent)
def pow(
    x: Tensor[Any, NumericT] | Scalar, y: Tensor[Any, NumericT] | Scalar
) -> Tensor[Any, NumericT]:
    """`x ** y`. A negative power of an integer raises `ValueError`.

    >>> tt.pow(tt.asarray([2, 3]), 3).tolist()
    [8, 27]
    """
    base, exponent = raw.broadcast(x, y)
    known = raw.constant_value(exponent)
    is_integer = issubclass(base.dtype, Integer)
    if known is not None and has_easy_exponent(known) and not (is_integer and known.real < 0):
        return _easy_power(base, known.real)
    if issubclass(base.dtype, SignedInteger):
        message = "pow: y is {value}, but an integer has no negative power. Use a floating dtype"
        exponent = bind(Guard(ValueError, message), raw.apply(ew.LESS_EQUAL, 0, exponent), exponent)
    return bind(ew.POWER, base, exponent)


@op()
def negative(x: Tensor[S, NumericT]) -> Tensor[S, NumericT]:
    """`-x`.

    >>> tt.negative(tt.asarray([1, -2])).tolist()
    [-1, 2]
    """
    return bind(ew.NEGATIVE, x)


@op()
def positive(x: Tensor[S, NumericT]) -> Tensor[S, NumericT]:
    """`+x`, which is `x`.

    >>> tt.positive(tt.asarray([1, -2])).tolist()
    [1, -2]
    """
    return x


@op(rules.real_valued)
def abs(x: Tensor[S, NumericT]) -> Tensor[S, Any]:
    """The magnitude, which is real for a complex `x`.

    >>> tt.abs(tt.asarray([3 + 4j, -1])).tolist()
    [5.0, 1.0]
    """
    return bind(ew.ABS, x)


@op()
def sign(x: Tensor[S, NumericT]) -> Tensor[S, NumericT]:
    """-1, 0 or 1, and `x / abs(x)` for a complex `x`.

    >>> tt.sign(tt.asarray([-3.0, 0.0, 0.5])).tolist()
    [-1.0, 0.0, 1.0]
    """
    return bind(ew.SIGN, x)


@op()
def square(x: Tensor[S, NumericT]) -> Tensor[S, NumericT]:
    """`x * x`.

    >>> tt.square(tt.asarray([-2, 3])).tolist()
    [4, 9]
    """
    return bind(ew.MULTIPLY, x, x)


@op()
def reciprocal(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """`1 / x`.

    >>> tt.reciprocal(tt.asarray([2.0, -4.0])).tolist()
    [0.5, -0.25]
    """
    return raw.apply(ew.DIVIDE, 1, x)


@op(rules.broadcast)
def maximum(
    x: Tensor[Any, OrderedT] | Scalar, y: Tensor[Any, OrderedT] | Scalar
) -> Tensor[Any, OrderedT]:
    """The greater of each pair, or NaN if either is.

    >>> tt.maximum(tt.asarray([-1.0, 2.0]), 0).tolist()
    [0.0, 2.0]
    """
    first, second = raw.broadcast(x, y)
    return bind(ew.OR if first.dtype is Bool else ew.MAXIMUM, first, second)


@op(rules.broadcast)
def minimum(
    x: Tensor[Any, OrderedT] | Scalar, y: Tensor[Any, OrderedT] | Scalar
) -> Tensor[Any, OrderedT]:
    """The lesser of each pair, or NaN if either is.

    >>> tt.minimum(tt.asarray([-1.0, 2.0]), 0).tolist()
    [-1.0, 0.0]
    """
    first, second = raw.broadcast(x, y)
    return bind(ew.AND if first.dtype is Bool else ew.MINIMUM, first, second)


@op(rules.clip)
def clip(
    x: Tensor[Any, RealT],
    min: Tensor[Any, RealT] | Scalar | None = None,
    max: Tensor[Any, RealT] | Scalar | None = None,
) -> Tensor[Any, RealT]:
    """`x`, kept within the bounds that are given. Where they cross, `max` wins.

    >>> tt.clip(tt.arange(5), 1, 3).tolist()
    [1, 1, 2, 3, 3]
    """
    raised = x if min is None else raw.apply(ew.MAXIMUM, x, min)
    return raised if max is None else raw.apply(ew.MINIMUM, raised, max)


@op()
def floor(x: Tensor[S, RealT]) -> Tensor[S, RealT]:
    """Rounds down.

    >>> tt.floor(tt.asarray([-1.5, 1.5])).tolist()
    [-2.0, 1.0]
    """
    return _rounded(ew.FLOOR, x)


@op()
def ceil(x: Tensor[S, RealT]) -> Tensor[S, RealT]:
    """Rounds up.

    >>> tt.ceil(tt.asarray([-1.5, 1.5])).tolist()
    [-1.0, 2.0]
    """
    return _rounded(ew.CEIL, x)


@op()
def round(x: Tensor[S, RealT]) -> Tensor[S, RealT]:
    """Rounds to the nearest whole number, and a half to the even one.

    >>> tt.round(tt.asarray([0.5, 1.5, 2.6])).tolist()
    [0.0, 2.0, 3.0]
    """
    return _rounded(ew.ROUND, x)


def _rounded(direction: ScalarOp, x: Tensor) -> Tensor:
    return x if issubclass(x.dtype, Integer) else bind(direction, x)


def _divided(division: ScalarOp, x: Tensor, y: Tensor) -> Tensor:
    if issubclass(y.dtype, Integer) and not raw.constant_value(y):
        guard = Guard(ZeroDivisionError, f"{division}: y is 0, and integers have no infinity")
        y = bind(guard, raw.apply(ew.NOT_EQUAL, y, 0), y)
    return bind(division, x, y)


@rounds_once
def _easy_power(x: Tensor, exponent: float) -> Tensor:
    if exponent == -0.5:
        return raw.apply(ew.DIVIDE, 1, bind(ew.SQRT, x))
    if exponent < 0:
        return _easy_power(raw.apply(ew.DIVIDE, 1, x), -exponent)
    if exponent == 0.5:
        return bind(ew.SQRT, x)
    if exponent <= 1:
        return x if exponent else raw.full_like(x, 1)
    half = exponent // 2
    return bind(ew.MULTIPLY, _easy_power(x, half), _easy_power(x, exponent - half))
