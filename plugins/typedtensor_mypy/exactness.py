"""Remembers which divisions have no remainder, so that `H * (D // H)` is `D` again.

A `reshape` or `split` raises unless its divisions are exact, so the rest of that function may rely
on them. No other division is trusted: `2 * (W // 2)` after a pooling is not `W`.
"""

import math
from collections.abc import Callable
from typing import TypeVar

from mypy.nodes import Context
from mypy.types import ProperType, Type, get_proper_type

from typedtensor.shapes.errors import ShapeError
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
from typedtensor_mypy.translation import to_shape

Verdict = TypeVar("Verdict")

DIVIDING_OPS = frozenset({"reshape", "split", "rearrange"})
MERGING_OPS = frozenset({"reshape", "rearrange"})

_exact: dict[Context, frozenset[Quotient]] = {}
memory.on_forgetting(_exact.clear)


def learn(site: Site, source: Shape, parts: list[Shape]) -> None:
    """Notes the divisions that must be exact for `parts` to hold just the elements of `source`."""
    difference = product(source) - total(map(product, parts))
    if quotients := {atom for atom in atoms_in(difference) if isinstance(atom, Quotient)}:
        inherited = set(atoms_in(product(source))) & set(atoms_in(product(parts[0])))
        _trust(site, quotients - inherited)


def simplify(site: Site, typ: Type, merges_axes: bool = False) -> ProperType:
    """The type with exact divisions cancelled.

    Where axes are merged, so is a division by a symbol, like `D // H`: another function made it,
    and nothing but a split of an axis does.
    """
    return _simplify(site, typ, _known(site), merges_axes)


def retry(
    site: Site, arguments: list[Argument], check: Callable[[list[Argument]], Verdict]
) -> Verdict:
    """Checks a call, and once more if only a remainder stands in its way.

    The call then raises unless that division is exact, so it is taken as exact. Two kinds are given
    this trust: a division by a symbol, and the halving of a last axis, as in rotary embeddings.
    """
    exact = _known(site)
    try:
        return check(_simplified(site, arguments, exact, False) if exact else arguments)
    except ShapeError as error:
        halves = {half for argument in arguments if (half := _lesser_half(argument.type))}
        trusting = _simplified(site, arguments, exact | halves, True)
        if trusting == arguments:
            raise
        try:
            verdict = check(trusting)
        except ShapeError:
            raise error from None
    _trust(site, halves)
    return verdict


def _known(site: Site) -> frozenset[Quotient]:
    return _exact.get(_scope(site), frozenset())


def _trust(site: Site, divisions: set[Quotient]) -> None:
    _exact[_scope(site)] = _known(site) | divisions


@memory.by_value
def _has_division(typ: Type) -> bool:
    return any(is_named(part, names.STATIC + "Div") for part in walk(typ))


def _scope(site: Site) -> Context:
    return site.checker.scope.top_level_function() or site.checker.tree


def _simplified(
    site: Site, arguments: list[Argument], exact: frozenset[Quotient], merges_axes: bool
) -> list[Argument]:
    return [
        a._replace(type=_simplify(site, a.type, exact, merges_axes)) if _has_division(a.type) else a
        for a in arguments
    ]


def _simplify(site: Site, typ: Type, exact: frozenset[Quotient], merges_axes: bool) -> ProperType:
    if (exact or merges_axes) and _has_division(typ):
        typ = site.types.map_formulas(typ, lambda dim: _cancel(dim, exact, merges_axes))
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
