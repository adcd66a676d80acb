"""Rules for the ops that make tensors."""

import math

from typedtensor.shapes.dtypes import DType, Float32
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import UNKNOWN_FLOAT, Operand, Result
from typedtensor.shapes.rules.axes import as_tuple, at_least_zero, check_sizes, inserted
from typedtensor.shapes.rules.result_dtypes import dtype_of_scalars
from typedtensor.shapes.scalars import check_scalar
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    Dim,
    Shape,
    Symbolic,
    Undecidable,
    format_shape,
    may_equal,
    rest_index,
)


def asarray(values: object, dtype: type[DType] | None) -> Result:
    """The run time leaves the reading of data to NumPy, and asks this only to word an error."""
    leaves: list[object] = []
    shape = _nested_shape(values, "values", leaves)
    tensors = [leaf for leaf in leaves if isinstance(leaf, Operand)]
    if dtype is None and leaves:
        dtype = tensors[0].dtype if tensors else dtype_of_scalars(*leaves)
    return Result(shape, dtype or Float32)


def given_shape(shape: Dim | Shape) -> Shape:
    check_sizes("shape", shape)
    return as_tuple(shape)


def full(shape: Dim | Shape, fill_value: object, dtype: type[DType] | None) -> Result:
    if isinstance(fill_value, Operand):
        return Result(given_shape(shape), fill_value.dtype)
    return Result(given_shape(shape), dtype or dtype_of_scalars(fill_value))


def like(x: Operand, dtype: type[DType] | None) -> Result:
    return Result(x.shape, dtype or x.dtype)


def full_like(x: Operand, fill_value: complex | Symbolic, dtype: type[DType] | None) -> Result:
    check_scalar("fill_value", fill_value, dtype or x.dtype)
    return like(x, dtype)


def arange(
    start: Dim | float, stop: Dim | float | None, step: Dim | float, dtype: type[DType] | None
) -> Result:
    if stop is None:
        start, stop = 0, start
    if step == 0:
        raise ShapeError("step is 0, so the range would never end")
    dtype = dtype or dtype_of_scalars(start, stop, step)
    count = _count(start, stop, step)
    check_scalar("start", start, dtype)
    if isinstance(step, float):
        check_scalar("step", step, dtype)
    if isinstance(count, int) and count and isinstance(start, int) and isinstance(step, int):
        check_scalar("the last value", start + (count - 1) * step, dtype)
    return Result((count,), dtype)


def linspace(num: Dim) -> Shape:
    check_sizes("num", num)
    return (num,)


def eye(n: Dim, m: Dim | None) -> Shape:
    return given_shape((n, n if m is None else m))


def one_hot(labels: Operand, depth: Dim, axis: Dim) -> Shape:
    check_sizes("depth", depth)
    return inserted(labels, axis, depth)


def _count(start: Dim | float, stop: Dim | float, step: Dim | float) -> Dim:
    if not (isinstance(start, float) or isinstance(stop, float) or isinstance(step, float)):
        if isinstance(step, int) and step < 0:
            start, stop, step = stop, start, -step
        return at_least_zero((stop - start + step - 1) // step)
    if isinstance(start, Symbolic) or isinstance(stop, Symbolic) or isinstance(step, Symbolic):
        return UNKNOWN
    if any(bound is UNKNOWN_FLOAT for bound in (start, stop, step)):
        return UNKNOWN
    steps = (stop - start) / step
    if not math.isfinite(steps):
        raise ShapeError(f"the range from {start} to {stop} in steps of {step} has no end")
    return max(math.ceil(steps), 0)


def _nested_shape(values: object, name: str, leaves: list[object]) -> Shape:
    if isinstance(values, Operand | int | float | complex | Symbolic):
        leaves.append(values)
        return values.shape if isinstance(values, Operand) else ()
    if not isinstance(values, tuple):
        raise Undecidable
    shapes = [_nested_shape(item, f"{name}[{at}]", leaves) for at, item in enumerate(values)]
    for at, shape in enumerate(shapes):
        if shape != shapes[0] and rest_index(shape + shapes[0]) is not None:
            raise Undecidable
        if len(shape) != len(shapes[0]) or not all(map(may_equal, shape, shapes[0])):
            raise ShapeError(
                f"{name}[0] has shape {format_shape(shapes[0])}, but {name}[{at}] has "
                f"{format_shape(shape)}. Pad the rows to one length"
            )
    return (len(shapes), *(shapes[0] if shapes else ()))
