"""Rules for indexing. Nothing is clamped: an index or a slice bound out of range is an error."""

from types import EllipsisType
from typing import NamedTuple, TypeAlias

from typedtensor.shapes.dtype_patterns import satisfies
from typedtensor.shapes.dtypes import Bool, Int64, Integer
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.operand import Operand, UnknownDType, count_axes, same_size
from typedtensor.shapes.rules.axes import (
    at_least_zero,
    check_sizes,
    element_count,
    exposed,
    replaced,
)
from typedtensor.shapes.rules.broadcasting import check_stretches, common_shape
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    Dim,
    Polynomial,
    Shape,
    Symbolic,
    Undecidable,
    format_shape,
    may_equal,
    provably_less,
    rest_index,
)

Entry: TypeAlias = Dim | slice | Operand | EllipsisType | tuple[object, ...] | None
Index: TypeAlias = Entry | tuple[Entry, ...]


class Span(NamedTuple):
    """The elements that a slice takes from one axis."""

    start: Dim
    size: Dim
    step: Dim = 1


class Selection(NamedTuple):
    """What an index takes from a tensor."""

    spans: tuple[Span | None, ...]
    """For each axis. None means that an int or a tensor picks from it."""
    picked: Shape
    """The broadcast shape of the tensors in the index."""
    place: int
    """How many of the sliced axes come before the picked ones in the result."""
    shape: Shape


def index(x: Operand, index: Index) -> Shape:
    return select(x, index).shape


def update(x: Operand, index: Index, values: object) -> Shape:
    try:
        selected = select(x, index).shape
    except Undecidable:
        return x.shape
    if isinstance(values, Operand):
        check_stretches(values, selected, "x[index]")
    return x.shape


def take(x: Operand, indices: Operand | Dim, axis: Dim | None) -> Shape:
    if axis is None:
        x, axis = x._replace(shape=(element_count(x.shape),)), 0
    if not isinstance(indices, Operand):
        check_position(x, x.position(axis), indices)
        return replaced(x.shape, x.position(axis))
    return _with_one_run(replaced(x.shape, x.position(axis), *indices.shape))


def take_along_axis(x: Operand, indices: Operand, axis: Dim) -> Shape:
    if rest_index(x.shape) is None:
        if rest_index(indices.shape) is None and indices.rank != x.rank:
            raise ShapeError(
                f"{x} has {count_axes(x.rank)}, but {indices} has {indices.rank}. "
                "Give both the same rank, as with indices[..., None]"
            )
        indices = indices._replace(shape=indices.with_rank(x.rank))
    count, position = indices.size(axis), x.position(axis)
    if len(indices.shape) != len(x.shape):
        raise Undecidable
    return common_shape([x._replace(shape=replaced(x.shape, position, count)), indices])


def dynamic_slice(x: Operand, start: Operand | Dim, size: Dim, axis: Dim) -> Shape:
    check_sizes("size", size)
    length = x.size(axis)
    if provably_less(length, size):
        raise IndexError(f"size is {size}, but x, axis {axis} is {length}")
    if not isinstance(start, Operand) and (
        provably_less(start, 0) or provably_less(length, start + size)
    ):
        raise IndexError(bad_start(start, size, axis, length))
    return replaced(x.shape, x.position(axis), size)


def boolean_mask(x: Operand, mask: Operand, axis: Dim, size: Dim | None) -> Shape:
    position = x.position(axis)
    if mask.rank == 0:
        raise ShapeError("mask has shape (), but needs at least 1 axis")
    exposed(x, leading=position + mask.rank)
    for offset in range(mask.rank):
        same_size(x, position + offset, mask, offset)
    if size is not None:
        check_sizes("size", size)
    return (
        *x.shape[:position],
        UNKNOWN if size is None else size,
        *x.shape[position + mask.rank :],
    )


def select(x: Operand, index: Index) -> Selection:
    """Reads an index as NumPy does."""
    given = index if isinstance(index, tuple) and not isinstance(index, Operand) else (index,)
    entries = [_checked_entry(entry) for entry in given]
    widths = [_width(entry) for entry in entries]
    ellipses = [at for at, entry in enumerate(entries) if entry is ...]
    if len(ellipses) > 1:
        raise IndexError("an index may hold only one ellipsis")
    if not ellipses:
        entries.append(...)
    if rest_index(x.shape) is None and sum(widths) > x.rank:
        raise IndexError(f"the index addresses {count_axes(sum(widths))}, but {x} has {x.rank}")
    leading = sum(widths[: ellipses[0]] if ellipses else widths)
    x = exposed(x, leading, sum(widths) - leading)

    spans: list[Span | None] = []
    shape: list[Dim] = []
    tensors: list[Operand] = []
    pickers: list[int] = []
    place = result_place = 0
    for number, entry in enumerate(entries):
        axis = len(spans)
        if entry is None:
            shape.append(1)
        elif entry is ...:
            skipped = x.shape[axis : axis + len(x.shape) - sum(widths)]
            spans += [Span(0, size) for size in skipped]
            shape += skipped
        elif isinstance(entry, slice):
            span = _span(x, axis, entry)
            spans.append(span)
            shape.append(span.size)
        else:
            if not pickers:
                place, result_place = axis, len(shape)
            pickers.append(number)
            spans += [None] * widths[number]
            if isinstance(entry, Operand):
                tensors.append(_positions_in(entry, x, axis))
            else:
                check_position(x, axis, entry)
    if pickers and pickers[-1] - pickers[0] >= len(pickers):
        place = result_place = 0
    picked = common_shape(tensors)
    shape[result_place:result_place] = picked
    return Selection(tuple(spans), picked, place, _with_one_run(tuple(shape)))


