"""`erf` and `erfc`, each with one formula for all arguments, so that no lane waits for another."""

from typedtensor.backends.cpu.scalar.coefficients import ERF, ERFC, ERFC_DENOMINATOR
from typedtensor.backends.cpu.scalar.double_word import DoubleWord
from typedtensor.backends.cpu.scalar.exponential import doublings_in, exp_of_small, ln2_pieces
from typedtensor.backends.cpu.scalar.floats import polynomial
from typedtensor.backends.cpu.values import Value
from typedtensor.shapes.dtypes import DType, Float32, Float64

_ERF_IS_ONE: dict[type[DType], float] = {Float32: 4, Float64: 6}
_ERFC_IS_ZERO: dict[type[DType], float] = {Float32: 10.1, Float64: 27.3}


def erf(x: Value) -> Value:
    """The eighth root of `erfc` is flat enough for a short polynomial, which is squared thrice.

    What is carried along is `k * (1 - erfc(x) ** (1 / k))` for k = 8, 4, 2, 1. It starts out like
    `erf` itself, so nothing cancels near 0.
    """
    size = abs(x).at_most(_ERF_IS_ONE[x.dtype])
    carried = size.multiply_add(polynomial(size, ERF[x.dtype]), size)
    for k in (8, 4, 2):
        carried = (carried * (-0.5 / k)).multiply_add(carried, carried)
    return carried.with_sign_of(x)


def erfc(x: Value) -> Value:
    """`exp(-x * x) / (1 + slope * x)`, where the slope only rises from 1.13 to 1.77."""
    size = abs(x).at_most(_ERFC_IS_ZERO[x.dtype])
    excess = polynomial(size, ERFC[x.dtype]) / polynomial(size, ERFC_DENOMINATOR[x.dtype])
    divisor = size.multiply_add(excess + 1.5, 1)

    # `exp` would magnify the rounding error of a plain square by the square itself.
    exponent = DoubleWord.product(-size, size)
    n = doublings_in(exponent.high)
    high, low = ln2_pieces(x)
    r = n.value.multiply_add(-high, exponent.high) + n.value.multiply_add(-low, exponent.low)
    upper_tail = n.scale(exp_of_small(r) / divisor)
    return (x < 0).select(2 - upper_tail, upper_tail)
