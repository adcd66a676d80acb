"""The primitives that have one right answer, against NumPy."""

import numpy as np
import pytest

from tests.scalar.harness import (
    TARGETS,
    all_pairs,
    assert_same_bits,
    edge_values,
    random_bit_patterns,
    run,
)
from typedtensor.ir import elementwise as ew
from typedtensor.shapes.dtypes import INTEGERS, Bool, Float32, Float64

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = (Float32, Float64)
REALS = (*INTEGERS, *FLOATS)
CASES = [
    (ew.ADD, np.add, (Bool, *REALS)),
    (ew.SUBTRACT, np.subtract, REALS),
    (ew.MULTIPLY, np.multiply, (Bool, *REALS)),
    (ew.DIVIDE, np.divide, FLOATS),
    (ew.FLOOR_DIVIDE, np.floor_divide, REALS),
    (ew.REMAINDER, np.remainder, REALS),
    (ew.NEGATIVE, np.negative, REALS),
    (ew.ABS, np.abs, (Bool, *REALS)),
    (ew.SIGN, np.sign, REALS),
    (ew.FLOOR, np.floor, REALS),
    (ew.CEIL, np.ceil, REALS),
    (ew.ROUND, np.rint, FLOATS),
    (ew.SQRT, np.sqrt, FLOATS),
    (ew.EQUAL, np.equal, (Bool, *REALS)),
    (ew.NOT_EQUAL, np.not_equal, (Bool, *REALS)),
    (ew.LESS, np.less, (Bool, *REALS)),
    (ew.LESS_EQUAL, np.less_equal, (Bool, *REALS)),
    (ew.AND, np.bitwise_and, (Bool, *INTEGERS)),
    (ew.OR, np.bitwise_or, (Bool, *INTEGERS)),
    (ew.XOR, np.bitwise_xor, (Bool, *INTEGERS)),
    (ew.NOT, np.invert, (Bool, *INTEGERS)),
    (ew.SHIFT_LEFT, np.left_shift, INTEGERS),
    (ew.SHIFT_RIGHT, np.right_shift, INTEGERS),
]


def operand_pairs(dtype):
    """Edge values, any bit patterns, and numbers of moderate size."""
    moderate = np.random.default_rng(0).uniform(-120, 120, (2, 2000))
    return [
        np.concatenate([edges, random_bit_patterns(dtype, 2000, seed), usual.astype(dtype.type)])
        for seed, (edges, usual) in enumerate(
            zip(all_pairs(edge_values(dtype)), moderate, strict=True)
        )
    ]


@pytest.mark.parametrize(("op", "oracle", "dtypes"), CASES, ids=[str(case[0]) for case in CASES])
@pytest.mark.parametrize("lanes", [1, 16])
def test_agrees_with_numpy(op, oracle, dtypes, lanes):
    for dtype in dtypes:
        operands = operand_pairs(dtype)[: oracle.nin]
        assert_same_bits(run(op, *operands, lanes=lanes), oracle(*operands), *operands)


@pytest.mark.parametrize("target", TARGETS[1:], ids=str)
@pytest.mark.parametrize("dtype", FLOATS)
def test_rounding_and_division_on_older_processors(target, dtype):
    for op, oracle, _ in CASES:
        if op in (ew.FLOOR, ew.CEIL, ew.ROUND, ew.FLOOR_DIVIDE, ew.REMAINDER):
            operands = operand_pairs(dtype)[: oracle.nin]
            assert_same_bits(run(op, *operands, target=target), oracle(*operands), *operands)


@pytest.mark.parametrize("dtype", FLOATS)
def test_division_of_near_multiples(dtype):
    """Here the rounded quotient is whole although the exact one is not."""
    rng = np.random.default_rng(0)
    b = rng.standard_normal(50_000).astype(dtype.type)
    a = b * np.round(rng.choice([-1, 1], len(b)) * 2 ** rng.uniform(0, 55, len(b))).astype(b.dtype)
    assert_same_bits(run(ew.REMAINDER, a, b), a % b, a, b)
    assert_same_bits(run(ew.FLOOR_DIVIDE, a, b), a // b, a, b)


@pytest.mark.parametrize("dtype", [Bool, *REALS])
def test_extremes_propagate_nan(dtype):
    a, b = operand_pairs(dtype)
    np.testing.assert_array_equal(run(ew.MAXIMUM, a, b), np.maximum(a, b))
    np.testing.assert_array_equal(run(ew.MINIMUM, a, b), np.minimum(a, b))


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("lanes", [1, 16])
def test_integer_power_wraps(dtype, lanes):
    base, exponent = operand_pairs(dtype)
    exponent = np.maximum(exponent, 0)
    assert_same_bits(run(ew.POWER, base, exponent, lanes=lanes), base**exponent, base, exponent)


@pytest.mark.parametrize("lanes", [1, 4, 64])
def test_random_bits_match_the_published_threefry_vectors(lanes):
    """The known answers that come with Random123, with the second word of each pair first."""
    keys = np.array([0, 0xFFFFFFFF_FFFFFFFF, 0x03707344_13198A2E], np.uint64)
    counters = np.array([0, 0xFFFFFFFF_FFFFFFFF, 0x85A308D3_243F6A88], np.uint64)
    expected = [0x99BA4EFE_6B200159, 0xBB002BE7_1CB996FC, 0x483DF7A0_C4923A9C]
    assert run(ew.RANDOM_BITS, keys, counters, lanes=lanes).tolist() == expected
