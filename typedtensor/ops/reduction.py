"""Ops that fold or accumulate elements along axes.

`axis` is one axis, several, or None for all. With `keepdims`, the folded axes stay with size 1.
"""

import builtins
import math
from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import ScalarOp
from typedtensor.ir.structural import Accumulate, identity_of
from typedtensor.ops import raw
from typedtensor.ops.comparison import isfinite
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import FloatingT, InexactT, Ints, OrderedT
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Bool, Complex, Int32, Int64, Numeric
from typedtensor.shapes.rules.result_dtypes import dtype_of_sums


@op(rules.widening_reduction)
def sum(
    x: Tensor[Any, Numeric | Bool], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, Any]:
    """The sum. That of `Bool` or of an integer dtype is 64 bits wide.

    >>> tt.asarray([[1, 2], [3, 4]]).sum(axis=-1, keepdims=True).tolist()
    [[3], [7]]
    """
    return raw.reduce(ew.ADD, _widened(x), raw.positions(x, axis), keepdims)


@op(rules.widening_reduction)
def prod(
    x: Tensor[Any, Numeric | Bool], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, Any]:
    """The product. That of `Bool` or of an integer dtype is 64 bits wide.

    >>> tt.asarray([[1, 2], [3, 4]]).prod(axis=0).tolist()
    [3, 8]
    """
    return raw.reduce(ew.MULTIPLY, _widened(x), raw.positions(x, axis), keepdims)


@op(rules.reduction)
@rounds_once
def mean(
    x: Tensor[Any, InexactT], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, InexactT]:
    """The arithmetic mean, which is NaN for no elements.

    >>> tt.asarray([[1.0, 2.0], [3.0, 5.0]]).mean(axis=1).tolist()
    [1.5, 4.0]
    """
    return _average(x, raw.positions(x, axis), keepdims)


@op(rules.real_reduction)
@rounds_once
def var(
    x: Tensor[Any, InexactT], axis: Ints | None = None, keepdims: bool = False, ddof: float = 0
) -> Tensor[Any, Any]:
    """The squared distances from the mean, summed and divided by their number less `ddof`.

    >>> tt.asarray([1.0, 3.0]).var().item(), tt.asarray([1.0, 3.0]).var(ddof=1).item()
    (1.0, 2.0)
    """
    axes = raw.positions(x, axis)
    distance = raw.apply(ew.SUBTRACT, x, _average(x, axes, keepdims=True))
    if issubclass(x.dtype, Complex):
        real, imag = bind(ew.REAL, distance), bind(ew.IMAG, distance)
        squares = bind(ew.ADD, bind(ew.MULTIPLY, real, real), bind(ew.MULTIPLY, imag, imag))
    else:
        squares = bind(ew.MULTIPLY, distance, distance)
    return _average(squares, axes, keepdims, ddof)


@op(rules.real_reduction)
@rounds_once
def std(
    x: Tensor[Any, InexactT], axis: Ints | None = None, keepdims: bool = False, ddof: float = 0
) -> Tensor[Any, Any]:
    """The standard deviation: the square root of `var`.

    >>> tt.asarray([1.0, 5.0]).std().item()
    2.0
    """
    return bind(ew.SQRT, var(x, axis, keepdims, ddof))


@op(rules.nonempty_reduction)
def max(
    x: Tensor[Any, OrderedT], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, OrderedT]:
    """The greatest element, or NaN if there is one. Elements that tie share the derivative.

    >>> tt.asarray([[1, 5], [4, 2]]).max(axis=0).tolist()
    [4, 5]
    """
    return raw.reduce(ew.OR if x.dtype is Bool else ew.MAXIMUM, x, raw.positions(x, axis), keepdims)


@op(rules.nonempty_reduction)
def min(
    x: Tensor[Any, OrderedT], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, OrderedT]:
    """The least element, or NaN if there is one. Elements that tie share the derivative.

    >>> tt.asarray([[1, 5], [4, 2]]).min().item()
    1
    """
    combine = ew.AND if x.dtype is Bool else ew.MINIMUM
    return raw.reduce(combine, x, raw.positions(x, axis), keepdims)


@op(rules.reduction)
def all(
    x: Tensor[Any, Numeric | Bool], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, Bool]:
    """Whether every element is true, or not zero.

    >>> tt.asarray([[True, False], [True, True]]).all(axis=1).tolist()
    [False, True]
    """
    return raw.reduce(ew.AND, raw.cast(x, Bool), raw.positions(x, axis), keepdims)


@op(rules.reduction)
def any(
    x: Tensor[Any, Numeric | Bool], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, Bool]:
    """Whether some element is true, or not zero.

    >>> tt.asarray([[True, False], [False, False]]).any(axis=1).tolist()
    [True, False]
    """
    return raw.reduce(ew.OR, raw.cast(x, Bool), raw.positions(x, axis), keepdims)


