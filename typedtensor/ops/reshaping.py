"""Ops that give elements another shape or order. They copy nothing where strides will do."""

from collections.abc import Sequence
from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.ops import raw
from typedtensor.ops.arguments import operand
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import D, Ints, S
from typedtensor.shapes import rules
from typedtensor.shapes.rules.rearranging import plan_rearrangement
from typedtensor.shapes.rules.reshaping import moved_order, resolved_shape


@op(rules.reshape)
def reshape(x: Tensor[Any, D], shape: Ints) -> Tensor[Any, D]:
    """The same elements in the same row-major order. One size may be -1, to be worked out.

    >>> tt.arange(6).reshape((2, -1)).tolist()
    [[0, 1, 2], [3, 4, 5]]
    """
    return raw.reshape(x, raw.ints(resolved_shape(operand(x), raw.ints(shape))))


@op(rules.flatten)
def flatten(x: Tensor[Any, D]) -> Tensor[Any, D]:
    """All the elements along one axis, in row-major order.

    >>> tt.eye(2).flatten().tolist()
    [1.0, 0.0, 0.0, 1.0]
    """
    return raw.reshape(x, (x.size,))


@op(rules.expand_dims)
def expand_dims(x: Tensor[Any, D], axis: Ints) -> Tensor[Any, D]:
    """`x` with new axes of size 1, at these positions of the result.

    >>> tt.zeros((2, 3)).expand_dims(-1).shape
    (2, 3, 1)
    """
    return raw.reshape(x, raw.ints(rules.expand_dims(operand(x), raw.ints(axis))))


@op(rules.squeeze)
def squeeze(x: Tensor[Any, D], axis: Ints) -> Tensor[Any, D]:
    """`x` without these axes of size 1. They must be named, so that a batch of one survives.

    >>> tt.zeros((1, 3, 1)).squeeze(axis=2).shape
    (1, 3)
    """
    return raw.squeeze(x, raw.positions(x, axis))


@op(rules.transpose)
def transpose(x: Tensor[Any, D], axes: Sequence[int] | None = None) -> Tensor[Any, D]:
    """Axis `i` of the result is axis `axes[i]` of `x`. None reverses them, as `x.T` does.

    >>> tt.zeros((2, 3, 4)).transpose((0, 2, 1)).shape
    (2, 4, 3)
    """
    return raw.transpose(x, range(x.ndim)[::-1] if axes is None else raw.positions(x, axes))


@op(rules.matrix_transpose)
def matrix_transpose(x: Tensor[Any, D]) -> Tensor[Any, D]:
    """Exchanges the last two axes. It is also the property `x.mT`.

    >>> tt.matrix_transpose(tt.zeros((5, 2, 3))).shape
    (5, 3, 2)
    """
    return raw.moveaxis(x, x.ndim - 1, x.ndim - 2)


@op(rules.swapaxes)
def swapaxes(x: Tensor[Any, D], axis1: int, axis2: int) -> Tensor[Any, D]:
    """Exchanges two axes.

    >>> tt.zeros((2, 3, 4)).swapaxes(0, -1).shape
    (4, 3, 2)
    """
    order = list(range(x.ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return raw.transpose(x, order)


@op(rules.moveaxis)
def moveaxis(x: Tensor[Any, D], source: Ints, destination: Ints) -> Tensor[Any, D]:
    """Moves axes to new positions. The others keep their order.

    >>> tt.zeros((2, 3, 4)).moveaxis(0, -1).shape
    (3, 4, 2)
    """
    return raw.transpose(x, moved_order(operand(x), raw.ints(source), raw.ints(destination)))


@op(rules.broadcast_to)
def broadcast_to(x: Tensor[Any, D], shape: Ints) -> Tensor[Any, D]:
    """`x` with new leading axes, and its axes of size 1 stretched, to fill `shape`.

    >>> tt.arange(2).broadcast_to((2, 2)).tolist()
    [[0, 1], [0, 1]]
    """
    return raw.broadcast_to(x, raw.ints(shape))


@op(rules.along_axis)
def flip(x: Tensor[S, D], axis: Ints | None = None) -> Tensor[S, D]:
    """Reverses the elements along some axes, or along all.

    >>> tt.asarray([[1, 2], [3, 4]]).flip(axis=1).tolist()
    [[2, 1], [4, 3]]
    """
    return raw.flip(x, raw.positions(x, axis))


@op(rules.rearrange)
def rearrange(x: Tensor[Any, D], pattern: str, /, **sizes: int) -> Tensor[Any, D]:
    """Splits, reorders and merges axes, as a pattern of einops says.

    Names in parentheses share one axis, `1` is an axis of that size, and `...` is any others.

    >>> tt.rearrange(tt.zeros((2, 5, 12)), "b t (h k) -> b h t k", h=3).shape
    (2, 3, 5, 4)
    """
    parts, order, shape = plan_rearrangement(operand(x), pattern, sizes)
    return raw.reshape(raw.transpose(raw.reshape(x, raw.ints(parts)), order), raw.ints(shape))
