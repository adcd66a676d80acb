"""Rules for the ops that join, cut, repeat and extend tensors."""

import operator
from typing import TypeAlias

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, Result, count_axes, same_size
from typedtensor.shapes.rules.axes import (
    as_tuple,
    check_sizes,
    element_count,
    exposed,
    inserted,
    replaced,
)
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Shape,
    Symbolic,
    Undecidable,
    equal_if_exact,
    format_shape,
    provably_less,
    rest_index,
    total,
)

PadWidth: TypeAlias = Dim | tuple[Dim | Shape, ...]


def concat(tensors: tuple[Operand, ...], axis: Dim) -> Shape:
    tensors = _of_one_rank(tensors)
    position = tensors[0].position(axis)
    shape = _shared_shape(tensors, position, f"Only axis {axis}, which is joined, may differ")
    return replaced(shape, position, total([each.shape[position] for each in tensors]))


def stack(tensors: tuple[Operand, ...], axis: Dim) -> Shape:
    tensors = _of_one_rank(tensors)
    shape = _shared_shape(tensors, None, "To join unequal sizes along an axis, use concat")
    return inserted(tensors[0]._replace(shape=shape), axis, len(tensors))


def unstack(x: Operand, axis: Dim) -> list[Shape | Result]:
    shape, count = replaced(x.shape, x.position(axis)), x.size(axis)
    return [shape] * count if isinstance(count, int) else [Result(shape, is_repeated=True)]


def split(x: Operand, sections: Dim | Shape, axis: Dim) -> list[Shape | Result]:
    try:
        position = x.position(axis)
    except Undecidable:
        return [(UNKNOWN_AXES,)] * (len(sections) if isinstance(sections, tuple) else int(sections))
    if isinstance(sections, Symbolic):
        return [Result(replaced(x.shape, position, x.size(axis) // sections), is_repeated=True)]
    return [replaced(x.shape, position, size) for size in section_sizes(x, sections, axis)]


def section_sizes(x: Operand, sections: Dim | Shape, axis: Dim) -> Shape:
    length = x.size(axis)
    found = f"x, axis {axis} is {length}"
    if not isinstance(sections, tuple):
        if sections < 1:
            raise ShapeError(f"sections is {sections}, but must be at least 1")
        if isinstance(length, int) and length % sections:
            raise ShapeError(
                f"{found}, which {sections} equal sections do not fill. Give a tuple of sizes"
            )
        return (length // sections,) * int(sections)
    if sections.count(-1) == 1:
        left_over = length - total(sections) - 1
        if not provably_less(left_over, 0):
            sections = replaced(sections, sections.index(-1), left_over)
    if not equal_if_exact(total(sections), length):
        raise ShapeError(
            f"{found}, but the sections {sections} add up to "
            f"{total([size for size in sections if size != -1])}. "
            "They are sizes, not positions, and one may be -1"
        )
    check_sizes("sections", sections)
    return sections


def tile(x: Operand, reps: Dim | Shape) -> Shape:
    check_sizes("reps", reps)
    counts = as_tuple(reps)
    if rest_index(x.shape) is None:
        x = x._replace(shape=(1,) * (len(counts) - x.rank) + x.shape)
    shape = exposed(x, trailing=len(counts)).shape
    kept = len(shape) - len(counts)
    return (*shape[:kept], *map(operator.mul, shape[kept:], counts))


def repeat(x: Operand, repeats: Dim, axis: Dim | None) -> Shape:
    check_sizes("repeats", repeats)
    if axis is None:
        return (element_count(x.shape) * repeats,)
    return replaced(x.shape, x.position(axis), x.size(axis) * repeats)


def pad(x: Operand, pad_width: PadWidth, mode: str) -> Shape:
    widths = pad_pairs(x, pad_width)
    shape = x.with_rank(len(widths))
    for axis, (size, pair) in enumerate(zip(shape, widths, strict=True)):
        if size == 0 and pair != (0, 0) and mode != "constant":
            raise ShapeError(f"axis {axis} of {x} is empty, so mode {mode!r} has nothing to copy")
    return tuple([size + total(pair) for size, pair in zip(shape, widths, strict=True)])


def pad_pairs(x: Operand, pad_width: PadWidth) -> tuple[Shape, ...]:
    """The widths before and after each axis."""
    entries = pad_width if isinstance(pad_width, tuple) else (pad_width,)
    sizes = tuple([each for each in entries if not isinstance(each, tuple)])
    pairs = (sizes,) if sizes else tuple([as_tuple(each) for each in entries])
    if len(pairs) == 1:
        pairs *= x.rank
    is_mixed = 0 < len(sizes) < len(entries)
    has_wrong_rank = rest_index(x.shape) is None and len(pairs) != x.rank
    if is_mixed or has_wrong_rank or any(len(pair) not in (1, 2) for pair in pairs):
        raise ShapeError(
            f"pad_width is {pad_width}, but {x} needs a width, a pair (before, after), "
            "or a pair for each axis"
        )
    for pair in pairs:
        check_sizes("pad_width", pair)
    return tuple([(pair[0], pair[-1]) for pair in pairs])


def matrices(x: Operand) -> Shape:
    """The shape stays, and must have two axes or more."""
    return exposed(x, trailing=2).shape if rest_index(x.shape) is None else x.shape


def _of_one_rank(tensors: tuple[Operand, ...]) -> tuple[Operand, ...]:
    if not tensors:
        raise ShapeError("tensors is empty, so there is no shape or dtype to give the result")
    definite = [each for each in tensors if UNKNOWN_AXES not in each.shape]
    if not definite:
        raise Undecidable
    first = definite[0]
    for other in definite:
        if rest_index(other.shape) != rest_index(first.shape):
            raise Undecidable
        if len(other.shape) != len(first.shape):
            gap = count_axes(abs(len(other.shape) - len(first.shape)))
            raise ShapeError(
                f"{first.name} has shape {format_shape(first.shape)}, but {other.name} has "
                f"{format_shape(other.shape)}. Add {gap} to the shorter, as with [None]"
            )
    return tuple(
        [
            each._replace(shape=each.with_rank(first.rank)) if UNKNOWN_AXES in each.shape else each
            for each in tensors
        ]
    )


def _shared_shape(tensors: tuple[Operand, ...], skipped: int | None, repair: str) -> Shape:
    shape = list(tensors[0].shape)
    rest = rest_index(tensors[0].shape)
    for position in range(len(shape)):
        if position in (skipped, rest):
            continue
        axis = position if rest is None or position < rest else position - len(shape)
        known = [each for each in tensors if each.shape[position] is not UNKNOWN]
        for other in known:
            shape[position] = same_size(known[0], axis, other, axis, repair)
    return tuple(shape)
