"""Remembers which divisions have no remainder, so that `H * (D // H)` is `D` again.

A `reshape` or `split` raises unless its divisions are exact, so the rest of that function may rely
on them. No other division is trusted: `2 * (W // 2)` after a pooling is not `W`.
"""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from mypy.nodes import Context
from mypy.types import ProperType, Type, get_proper_type

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand
from typedtensor.shapes.symbolic import (
    Dim,
    Polynomial,
    Quotient,
    Shape,
    as_atom,
    atoms_in,
    equal_if_exact,
    exact_quotient,
    from_atom,
    from_terms,
    product,
    terms_of,
    total,
)
from typedtensor_mypy import memory, names
from typedtensor_mypy.queries import is_named, is_tensor, walk
from typedtensor_mypy.sites import Argument, Site
from typedtensor_mypy.translation import Translator, to_shape

Verdict = TypeVar("Verdict")

_DIVIDING_OPS = frozenset({"reshape", "split", "rearrange"})
MERGING_OPS = frozenset({"reshape", "rearrange", "repeat", "tile"})
_SHRINKING_OPS = frozenset({"conv2d", "max_pool", "avg_pool"})


@dataclass
class _Divisions:
    """What one function has shown so far."""

    exact: frozenset[Quotient] = frozenset()
    sliced: set[Quotient] = field(default_factory=set)
    """The halves of the last axes whose greater half was sliced off."""
    counted: set[Quotient] = field(default_factory=set)
    """The halves that `arange` has counted up to."""
    shrunk: set[Quotient] = field(default_factory=set)
    """The divisions that a convolution or a pooling made."""


_divisions: defaultdict[Context, _Divisions] = defaultdict(_Divisions)
memory.on_forgetting(_divisions.clear)


def learn(site: Site, op: str, source: object, parts: list[Shape]) -> None:
    """Notes what the results of an op, and its first argument, tell about divisions."""
    known = _divisions[site.function]
    if op in _DIVIDING_OPS and isinstance(source, Operand) and parts:
        known.exact |= _exact_in_split(source.shape, parts)
    elif op == "getitem":
        known.sliced.update(filter(None, map(_half_below, parts[0][-1:])))
    elif op == "arange":
        known.counted |= {half for half in _rounded_down(parts[0]) if half.denominator == 2}
    elif op in _SHRINKING_OPS:
        known.shrunk |= _rounded_down(parts[0])


def simplify(site: Site, typ: Type, merges_axes: bool = False) -> ProperType:
    """The type with exact divisions cancelled.

    Where axes are merged, so is a division by a symbol, like `D // H`: another function made it,
    and nothing but a split of an axis does.
    """
    if not _has_division(typ):
        return get_proper_type(typ)
    return _simplify(site.types, site.function, typ, _divisions[site.function].exact, merges_axes)


def retry(
    site: Site, arguments: list[Argument], check: Callable[[list[Argument]], Verdict]
) -> Verdict:
    """Checks a call, and once more if only a remainder stands in its way.

    The call then raises unless that division is exact, so it is taken as exact. Two kinds are given
    this trust: a division by a symbol, and the halves that slices or `arange` give in rotary
    embeddings. A half that a convolution or a pooling gave is not: that is an odd width.
    """
    known = _divisions[site.function]
    exact = known.exact
    try:
        return check(_simplified(site, arguments, exact, False) if exact else arguments)
    except ShapeError as error:
        meeting = {_lesser_half(argument.type) for argument in arguments}
        halves = (known.counted | {half for half in known.sliced if half in meeting}) - known.shrunk
        trusting = _simplified(site, arguments, exact | halves, True)
        if trusting == arguments:
            raise
        try:
            verdict = check(trusting)
        except ShapeError:
            raise error from None
    known.exact |= halves
    return verdict


def _exact_in_split(source: Shape, parts: list[Shape]) -> set[Quotient]:
    """The divisions that must be exact for `parts` to hold just the elements of `source`."""
    difference = product(source) - total(map(product, parts))
    quotients = {atom for atom in atoms_in(difference) if isinstance(atom, Quotient)}
    return quotients - (set(atoms_in(product(source))) & set(atoms_in(product(parts[0]))))


def _rounded_down(shape: Shape) -> set[Quotient]:
    atoms = (_half_below(dim) or as_atom(dim) for dim in shape)
    return {atom for atom in atoms if isinstance(atom, Quotient)}


@memory.by_value
def _has_division(typ: Type) -> bool:
    return any(is_named(part, names.STATIC + "Div") for part in walk(typ))


def _simplified(
    site: Site, arguments: list[Argument], exact: frozenset[Quotient], merges_axes: bool
) -> list[Argument]:
    simplified = functools.partial(_simplify, site.types, site.function)
    return [
        a._replace(type=simplified(a.type, exact, merges_axes)) if _has_division(a.type) else a
        for a in arguments
    ]


@memory.by_value
def _simplify(
    types: Translator, _function: Context, typ: Type, exact: frozenset[Quotient], merges_axes: bool
) -> ProperType:
    """Remembered for each function, since equal type variables of two may differ in name."""
    if exact or merges_axes:
        typ = types.map_formulas(typ, lambda dim: _cancel(dim, exact, merges_axes))
    return get_proper_type(typ)


@memory.by_value
def _cancel(dim: Dim, exact: frozenset[Quotient], merges_axes: bool) -> Dim:
    if not isinstance(dim, Polynomial):
        return dim
    if (half := _half_below(dim)) in exact and half is not None:
        return from_atom(half)
    for monomial, factor in dim.terms:
        term = from_terms({monomial: factor})
        for atom in monomial:
            if (half := _half_below(from_atom(atom))) in exact and half is not None:
                rest = from_terms({tuple(a for a in monomial if a != atom): factor})
                lesser = product([from_atom(half)] * monomial.count(atom))
                return _cancel(dim - term + rest * lesser, exact, merges_axes)
            if isinstance(atom, Quotient) and (atom in exact or (merges_axes and _is_split(atom))):
                divisor = atom.denominator
                shared = math.gcd(factor, divisor) if isinstance(divisor, int) else divisor
                others = exact_quotient(term, from_atom(atom) * shared)
                if others is not None and shared != 1:
                    cancelled = others * (atom.numerator // (divisor // shared))
                    return _cancel(dim - term + cancelled, exact, merges_axes)
    return dim


def _lesser_half(typ: ProperType) -> Quotient | None:
    shape = to_shape(typ.args[0]) if is_tensor(typ) else ()
    return _half_below(shape[-1]) if shape else None


@memory.by_value
def _half_below(dim: Dim) -> Quotient | None:
    """`N // 2`, for the greater half of `N`: that is `(N + 1) // 2` or `N - N // 2`."""
    atom = as_atom(dim)
    if isinstance(atom, Quotient):
        if (
            not isinstance(atom.denominator, int)
            or terms_of(atom.numerator).get((), 0) * 2 != atom.denominator
        ):
            return None
        atom = as_atom((atom.numerator - atom.denominator // 2) // atom.denominator)
        return atom if isinstance(atom, Quotient) else None
    quotients = (atom for atom in atoms_in(dim) if isinstance(atom, Quotient))
    return next((half for half in quotients if equal_if_exact(dim, from_atom(half))), None)


def _is_split(quotient: Quotient) -> bool:
    top, bottom = quotient.numerator, quotient.denominator
    return isinstance(bottom, Polynomial) and (
        not isinstance(top, Polynomial) or len(top.terms) == 1
    )
