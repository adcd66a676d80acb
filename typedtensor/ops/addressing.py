"""From an index as users write it to the slices and positions that primitives take."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from typedtensor.core.host import read_only_array, to_tensor
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import evaluate
from typedtensor.ir import elementwise as ew
from typedtensor.ir.graph import Sizes
from typedtensor.ir.movement import Slice
from typedtensor.ops import raw
from typedtensor.ops.arguments import operand, seen_by_rule
from typedtensor.ops.creation import asarray
from typedtensor.shapes.dtypes import Bool, Int64
from typedtensor.shapes.errors import TraceError
from typedtensor.shapes.rules.selecting import bad_position, select


def with_tensors(index: object) -> object:
    """`index`, with tensors in the place of lists, ranges and arrays."""
    if isinstance(index, tuple):
        return tuple([_tensor_if_sequence(entry) for entry in index])
    return _tensor_if_sequence(index)


def entries_of(index: object) -> tuple[Any, ...]:
    return index if isinstance(index, tuple) else (index,)


def is_mask(entry: object) -> bool:
    return isinstance(entry, Tensor) and entry.dtype is Bool


def without_masks(index: object, op_name: str) -> tuple[Any, ...]:
    """`index`, with the positions of each mask's true elements in its place."""
    runs = [
        true_positions(each, op_name) if is_mask(each) else [each] for each in entries_of(index)
    ]
    return tuple([entry for run in runs for entry in run])


def true_positions(mask: Tensor, op_name: str) -> list[Tensor]:
    known = evaluate(mask)
    if known is None:
        raise TraceError(
            f"{op_name}: the size of the selection depends on the values of a traced mask. "
            "Use where, or boolean_mask with size="
        )
    return [to_tensor(positions, Int64) for positions in np.nonzero(read_only_array(known))]


class Addresses:
    """The elements of `x` that an index selects. The index has been checked."""

    def __init__(self, x: Tensor, index: object) -> None:
        selection = select(operand(x), seen_by_rule(index, "index"))
        self.shape: Any = selection.shape
        self.place = selection.place
        self._sizes = x.shape
        self._picked: Any = selection.picked
        self._axes: list[Any] = []
        """For each axis, the `(start, size, step)` of a slice, or the tensor that picks from it."""
        pickers = _pickers(index)
        for size, span in zip(x.shape, selection.spans, strict=True):
            picker = span or next(pickers)
            self._axes.append((picker % size, 1, 1) if isinstance(picker, int) else picker)
        self._sliced = [span is not None for span in selection.spans]

    @property
    def has_tensors(self) -> bool:
        return any(isinstance(each, Tensor) for each in self._axes)

    @property
    def region(self) -> Slice:
        """What the slices and ints select, with all of each axis that a tensor picks from."""
        spans = [
            (0, size, 1) if isinstance(each, Tensor) else each
            for size, each in zip(self._sizes, self._axes, strict=True)
        ]
        sizes = tuple([size for _, size, _ in spans])
        starts = tuple([start if size else 0 for start, size, _ in spans])
        return Slice(sizes, starts, tuple([step for _, _, step in spans]))

    def indices(self, op_name: str) -> list[Tensor]:
        """Guarded positions along the leading axes of `x`, for an index that holds tensors.

        With the axes that they leave whole, they list the elements in the order of the result.
        """
        axes = list(self._axes)
        while not isinstance(axes[-1], Tensor) and axes[-1] == (0, self._sizes[len(axes) - 1], 1):
            axes.pop()
        lengths = [each[1] for each, sliced in zip(axes, self._sliced, strict=False) if sliced]
        after = lengths[self.place :]
        grid: Sizes = (*lengths[: self.place], *self._picked, *after)
        grid_axes = iter([*range(self.place), *range(len(grid) - len(after), len(grid))])

        indices = []
        for axis, each in enumerate(axes):
            if isinstance(each, Tensor):
                message = f"{op_name}: {bad_position('{value}', axis, self._sizes[axis])}"
                positions = raw.checked_index(each, self._sizes[axis], message, wraps=True)
                positions = raw.reshape(positions, each.shape + (1,) * len(after))
            elif self._sliced[axis]:
                start, _, step = each
                positions = raw.apply(ew.MULTIPLY, raw.iota(grid, next(grid_axes)), step)
                positions = raw.apply(ew.ADD, positions, start) if start else positions
            else:
                positions = raw.full(grid, each[0], Int64)
            indices.append(raw.broadcast_to(positions, grid))
        return indices


def _pickers(index: object) -> Iterator[int | Tensor]:
    for entry in entries_of(index):
        if isinstance(entry, int | Tensor):
            yield from [entry] * (entry.ndim if isinstance(entry, Tensor) and is_mask(entry) else 1)


def _tensor_if_sequence(entry: object) -> object:
    if not isinstance(entry, (list, tuple, range, np.ndarray)):
        return entry
    is_empty_list = not isinstance(entry, np.ndarray) and not entry
    return asarray(
        list(entry) if isinstance(entry, range) else entry, Int64 if is_empty_list else None
    )
