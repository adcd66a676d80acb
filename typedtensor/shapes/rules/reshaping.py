"""Rules for the ops that give the same elements another shape."""

from collections import Counter
from itertools import takewhile

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, Result, count_axes
from typedtensor.shapes.rules.axes import (
    as_tuple,
    element_count,
    exposed,
    inserted,
    positions,
    replaced,
)
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    Dim,
    Polynomial,
    Quotient,
    Rest,
    Shape,
    Symbol,
    Undecidable,
    as_atom,
    atoms_in,
    equal_if_exact,
    exact_quotient,
    format_shape,
    from_atom,
    is_known,
    may_equal,
    product,
    provably_less,
    quotient_if_exact,
    rest_index,
    symbols_in,
)

_Sides = tuple[list[Dim], list[Dim]]
"""The axes on one side of a dim, before a reshape and after it."""


def reshape(x: Operand, shape: Dim | Shape) -> Result:
    target = resolved_shape(x, as_tuple(shape))
    return Result(target, axis_order=_scrambling(x.shape, target))


def resolved_shape(x: Operand, shape: Shape) -> Shape:
    """`shape`, which must hold the elements of `x`, with its -1 worked out."""
    given = tuple([size for size in shape if size != -1])
    if len(given) < len(shape) - 1 or any(provably_less(size, 0) for size in given):
        raise ShapeError(
            f"shape is {format_shape(shape)}, but only one size may be negative, as -1"
        )
    count, given_count = product(x.shape), product(given)
    if len(given) == len(shape):
        if not equal_if_exact(count, given_count):
            raise ShapeError(
                f"{x} has {count} elements, but shape {format_shape(shape)} has {given_count}. "
                "Take the sizes from x.shape, or write -1 for one of them"
            )
        return shape
    if given_count == 0:
        raise ShapeError(f"shape is {format_shape(shape)}, in which -1 could be any size")
    if isinstance(count, int) and isinstance(given_count, int) and count % given_count:
        raise ShapeError(
            f"{x} has {count} elements, but shape {format_shape(shape)} "
            f"needs a multiple of {given_count}"
        )
    have_same_runs = _runs(x.shape) == _runs(given)
    return replaced(
        shape, shape.index(-1), _left(count, given_count) if have_same_runs else UNKNOWN
    )


def flatten(x: Operand) -> Shape:
    return (element_count(x.shape),)


def expand_dims(x: Operand, axis: Dim | Shape) -> Shape:
    if not isinstance(axis, tuple):
        return inserted(x, axis, 1)
    rank = x.rank + len(axis)
    new = positions(Operand("the result", (UNKNOWN,) * rank, x.dtype), axis)
    old = iter(x.shape)
    return tuple([1 if position in new else next(old) for position in range(rank)])


def squeeze(x: Operand, axis: Dim | Shape) -> Shape:
    for each in as_tuple(axis):
        if not may_equal(x.size(each), 1):
            raise ShapeError(
                f"x, axis {each} is {x.size(each)}, but only an axis of size 1 can go. "
                f"The shape is {format_shape(x.shape)}. Index or reduce that axis instead"
            )
    dropped = positions(x, axis)
    return tuple([size for position, size in enumerate(x.shape) if position not in dropped])


def transpose(x: Operand, axes: Shape | None) -> Shape:
    if axes is None:
        return reversed_axes(x)
    if rest_index(x.shape) is None and len(axes) != x.rank:
        raise ShapeError(
            f"axes is {axes}, but {x} has {count_axes(x.rank)}. "
            "Name every axis once, or exchange two with .swapaxes"
        )
    x = x._replace(shape=x.with_rank(len(axes)))
    return tuple([x.shape[position] for position in positions(x, axes, "axes")])


def reversed_axes(x: Operand) -> Shape:
    if rest_index(x.shape) is not None:
        raise Undecidable
    return x.shape[::-1]


def matrix_transpose(x: Operand) -> Shape:
    return swapaxes(exposed(x, trailing=2), -1, -2)


def swapaxes(x: Operand, axis1: Dim, axis2: Dim) -> Shape:
    shape = list(x.shape)
    shape[x.position(axis1)], shape[x.position(axis2)] = x.size(axis2), x.size(axis1)
    return tuple(shape)


def moveaxis(x: Operand, source: Dim | Shape, destination: Dim | Shape) -> Shape:
    if isinstance(source, tuple) or isinstance(destination, tuple):
        return tuple([x.shape[position] for position in moved_order(x, source, destination)])
    if rest_index(x.shape) is None:
        x.position(destination)
    others = x._replace(shape=replaced(x.shape, x.position(source)))
    return inserted(others, destination, x.size(source))


def moved_order(x: Operand, source: Dim | Shape, destination: Dim | Shape) -> tuple[int, ...]:
    """The transpose that `moveaxis` stands for."""
    sources, targets = positions(x, source, "source"), positions(x, destination, "destination")
    if len(sources) != len(targets):
        raise ShapeError(f"source is {source}, but destination is {destination}. Give one for each")
    order = [position for position in range(x.rank) if position not in sources]
    for target, moved in sorted(zip(targets, sources, strict=True)):
        order.insert(target, moved)
    return tuple(order)


def _left(count: Dim, given: Dim) -> Dim:
    """The size that -1 stands for. It is `T` where `(T, D)` becomes `(-1, H, D // H)`."""
    size = count // given
    if isinstance(size, Polynomial) and exact_quotient(count, given) is None:
        exact = quotient_if_exact(count, given)
        return size if exact is None else exact
    return size


def _runs(shape: Shape) -> list[Rest]:
    return [dim for dim in shape if isinstance(dim, Rest)]


