"""Ops that select elements. An index out of range raises `IndexError`, in compiled code too."""

import functools
from typing import Any, cast

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Guard
from typedtensor.ir.structural import Accumulate, Gather, Scatter
from typedtensor.ops import raw
from typedtensor.ops.addressing import (
    Addresses,
    entries_of,
    is_mask,
    true_positions,
    with_tensors,
    without_masks,
)
from typedtensor.ops.basic_views import basic_view
from typedtensor.ops.decorator import C, op
from typedtensor.ops.generics import D
from typedtensor.shapes import rules
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import Bool, Int64, Integer
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.rules.selecting import bad_position, bad_start


def _reading_sequences(select: C) -> C:
    """Lets an index hold lists and arrays."""

    @functools.wraps(select)
    def getitem(x: Tensor, index: object) -> Any:
        view = basic_view(x, index)
        return select(x, with_tensors(index)) if view is None else view

    return cast(C, getitem)


def _is_plain_gather(x: Tensor, index: object) -> bool:
    """Whether one program serves all calls like this: no mask sets a size, no number an offset."""
    entries = entries_of(index)
    tensors = [entry for entry in entries if isinstance(entry, Tensor)]
    others = [entry for entry in entries if not isinstance(entry, Tensor)]
    are_plain = all(entry == _within_region(entry) for entry in others)
    return bool(tensors) and are_plain and not any(map(is_mask, tensors))


def _within_region(entry: object) -> object:
    """What an entry becomes once its int or its slice has been applied."""
    return slice(None) if isinstance(entry, slice) else 0 if isinstance(entry, int) else entry


@_reading_sequences
@op(rules.index, fuses=_is_plain_gather)
def getitem(x: Tensor[Any, D], index: object) -> Tensor[Any, D]:
    """`x[index]`, as in NumPy, except that a slice bound out of range raises too.

    >>> x = tt.arange(6).reshape((2, 3))
    >>> x[-1, ::2].tolist(), x[:, tt.asarray([2, 0])].tolist(), x[x > 3].tolist()
    ([3, 5], [[2, 0], [5, 3]], [4, 5])
    """
    if isinstance(index, Tensor) and is_mask(index):
        # Positions along one axis are found several times as fast as along many.
        x = raw.reshape(x, (index.size, *x.shape[index.ndim :]))
        index = raw.reshape(index, (index.size,))
    if any(map(is_mask, entries_of(index))):
        return getitem(x, without_masks(index, "getitem"))
    addresses = Addresses(x, index)
    if _is_plain_gather(x, index):
        return raw.reshape(bind(Gather(), x, *addresses.indices("getitem")), addresses.shape)
    region = addresses.region
    if region.shape != x.shape or any(step != 1 for step in region.steps):
        x = bind(region, x)
    if addresses.has_tensors:
        return getitem(x, tuple(map(_within_region, entries_of(index))))
    return raw.reshape(x, addresses.shape)


@op(rules.take)
def take(
    x: Tensor[Any, D], indices: Tensor[Any, Integer] | int, axis: int | None = None
) -> Tensor[Any, D]:
    """The slices at `indices`, whose axes take the place of `axis`. No axis means `x.flatten()`.

    >>> tt.take(tt.asarray([[1, 2], [3, 4]]), tt.asarray([-1, 0]), axis=1).tolist()
    [[2, 1], [4, 3]]
    """
    x, axis = raw.flat_if_no_axis(x, axis)
    return raw.take(x, _wrapped("take", raw.tensor(indices, Int64), x, axis), axis)


@op(rules.take_along_axis)
def take_along_axis(
    x: Tensor[Any, D], indices: Tensor[Any, Integer], axis: int = -1
) -> Tensor[Any, D]:
    """From each line along `axis`, the elements at its own indices. The other axes broadcast.

    >>> tt.take_along_axis(tt.asarray([[1, 2], [3, 4]]), tt.asarray([[1], [0]])).tolist()
    [[2], [3]]
    """
    axis %= x.ndim
    sizes = enumerate(zip(x.shape, indices.shape, strict=True))
    shape = tuple([theirs if at == axis or own == 1 else own for at, (own, theirs) in sizes])
    positions = _wrapped("take_along_axis", indices, x, axis)
    return raw.take_along_axis(x, raw.broadcast_to(positions, shape), axis)


@op(rules.dynamic_slice)
def dynamic_slice(
    x: Tensor[Any, D], start: Tensor[Rank0, Integer] | int, size: int, axis: int = 0
) -> Tensor[Any, D]:
    """`size` neighbours along an axis, from a start that may be a tensor and is never negative.

    >>> tt.dynamic_slice(tt.arange(5), tt.asarray(1), 3).tolist()
    [1, 2, 3]
    """
    length = x.shape[axis]
    known = raw.constant_value(start)
    if isinstance(known, int) and 0 <= known <= length - size:
        return raw.narrow(x, axis % x.ndim, known, size)
    message = f"dynamic_slice: {bad_start('{value}', size, axis, length)}"
    first = raw.checked_index(raw.tensor(start, Int64), length - size + 1, message)
    return raw.take(x, raw.apply(ew.ADD, first, raw.iota((size,))), axis % x.ndim)


def _has_size(x: Tensor, mask: Tensor, axis: int = 0, size: int | None = None) -> bool:
    return size is not None


@op(rules.boolean_mask, fuses=_has_size)
def boolean_mask(
    x: Tensor[Any, D], mask: Tensor[Any, Bool], axis: int = 0, size: int | None = None
) -> Tensor[Any, D]:
    """The slices where `mask` holds, along one axis in the place of the mask's, from `axis` on.

    Under `jit` their number must be given as `size`. Zeros make up for fewer, and more raise.

    >>> x = tt.asarray([5, 6, 7])
    >>> x.boolean_mask(x != 6).tolist(), x.boolean_mask(x != 6, size=3).tolist()
    ([5, 7], [5, 7, 0])
    """
    axis %= x.ndim
    after = x.shape[axis + mask.ndim :]
    x = raw.reshape(x, (*x.shape[:axis], mask.size, *after))
    mask = raw.reshape(mask, (mask.size,))
    if size is None:
        return take(x, true_positions(mask, "boolean_mask")[0], axis)
    if not mask.size:
        return raw.full((*x.shape[:axis], size, *after), 0, x.dtype)

    ranks = bind(Accumulate(ew.ADD, 0), raw.cast(mask, Int64))
    count = raw.narrow(ranks, 0, mask.size - 1, 1)
    guard = Guard(ShapeError, f"boolean_mask: mask has {{value}} true elements, but size is {size}")
    count = bind(guard, raw.apply(ew.LESS_EQUAL, count, size), count)
    # Slot 0 collects the positions that are not wanted.
    is_wanted = bind(ew.AND, mask, raw.apply(ew.LESS_EQUAL, ranks, size))
    slots = raw.apply(ew.SELECT, is_wanted, ranks, 0)
    positions = bind(Scatter(None), raw.full((size + 1,), 0, Int64), raw.iota(mask.shape), slots)
    is_filled = raw.apply(ew.LESS, raw.iota((size,)), count)
    selected = raw.take(x, raw.narrow(positions, 0, 1, size), axis)
    return raw.apply(ew.SELECT, raw.reshape(is_filled, (size,) + (1,) * len(after)), selected, 0)


def _wrapped(op_name: str, indices: Tensor, x: Tensor, axis: int) -> Tensor:
    message = f"{op_name}: {bad_position('{value}', axis, x.shape[axis])}"
    return raw.checked_index(indices, x.shape[axis], message, wraps=True)
