"""Unchecked building blocks over `bind`, for the bodies of ops and for the rules of transforms.

Axes here are positions, never negative. Each helper skips the primitives that would do nothing.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import Traced, bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Cast, Elementwise, Guard, ScalarOp
from typedtensor.ir.graph import Axes, Sizes, Spec
from typedtensor.ir.movement import Broadcast, Reshape, Slice, Transpose
from typedtensor.ir.structural import Concat, Constant, Gather, Iota, Number, Reduce
from typedtensor.shapes.dtypes import Bool, Complex, DType, Floating, Int32, Int64, UnsignedInteger

Scalar: TypeAlias = complex | np.number[Any] | np.bool_
"""A Python or NumPy number. Beside a tensor, it takes the tensor's dtype."""


def ints(values: Any) -> tuple[int, ...]:
    """A checked int or sequence of ints, such as a shape that a rule gave, as a tuple."""
    return (values,) if isinstance(values, int) else tuple(values)


def positions(x: Tensor, axis: int | Sequence[int] | None) -> Axes:
    """The positions of checked axes, which may be negative. None means all."""
    return tuple(range(x.ndim) if axis is None else [each % x.ndim for each in ints(axis)])


def flat_if_no_axis(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """`x` and the position of `axis`, where None means the one axis of `x` flattened."""
    return (reshape(x, (x.size,)), 0) if axis is None else (x, axis % x.ndim)


def full(shape: Sizes, value: Scalar, dtype: type[DType]) -> Tensor:
    number: Any = value.item() if isinstance(value, np.generic) else value
    return bind(Constant(_kind_of(dtype)(number), Spec(shape, dtype)))


def full_like(x: Tensor, value: Scalar) -> Tensor:
    return full(x.shape, value, x.dtype)


def iota(shape: Sizes, axis: int = 0, dtype: type[DType] = Int64) -> Tensor:
    """Each element's position along `axis`. The dtype is an integer one."""
    return bind(Iota(axis, Spec(shape, dtype)))


def above_diagonal(rows: int, columns: int, k: int) -> Tensor:
    """How many places each element of a matrix is above diagonal `k`."""
    dtype = Int32 if max(rows, columns) + abs(k) < 1 << 31 else Int64
    on_diagonal = apply(ew.ADD, iota((rows, columns), 0, dtype), k)
    return bind(ew.SUBTRACT, iota((rows, columns), 1, dtype), on_diagonal)


def tensor(x: Tensor | Scalar, dtype: type[DType]) -> Tensor:
    """`x` if it is a tensor, and otherwise a constant of rank 0."""
    return x if isinstance(x, Tensor) else full((), x, dtype)


def constant_value(x: Tensor | Scalar) -> Number | None:
    """The value of every element of `x`, if the trace shows that they are one constant."""
    if not isinstance(x, Tensor):
        return x.item() if isinstance(x, np.generic) else x
    if type(x._owner) is Traced and isinstance(x._owner.node.primitive, Constant):
        return x._owner.node.primitive.value
    return None


def cast(x: Tensor, dtype: type[DType]) -> Tensor:
    return x if x.dtype is dtype else bind(Cast(dtype), x)


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    return x if x.shape == tuple(shape) else bind(Reshape(tuple(shape)), x)


def transpose(x: Tensor, order: Sequence[int]) -> Tensor:
    return x if list(order) == sorted(order) else bind(Transpose(tuple(order)), x)


def moveaxis(x: Tensor, source: int, destination: int) -> Tensor:
    order = [axis for axis in range(x.ndim) if axis != source]
    order.insert(destination, source)
    return transpose(x, order)


def narrow(x: Tensor, axis: int, start: int, size: int) -> Tensor:
    """`size` neighbours along `axis`."""
    return x if size == x.shape[axis] else bind(Slice.along(x.shape, axis, start, size), x)


def flip(x: Tensor, axes: Axes) -> Tensor:
    steps = tuple([-1 if axis in axes and size > 1 else 1 for axis, size in enumerate(x.shape)])
    starts = tuple([size - 1 if step < 0 else 0 for size, step in zip(x.shape, steps, strict=True)])
    return bind(Slice(x.shape, starts, steps), x) if -1 in steps else x


def concat(tensors: Sequence[Tensor], axis: int) -> Tensor:
    return tensors[0] if len(tensors) == 1 else bind(Concat(axis), *tensors)


def broadcast_to(x: Tensor, shape: Sizes) -> Tensor:
    if x.shape == shape:
        return x
    if (value := constant_value(x)) is not None:
        return full(shape, value, x.dtype)
    return bind(Broadcast(shape), reshape(x, (1,) * (len(shape) - x.ndim) + x.shape))


def broadcast(*operands: Tensor | Scalar) -> list[Tensor]:
    """The operands in one shape, as NumPy finds it. Scalars take the last tensor's dtype."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    shapes = {x.shape for x in tensors}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    return [
        broadcast_to(x, shape) if isinstance(x, Tensor) else full(shape, x, tensors[-1].dtype)
        for x in operands
    ]


def apply(primitive: Elementwise, *operands: Tensor | Scalar) -> Tensor:
    """An elementwise primitive, of operands that `broadcast` accepts."""
    return bind(primitive, *broadcast(*operands))


def reduce(combine: ScalarOp, x: Tensor, axes: Sequence[int], keepdims: bool = True) -> Tensor:
    folded = bind(Reduce(combine, tuple(sorted(axes))), x) if axes else x
    return folded if keepdims else squeeze(folded, axes)


def squeeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in axes])


def checked_index(index: Tensor, size: int, message: str, *, wraps: bool = False) -> Tensor:
    """`index` as `Int64` positions in `range(size)`. Negative ones count from the end if `wraps`.

    Any other value raises `IndexError` as the program runs, and replaces `{value}` in `message`.
    """
    if size == 0 and index.size:
        raise IndexError(message.replace(" {value}", ""))
    wraps = wraps and not issubclass(index.dtype, UnsignedInteger)
    position = cast(index, Int64)
    is_high_enough = apply(ew.LESS_EQUAL, -size if wraps else 0, position)
    is_valid = apply(ew.AND, is_high_enough, apply(ew.LESS, position, size))
    position = bind(Guard(IndexError, message), is_valid, position)
    if not wraps:
        return position
    return apply(ew.SELECT, apply(ew.LESS, position, 0), apply(ew.ADD, position, size), position)


def take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """The slices of `x` at `indices` along `axis`, which are `Int64` and in range."""
    grid = x.shape[:axis] + indices.shape
    leading = [iota(grid, each) for each in range(axis)]
    return bind(Gather(), x, *leading, broadcast_to(indices, grid))


def take_along_axis(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """As in NumPy, for `Int64` indices that are in range and have the shape of the result."""
    grid = indices.shape
    along_each_axis = [
        indices if each == axis else full(grid, 0, Int64) if size == 1 else iota(grid, each)
        for each, size in enumerate(x.shape)
    ]
    return bind(Gather(), x, *along_each_axis)


def _kind_of(dtype: type[DType]) -> type[Number]:
    if issubclass(dtype, Complex):
        return complex
    return float if issubclass(dtype, Floating) else bool if dtype is Bool else int