@op(rules.reduction)
@rounds_once
def logsumexp(
    x: Tensor[Any, FloatingT], axis: Ints | None = None, keepdims: bool = False
) -> Tensor[Any, FloatingT]:
    """`log(sum(exp(x)))`, without overflow.

    >>> round(tt.asarray([1000.0, 1000.0]).logsumexp().item(), 3)
    1000.693
    """
    axes = raw.positions(x, axis)
    greatest = raw.reduce(ew.MAXIMUM, bind(ew.STOP_GRADIENT, x), axes)
    shift = raw.apply(ew.SELECT, isfinite(greatest), greatest, 0)
    total = raw.reduce(ew.ADD, bind(ew.EXP, raw.apply(ew.SUBTRACT, x, shift)), axes)
    result = bind(ew.ADD, bind(ew.LOG, total), shift)
    return result if keepdims else raw.squeeze(result, axes)


@op(rules.nonempty_reduction)
def argmax(
    x: Tensor[Any, OrderedT], axis: int | None = None, keepdims: bool = False
) -> Tensor[Any, Int64]:
    """The position of the first NaN, or else of the first maximum. No axis means `x.flatten()`.

    >>> tt.asarray([[1, 5, 5], [4, 2, 0]]).argmax(axis=1).tolist()
    [1, 0]
    """
    return _first_position(x, max(x, axis, keepdims=True), axis, keepdims)


@op(rules.nonempty_reduction)
def argmin(
    x: Tensor[Any, OrderedT], axis: int | None = None, keepdims: bool = False
) -> Tensor[Any, Int64]:
    """The position of the first NaN, or else of the first minimum. No axis means `x.flatten()`.

    >>> tt.asarray([[1, 5, 5], [4, 2, 0]]).argmin().item()
    5
    """
    return _first_position(x, min(x, axis, keepdims=True), axis, keepdims)


@op(rules.accumulation)
def cumsum(
    x: Tensor[Any, Numeric | Bool],
    axis: int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor[Any, Any]:
    """Running sums, in the dtype that `sum` gives. No axis means `x.flatten()`.

    Each leaves out its own element if `exclusive`, and runs from the end if `reverse`.

    >>> x = tt.asarray([1, 2, 3])
    >>> x.cumsum().tolist(), x.cumsum(exclusive=True, reverse=True).tolist()
    ([1, 3, 6], [5, 3, 0])
    """
    return _accumulated(ew.ADD, x, axis, exclusive, reverse)


@op(rules.accumulation)
def cumprod(
    x: Tensor[Any, Numeric | Bool],
    axis: int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
) -> Tensor[Any, Any]:
    """Running products, with the options of `cumsum`.

    >>> tt.asarray([2, 3, 4]).cumprod().tolist()
    [2, 6, 24]
    """
    return _accumulated(ew.MULTIPLY, x, axis, exclusive, reverse)


def _widened(x: Tensor) -> Tensor:
    return raw.cast(x, dtype_of_sums(x.dtype))


def _average(x: Tensor, axes: tuple[int, ...], keepdims: bool, ddof: float = 0) -> Tensor:
    count = math.prod([x.shape[axis] for axis in axes])
    return raw.apply(
        ew.DIVIDE, raw.reduce(ew.ADD, x, axes, keepdims), builtins.max(count - ddof, 0)
    )


def _first_position(x: Tensor, extreme: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    axes = raw.positions(x, axis)
    searched = [size if at in axes else 1 for at, size in enumerate(x.shape)]
    count = math.prod(searched)
    # Narrower positions fill a vector with twice as many.
    numbers = raw.iota((count,), dtype=Int32 if count < 1 << 31 else Int64)
    is_extreme = bind(ew.OR, raw.apply(ew.EQUAL, x, extreme), bind(ew.NOT_EQUAL, x, x))
    candidates = raw.apply(ew.SELECT, is_extreme, raw.reshape(numbers, searched), count)
    return raw.cast(raw.reduce(ew.MINIMUM, candidates, axes, keepdims), Int64)


def _accumulated(
    combine: ScalarOp, x: Tensor, axis: int | None, exclusive: bool, reverse: bool
) -> Tensor:
    x, axis = raw.flat_if_no_axis(_widened(x), axis)
    if not exclusive or not x.size:
        return bind(Accumulate(combine, axis, reverse), x)
    others = raw.narrow(x, axis, int(reverse), x.shape[axis] - 1)
    running = bind(Accumulate(combine, axis, reverse), others)
    first = raw.full_like(raw.narrow(x, axis, 0, 1), identity_of(combine, x.dtype))
    return raw.concat([running, first] if reverse else [first, running], axis)
