"""Ops that order elements. They are stable, and NaN counts as the greatest value.

A kernel turns the elements into integers with the same order, and NumPy sorts those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind, bind_all
from typedtensor.ir import elementwise as ew
from typedtensor.ir.control import HostCall
from typedtensor.ir.elementwise import Bitcast
from typedtensor.ir.graph import Spec
from typedtensor.ir.structural import identity_of
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import OrderedT, S
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import (
    Bool,
    Floating,
    Int32,
    Int64,
    UInt8,
    UInt32,
    computing_dtype,
)

_BLOCK = 32


class TopK(NamedTuple, Generic[S, OrderedT]):
    values: Tensor[S, OrderedT]
    indices: Tensor[S, Int64]


@op(rules.along_axis)
def sort(x: Tensor[S, OrderedT], axis: int = -1, descending: bool = False) -> Tensor[S, OrderedT]:
    """The elements in order along an axis.

    >>> tt.asarray([3, 1, 2]).sort().tolist()
    [1, 2, 3]
    """
    return raw.take_along_axis(x, argsort(x, axis, descending), axis % x.ndim)


@op(rules.along_axis)
def argsort(x: Tensor[S, OrderedT], axis: int = -1, descending: bool = False) -> Tensor[S, Int64]:
    """The positions that put the elements in order along an axis. Ties keep their order.

    >>> tt.asarray([3, 1, 3]).argsort(descending=True).tolist()
    [0, 2, 1]
    """
    return _first_positions(x, x.shape[axis], axis % x.ndim, descending)


@op(rules.top_k)
def top_k(x: Tensor[Any, OrderedT], k: int, axis: int = -1) -> TopK[Any, OrderedT]:
    """The `k` greatest elements along an axis, greatest first, and their positions.

    >>> values, indices = tt.top_k(tt.asarray([1, 9, 4, 9]), 3)
    >>> values.tolist(), indices.tolist()
    ([9, 9, 4], [1, 3, 2])
    """
    indices = _first_positions(x, k, axis % x.ndim, descending=True)
    return TopK(raw.take_along_axis(x, indices, axis % x.ndim), indices)


@dataclass(frozen=True)
class _Least:
    """The `count` least keys of each row, in order."""

    count: int

    def __call__(self, keys: NDArray[np.int64]) -> list[NDArray[np.int64]]:
        if 2 * self.count < keys.shape[-1]:
            keys = np.partition(keys, self.count)[..., : self.count]
        return [np.sort(keys)[..., : self.count]]


def stable_order(keys: NDArray[Any]) -> list[NDArray[np.int64]]:
    return [np.argsort(keys, kind="stable")]


def _first_positions(x: Tensor, count: int, axis: int, descending: bool) -> Tensor:
    last, length = x.ndim - 1, x.shape[axis]
    keys = _keys(raw.moveaxis(x, axis, last))
    keys = bind(ew.NOT, keys) if descending else keys
    if keys.dtype.bits == 64 or length >= 1 << 31:
        positions = raw.narrow(_on_host(stable_order, keys, length), last, 0, count)
    elif 0 < count * _BLOCK * 4 <= length:
        positions = _least_by_blocks(keys, count)
    else:
        positions = _least(keys, raw.iota(keys.shape, last), count)
    return raw.moveaxis(positions, last, axis)


def _least(keys: Tensor, positions: Tensor, count: int) -> Tensor:
    """The positions of the least keys along the last axis. Both fit 32 bits."""
    # With its position in the low half, each key is unique, so the fastest sort is stable too.
    packed = bind(ew.OR, raw.apply(ew.SHIFT_LEFT, _signed(keys), 32), positions)
    return raw.apply(ew.AND, _on_host(_Least(count), packed, count), (1 << 32) - 1)


def _least_by_blocks(keys: Tensor, count: int) -> Tensor:
    """The least keys all lie in the `count` blocks whose own least keys come first."""
    *rows, length = keys.shape
    last, blocks = len(rows), -(-length // _BLOCK)
    filler = raw.full((*rows, -length % _BLOCK), identity_of(ew.MINIMUM, keys.dtype), keys.dtype)
    keys = raw.concat([keys, filler], last)
    minima = raw.reduce(ew.MINIMUM, raw.reshape(keys, (*rows, blocks, _BLOCK)), [last + 1], False)
    chosen = _least(minima, raw.iota(minima.shape, last), count)
    starts = raw.apply(ew.MULTIPLY, raw.reshape(chosen, (*rows, count, 1)), _BLOCK)
    positions = raw.reshape(raw.apply(ew.ADD, starts, raw.iota((_BLOCK,))), (*rows, count * _BLOCK))
    return _least(raw.take_along_axis(keys, positions, last), positions, count)


def _keys(x: Tensor) -> Tensor:
    """Integers that are ordered as the elements are."""
    if not issubclass(x.dtype, Floating):
        return raw.cast(x, UInt8) if x.dtype is Bool else x
    x = raw.cast(bind(ew.STOP_GRADIENT, x), computing_dtype(x.dtype))
    dtype = Int32 if x.dtype.bits == 32 else Int64
    magnitude = bind(Bitcast(dtype), bind(ew.ABS, x))
    keys = bind(ew.SELECT, raw.apply(ew.LESS, x, 0), bind(ew.NEGATIVE, magnitude), magnitude)
    return raw.apply(ew.SELECT, bind(ew.NOT_EQUAL, x, x), identity_of(ew.MINIMUM, dtype), keys)


def _signed(keys: Tensor) -> Tensor:
    """Keys of 32 bits or fewer, as `Int64` values in the range of `Int32`."""
    wide = raw.cast(keys, Int64)
    return raw.apply(ew.SUBTRACT, wide, 1 << 31) if keys.dtype is UInt32 else wide


def _on_host(function: Callable[..., list[NDArray[np.int64]]], keys: Tensor, count: int) -> Tensor:
    result = Spec((*keys.shape[:-1], count), Int64)
    if not result.size:
        return raw.full(result.shape, 0, Int64)
    return bind_all(HostCall(function, (result,), is_pure=True, is_vectorized=True), keys)[0]
