"""`x ** y` for floats, as `exp(y * log(x))` in extra precision, with the special cases of C."""

import math

from typedtensor.backends.cpu.scalar.coefficients import EXPM1
from typedtensor.backends.cpu.scalar.double_word import DoubleWord
from typedtensor.backends.cpu.scalar.exponential import clamp_for_exp, doublings_in, ln2_pieces
from typedtensor.backends.cpu.scalar.floats import polynomial
from typedtensor.backends.cpu.scalar.logarithm import precise_log
from typedtensor.backends.cpu.values import Value


def power(x: Value, y: Value) -> Value:
    size = (abs(x).equals(1) | y.equals(0)).select(1, _precise_exp(precise_log(abs(x)) * y))
    is_odd = _is_whole(y) & ~_is_whole(y * 0.5)
    is_complex = (x < 0) & (x > -math.inf) & ~_is_whole(y)
    return is_complex.select(math.nan, size.with_sign_of(is_odd.select(x, 1)))


def _precise_exp(x: DoubleWord) -> Value:
    """Within half an ulp before its last rounding, so that `3 ** 2` is 9 and not its neighbour."""
    clamped = clamp_for_exp(x.high)
    n = doublings_in(clamped)
    high, low = ln2_pieces(clamped)
    r_high = n.value.multiply_add(-high, clamped)
    r_low = n.value.multiply_add(-low, clamped.equals(x.high).select(x.low, 0))
    r = r_high + r_low
    leading = DoubleWord.sum(r.like(1), r_high)
    tail = (r * r).multiply_add(polynomial(r, EXPM1[r.dtype]), leading.low + r_low)
    return n.scale(leading.high + tail)


def _is_whole(x: Value) -> Value:
    return x.intrinsic("floor").equals(x)
