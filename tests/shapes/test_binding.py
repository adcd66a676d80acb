"""The solver that mypy and the run time share, and what feeds it."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from typedtensor.shapes import dtypes
from typedtensor.shapes.binding import Bindings
from typedtensor.shapes.dtype_patterns import dtype_variable
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.jaxtyping_syntax import parse_axes
from typedtensor.shapes.scalars import check_scalar
from typedtensor.shapes.symbolic import UNKNOWN, UNKNOWN_AXES, Rest, symbol

B, D, H, K = map(symbol, "BDHK")
BATCH = Rest("Batch", "Batch")


def solved(*pairs):
    bindings = Bindings()
    for name, (actual, declared) in zip("xyz", pairs, strict=False):
        bindings.expect_shape(name, actual, declared)
    bindings.solve()
    return bindings


@pytest.mark.parametrize(
    "pairs", list(itertools.permutations([((20,), (4 * H,)), ((35,), (H * K,)), ((13,), (K + B,))]))
)
def test_arithmetic_is_solved_in_any_order(pairs):
    assert solved(*pairs).shape((H, K, B)) == (5, 7, 6)


def test_an_unknown_size_yields_to_a_known_one():
    bindings = solved(((UNKNOWN, 2, 3), (BATCH, D)), ((4, UNKNOWN), (BATCH,)))
    assert bindings.shape((BATCH, D, H)) == (4, 2, 3, UNKNOWN)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([((64,), (D,)), ((8, 63), (B, D))], "y, axis 1 is 63, but D is 64 (from x). Give it"),
        ([((2, 3), (B, D)), ((3, 2), (B, D))], "use .transpose((1, 0))"),
        ([((21,), (4 * H,))], "x, axis 0 is 21, but must be of the form 4*H"),
        ([((2,), (H + 3,))], "must be of the form H + 3"),
        ([((2, 3), (BATCH, D)), ((3,), (BATCH,))], "y has (3,) for *Batch, but *Batch is (2,)"),
        ([((), (BATCH, D))], "x has shape (), but (*Batch, D) has at least 1 axis"),
        ([((UNKNOWN_AXES, 3), (B, 4))], "x, axis 1 is 3, but must be 4"),
    ],
)
def test_a_mismatch_names_its_cause(pairs, message):
    with pytest.raises(ShapeError) as raised:
        solved(*pairs)
    assert message in str(raised.value)


def test_a_dtype_variable_binds_once():
    bindings, floating = Bindings(), dtype_variable("F", dtypes.Floating)
    bindings.expect_dtype("model.weight", dtypes.Float32, floating)
    bindings.expect_dtype("x", dtypes.Float64, floating)
    with pytest.raises(DTypeError, match="x is Float64, but model is Float32"):
        bindings.solve()


def test_a_scalar_alone_must_suit_the_bound():
    bindings = Bindings()
    bindings.expect_scalar("x", 0.5, dtype_variable("I", dtypes.Integer))
    with pytest.raises(DTypeError, match="a float"):
        bindings.solve()


def fits(value, dtype):
    try:
        check_scalar("x", value, dtype)
    except DTypeError:
        return False
    return True


@pytest.mark.parametrize("dtype", dtypes.INTEGERS)
def test_an_int_fits_within_numpys_limits(dtype):
    limits = np.iinfo(dtype.type)
    values = (limits.min - 1, limits.min, limits.max, limits.max + 1)
    assert [fits(value, dtype) for value in values] == [False, True, True, False]


@pytest.mark.parametrize("dtype", [dtypes.Float16, dtypes.BFloat16, dtypes.Float32])
def test_a_float_fits_unless_numpy_rounds_it_to_infinity(dtype):
    limits = ml_dtypes.finfo(dtype.type)
    for steps in (0, 0.2, 0.3, 1):
        value = -float(limits.max) * (1 + steps * float(limits.eps))
        with np.errstate(over="ignore"):
            assert fits(value, dtype) == np.isfinite(dtype.type(value))
    assert fits(-np.inf, dtype)


def test_jaxtyping_strings():
    assert parse_axes("*Batch rows=3 H*K in") == (BATCH, 3, H * K, symbol("in"))
    assert parse_axes("... _ #b {n} min(a,b)") == (UNKNOWN_AXES, *[UNKNOWN] * 4)
    with pytest.raises(ShapeError, match="only one"):
        parse_axes("*a ...")
