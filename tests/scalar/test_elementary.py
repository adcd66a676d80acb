"""The elementary functions: accuracy, special values, and independence of the lane count."""

import numpy as np
import pytest

from tests.scalar.accuracy import REFERENCES, arity, cases, largest_error
from tests.scalar.harness import (
    TARGETS,
    Target,
    all_pairs,
    assert_same_bits,
    edge_values,
    module,
    run,
)
from typedtensor.ir import elementwise as ew
from typedtensor.shapes.dtypes import Float32, Float64

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("dtype", [Float32, Float64]),
]
each_function = pytest.mark.parametrize("op", REFERENCES, ids=str)
each_target = pytest.mark.parametrize("target", TARGETS, ids=str)

SAMPLES = {Float32: 100_000, Float64: 2000}
ARM = Target("arm", frozenset({"neon", "fma"}), "aarch64-unknown-linux-gnu")


@each_function
@each_target
def test_is_within_four_ulp(op, dtype, target):
    assert largest_error(op, dtype, target, SAMPLES[dtype]) <= 4


@each_function
@each_target
def test_special_values(op, dtype, target):
    operands = all_pairs(edge_values(dtype))[: arity(op)]
    # NumPy's vector code for `power` departs from C at a few special values.
    wide = [x.astype(np.longdouble if op is ew.POWER else np.float64) for x in operands]
    expected = REFERENCES[op].double(*wide).astype(dtype.type)
    actual = run(op, *operands, target=target)
    is_special = ~np.isfinite(expected) | (expected == 0) | (abs(expected) == 1)
    assert_same_bits(*[x[is_special] for x in (actual, expected, *operands)])
    np.testing.assert_array_max_ulp(actual[~is_special], expected[~is_special], 4)


@each_function
def test_has_the_same_bits_at_every_lane_count(op, dtype):
    operands = cases(op, dtype, SAMPLES[dtype])[0]
    expected = run(op, *operands)
    for lanes in (1, 3, 40):
        assert_same_bits(run(op, *operands, lanes=lanes), expected, *operands)


@each_target
@pytest.mark.parametrize("op", [ew.TANH, ew.ERF, ew.SIN, ew.COS], ids=str)
def test_never_exceeds_one(op, dtype, target):
    x = np.linspace(-25, 25, 500_000, dtype=dtype.type)
    assert abs(run(op, x, target=target)).max() <= 1


@each_target
def test_powers_that_a_float_can_hold_are_exact(dtype, target):
    limit = 2 ** (np.finfo(dtype.type).nmant + 1)
    rows = [(b, n, b**n) for b in range(-999, 1000) for n in range(54) if abs(b**n) <= limit]
    rows += [(b * b, 0.5, b) for b in range(4000)] + [(2, n, 2.0**n) for n in range(-149, 128)]
    base, exponent, expected = np.array(rows, dtype.type).T.copy()
    assert_same_bits(run(ew.POWER, base, exponent, target=target), expected, base, exponent)


@each_function
def test_compiles_to_arm_vector_code(op, dtype):
    parsed, _ = module(op, (dtype,) * arity(op), 4, ARM)
    assert "fmla" in ARM._replace(features={"neon"}).machine().emit_assembly(parsed)
