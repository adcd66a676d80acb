"""The primitives themselves, in the forms that the op table does not reach."""

from dataclasses import is_dataclass

import numpy as np
import pytest

import typedtensor as tt
from tests.transforms.oracles import assert_derivatives, assert_maps_like_a_loop, normal, stacked
from typedtensor.core.tracing import bind
from typedtensor.ir import control, elementwise as op, movement, structural
from typedtensor.ir.graph import Compound, Primitive
from typedtensor.ir.movement import Slice, Window
from typedtensor.ir.structural import Accumulate, OverlapAdd, Reduce, ReplaceSlice, Scatter
from typedtensor.transforms import rules  # noqa: F401
from typedtensor.transforms.passes import batch, forward

REPEATING = tt.asarray([2, 0, 2, 2, 1, 0])
WINDOWS = (Window(0, 2, 1, 2), Window(1, 3, 2, 1))
COMBINES = (op.ADD, op.MULTIPLY, op.MAXIMUM, op.MINIMUM)

CASES = [
    *[(Reduce(combine, (0, 2)), [(3, 2, 3)], []) for combine in COMBINES],
    (Reduce(op.MAXIMUM, (1, 2), first_wins=True), [(2, 3, 2)], []),
    *[(Accumulate(combine, 0), [(5, 2)], []) for combine in COMBINES],
    *[(Accumulate(combine, 1, reverse=True), [(2, 6)], []) for combine in COMBINES],
    *[(Scatter(combine), [(4, 2), (6, 2)], [REPEATING]) for combine in (None, *COMBINES)],
    (Slice((2, 3), (3, 0), (-2, 1)), [(4, 3)], []),
    (ReplaceSlice(Slice((2, 1), (3, 1), (-2, 1))), [(4, 3), (2, 1)], []),
    (WINDOWS[0], [(5, 2)], []),
    (OverlapAdd(WINDOWS, (4, 5)), [(2, 2, 2, 3)], []),
]


@pytest.mark.parametrize(("primitive", "shapes", "indices"), CASES, ids=str)
def test_derivatives_and_batching(primitive, shapes, indices):
    def f(*operands):
        return bind(primitive, *operands)

    values = [normal(seed, *shape) for seed, shape in enumerate(shapes)]
    assert_derivatives(f, *values, *indices)
    examples = [stacked([x, x.flip()]) for x in values + indices]
    assert_maps_like_a_loop(f, examples, (0,) * len(examples))


def test_every_primitive_has_its_rules():
    never_inexact = {op.AND, op.OR, op.XOR, op.NOT, op.SHIFT_LEFT, op.SHIFT_RIGHT, op.RANDOM_BITS}
    only_in_the_compiler = {op.MULTIPLY_ADD}
    for primitive in vars(op).values():
        if isinstance(primitive, op.ScalarOp) and not isinstance(primitive, op.Predicate):
            exempt = primitive in never_inexact | only_in_the_compiler
            assert exempt or forward.TANGENT_RULES.get(primitive), primitive

    without_operands = {structural.Constant, structural.Iota}
    for module in (movement, structural, control):
        for kind in vars(module).values():
            is_own = isinstance(kind, type) and kind.__module__ == module.__name__
            if not is_own or not issubclass(kind, Primitive) or not is_dataclass(kind):
                continue
            tables = forward.TANGENT_RULES, batch.BATCH_RULES
            if issubclass(kind, Compound):
                tables = forward.COMPOUND_RULES, batch.COMPOUND_RULES
            for table in tables:
                assert kind in without_operands or set(kind.__mro__) & set(table._rules), kind


WITH_ZEROS = [[2.0, 0.0, 3.0, -1.5, 0.5, 1.5], [0.0, 2.0, 0.0, 4.0, 1.0, 0.0], [0.0] * 6]


@pytest.mark.parametrize("values", WITH_ZEROS)
def test_products_are_right_at_zeros(values):
    def products(x):
        return x.prod(), x.cumprod(), bind(Scatter(op.MULTIPLY), x[:3], x, REPEATING)

    assert_derivatives(products, tt.asarray(np.array(values)))


def test_ties_share_unless_the_first_wins():
    x = tt.asarray([[1.0, 3.0], [3.0, 3.0]])
    np.testing.assert_allclose(tt.grad(tt.max)(x), [[0, 1 / 3], [1 / 3, 1 / 3]])
    first = tt.grad(lambda x: bind(Reduce(op.MAXIMUM, (0, 1), first_wins=True), x).sum())
    assert first(x).tolist() == [[0, 1], [0, 0]]
    assert [each.item() for each in tt.grad(tt.maximum, (0, 1))(1.0, 1.0)] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (tt.abs, 0),
        (tt.nn.relu, 0),
        (lambda x: x**0.0, 0),
        (lambda x: x**1.0, 1),
        (lambda x: x**2.5, 0),
        (lambda x: x ** tt.stop_gradient(x), 0),
        (lambda x: tt.stop_gradient(x) ** (x + 2), 0),
        (lambda x: tt.nn.relu(x - 1).sqrt(), 0),
    ],
)
def test_slopes_at_zero(f, slope):
    assert tt.grad(f)(0.0).item() == slope
    assert tt.jit(tt.grad(f))(tt.zeros(())).item() == slope


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_atan2_has_a_derivative_where_squares_leave_the_range(scale):
    slopes = tt.grad(tt.atan2, (0, 1))(3 * scale, 4 * scale)
    np.testing.assert_allclose([each.item() * scale for each in slopes], [0.16, -0.12], rtol=1e-6)


@pytest.mark.parametrize("zeros", range(6))
def test_a_multiplying_scatter_is_right_to_any_order(zeros):
    updates = tt.asarray(np.array([0.0] * zeros + [2.0] * (5 - zeros) + [3.0]))
    shuffle = tt.asarray([4, 5, 0, 3, 1, 2])

    def along_a_line(t):
        targets = tt.asarray([1, 1, 1, 1, 1, 0])[shuffle]
        return tt.ones((3,), dtype=tt.Float64).at[targets].multiply(updates[shuffle] + t).sum()

    line = np.polynomial.Polynomial([0, 1])
    exact, derivative = line**zeros * (2 + line) ** (5 - zeros) + (3 + line), along_a_line
    for _ in range(3):
        exact, derivative = exact.deriv(), tt.grad(derivative)
        assert derivative(np.float64(0)).item() == exact(0)


@pytest.mark.parametrize(("rows", "width", "count"), [(2, 0, 3), (2, 3, 0), (0, 3, 0), (1, 1, 1)])
def test_a_multiplying_scatter_of_next_to_nothing(rows, width, count):
    x, targets = tt.full((rows, width), 2.0), tt.zeros((count,), dtype=tt.Int64)
    slopes = tt.grad(lambda updates: x.at[targets].multiply(updates).sum())(tt.ones((count, width)))
    np.testing.assert_array_equal(slopes, np.full((count, width), 2))
