"""The rule of `rearrange`, whose patterns are those of einops."""

import re
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.rules.axes import check_sizes, element_count, exposed
from typedtensor.shapes.symbolic import Dim, Shape, equal_if_exact, product

Group: TypeAlias = tuple[str, ...] | str
"""The names that make up one axis, or a bare `ELLIPSIS`, which stands for any number of axes."""

ELLIPSIS = "..."

_GROUP = re.compile(r"\(([^()]*)\)|([^\s()]+)")


class Rearrangement(NamedTuple):
    """Reshape to `parts`, transpose by `order`, and reshape to `shape`."""

    parts: Shape
    order: tuple[int, ...]
    shape: Shape


def rearrange(x: Operand, pattern: str, sizes: Mapping[str, Dim]) -> Shape:
    return plan_rearrangement(x, pattern, sizes).shape


def plan_rearrangement(x: Operand, pattern: str, sizes: Mapping[str, Dim]) -> Rearrangement:
    source, target = _parse(pattern)
    for name, size in sizes.items():
        check_sizes(name, size)
        if name not in _names(source):
            raise ShapeError(f"{name} is given, but {pattern!r} has no such axis")
    dims_of = _read_axes(x, source, sizes, pattern.partition("->")[0].strip())

    parts: list[Dim] = []
    axes_of = {}
    for name in _names(source):
        axes_of[name] = range(len(parts), len(parts) + len(dims_of[name]))
        parts += dims_of[name]
    shape: list[Dim] = []
    for group in target:
        if isinstance(group, str):
            shape += dims_of[group]
        else:
            shape.append(element_count(tuple([dim for name in group for dim in dims_of[name]])))
    order = [axis for name in _names(target) for axis in axes_of[name]]
    return Rearrangement(tuple(parts), tuple(order), tuple(shape))


def _parse(pattern: str) -> tuple[list[Group], list[Group]]:
    sides = pattern.split("->")
    if len(sides) != 2 or any(_GROUP.sub("", side).strip() for side in sides):
        raise ShapeError(f"{pattern!r} must have one ->, and parentheses that pair and do not nest")
    source, target = ([_group(*found) for found in _GROUP.findall(side)] for side in sides)
    for names, others in ((_names(source), _names(target)), (_names(target), _names(source))):
        for name in names:
            if not name.isidentifier() and name != ELLIPSIS:
                raise ShapeError(f"{pattern!r} has {name}, which is not a name, 1 or ...")
            if names.count(name) > 1:
                raise ShapeError(f"{pattern!r} has {name} twice on one side")
            if name not in others:
                raise ShapeError(f"{pattern!r} has {name} on one side only")
    if ELLIPSIS in _names(source) and ELLIPSIS not in source:
        raise ShapeError(f"{pattern!r} has ... in parentheses on the left, where it has no size")
    return source, target


def _group(inside: str, bare: str) -> Group:
    if bare == ELLIPSIS:
        return bare
    return tuple([name for name in (inside or bare).split() if name != "1"])


def _names(groups: list[Group]) -> list[str]:
    return [name for group in groups for name in ((group,) if isinstance(group, str) else group)]


def _read_axes(
    x: Operand, source: list[Group], sizes: Mapping[str, Dim], spelling: str
) -> dict[str, Shape]:
    """The size of each name, and the sizes that the ellipsis covers."""
    dims_of: dict[str, Shape] = {}
    leading = source.index(ELLIPSIS) if ELLIPSIS in source else len(source)
    if ELLIPSIS in source:
        trailing = len(source) - leading - 1
        shape = exposed(x, leading, trailing).shape
        dims_of[ELLIPSIS] = shape[leading : len(shape) - trailing]
    else:
        shape = x.with_rank(len(source), spelling)
    for number, group in enumerate(source):
        if isinstance(group, str):
            continue
        axis = number if number < leading else number - len(source)
        found = f"x, axis {axis} is {shape[axis]}"
        given = [name for name in group if name in sizes]
        missing = [name for name in group if name not in sizes]
        known = product([sizes[name] for name in given])
        wanted = f"{'*'.join(given)} is {known}" if given else "the pattern has 1"
        dims_of.update({name: (sizes[name],) for name in given})
        if len(missing) > 1:
            raise ShapeError(
                f"{found}, which does not settle both {missing[0]} and {missing[1]}. "
                f"Give one, as in {missing[0]}=2"
            )
        if not missing and not equal_if_exact(known, shape[axis]):
            raise ShapeError(f"{found}, but {wanted}")
        if missing:
            remainder = shape[axis] % known if known != 0 else 1
            if isinstance(remainder, int) and remainder:
                raise ShapeError(f"{found}, but {wanted}, which does not divide it")
            dims_of[missing[0]] = (shape[axis] // known,)
    return dims_of
