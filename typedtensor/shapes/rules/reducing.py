"""Rules for the ops that fold, accumulate or order elements along axes."""

from contextlib import suppress

from typedtensor.shapes.dtypes import Int64
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, Result
from typedtensor.shapes.rules.axes import (
    AxisChoice,
    as_tuple,
    check_sizes,
    element_count,
    positions,
    replaced,
)
from typedtensor.shapes.rules.result_dtypes import dtype_of_sums, real_valued
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Shape,
    Undecidable,
    provably_less,
    rest_index,
)


def reduction(x: Operand, axis: AxisChoice, keepdims: bool) -> Shape:
    if axis is None and not keepdims:
        return ()
    try:
        folded = positions(x, axis)
    except Undecidable:
        # The rank may still be known, and the callers still know the dtype.
        if axis is None or rest_index(x.shape) is not None:
            return (UNKNOWN_AXES,)
        return (UNKNOWN,) * (x.rank - (0 if keepdims else len(as_tuple(axis))))
    if keepdims:
        return tuple([1 if at in folded else size for at, size in enumerate(x.shape)])
    return tuple([size for at, size in enumerate(x.shape) if at not in folded])


def widening_reduction(x: Operand, axis: AxisChoice, keepdims: bool) -> Result:
    return Result(reduction(x, axis, keepdims), dtype_of_sums(x.dtype))


def real_reduction(x: Operand, axis: AxisChoice, keepdims: bool) -> Result:
    return Result(reduction(x, axis, keepdims), real_valued(x).dtype)


def nonempty_reduction(x: Operand, axis: AxisChoice, keepdims: bool) -> Shape:
    for position in positions(x, axis) if 0 in x.shape else ():
        if x.shape[position] == 0:
            raise ShapeError(f"axis {position} of {x} is empty, so it has no extreme")
    return reduction(x, axis, keepdims)


def accumulation(x: Operand, axis: Dim | None) -> Result:
    shape = (element_count(x.shape),) if axis is None else along_axis(x, axis)
    return Result(shape, dtype_of_sums(x.dtype))


def along_axis(x: Operand, axis: AxisChoice) -> Shape:
    """The shape stays, and the axis must exist."""
    with suppress(Undecidable):
        positions(x, axis)
    return x.shape


def top_k(x: Operand, k: Dim, axis: Dim) -> list[Shape | Result]:
    check_sizes("k", k)
    if provably_less(x.size(axis), k):
        raise ShapeError(
            f"k is {k}, but x, axis {axis} is {x.size(axis)}. Write min(k, {x.size(axis)})"
        )
    shape = replaced(x.shape, x.position(axis), k)
    return [shape, Result(shape, Int64)]
