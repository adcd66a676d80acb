"""Division that rounds down, and its remainder, which has the sign of the divisor."""

import math
import operator

from typedtensor.backends.cpu.scalar.casts import cast
from typedtensor.backends.cpu.scalar.floats import format_of, has_fma
from typedtensor.backends.cpu.scalar.rare_lanes import mended
from typedtensor.backends.cpu.values import Value
from typedtensor.shapes.dtypes import Float32, Float64, Int32, Int64


def floor_divide(a: Value, b: Value) -> Value:
    return (_divide_floats if a.is_float else _divide_integers)(a, b)[0]


def remainder(a: Value, b: Value) -> Value:
    return (_divide_floats if a.is_float else _divide_integers)(a, b)[1]


def _divide_floats(a: Value, b: Value) -> tuple[Value, Value]:
    left = _left_over(a, b)
    quotient, floored_left = _floored((a - left) / b, left, b)
    # The quotient is an integer but for rounding errors.
    below = quotient.intrinsic("floor")
    whole = (quotient - below > 0.5).select(below + 1, below)
    return b.equals(0).select(a / b, whole.with_sign_of(a / b)), floored_left.with_sign_of(b)


def _left_over(a: Value, b: Value) -> Value:
    """Exactly `a` less a multiple of `b`, and smaller than `b`. It may have either sign."""
    if not has_fma(a):
        return a % b
    multiple = (a / b).intrinsic("trunc")
    is_rare = (abs(multiple) > 2.0 ** (format_of(a).precision - 4)) | abs(b).equals(math.inf)
    return mended((-multiple).multiply_add(b, a), is_rare, operator.mod, a, b)


def _divide_integers(a: Value, b: Value) -> tuple[Value, Value]:
    # The machine traps on a divisor of 0 and on `MIN // -1`. In both cases `a * b` is the answer.
    traps = b.equals(0) | b.equals(-1) if b.is_signed else b.equals(0)
    divisor = traps.select(1, b)
    truncated = _truncated_quotient(a, divisor)
    quotient, left = traps.select(a * b, truncated), a - truncated * divisor
    return _floored(quotient, left, b) if b.is_signed else (quotient, left)


def _truncated_quotient(a: Value, b: Value) -> Value:
    if a.dtype.bits == 64:
        return a // b
    # Only floats divide a vector at a time, and these are wide enough to be exact.
    floats, integers = (Float64, Int64) if a.dtype.bits == 32 else (Float32, Int32)
    ratio = cast(a, floats) / cast(b, floats)
    return cast(ratio.convert("fptosi", Int32 if a.is_signed else integers), a.dtype)


def _floored(quotient: Value, left: Value, divisor: Value) -> tuple[Value, Value]:
    """From a quotient and what it leaves over, of either sign."""
    overshot = left.differs(0) & ((left < 0) ^ (divisor < 0))
    return overshot.select(quotient - 1, quotient), overshot.select(left + divisor, left)
