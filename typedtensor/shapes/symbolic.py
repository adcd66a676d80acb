"""Sizes that may be symbolic. The run time uses plain ints, and the mypy plugin all the rest.

Arithmetic keeps a normal form, so two dims are provably equal exactly when they are `==`. Asking a
symbolic dim what only a number can answer (`<`, `bool`, `range`) raises `Undecidable`.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NoReturn, TypeAlias

_KEY = operator.attrgetter("key")


class Undecidable(Exception):
    """Too little is known statically. mypy then reports nothing, and the shape is unknown."""


class Symbolic:
    """A dim that is not a plain int. Unless a subclass knows better, arithmetic gives `UNKNOWN`."""

    __slots__ = ()

    def __add__(self, other: Dim) -> Dim:
        return UNKNOWN

    def __mul__(self, other: Dim) -> Dim:
        return UNKNOWN

    def __floordiv__(self, other: Dim) -> Dim:
        return UNKNOWN

    def __rfloordiv__(self, other: int) -> Dim:
        return UNKNOWN

    def __radd__(self, other: int) -> Dim:
        return self + other

    def __rmul__(self, other: int) -> Dim:
        return self * other

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: int) -> Dim:
        return -self + other

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: int) -> Dim:
        return other - other // self * self

    def _undecidable(self, *_: object) -> NoReturn:
        raise Undecidable

    __bool__ = __index__ = __lt__ = __le__ = __gt__ = __ge__ = _undecidable


Dim: TypeAlias = int | Symbolic
Shape: TypeAlias = tuple[Dim, ...]


class Unknown(Symbolic):
    """An int about which nothing is known. It matches every dim."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "?"


UNKNOWN = Unknown()


@dataclass(frozen=True, slots=True, repr=False)
class Rest(Symbolic):
    """A run of axes whose number is unknown, such as `*Batch`. A shape holds at most one."""

    key: str
    name: str = field(compare=False)
    origin: object = field(default=None, compare=False)

    def __repr__(self) -> str:
        return f"*{self.name}" if self.name else "..."


UNKNOWN_AXES = Rest("", "")
"""Any axes at all. A tensor of unknown rank has the shape `(UNKNOWN_AXES,)`."""


@dataclass(frozen=True, slots=True)
class Symbol:
    """A named size. `key` identifies it, and `origin` is whatever its maker wants back."""

    key: str
    name: str = field(compare=False)
    origin: object = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class Quotient:
    """A floor division that cannot be carried out."""

    key: str
    numerator: Dim = field(compare=False)
    denominator: Dim = field(compare=False)

    @property
    def name(self) -> str:
        top, bottom = (
            text if text.isidentifier() or text.isdigit() else f"({text})"
            for text in (str(self.numerator), str(self.denominator))
        )
        return f"{top}//{bottom}"


Atom: TypeAlias = Symbol | Quotient
Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = Mapping[Monomial, int]


@dataclass(frozen=True, slots=True, repr=False)
class Polynomial(Symbolic):
    """A sum of products of atoms, highest degree first. It is never a constant."""

    terms: tuple[tuple[Monomial, int], ...]

    def __add__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            *leading, (last, constant) = self.terms
            terms, constant = (self.terms, other) if last else (tuple(leading), constant + other)
            return Polynomial((*terms, ((), constant)) if constant else terms)
        if not isinstance(other, Polynomial):
            return UNKNOWN
        total = dict(self.terms)
        for monomial, coefficient in other.terms:
            total[monomial] = total.get(monomial, 0) + coefficient
        return from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            if other in (0, 1):
                return self if other else 0
            return Polynomial(tuple([(monomial, n * other) for monomial, n in self.terms]))
        if not isinstance(other, Polynomial):
            return UNKNOWN
        total: dict[Monomial, int] = {}
        for left, left_coefficient in self.terms:
            for right, right_coefficient in other.terms:
                monomial = tuple(sorted(left + right, key=_KEY))
                total[monomial] = total.get(monomial, 0) + left_coefficient * right_coefficient
        return from_terms(total)

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other) if is_known(other) else UNKNOWN

    def __rfloordiv__(self, other: int) -> Dim:
        return _floor_divide(other, self)

    def __repr__(self) -> str:
        ordered = sorted(self.terms, key=lambda term: term[1] < 0)
        first, *others = (_format_term(*term) for term in ordered)
        if first.startswith("-") and "//" in first:
            first = f"-({first[1:]})"
        return " + ".join([first, *others]).replace("+ -", "- ")


