"""The elementwise primitives of complex numbers, in terms of real ones.

No intermediate value overflows or underflows unless the result does. Branch cuts are NumPy's, and
the sign of a zero imaginary part picks the side.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from typedtensor.ir import elementwise as ew
from typedtensor.ir.graph import Primitive
from typedtensor.ir.terms import Term, apply, select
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


def choose(condition: Term, if_true: Parts, if_false: Parts) -> Parts:
    return Parts(*map(partial(select, condition), if_true, if_false))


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
    a, b = choose(is_steep, Parts(b, -a), Parts(a, b))
    c, d = choose(is_steep, Parts(d, -c), Parts(c, d))
    ratio = select(d.equals(0), d, d / c)
    divisor = c + d * ratio
    quotient = Parts((a + b * ratio) / divisor, (b - a * ratio) / divisor)
    # The ratio of the scales may itself be out of range.
    rescaled = Parts(*[part * w_scale / z_scale for part in quotient])
    return choose(z_scale.equals(w_scale), quotient, rescaled)


def absolute(z: Parts) -> Term:
    scale = _scale_for_squaring(z)
    length = apply(ew.SQRT, _squared_length(z.scaled(scale))) / scale
    return select(abs(z.real).equals(math.inf) | abs(z.imag).equals(math.inf), math.inf, length)


def sign(z: Parts) -> Parts:
    is_infinite = [abs(part).equals(math.inf) for part in z]
    axis = Parts(*map(select, is_infinite, [apply(ew.SIGN, part) for part in z], (0, 0)))
    moderate = choose(is_infinite[0] | is_infinite[1], axis, z.scaled(_scale_for_squaring(z)))
    length = apply(ew.SQRT, _squared_length(moderate))
    return choose(z.is_zero, z.like(0, 0), Parts(*[part / length for part in moderate]))


def sqrt(z: Parts) -> Parts:
    scale = _scale_for_squaring(z)
    moderate = z.scaled(scale)
    mean = (abs(moderate.real) + apply(ew.SQRT, _squared_length(moderate))) * 0.5
    larger = apply(ew.SQRT, mean) / apply(ew.SQRT, scale)
    smaller = select(z.is_zero, 0, abs(z.imag) / (larger * 2))
    real, imag = choose(z.real < 0, Parts(smaller, larger), Parts(larger, smaller))
    is_vertical = abs(z.imag).equals(math.inf)
    return choose(is_vertical, Parts(abs(z.imag), z.imag), Parts(real, _times_sign(imag, z.imag)))


def exp(z: Parts) -> Parts:
    return Parts(*[_times_exp(apply(turn, z.imag), z.real) for turn in (ew.COS, ew.SIN)])


def expm1(z: Parts) -> Parts:
    whole, half_sine = exp(z), apply(ew.SIN, z.imag * 0.5)
    near = apply(ew.EXPM1, z.real) * apply(ew.COS, z.imag) - half_sine * half_sine * 2
    return Parts(select(z.real < 1, near, whole.real - 1), whole.imag)


def log(z: Parts) -> Parts:
    scale = _scale_for_squaring(z)
    square = _squared_length(z.scaled(scale))
    far = apply(ew.LOG, square) * 0.5 - apply(ew.LOG, scale)
    larger, smaller = (apply(op, abs(z.real), abs(z.imag)) for op in (ew.MAXIMUM, ew.MINIMUM))
    near = apply(ew.LOG1P, (larger - 1) * (larger + 1) + smaller * smaller) * 0.5
    real = select((larger > 0.5) & (larger < 2), near, far)
    return Parts(real, apply(ew.ATAN2, z.imag, z.real))


def log1p(z: Parts) -> Parts:
    a, b = z
    far = log(Parts(a + 1, b))
    near = apply(ew.LOG1P, a * (a + 2) + b * b) * 0.5
    return Parts(select(_squared_length(z) < 0.25, near, far.real), far.imag)


def power(z: Parts, w: Parts) -> Parts:
    of_zero = choose(w.real > 0, z.like(0, 0), z.like(math.nan, math.nan))
    return choose(w.is_zero, z.like(1, 0), choose(z.is_zero, of_zero, exp(multiply(w, log(z)))))


def sin(z: Parts) -> Parts:
    return _times_cosh_and_sinh(apply(ew.SIN, z.real), apply(ew.COS, z.real), z.imag)


def cos(z: Parts) -> Parts:
    return _times_cosh_and_sinh(apply(ew.COS, z.real), -apply(ew.SIN, z.real), z.imag)


def tanh(z: Parts) -> Parts:
    slope, sine, cosine = apply(ew.TANH, z.real), apply(ew.SIN, z.imag), apply(ew.COS, z.imag)
    decay = apply(ew.EXP, abs(z.real) * -2)
    squared_sech = decay * 4 / ((decay + 1) * (decay + 1))
    divisor = _squared_length(Parts(cosine, slope * sine))
    return Parts(slope / divisor, sine * cosine * squared_sech / divisor)


def _times_cosh_and_sinh(first: Term, second: Term, x: Term) -> Parts:
    """`first * cosh(x)` and `second * sinh(x)`."""
    half = apply(ew.EXPM1, abs(x) * -2) * 0.5
    factors = first * (half + 1), second * _times_sign(abs(half), x)
    return Parts(*[_times_exp(factor, abs(x)) for factor in factors])


def _times_exp(factor: Term, x: Term) -> Term:
    is_large = x > _largest_exponent(x) / 2
    first = apply(ew.EXP, select(is_large, x * 0.5, x))
    return select(factor.equals(0), factor, factor * first * select(is_large, first, 1))


def _times_sign(x: Term, other: Term) -> Term:
    bits = apply(ew.Bitcast(Int32 if other.dtype is Float32 else Int64), other)
    return select(bits < 0, -x, x)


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
    size = apply(ew.MAXIMUM, abs(z.real), abs(z.imag))
    return select(size > bound, 1 / factor, select(size < 1 / bound, factor, size.like(1)))


def _largest_exponent(x: Term) -> int:
    return int(np.finfo(x.dtype.type).maxexp)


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
