"""`exp`, `expm1` and `tanh`. Each writes its argument as `n * ln(2) + r`, with a small `r`."""

from typedtensor.backends.cpu.scalar.coefficients import EXPM1
from typedtensor.backends.cpu.scalar.floats import LN2, Whole, format_of, pieces, polynomial
from typedtensor.backends.cpu.values import Value


def exp(x: Value) -> Value:
    x = clamp_for_exp(x)
    n = doublings_in(x)
    return n.scale(exp_of_small(_rest(x, n)))


def expm1(x: Value) -> Value:
    form = format_of(x)
    x = x.at_most(_overflow(x)).at_least(-_negligible(x))
    n = doublings_in(x)
    r = _rest(x, n)
    small = (r * r).multiply_add(polynomial(r, EXPM1[x.dtype]), r)
    # 2**n * exp(r) - 1 is 2**n * (expm1(r) + 1 - 2**-n), in which no step can overflow early.
    inverse = Whole.nearest(n.value.at_most(form.bias - 1), -1, form.bias).power_of_two()
    return n.scale(small + (1 - inverse)).with_sign_of(x)


def tanh(x: Value) -> Value:
    """With `2 * abs(x) = n * ln(2) + 2 * r`, it is `(exp(2r) - 2**-n) / (exp(2r) + 2**-n)`."""
    size = abs(x).at_most(_negligible(x) / 2)
    minus_n = Whole.nearest(size, float(-2 / LN2), format_of(x).bias)
    # One piece of ln(2) is enough, because the result depends less on `r` the larger `n` is.
    r = minus_n.value.multiply_add(float(LN2 / 2), size)
    doubled = [coefficient * 2 ** (k + 1) for k, coefficient in enumerate(EXPM1[x.dtype])]
    half_expm1 = (r * r).multiply_add(polynomial(r, doubled), r)
    power = minus_n.power_of_two()
    numerator = half_expm1 + power.multiply_add(-0.5, 0.5)
    return (numerator / (numerator + power)).with_sign_of(x)


def clamp_for_exp(x: Value) -> Value:
    """Limits `x` to just beyond where `exp` gives 0 or infinity."""
    form = format_of(x)
    return x.at_most(_overflow(x)).at_least(float(-(form.bias + form.precision) * LN2))


def doublings_in(x: Value) -> Whole:
    return Whole.nearest(x, float(1 / LN2), offset=2 * format_of(x).bias)


def ln2_pieces(x: Value) -> list[float]:
    """Two floats that add up to ln(2). The first times any exponent of `x`'s format is exact."""
    form = format_of(x)
    return pieces(LN2, form.precision - form.exponent_bits, form.precision)


def exp_of_small(r: Value) -> Value:
    return polynomial(r, (1, 1, *EXPM1[r.dtype]))


def _rest(x: Value, n: Whole) -> Value:
    high, low = ln2_pieces(x)
    return n.value.multiply_add(-low, n.value.multiply_add(-high, x))


def _overflow(x: Value) -> float:
    return float((format_of(x).bias + 2) * LN2)


def _negligible(x: Value) -> float:
    """From here on, `exp(-x)` is lost beside 1."""
    return float((format_of(x).precision + 3) * LN2)
