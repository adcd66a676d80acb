"""The elementwise primitives of complex numbers, in terms of real ones.

No intermediate value overflows or underflows unless the result does. Branch cuts are NumPy's, and
the sign of a zero imaginary part picks the side.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from typedtensor.compiler.terms import Term
from typedtensor.ir import elementwise as ew
from typedtensor.ir.graph import Primitive
from typedtensor.shapes.dtypes import Float32, Int32, Int64


class Parts(NamedTuple):
    real: Term
    imag: Term

    def scaled(self, factor: Term) -> "Parts":
        return Parts(self.real * factor, self.imag * factor)

    def like(self, real: float, imag: float) -> "Parts":
        return Parts(self.real.like(real), self.real.like(imag))

    @property
    def is_zero(self) -> Term:
        return self.real.equals(0) & self.imag.equals(0)


def select(condition: Term, if_true: Parts, if_false: Parts) -> Parts:
    return Parts(*map(condition.select, if_true, if_false))


def equal(z: Parts, w: Parts) -> Term:
    return z.real.equals(w.real) & z.imag.equals(w.imag)


def multiply(z: Parts, w: Parts, times: Callable[[Term, Term], Term] = Term.__mul__) -> Parts:
    (a, b), (c, d) = z, w
    return Parts(times(a, c) - times(b, d), times(a, d) + times(b, c))


def divide(z: Parts, w: Parts) -> Parts:
    """By Smith's method, which squares nothing."""
    z_scale, w_scale = _scale_into_range(z, 0.6, 0.4), _scale_into_range(w, 0.6, 0.4)
    (a, b), (c, d) = z.scaled(z_scale), w.scaled(w_scale)
    # Turning both by a right angle makes the divisor's real part the larger one.
    is_steep = abs(c) < abs(d)
    a, b = select(is_steep, Parts(b, -a), Parts(a, b))
    c, d = select(is_steep, Parts(d, -c), Parts(c, d))
    ratio = d.equals(0).select(d, d / c)
    divisor = c + d * ratio
    quotient = Parts((a + b * ratio) / divisor, (b - a * ratio) / divisor)
    # The ratio of the scales may itself be out of range.
    rescaled = Parts(*[part * w_scale / z_scale for part in quotient])
    return select(z_scale.equals(w_scale), quotient, rescaled)


def absolute(z: Parts) -> Term:
    scale = _scale_for_squaring(z)
    length = _squared_length(z.scaled(scale)).apply(ew.SQRT) / scale
    return (abs(z.real).equals(math.inf) | abs(z.imag).equals(math.inf)).select(math.inf, length)


def sign(z: Parts) -> Parts:
    is_infinite = [abs(part).equals(math.inf) for part in z]
    axis = Parts(*[far.select(x.apply(ew.SIGN), 0) for far, x in zip(is_infinite, z, strict=True)])
    moderate = select(is_infinite[0] | is_infinite[1], axis, z.scaled(_scale_for_squaring(z)))
    length = _squared_length(moderate).apply(ew.SQRT)
    return select(z.is_zero, z.like(0, 0), Parts(*[part / length for part in moderate]))


def sqrt(z: Parts) -> Parts:
    scale = _scale_for_squaring(z)
    moderate = z.scaled(scale)
    mean = (abs(moderate.real) + _squared_length(moderate).apply(ew.SQRT)) * 0.5
    larger = mean.apply(ew.SQRT) / scale.apply(ew.SQRT)
    smaller = z.is_zero.select(0, abs(z.imag) / (larger * 2))
    real, imag = select(z.real < 0, Parts(smaller, larger), Parts(larger, smaller))
    is_vertical = abs(z.imag).equals(math.inf)
    return select(is_vertical, Parts(abs(z.imag), z.imag), Parts(real, _times_sign(imag, z.imag)))


def exp(z: Parts) -> Parts:
    return Parts(*[_times_exp(z.imag.apply(turn), z.real) for turn in (ew.COS, ew.SIN)])


def expm1(z: Parts) -> Parts:
    whole, half_sine = exp(z), (z.imag * 0.5).apply(ew.SIN)
    near = z.real.apply(ew.EXPM1) * z.imag.apply(ew.COS) - half_sine * half_sine * 2
    return Parts((z.real < 1).select(near, whole.real - 1), whole.imag)