def _scrambling(source: Shape, target: Shape) -> str | None:
    """Why a reshape is almost surely a transpose by mistake, if it is."""
    before, after = ([dim for dim in shape if dim != 1] for shape in (source, target))
    if _is_one_split(before, after):
        return None
    if Counter(before) == Counter(after) and UNKNOWN not in before:
        fault = "reorders the sizes but not the elements"
    elif moved := [dim for dim in _named_factors(before) if _moves(dim, before, after)]:
        fault = f"moves {moved[0]} past other axes, which scrambles the elements"
    else:
        return None
    is_baked = isinstance(after[0], int) and isinstance(before[0], Polynomial)
    repair = (
        f"If {after[0]} stands for {before[0]}, write x.shape[0]"
        if is_baked and before[0] not in after
        else "Move axes with .transpose or rearrange"
    )
    return (
        f"going from {format_shape(source)} to {format_shape(target)} {fault}. "
        f"{repair}, or write x.flatten().reshape(...) if this is meant"
    )


def _is_one_split(before: list[Dim], after: list[Dim]) -> bool:
    """Whether just one axis is split, or one run of axes merged, as in most reshapes."""

    def shared(a: list[Dim], b: list[Dim]) -> int:
        pairs = takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False))
        return len(list(pairs))

    kept = shared(before, after) + shared(before[::-1], after[::-1])
    return kept >= min(len(before), len(after)) - 1 and UNKNOWN not in before + after


def _named_factors(shape: list[Dim]) -> list[Polynomial]:
    whole = [dim for dim in shape if isinstance(dim, Polynomial)]
    names = [from_atom(name) for dim in whole for name in symbols_in(dim)]
    return list(dict.fromkeys(whole + names))


def _moves(factor: Polynomial, source: list[Dim], target: list[Dim]) -> bool:
    """Whether `factor` has different numbers of elements on one side of it in the two shapes.

    The rest of the axis that holds it could lie on either side, so only divisibility is asked.
    """
    if factor in source and source[: (end := source.index(factor) + 1)] == target[:end]:
        return False
    old, new = _holder(factor, source), _holder(factor, target)
    if old is None or new is None:
        return _is_torn(factor, source, target) or _is_torn(factor, target, source)
    (old_at, old_slack), (new_at, new_slack) = old, new
    divided = {
        name
        for dim in (*source, *target)
        for atom in atoms_in(dim)
        if isinstance(atom, Quotient)
        for name in symbols_in(from_atom(atom))
    }
    sides = ((source[:old_at], target[:new_at]), (source[old_at + 1 :], target[new_at + 1 :]))
    # A size that is not known may be the factor's own, and then the two can change places.
    may_be_unchanged = source.count(UNKNOWN) == 1 and Counter(source) == Counter(target)
    is_whole = old_slack == 1 and new_slack == 1
    if is_whole and not may_be_unchanged and _passes_unknown(*sides):
        return True
    for old_side, new_side in sides:
        a, b = product(old_side), product(new_side)
        if not is_known(a) or not is_known(b) or a == 0 or b == 0:
            continue
        if is_whole:
            return not equal_if_exact(a, b)
        if not _may_divide(a, b * new_slack, divided) or not _may_divide(b, a * old_slack, divided):
            return True
    return False


def _passes_unknown(left: _Sides, right: _Sides) -> bool:
    """Whether a dim stays put only if a size that is not known, such as `heads: int`, is 1.

    That size must have somewhere to go on the dim's other side. If not, it has to be 1.
    """

    def has_extra(more: list[Dim], fewer: list[Dim]) -> bool:
        known = [dim for dim in more if dim is not UNKNOWN]
        is_comparable = len(known) < len(more) and is_known(product(known + fewer))
        return is_comparable and product(known) == product(fewer)

    def is_open(old: list[Dim], new: list[Dim]) -> bool:
        return UNKNOWN in old + new or product(old) != product(new)

    return any(
        (has_extra(old, new) or has_extra(new, old)) and is_open(*other)
        for (old, new), other in ((left, right), (right, left))
    )


def _is_torn(dim: Polynomial, whole: list[Dim], split: list[Dim]) -> bool:
    """Whether `W // P` lies outside the place of `W`, as when patches are cut with no transpose."""
    parts = [
        at
        for at, part in enumerate(split)
        if isinstance(atom := as_atom(part), Quotient)
        and atom.numerator == dim
        and atom.denominator in split
    ]
    if whole.count(dim) != 1 or len(parts) != 1:
        return False
    at, part_at = whole.index(dim), parts[0]
    sides = ((whole[:at], split[:part_at]), (whole[at + 1 :], split[part_at + 1 :]))
    counts = [(product(old), product(new)) for old, new in sides]
    return any(
        is_known(a * b) and a != 0 and quotient_if_exact(a, b) not in (None, 1) for a, b in counts
    )


def _holder(factor: Polynomial, shape: list[Dim]) -> tuple[int, Dim] | None:
    """The one axis that is a multiple of `factor`, and its other factor."""
    names = set(symbols_in(factor))
    holders = [at for at, dim in enumerate(shape) if names.intersection(symbols_in(dim))]
    slack = exact_quotient(shape[holders[0]], factor) if len(holders) == 1 else None
    return None if slack is None or names.intersection(symbols_in(slack)) else (holders[0], slack)


def _may_divide(a: Dim, b: Dim, divided: set[Symbol]) -> bool:
    # A size that some axis divides up, as D in D // H, has factors that it does not show.
    return exact_quotient(b, a) is not None or not divided.isdisjoint(symbols_in(b))
