"""Logarithms. That of a mantissa `m` is `2 * atanh(s)`, where `s = (m - 1) / (m + 1)` is small."""

from fractions import Fraction

from typedtensor.backends.cpu.scalar.coefficients import LOG, LOG_TAIL
from typedtensor.backends.cpu.scalar.double_word import DoubleWord
from typedtensor.backends.cpu.scalar.exponential import ln2_pieces
from typedtensor.backends.cpu.scalar.floats import (
    LN2,
    format_of,
    mantissa_and_exponent,
    pieces,
    polynomial,
)
from typedtensor.backends.cpu.values import Value


def log(x: Value) -> Value:
    mantissa, exponent = mantissa_and_exponent(x)
    excess = mantissa - 1
    s = excess / (mantissa + 1)
    square = s * s
    # 2 * s is written as `excess - s * excess`, so that the leading term is exact.
    correction = square.multiply_add(polynomial(square, LOG[x.dtype]), -excess)
    return exponent.multiply_add(float(LN2), s.multiply_add(correction, excess))


def log1p(x: Value) -> Value:
    total = x + 1
    lost = (x - (total - 1)) / total
    # `lost` is NaN where the logarithm is infinite.
    return (log(total) + lost.equals(lost).select(lost, 0)).with_sign_of(x)


def precise_log(x: Value) -> DoubleWord:
    """With about as many extra bits as an exponent has. `low` is NaN if `high` is not finite."""
    mantissa, exponent = mantissa_and_exponent(x)
    excess, divisor = mantissa - 1, DoubleWord.sum(x.like(1), mantissa)
    s = excess / divisor.high
    back = divisor * s
    # What the division left over, times the slope of the logarithm in it.
    leading = DoubleWord(s + s, (excess - back.high - back.low) / (s + 1))

    square = DoubleWord.product(s, s)
    precision = format_of(x).precision
    high, low = pieces(Fraction(2, 3), precision, precision)
    tail = square.high.multiply_add(polynomial(square.high, LOG_TAIL[x.dtype]), low)
    of_mantissa = leading.plus_smaller(square * s * DoubleWord.sum(x.like(high), tail))

    high, low = ln2_pieces(x)
    total = DoubleWord(exponent * high, exponent * low).plus_smaller(of_mantissa)
    is_finite = total.low.equals(total.low)
    return DoubleWord.sum(total.high, is_finite.select(total.low, 0))