def symbol(name: str, key: str | None = None, origin: object = None) -> Polynomial:
    """The dim that is one named size."""
    return from_atom(Symbol(key or name, name, origin))


def from_atom(atom: Atom) -> Polynomial:
    return Polynomial((((atom,), 1),))


def as_atom(dim: Dim) -> Atom | None:
    """The atom that makes up the whole of `dim`, if there is one."""
    if isinstance(dim, Polynomial) and len(dim.terms) == 1:
        monomial, coefficient = dim.terms[0]
        if coefficient == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def is_known(dim: Dim) -> bool:
    """Whether `dim` is one definite size, be it a number or a formula."""
    return isinstance(dim, Polynomial) or not isinstance(dim, Symbolic)


def terms_of(dim: Dim) -> Terms:
    if isinstance(dim, Polynomial):
        return dict(dim.terms)
    if isinstance(dim, Symbolic):
        raise Undecidable
    return {(): dim} if dim else {}


def from_terms(terms: Terms) -> Dim:
    kept = [term for term in terms.items() if term[1]]
    if len(kept) == 1 and kept[0][0]:
        return Polynomial((kept[0],))
    if not any(monomial for monomial, _ in kept):
        return terms.get((), 0)
    kept.sort(key=lambda term: (-len(term[0]), [atom.key for atom in term[0]]))
    return Polynomial(tuple(kept))


def atoms_in(dim: Dim) -> Iterator[Atom]:
    """Every atom of `dim`, those inside quotients too."""
    if isinstance(dim, Polynomial):
        for monomial, _ in dim.terms:
            for atom in monomial:
                yield atom
                if isinstance(atom, Quotient):
                    yield from atoms_in(atom.numerator)
                    yield from atoms_in(atom.denominator)


def symbols_in(dim: Dim) -> list[Symbol]:
    if isinstance(atom := as_atom(dim), Symbol):
        return [atom]
    return list(dict.fromkeys(atom for atom in atoms_in(dim) if isinstance(atom, Symbol)))


def substitute(dim: Dim, value_of: Callable[[Symbol], Dim]) -> Dim:
    """`dim` with all its symbols replaced at once."""
    if not isinstance(dim, Polynomial):
        return dim

    def evaluate(atom: Atom) -> Dim:
        if isinstance(atom, Symbol):
            return value_of(atom)
        divisor = substitute(atom.denominator, value_of)
        return UNKNOWN if divisor == 0 else substitute(atom.numerator, value_of) // divisor

    if (atom := as_atom(dim)) is not None:
        return evaluate(atom)
    return total(product(map(evaluate, monomial)) * factor for monomial, factor in dim.terms)


def total(dims: Iterable[Dim]) -> Dim:
    result: Dim = 0
    for dim in dims:
        result += dim
    return result


def product(dims: Iterable[Dim]) -> Dim:
    """The number of elements in a shape. A `*Batch` counts as one symbolic factor."""
    result: Dim = 1
    for dim in dims:
        if isinstance(dim, Rest) and dim.name:
            dim = symbol(f"size({dim})", f"size({dim.key})")
        result *= dim
    return result


def provably_less(a: Dim, b: Dim) -> bool:
    """Whether `a < b` whatever sizes the symbols stand for."""
    if a == b or (isinstance(a, Polynomial) and a.terms[0][1] > 0 and isinstance(b, int)):
        return False
    gap = b - a
    if isinstance(gap, Polynomial):
        return all(factor > 0 for _, factor in gap.terms) and gap.terms[-1][0] == ()
    return not isinstance(gap, Symbolic) and gap > 0


def may_equal(a: Dim, b: Dim) -> bool:
    """Whether two dims match: they are the same, or one is unknown."""
    return a == b or a is UNKNOWN or b is UNKNOWN


def equal_if_exact(a: Dim, b: Dim) -> bool:
    """Like `may_equal`, but no division has a remainder, so `H * (D // H)` equals `D`.

    This is for ops that raise at run time unless the division is exact.
    """
    if may_equal(a, b):
        return True
    gap = a - b
    return any(isinstance(atom, Quotient) for atom in atoms_in(gap)) and _as_fraction(gap)[0] == 0


