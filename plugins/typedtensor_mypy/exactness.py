"""Remembers which divisions have no remainder, so that `H * (D // H)` is `D` again.

A `reshape` or `split` raises unless its divisions are exact, so the rest of that function may rely
on them. No other division is trusted: `2 * (W // 2)` after a pooling is not `W`.
"""

import functools
import math
from collections.abc import Callable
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
_CUTTING_OPS = frozenset({"getitem", "arange"})
_SHRINKING_OPS = frozenset({"conv2d", "max_pool", "avg_pool"})

_exact: dict[Context, frozenset[Quotient]] = {}
_is_cut: dict[tuple[Context, Quotient], bool] = {}
"""Whether only slices and ranges have halved a size in a function, and no window has."""
memory.on_forgetting(_exact.clear)
memory.on_forgetting(_is_cut.clear)


def learn(site: Site, op: str, source: object, parts: list[Shape]) -> None:
    """Notes what the results of an op, and its first argument, tell about divisions."""
    if op in _DIVIDING_OPS and isinstance(source, Operand) and parts:
        _learn_exact(site, source.shape, parts)
    elif op in _CUTTING_OPS:
        for half in filter(None, map(_half_below, parts[0][-1:])):
            _is_cut.setdefault((site.function, half), True)
    elif op in _SHRINKING_OPS:
        for dim in parts[0]:
            if isinstance(half := _half_below(dim) or as_atom(dim), Quotient):
                _is_cut[site.function, half] = False


def _learn_exact(site: Site, source: Shape, parts: list[Shape]) -> None:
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
    if not _has_division(typ):
        return get_proper_type(typ)
    return _simplify(site.types, site.function, typ, _known(site), merges_axes)


def retry(
    site: Site, arguments: list[Argument], check: Callable[[list[Argument]], Verdict]
) -> Verdict:
    """Checks a call, and once more if only a remainder stands in its way.

    The call then raises unless that division is exact, so it is taken as exact. Two kinds are given
    this trust: a division by a symbol, and the slicing of a last axis in halves, as in rotary
    embeddings. A half that a convolution or a pooling gave is not: that is an odd width.
    """
    exact = _known(site)
    try:
        return check(_simplified(site, arguments, exact, False) if exact else arguments)
    except ShapeError as error:
        lesser = filter(None, (_lesser_half(argument.type) for argument in arguments))
        halves = {half for half in lesser if _is_cut.get((site.function, half))}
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
    return _exact.get(site.function, frozenset())


def _trust(site: Site, divisions: set[Quotient]) -> None:
    _exact[site.function] = _known(site) | divisions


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
