"""`x.at[index]`, whose methods give a copy of `x` that is changed there."""

from typing import Any, Generic

import numpy as np

from typedtensor.core.host import to_tensor
from typedtensor.core.tensor import DType_co, Shape, Tensor
from typedtensor.core.tracing import open_trace
from typedtensor.ops import scatter
from typedtensor.ops.addressing import entries_of, with_tensors
from typedtensor.ops.arguments import plain
from typedtensor.ops.basic_views import basic_view
from typedtensor.ops.raw import Scalar
from typedtensor.ops.scalar_operands import ScalarOperand
from typedtensor.shapes.dtypes import Int64

_POSITIONS = ScalarOperand("at", "index", Int64)

_MOST_SCATTERED = 1 << 15
"""A larger region gets a program for its own bounds, which copies it faster."""


class Place(Generic[Shape, DType_co]):
    """Some elements of a tensor. Values broadcast to the shape of `x[index]`.

    >>> x = tt.zeros(3, dtype=tt.Int64)
    >>> x.at[1].set(5).tolist(), x.at[tt.asarray([0, 0, 2])].add(1).tolist(), x.tolist()
    ([0, 5, 0], [2, 0, 1], [0, 0, 0])
    """

    __slots__ = ("_index", "_x")

    def __init__(self, x: Tensor[Shape, DType_co], index: object) -> None:
        self._x: Tensor[Shape, Any] = x
        self._index = index

    def set(self, values: Tensor | Scalar) -> Tensor[Shape, DType_co]:
        """Replaces the elements. Of duplicate indices, the last wins."""
        return scatter.set(self._x, self._index, values)

    def add(self, values: Tensor | Scalar) -> Tensor[Shape, DType_co]:
        """Adds to the elements, once for each time that the index names them."""
        return scatter.add(self._x, self._index, values)

    def subtract(self, values: Tensor | Scalar) -> Tensor[Shape, DType_co]:
        """Subtracts from the elements."""
        return scatter.subtract(self._x, self._index, values)

    def multiply(self, values: Tensor | Scalar) -> Tensor[Shape, DType_co]:
        """Multiplies the elements."""
        return scatter.multiply(self._x, self._index, values)

    def divide(self, values: Tensor | Scalar) -> Tensor[Shape, DType_co]:
        """Divides the elements."""
        return scatter.divide(self._x, self._index, values)

    def min(self, values: Tensor | Scalar) -> Tensor[Shape, DType_co]:
        """Lowers the elements to the values, where those are less."""
        return scatter.min(self._x, self._index, values)

    def max(self, values: Tensor | Scalar) -> Tensor[Shape, DType_co]:
        """Raises the elements to the values, where those are greater."""
        return scatter.max(self._x, self._index, values)


class At(Generic[Shape, DType_co]):
    """What `x.at` gives. It takes any index that `x` does."""

    __slots__ = ("_x",)

    def __init__(self, x: Tensor[Shape, DType_co]) -> None:
        self._x = x

    def __getitem__(self, index: object) -> Place[Shape, DType_co]:
        index = with_tensors(index)
        if open_trace.get() is None and self._x.size:
            index = _with_positions(self._x, entries_of(plain(index)))
        return Place(self._x, index)


def _with_positions(x: Tensor, entries: tuple[Any, ...]) -> tuple[Any, ...]:
    """The index with tensors for its numbers, so that the passes of a loop share one program."""
    index: list[object] = []
    windows = []
    for entry in entries:
        if type(entry) is int and entry.bit_length() < 64:
            entry = _POSITIONS.stored(entry)
        elif type(entry) is slice and _is_window(entry):
            windows.append(len(index))
        index.append(entry)
    if len(windows) == 1 and _can_scatter(x, entries, at := windows[0]):
        index[at] = to_tensor(np.arange(entries[at].start, entries[at].stop, dtype=np.int64))
    return tuple(index)


def _is_window(entry: slice) -> bool:
    start, stop = entry.start, entry.stop
    return entry.step is None and type(start) is type(stop) is int and 0 <= start < stop


def _can_scatter(x: Tensor, entries: tuple[Any, ...], window: int) -> bool:
    """Whether the slice at `window` is in range and short, and its positions mean the same."""
    region = basic_view(x, entries)
    if region is None or region.size > _MOST_SCATTERED:
        return False
    # As in NumPy, tensors in an index keep their place in the result only if they are neighbours.
    pickers = [at for at, entry in enumerate(entries) if type(entry) is int or at == window]
    return pickers[-1] - pickers[0] < len(pickers)
