"""Every conversion between real dtypes."""

import math

import numpy as np
import pytest

from tests.scalar.harness import TARGETS, assert_same_bits, edge_values, random_bit_patterns, run
from typedtensor.ir.elementwise import Bitcast, Cast
from typedtensor.shapes.dtypes import (
    FLOATS,
    HALF_FLOATS,
    INTEGERS,
    BFloat16,
    Bool,
    Float32,
    Float64,
    Int32,
    Int64,
    UInt8,
    UInt64,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def all_halves(dtype):
    return np.arange(1 << 16, dtype=np.uint16).view(dtype.type)


def samples(dtype):
    if dtype in HALF_FLOATS:
        return all_halves(dtype)[::16].copy()
    return np.concatenate([edge_values(dtype), random_bit_patterns(dtype, 2000)])


@pytest.mark.parametrize("source", [Bool, *INTEGERS, *FLOATS])
def test_agrees_with_numpy(source):
    x = samples(source)
    for dtype in (Bool, *FLOATS, *(() if source in FLOATS else INTEGERS)):
        assert_same_bits(run(Cast(dtype), x), x.astype(dtype.type), x)


@pytest.mark.parametrize("source", FLOATS)
def test_floats_saturate_and_nan_gives_zero(source):
    powers = np.array([sign * 2.0**n for sign in (1, -1) for n in (7, 8, 15, 16, 31, 32, 63, 64)])
    powers = powers.astype(source.type)
    x = np.concatenate([samples(source), powers, np.nextafter(powers, source.type(0))])
    for dtype in INTEGERS:
        low, high = np.iinfo(dtype.type).min, np.iinfo(dtype.type).max
        expected = [0 if math.isnan(v) else int(min(max(v, low), high)) for v in map(float, x)]
        assert_same_bits(run(Cast(dtype), x), np.array(expected, dtype.type), x)


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("dtype", HALF_FLOATS)
@pytest.mark.parametrize("lanes", [1, 16])
def test_every_half_widens_exactly_and_comes_back(target, dtype, lanes):
    halves = all_halves(dtype)
    wide = run(Cast(Float32), halves, lanes=lanes, target=target)
    assert_same_bits(wide, halves.astype(np.float32), halves)
    assert_same_bits(run(Cast(dtype), wide, lanes=lanes, target=target), halves, wide)


def neighbours_and_ties(dtype):
    """Each finite half from 0 up, the next one, and the number midway between them."""
    finite = np.isfinite(all_halves(dtype)[: 1 << 15]).sum()
    below, above = all_halves(dtype)[:finite], all_halves(dtype)[1 : finite + 1]
    gaps = np.diff(below.astype(np.float64))
    return below, above, below.astype(np.float64) + np.append(gaps, gaps[-1]) / 2


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("source", [Float32, Float64])
@pytest.mark.parametrize("dtype", HALF_FLOATS)
def test_halves_are_rounded_once_around_every_tie(target, source, dtype):
    below, above, ties = neighbours_and_ties(dtype)
    ties = ties.astype(source.type)
    even = np.where(below.view(np.uint16) % 2, above, below)
    x = np.concatenate([np.nextafter(ties, 0), ties, np.nextafter(ties, np.inf)])
    expected = np.concatenate([below, even, above])
    assert_same_bits(run(Cast(dtype), x, target=target), expected, x)
    assert_same_bits(run(Cast(dtype), -x, target=target), -expected, x)


@pytest.mark.parametrize("source", [Int32, Int64, UInt64])
def test_integers_are_rounded_once_to_bfloat16(source):
    below, above, ties = neighbours_and_ties(BFloat16)
    kept = (ties > 512) & (ties < np.iinfo(source.type).max)
    ties = ties[kept].astype(source.type)
    x, expected = np.concatenate([ties - 1, ties + 1]), np.concatenate([below[kept], above[kept]])
    assert_same_bits(run(Cast(BFloat16), x), expected, x)
    if source is not UInt64:
        assert_same_bits(run(Cast(BFloat16), -x), -expected, x)


@pytest.mark.parametrize(("source", "dtype"), [(Float32, Int32), (UInt64, Float64), (Bool, UInt8)])
def test_bitcast_keeps_the_bits(source, dtype):
    x = samples(source)
    assert_same_bits(run(Bitcast(dtype), x), x.view(dtype.type), x)
