"""`sin`, `cos` and `atan2`."""

import math

from typedtensor.backends.cpu.scalar.coefficients import ATAN, COS, SIN
from typedtensor.backends.cpu.scalar.floats import (
    PI,
    Whole,
    as_bits,
    format_of,
    has_fma,
    pieces,
    polynomial,
)
from typedtensor.backends.cpu.scalar.rare_lanes import mended
from typedtensor.backends.cpu.values import Value


def sin(x: Value) -> Value:
    sign = as_bits(x) & 1 << format_of(x).sign_bit
    usual = (as_bits(_shifted_sine(abs(x), quarter_turns=0)) ^ sign).bitcast(x.dtype)
    return _mended_where_huge(usual, "sin", x)


def cos(x: Value) -> Value:
    return _mended_where_huge(_shifted_sine(abs(x), quarter_turns=1), "cos", x)


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    ratio = is_steep.select(run, rise) / is_steep.select(rise, run)
    # Two zeros or two infinities have an angle, though no ratio.
    ratio = rise.equals(run).select(rise.equals(0).select(rise, 1), ratio)
    square = ratio * ratio
    angle = (square * polynomial(square, ATAN[x.dtype])).multiply_add(ratio, ratio)
    angle = is_steep.select(math.pi / 2 - angle, angle)
    return (x.like(1).with_sign_of(x) < 0).select(math.pi - angle, angle).with_sign_of(y)


def _shifted_sine(x: Value, quarter_turns: int) -> Value:
    form = format_of(x)
    n = Whole.nearest(x, float(2 / PI), quarter_turns)
    # Cody and Waite's reduction. Without a fused multiply-add, each product has to be exact.
    short = form.precision - _reducible_bits(x)
    widths = [form.precision] * 2 if has_fma(x) else [short] * 3
    r = x
    for piece in pieces(PI / 2, *widths, form.precision):
        r = n.value.multiply_add(-piece, r)

    square = r * r
    sine = (square * polynomial(square, SIN[x.dtype])).multiply_add(r, r)
    cosine = polynomial(square, (1, *COS[x.dtype]))
    quadrant = n.low_bits(quarter_turns)
    sign = (quadrant & 2) << form.sign_bit - 1
    return (as_bits((quadrant & 1).differs(0).select(cosine, sine)) ^ sign).bitcast(x.dtype)


def _reducible_bits(x: Value) -> int:
    """Below 2 to this power, the pieces of pi leave an accurate remainder."""
    precision = format_of(x).precision
    return precision - 7 if has_fma(x) else min(precision // 2, 20)


def _mended_where_huge(usual: Value, name: str, x: Value) -> Value:
    """Leaves the lanes that are too large to reduce to the C library."""
    return mended(usual, abs(x) > 2.0 ** _reducible_bits(x), lambda x: x.intrinsic(name), x)
