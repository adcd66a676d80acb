"""Symbolic arithmetic against Python's own, on random formulas."""

import operator

import pytest
from hypothesis import assume, given, settings, strategies as st

from typedtensor.shapes.symbolic import (
    UNKNOWN,
    Undecidable,
    equal_if_exact,
    provably_less,
    substitute,
    symbol,
)

A, B, C = SYMBOLS = tuple(map(symbol, "ABC"))
OPERATIONS = (operator.add, operator.sub, operator.mul, operator.floordiv)

formulas = st.recursive(
    st.sampled_from("ABC") | st.integers(0, 9),
    lambda parts: st.tuples(st.sampled_from(OPERATIONS), parts, parts),
    max_leaves=7,
)
sizes = st.fixed_dictionaries({name: st.integers(1, 40) for name in "ABC"})
seeded = settings(derandomize=True, max_examples=500, deadline=None, database=None)


def evaluate(formula, values):
    if isinstance(formula, tuple):
        operation, left, right = formula
        return operation(evaluate(left, values), evaluate(right, values))
    return values.get(formula, formula)


def both_ways(formula, values):
    try:
        number = evaluate(formula, values)
    except ZeroDivisionError:
        assume(False)
    return evaluate(formula, dict(zip("ABC", SYMBOLS, strict=True))), number


@seeded
@given(formulas, sizes)
def test_the_normal_form_keeps_the_value(formula, values):
    dim, number = both_ways(formula, values)
    assert substitute(dim, lambda name: values[name.name]) == number


@seeded
@given(formulas, sizes)
def test_the_printed_form_keeps_the_value(formula, values):
    dim, number = both_ways(formula, values)
    assert eval(str(dim), dict(values)) == number


@seeded
@given(formulas, formulas, sizes)
def test_what_is_provably_less_is_less(first, second, values):
    (a, a_number), (b, b_number) = both_ways(first, values), both_ways(second, values)
    assume("-" not in f"{a}{b}" or "//" not in f"{a}{b}")  # a size is never negative
    assert not provably_less(a, b) or a_number < b_number


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (A * B, B * A),
        ((A + 1) * (A - 1), A * A - 1),
        (A // 2 // 2, A // 4),
        ((2 * A + 3) // 2, A + 1),
        ((A - 3) // 2 + 1, (A - 1) // 2),
        (A * (B - 1) * C // (A * (B - 1)), C),
        (A * (B - 1) * C // (2 * (B - 1)), A * C // 2),
    ],
)
def test_equal_formulas_have_one_form(first, second):
    assert first == second


def test_a_division_is_exact_only_on_request():
    assert B * (A // B) != A
    assert equal_if_exact(B * (A // B), A)
    assert not equal_if_exact(C * (A // B), A)


def test_what_cannot_be_known_is_not_guessed():
    assert A + UNKNOWN is UNKNOWN
    for question in (bool, range, lambda dim: dim < 3):
        with pytest.raises(Undecidable):
            question(A)
