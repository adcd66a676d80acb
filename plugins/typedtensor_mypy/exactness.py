"""Remembers which divisions have no remainder, so that `H * (D // H)` is `D` again.

A `reshape` or `split` raises unless its divisions are exact, so the rest of that function may rely
on them. No other division is trusted: `2 * (W // 2)` after a pooling is not `W`.
"""

from mypy.nodes import Context
from mypy.types import ProperType, Type, get_proper_type

from typedtensor.shapes.symbolic import (
    Dim,
    Polynomial,
    Quotient,
    Shape,
    atoms_in,
    exact_quotient,
    from_terms,
    product,
    total,
)
from typedtensor_mypy.sites import Site

DIVIDING_OPS = frozenset({"reshape", "split", "rearrange", "unflatten"})

_exact: dict[Context, set[Quotient]] = {}


def learn(site: Site, source: Shape, parts: list[Shape]) -> None:
    """Notes the divisions that must be exact for `parts` to hold just the elements of `source`."""
    difference = product(source) - total(map(product, parts))
    if quotients := {atom for atom in atoms_in(difference) if isinstance(atom, Quotient)}:
        inherited = set(atoms_in(product(source))) & set(atoms_in(product(parts[0])))
        _exact.setdefault(_scope(site), set()).update(quotients - inherited)


def simplify(site: Site, typ: Type, merges_axes: bool = False) -> ProperType:
    """The type with exact divisions cancelled.

    Where axes are merged, so is a division by a symbol, like `D // H`: another function made it,
    and nothing but a split of an axis does.
    """
    exact = _exact.get(_scope(site), set())
    if exact or merges_axes:
        typ = site.types.map_formulas(typ, lambda dim: _cancel(dim, exact, merges_axes))
    return get_proper_type(typ)


def forget_divisions() -> None:
    _exact.clear()


def _scope(site: Site) -> Context:
    return site.checker.scope.top_level_function() or site.checker.tree


def _cancel(dim: Dim, exact: set[Quotient], merges_axes: bool) -> Dim:
    if not isinstance(dim, Polynomial):
        return dim
    for monomial, factor in dim.terms:
        term = from_terms({monomial: factor})
        for atom in monomial:
            if isinstance(atom, Quotient) and (atom in exact or (merges_axes and _is_split(atom))):
                others = exact_quotient(term, from_terms({(atom,): 1}) * atom.denominator)
                if others is not None:
                    return _cancel(dim - term + others * atom.numerator, exact, merges_axes)
    return dim


def _is_split(quotient: Quotient) -> bool:
    top, bottom = quotient.numerator, quotient.denominator
    return isinstance(bottom, Polynomial) and (
        not isinstance(top, Polynomial) or len(top.terms) == 1
    )