def log(z: Parts) -> Parts:
    scale = _scale_for_squaring(z)
    square = _squared_length(z.scaled(scale))
    far = square.apply(ew.LOG) * 0.5 - scale.apply(ew.LOG)
    larger, smaller = (abs(z.real).apply(op, abs(z.imag)) for op in (ew.MAXIMUM, ew.MINIMUM))
    near = ((larger - 1) * (larger + 1) + smaller * smaller).apply(ew.LOG1P) * 0.5
    real = ((larger > 0.5) & (larger < 2)).select(near, far)
    return Parts(real, z.imag.apply(ew.ATAN2, z.real))


def log1p(z: Parts) -> Parts:
    a, b = z
    far = log(Parts(a + 1, b))
    near = (a * (a + 2) + b * b).apply(ew.LOG1P) * 0.5
    return Parts((_squared_length(z) < 0.25).select(near, far.real), far.imag)


def power(z: Parts, w: Parts) -> Parts:
    of_zero = select(w.real > 0, z.like(0, 0), z.like(math.nan, math.nan))
    return select(w.is_zero, z.like(1, 0), select(z.is_zero, of_zero, exp(multiply(w, log(z)))))


def sin(z: Parts) -> Parts:
    return _times_cosh_and_sinh(z.real.apply(ew.SIN), z.real.apply(ew.COS), z.imag)


def cos(z: Parts) -> Parts:
    return _times_cosh_and_sinh(z.real.apply(ew.COS), -z.real.apply(ew.SIN), z.imag)


def tanh(z: Parts) -> Parts:
    slope, sine, cosine = z.real.apply(ew.TANH), z.imag.apply(ew.SIN), z.imag.apply(ew.COS)
    decay = (abs(z.real) * -2).apply(ew.EXP)
    squared_sech = decay * 4 / ((decay + 1) * (decay + 1))
    divisor = _squared_length(Parts(cosine, slope * sine))
    return Parts(slope / divisor, sine * cosine * squared_sech / divisor)


def _times_cosh_and_sinh(first: Term, second: Term, x: Term) -> Parts:
    """`first * cosh(x)` and `second * sinh(x)`."""
    half = (abs(x) * -2).apply(ew.EXPM1) * 0.5
    factors = first * (half + 1), second * _times_sign(abs(half), x)
    return Parts(*[_times_exp(factor, abs(x)) for factor in factors])


def _times_exp(factor: Term, x: Term) -> Term:
    is_large = x > _largest_exponent(x) / 2
    first = is_large.select(x * 0.5, x).apply(ew.EXP)
    return factor.equals(0).select(factor, factor * first * is_large.select(first, 1))


def _times_sign(x: Term, other: Term) -> Term:
    bits = other.apply(ew.Bitcast(Int32 if other.node.dtype is Float32 else Int64))
    return (bits < 0).select(-x, x)


def _squared_length(z: Parts) -> Term:
    return z.real * z.real + z.imag * z.imag


def _scale_for_squaring(z: Parts) -> Term:
    return _scale_into_range(z, 0.3, 0.7)


def _scale_into_range(z: Parts, limit: float, shift: float) -> Term:
    """1, or a power of 4 that takes `z` towards 1 if its exponent is beyond `limit`.

    Both `limit` and `shift` are fractions of the largest exponent.
    """
    largest = _largest_exponent(z.real)
    bound, factor = 2.0 ** round(limit * largest), 4.0 ** round(shift * largest / 2)
    size = abs(z.real).apply(ew.MAXIMUM, abs(z.imag))
    return (size > bound).select(1 / factor, (size < 1 / bound).select(factor, size.like(1)))


def _largest_exponent(x: Term) -> int:
    return int(np.finfo(x.node.dtype.type).maxexp)


FORMULAS: dict[Primitive, Callable[..., Parts | Term]] = {
    ew.MULTIPLY: multiply,
    ew.DIVIDE: divide,
    ew.POWER: power,
    ew.ABS: absolute,
    ew.SIGN: sign,
    ew.SQRT: sqrt,
    ew.EXP: exp,
    ew.EXPM1: expm1,
    ew.LOG: log,
    ew.LOG1P: log1p,
    ew.SIN: sin,
    ew.COS: cos,
    ew.TANH: tanh,
    ew.EQUAL: equal,
    ew.NOT_EQUAL: lambda z, w: ~equal(z, w),
    ew.REAL: lambda z: z.real,
    ew.IMAG: lambda z: z.imag,
    ew.COMPLEX: Parts,
}
"""The primitives that do not act on each part alone."""
