"""What many rules need to read and rearrange axes."""

from typing import TypeAlias

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, count_axes
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Shape,
    Undecidable,
    format_shape,
    product,
    provably_less,
    rest_index,
)

AxisChoice: TypeAlias = Dim | tuple[Dim, ...] | None
"""One axis, several, or None for all."""


def as_tuple(dims: Dim | Shape) -> Shape:
    return dims if isinstance(dims, tuple) else (dims,)


def positions(x: Operand, axis: AxisChoice, name: str = "axis") -> tuple[int, ...]:
    """The indices in `x.shape` of the chosen axes, in the order given."""
    if axis is None:
        return tuple(range(x.rank))
    found = tuple([x.position(each) for each in as_tuple(axis)])
    if len(set(found)) < len(found):
        raise ShapeError(f"{name} is {axis}, which names an axis of {x} twice")
    return found


def exposed(x: Operand, leading: int = 0, trailing: int = 0) -> Operand:
    """`x`, with so many first and last axes standing apart from any `*Batch`."""
    rest = rest_index(x.shape)
    if rest is None:
        if len(x.shape) < leading + trailing:
            raise ShapeError(
                f"{x.name} has shape {format_shape(x.shape)}, "
                f"but needs at least {count_axes(leading + trailing)}"
            )
        return x
    before, after = x.shape[:rest], x.shape[rest + 1 :]
    if len(before) >= leading and len(after) >= trailing:
        return x
    if x.shape[rest] != UNKNOWN_AXES or (before and trailing) or (after and leading):
        raise Undecidable
    before += (UNKNOWN,) * (leading - len(before))
    after = (UNKNOWN,) * (trailing - len(after)) + after
    return x._replace(shape=(*before, UNKNOWN_AXES, *after))


def replaced(shape: Shape, position: int, *dims: Dim) -> Shape:
    """`shape`, with `dims` in the place of one axis."""
    return (*shape[:position], *dims, *shape[position + 1 :])


def inserted(x: Operand, axis: Dim, size: Dim) -> Shape:
    """The shape of `x` with a new axis, which is `axis` of the result."""
    if not isinstance(axis, int):
        raise Undecidable
    length, rest = len(x.shape), rest_index(x.shape)
    if rest is None and not -length - 1 <= axis <= length:
        raise ShapeError(f"axis {axis} is out of range for a new axis of {x}")
    if rest is not None and not rest - length <= axis <= rest:
        raise Undecidable
    position = axis % (length + 1)
    return (*x.shape[:position], size, *x.shape[position:])


def check_sizes(name: str, sizes: Dim | Shape) -> None:
    if any(provably_less(size, 0) for size in as_tuple(sizes)):
        raise ShapeError(f"{name} is {sizes}, but sizes cannot be negative")


def at_least_zero(size: Dim) -> Dim:
    return 0 if provably_less(size, 0) else size


def element_count(shape: Shape) -> Dim:
    """The size of a flattened tensor. No annotation can name the size of a `*Batch`."""
    return product(shape) if rest_index(shape) is None else UNKNOWN
