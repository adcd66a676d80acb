"""Rules for matrix products and `einsum`."""

import re
from collections import Counter
from typing import NamedTuple, TypeAlias

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, Result, count_axes, same_size
from typedtensor.shapes.rules.axes import as_tuple, element_count, exposed, positions
from typedtensor.shapes.rules.broadcasting import common_shape
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Shape,
    Undecidable,
    format_shape,
    may_equal,
    rest_index,
)

SummedAxes: TypeAlias = Dim | tuple[Dim | Shape, ...]

ELLIPSIS = "."
"""Stands for `...` in a parsed term, so that every label is one character."""

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


class Subscripts(NamedTuple):
    inputs: tuple[str, ...]
    output: str


def matmul(x: Operand, y: Operand) -> Shape:
    for operand in (x, y):
        if not operand.shape:
            raise ShapeError(
                f"{operand.name} has shape (), but needs at least 1 axis. Use * instead"
            )
    x = exposed(x, trailing=1)
    if len(y.shape) == 1 and rest_index(y.shape) is None:
        _check_depth(x, y, 0)
        return x.shape[:-1]
    if rest_index(y.shape[-2:]) is not None:
        raise Undecidable
    _check_depth(x, y, -2)
    if len(y.shape) == 2:
        return (*x.shape[:-1], y.shape[-1])
    if len(x.shape) == 1:
        return (*y.shape[:-2], y.shape[-1])
    if rest_index(x.shape[-2:]) is not None:
        raise Undecidable
    return (*common_shape([x, y], ignored=2), x.shape[-2], y.shape[-1])


def outer(x: Operand, y: Operand) -> Shape:
    return (element_count(x.shape), element_count(y.shape))


def tensordot(x: Operand, y: Operand, axes: SummedAxes) -> Shape:
    x_axes, y_axes = summed_axes(x, y, axes)
    kept = [size for at, size in enumerate(x.shape) if at not in x_axes]
    if rest_index(x.shape) is not None and rest_index(y.shape) is not None:
        raise Undecidable
    return (*kept, *[size for at, size in enumerate(y.shape) if at not in y_axes])


def summed_axes(x: Operand, y: Operand, axes: SummedAxes) -> tuple[tuple[int, ...], ...]:
    """The positions in `x`, and those in `y`, that `tensordot` pairs."""
    if not isinstance(axes, tuple):
        if axes < 0:
            raise ShapeError(f"axes is {axes}, but a count cannot be negative")
        axes = (tuple(range(-int(axes), 0)), tuple(range(axes)))
    if len(axes) != 2 or len(as_tuple(axes[0])) != len(as_tuple(axes[1])):
        raise ShapeError(f"axes is {axes}, but must be a count, or as many axes of x as of y")
    for x_axis, y_axis in zip(as_tuple(axes[0]), as_tuple(axes[1]), strict=True):
        same_size(x, int(x_axis), y, int(y_axis), "These axes are summed together")
    return positions(x, axes[0], "axes[0]"), positions(y, axes[1], "axes[1]")


def einsum(subscripts: str, operands: tuple[Operand, ...]) -> Result:
    inputs, output = parse_subscripts(subscripts, len(operands))
    sizes: dict[str, tuple[Dim, Operand, int]] = {}
    runs = []
    for term, operand in zip(inputs, operands, strict=True):
        before, ellipsis, after = term.partition(ELLIPSIS)
        if ellipsis:
            operand = exposed(operand, len(before), len(after))
            run = operand.shape[len(before) : len(operand.shape) - len(after)]
            runs.append(Operand(f"the ... of {operand.name}", run, operand.dtype))
        else:
            operand = operand._replace(shape=operand.with_rank(len(term), term))
        axes = [*range(len(before)), *range(-len(after), 0)]
        for letter, axis in zip(before + after, axes, strict=True):
            _note_size(sizes, letter, operand, axis)
    batch = common_shape(runs)
    if ELLIPSIS not in output and batch not in ((), (UNKNOWN_AXES,)):
        raise ShapeError(f"... covers {count_axes(len(batch))}, so the output needs ... too")
    shape = [size for label in output for size in (sizes[label][:1] if label in sizes else batch)]
    return Result(tuple(shape), axis_order=_lone_letter(inputs, output))


def parse_subscripts(subscripts: str, operand_count: int) -> Subscripts:
    left, arrow, right = subscripts.replace(" ", "").partition("->")
    for term in (*left.split(","), right):
        if not _TERM.fullmatch(term):
            raise ShapeError(f"the term {term!r} may hold only letters and one ...")
    inputs = tuple(left.replace("...", ELLIPSIS).split(","))
    if len(inputs) != operand_count:
        raise ShapeError(
            f"{subscripts!r} has terms for {len(inputs)} operands, but {operand_count} were given"
        )
    counts = Counter("".join(inputs))
    if not arrow:
        once = sorted(label for label in counts if counts[label] == 1 and label != ELLIPSIS)
        return Subscripts(inputs, ELLIPSIS + "".join(once))
    output = right.replace("...", ELLIPSIS)
    for letter in output.replace(ELLIPSIS, ""):
        if letter not in counts:
            raise ShapeError(f"the output of {subscripts!r} has {letter}, which no operand has")
        if output.count(letter) > 1:
            raise ShapeError(f"the output of {subscripts!r} has {letter} twice")
    return Subscripts(inputs, output)


def _check_depth(x: Operand, y: Operand, y_axis: int) -> None:
    repair = "The last axis of x must match the rows of y"
    if y_axis == -2 and x.shape[-1] == y.shape[-1]:
        repair = "Transpose y, as with y.mT"
    elif len(x.shape) > 1 and may_equal(x.shape[-2], y.shape[y_axis]):
        repair = "Transpose x, as with x.mT"
    x_axis = len(x.shape) - 1 if rest_index(x.shape) is None else -1
    same_size(
        x, x_axis, y, y_axis % len(y.shape) if rest_index(y.shape) is None else y_axis, repair
    )


def _note_size(
    sizes: dict[str, tuple[Dim, Operand, int]], letter: str, operand: Operand, axis: int
) -> None:
    size = operand.shape[axis]
    known, source, source_axis = sizes.setdefault(letter, (size, operand, axis))
    # As in NumPy, a size of 1 stretches between operands, but a diagonal must be square.
    if not may_equal(known, size) and (source is operand or 1 not in (known, size)):
        raise ShapeError(
            f"{source.name}, axis {source_axis} is {known}, but {operand.name}, axis {axis} is "
            f"{size}. The shapes are {format_shape(source.shape)} and "
            f"{format_shape(operand.shape)}. Both axes have the letter {letter}"
        )
    if known == 1 or (known is UNKNOWN and size != 1):
        sizes[letter] = (size, operand, axis)


def _lone_letter(inputs: tuple[str, ...], output: str) -> str | None:
    counts = Counter("".join(inputs))
    lone = [label for label in counts if counts[label] == 1 and label not in output + ELLIPSIS]
    if len(inputs) == 1 or not lone:
        return None
    return (
        f"the letter {lone[0]} appears once and not in the output, so its axis is summed alone. "
        "Correct the letter, or sum that axis first if this is meant"
    )
