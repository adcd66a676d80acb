"""The layout of a float, and the ways of taking one apart that the elementary functions share."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from typedtensor.backends.cpu.scalar import avx512
from typedtensor.backends.cpu.values import Value
from typedtensor.shapes.dtypes import DType, Float32, Float64, UInt32, UInt64

LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")
PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494")


class Format(NamedTuple):
    """An IEEE 754 binary format."""

    unsigned: type[DType]
    exponent_bits: int
    fraction_bits: int

    @property
    def precision(self) -> int:
        return self.fraction_bits + 1

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def sign_bit(self) -> int:
        return self.exponent_bits + self.fraction_bits


_FORMATS: dict[type[DType], Format] = {
    Float32: Format(UInt32, exponent_bits=8, fraction_bits=23),
    Float64: Format(UInt64, exponent_bits=11, fraction_bits=52),
}


def format_of(x: Value) -> Format:
    return _FORMATS[x.dtype]


def as_bits(x: Value) -> Value:
    return x.bitcast(format_of(x).unsigned)


def has_fma(x: Value) -> bool:
    """Whether `multiply_add` is known to round once. Otherwise it may round once or twice."""
    return "fma" in x.code.features


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The coefficients start with the constant term."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.multiply_add(x, coefficient)
    return total


def pieces(constant: Fraction, *widths: int) -> list[float]:
    """Floats that add up to nearly `constant`, with at most these numbers of significant bits."""
    found = []
    for width in widths:
        unit = Fraction(2) ** (math.frexp(constant)[1] - width)
        found.append(round(constant / unit) * unit)
        constant -= found[-1]
    return [float(piece) for piece in found]


class Whole(NamedTuple):
    """A small integer, both as a float and in the low bits of an unsigned integer."""

    value: Value
    offset_bits: Value
    offset: int

    @staticmethod
    def nearest(x: Value, factor: float, offset: int = 0) -> "Whole":
        """`x * factor`, rounded. Asking later for `low_bits(offset)` costs no instruction."""
        # Floats of this size are 1 apart, so the addition rounds, into the last bits.
        shift = (3 << format_of(x).fraction_bits - 1) + offset
        shifted = x.multiply_add(factor, shift)
        return Whole(shifted - shift, as_bits(shifted), offset)

    def low_bits(self, offset: int = 0) -> Value:
        """Ends in the bits of the integer plus `offset`."""
        return self.offset_bits + (offset - self.offset)

    def power_of_two(self) -> Value:
        """It must be a normal float."""
        return self._with_exponent_field(self.low_bits(format_of(self.value).bias))

    def scale(self, x: Value) -> Value:
        """`x` times the power of two, rounded once. That power itself may be out of range."""
        if avx512.is_available(x):
            return avx512.scale(x, self.value)
        both = self.low_bits(2 * format_of(x).bias)
        first = both >> 1
        return x * self._with_exponent_field(first) * self._with_exponent_field(both - first)

    def _with_exponent_field(self, field: Value) -> Value:
        return (field << format_of(self.value).fraction_bits).bitcast(self.value.dtype)


def mantissa_and_exponent(x: Value) -> tuple[Value, Value]:
    """`m` from 0.75 up to 1.5 and a whole float `e`, for which `x` is `m * 2**e`.

    Where the logarithm of `x` is not finite, `e + log(m)` still equals it.
    """
    if avx512.is_available(x):
        mantissa = avx512.mantissa(x)
        return mantissa, avx512.exponent(x) - avx512.exponent(mantissa)
    form = format_of(x)
    is_subnormal = x < 2.0 ** (1 - form.bias)
    bits = as_bits(is_subnormal.select(x * 2.0**form.precision, x))
    # This carries into the exponent from a mantissa of 1.5 on.
    half = 1 << form.fraction_bits - 1
    carried = bits + half
    mantissa = ((carried & 2 * half - 1) + as_bits(x.like(0.75))).bitcast(x.dtype)

    shift = 2.0**form.fraction_bits
    shifted = (carried >> form.fraction_bits | as_bits(x.like(shift))).bitcast(x.dtype)
    zero = is_subnormal.select(x.like(shift + form.bias + form.precision), shift + form.bias)
    extreme = x.equals(0).select(-math.inf, (x < 0).select(math.nan, x))
    return mantissa, ((x > 0) & (x < math.inf)).select(shifted - zero, extreme)