def quotient_if_exact(a: Dim, b: Dim) -> Dim | None:
    """Like `exact_quotient`, but no division in `a` or `b` has a remainder."""
    (a_top, a_bottom), (b_top, b_bottom) = _as_fraction(a), _as_fraction(b)
    return exact_quotient(a_top * b_bottom, b_top * a_bottom) if b_top != 0 else None


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """`a / b` if `b` divides `a` as a polynomial does, and otherwise None."""
    if a == b:
        return 1
    leading, leading_factor = next(iter(terms_of(b).items()))
    result: Dim = 0
    while a != 0:
        monomial, factor = next(iter(terms_of(a).items()))
        remaining = _without(monomial, leading)
        if remaining is None or factor % leading_factor:
            return None
        step = from_terms({remaining: factor // leading_factor})
        result, a = result + step, a - step * b
    return result


def rest_index(shape: Shape) -> int | None:
    """Where the `*Batch` of a shape is, or None if its rank is known."""
    for index, dim in enumerate(shape):
        if isinstance(dim, Rest):
            return index
    return None


def format_shape(shape: Shape) -> str:
    return "(...)" if shape == (UNKNOWN_AXES,) else str(tuple(shape))


def _format_term(monomial: Monomial, factor: int) -> str:
    alone = len(monomial) == 1 and abs(factor) == 1
    names = sorted(
        atom.name if alone or isinstance(atom, Symbol) else f"({atom.name})" for atom in monomial
    )
    if abs(factor) != 1 or not names:
        names.insert(0, str(abs(factor)))
    return "-" * (factor < 0) + "*".join(names)


def _without(monomial: Monomial, divisor: Monomial) -> Monomial | None:
    remaining = list(monomial)
    for atom in divisor:
        if atom not in remaining:
            return None
        remaining.remove(atom)
    return tuple(remaining)


def _common_factor(*dims: Dim) -> Dim:
    """The largest single term that divides every term of `dims`."""
    terms = [term for dim in dims for term in terms_of(dim).items()]
    shared: Monomial = ()
    for atom in terms[0][0]:
        if all(_without(monomial, (*shared, atom)) is not None for monomial, _ in terms):
            shared = (*shared, atom)
    return from_terms({shared: math.gcd(*(factor for _, factor in terms))})


def _cancel(a: Dim, b: Dim, divisor: Dim | None) -> tuple[Dim, Dim]:
    if divisor is None or divisor == 1:
        return a, b
    top, bottom = exact_quotient(a, divisor), exact_quotient(b, divisor)
    return (a, b) if top is None or bottom is None else (top, bottom)


@functools.lru_cache(maxsize=1024)
def _floor_divide(a: Dim, b: Dim) -> Dim:
    if b == 0:
        raise ZeroDivisionError("a dim is divided by zero")
    if (quotient := exact_quotient(a, b)) is not None:
        return quotient
    a, b = _cancel(a, b, exact_quotient(b, _common_factor(b)))
    a, b = _cancel(a, b, _common_factor(a, b))
    if not isinstance(b, int):
        return _quotient(a, b)
    if b < 0:
        a, b = -a, -b
    whole = from_terms({monomial: factor // b for monomial, factor in terms_of(a).items()})
    remainder = a - whole * b
    if not isinstance(remainder, Polynomial):
        return whole
    for monomial, factor in remainder.terms:
        inner = monomial[0] if len(monomial) == 1 and factor == 1 else None
        if isinstance(inner, Quotient) and isinstance(inner.denominator, int):
            # Two poolings are one: (H//2 + p)//2 is (H + 2*p)//4.
            others = (remainder - from_atom(inner)) * inner.denominator
            return whole + (inner.numerator + others) // (inner.denominator * b)
    # The constant cannot bridge what all other terms skip: (2*H + 1)//4 is H//2.
    step = math.gcd(b, *(factor for monomial, factor in remainder.terms if monomial))
    return whole + (_quotient(remainder, b) if step == 1 else remainder // step // (b // step))


def _quotient(a: Dim, b: Dim) -> Polynomial:
    def key(dim: Dim) -> str:
        terms = terms_of(dim).items()
        return "+".join("*".join([str(n), *(atom.key for atom in atoms)]) for atoms, n in terms)

    return from_atom(Quotient(f"~({key(a)})/({key(b)})", a, b))


def _as_fraction(dim: Dim) -> tuple[Dim, Dim]:
    """The numerator and denominator of `dim`, reading `//` as true division."""
    top: Dim = 0
    bottom: Dim = 1
    for monomial, factor in terms_of(dim).items():
        term_top: Dim = factor
        term_bottom: Dim = 1
        for atom in monomial:
            if isinstance(atom, Symbol):
                term_top *= from_atom(atom)
            else:
                (a, b), (c, d) = _as_fraction(atom.numerator), _as_fraction(atom.denominator)
                term_top, term_bottom = term_top * a * d, term_bottom * b * c
        top, bottom = top * term_bottom + term_top * bottom, bottom * term_bottom
    return top, bottom