def check_position(x: Operand, axis: int, position: Dim) -> None:
    size = x.shape[axis]
    if provably_less(size - 1, position) or provably_less(position, -size):
        raise IndexError(bad_position(position, _axis_number(x, axis), size))


def bad_position(position: object, axis: int, size: Dim) -> str:
    """The words for an index out of range, which compiled code also uses."""
    return f"index {position} is out of range: x, axis {axis} is {size}"


def bad_start(start: object, size: Dim, axis: Dim, length: Dim) -> str:
    return f"start is {start} and size is {size}, but x, axis {axis} is {length}"


def _checked_entry(entry: object) -> Dim | slice | Operand | EllipsisType | None:
    if isinstance(entry, Operand):
        if entry.dtype is UnknownDType:
            raise Undecidable
        if not satisfies(entry.dtype, (Integer, Bool)):
            raise DTypeError(
                f"{entry.name} is {entry.dtype}, but must be Integer or Bool. "
                "Convert it with .astype(Int64)"
            )
        return entry
    if isinstance(entry, tuple):
        return _literal_operand(entry)
    if isinstance(entry, bool) or not isinstance(
        entry, int | Symbolic | slice | EllipsisType | None
    ):
        raise DTypeError(
            f"the index holds a {type(entry).__name__}, but may hold only ints, slices, "
            "None, an ellipsis, and Integer or Bool tensors"
        )
    return entry


def _literal_operand(items: tuple[object, ...]) -> Operand:
    """What a list in an index stands for."""
    if items and isinstance(items[0], tuple):
        inner = _literal_operand(items[0])
        return inner._replace(shape=(len(items), *inner.shape))
    return Operand("index", (len(items),), Bool if items and isinstance(items[0], bool) else Int64)


def _width(entry: object) -> int:
    """How many axes an entry addresses."""
    if isinstance(entry, Operand) and entry.dtype is Bool:
        if entry.rank == 0:
            raise ShapeError(f"{entry.name} is a mask of shape (), but needs at least 1 axis")
        return entry.rank
    return int(entry is not None and entry is not ...)


def _positions_in(entry: Operand, x: Operand, axis: int) -> Operand:
    """An index tensor as positions. A mask has as many as it has true elements."""
    if entry.dtype is not Bool:
        return entry
    for offset, size in enumerate(entry.shape):
        if not may_equal(size, x.shape[axis + offset]):
            raise IndexError(
                f"x, axis {_axis_number(x, axis + offset)} is {x.shape[axis + offset]}, but the "
                f"mask, axis {offset} is {size}. The shapes are {format_shape(x.shape)} and "
                f"{format_shape(entry.shape)}"
            )
    return entry._replace(shape=(UNKNOWN,))


def _span(x: Operand, axis: int, entry: slice) -> Span:
    size = x.shape[axis]
    for part in (entry.start, entry.stop, entry.step):
        if not isinstance(part, int | Symbolic | None):
            kind = "tensor" if isinstance(part, Operand) else type(part).__name__
            raise DTypeError(
                f"a slice holds a {kind}, but may hold only ints. "
                "For a start that is a tensor, use dynamic_slice"
            )
    step = 1 if entry.step is None else entry.step
    if step == 0:
        raise ShapeError("the step of a slice cannot be 0")
    backwards = _is_negative(step)
    # Each bound is an offset, and whether it counts from the end. So x[-3:] has size 3 even
    # where the size of x is unknown.
    bounds: list[tuple[bool, Dim]] = (
        [(True, -1), (False, -1)] if backwards else [(False, 0), (True, 0)]
    )
    for number, (name, bound) in enumerate((("start", entry.start), ("stop", entry.stop))):
        if bound is not None:
            highest = size - 1 if backwards and name == "start" else size
            lowest = -size - 1 if backwards and name == "stop" else -size
            _check_bound(name, bound, lowest, highest, _axis_number(x, axis), size)
            bounds[number] = (_is_negative(bound), bound)
    (start_from_end, start), (stop_from_end, stop) = bounds
    distance = stop - start
    if start_from_end != stop_from_end:
        distance += size if stop_from_end else -size
    count = (-distance - step - 1) // -step if backwards else (distance + step - 1) // step
    return Span(start + size if start_from_end else start, at_least_zero(count), step)


def _check_bound(name: str, bound: Dim, lowest: Dim, highest: Dim, axis: int, size: Dim) -> None:
    if provably_less(highest, bound):
        repair = f"min({name}, {highest})"
    elif provably_less(bound, lowest):
        repair = f"max({name}, {lowest})"
    else:
        return
    raise IndexError(
        f"slice {name} {bound} is out of range: x, axis {axis} is {size}. "
        f"Nothing is clamped: write {repair}"
    )


def _is_negative(dim: Dim) -> bool:
    if isinstance(dim, Polynomial):
        return all(factor < 0 for _, factor in dim.terms)
    return isinstance(dim, int) and dim < 0


def _axis_number(x: Operand, position: int) -> int:
    rest = rest_index(x.shape)
    return position if rest is None or position < rest else position - len(x.shape)


def _with_one_run(shape: Shape) -> Shape:
    rest = rest_index(shape)
    if rest is not None and rest_index(shape[rest + 1 :]) is not None:
        raise Undecidable
    return shape
