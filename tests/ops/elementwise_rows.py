"""The rows of the ops that work on each element alone."""

import numpy as np
import scipy.special

import typedtensor as tt
from tests.ops.cases import (
    BITS,
    EVERY,
    FLOATING,
    INEXACT,
    INTEGER,
    NUMERIC,
    ORDERED,
    REAL,
    Call,
    Row,
    family,
)


def unary(g):
    return Call(g.array(special=True))


def positive(g):
    return Call(g.array(positive=True, special=True))


def binary(g):
    x = g.array(special=True)
    y = g.operand(x.shape, special=True)
    return Call(*g.pick((x, y), (y, x)))


def division(g):
    x = g.array(special=True)
    y = g.operand(x.shape, special=True)
    return Call(x, _without_zeros(y) if issubclass(g.dtype, tt.Integer) else y)


def _without_zeros(y):
    return np.where(y == 0, np.ones_like(y), y) if isinstance(y, np.ndarray) else y or 1


def power(g):
    is_integer = issubclass(g.dtype, tt.Integer)
    x = g.array(positive=not is_integer)
    easy = (0, 1, 2, 3, 4, 5) if is_integer else (-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 1.5)
    return Call(x, g.choose(easy) if g.flag() else g.operand(x.shape, positive=is_integer))


def shift(g):
    x = g.array(special=True)
    return Call(x, g.operand(x.shape, positive=True))


def clip(g):
    x = g.array(special=True)
    return Call(x, *[g.pick(g.operand(x.shape), g.operand(x.shape), None) for _ in range(2)])


def where(g):
    x = g.array(special=True)
    y = g.operand(x.shape, special=True)
    return Call(g.mask(g.stretchable(x.shape)), *g.pick((x, y), (y, x)))


def near_pair(g):
    x = g.array(special=g.dtype in FLOATING)
    return Call(x, np.where(g.mask(x.shape), x, g.array(x.shape)), equal_nan=g.flag())


def equal_pair(g):
    x = g.array(special=True)
    return Call(x, g.pick(x, g.array(x.shape), g.array()), equal_nan=g.flag())


def astype(g):
    targets = FLOATING[2:] if g.smooth else EVERY if g.dtype not in family(tt.Complex) else NUMERIC
    target = g.choose(targets[-1:] if g.smooth else targets)
    return Call(g.array(positive=issubclass(target, tt.UnsignedInteger)), target)


def bitcast(g):
    same_width = [dtype for dtype in INTEGER if dtype.bits == g.dtype.bits]
    return Call(g.array(special=True), g.choose(same_width))


def _astype(x, dtype):
    keeps_imag = issubclass(dtype, tt.Complex) or not np.iscomplexobj(x)
    return (x if keeps_imag else x.real).astype(dtype.type)


def _complex(real, imag):
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def _clip(x, low, high):
    return x if low is None and high is None else np.clip(x, low, high)


def _named_as_in_numpy(names, make, dtypes, **options):
    return [Row(name, make, getattr(np, name), dtypes, **options) for name in names.split()]


ROWS = [
    *_named_as_in_numpy("add subtract", binary, NUMERIC),
    Row("multiply", binary, np.multiply, NUMERIC, ulps=2),
    Row("divide", division, np.divide, INEXACT, ulps=4),
    Row("floor_divide", division, np.floor_divide, REAL, differentiable=False),
    Row("remainder", division, np.remainder, REAL),
    Row("pow", power, np.power, NUMERIC, ulps=6),
    *_named_as_in_numpy("negative positive conj real imag", unary, NUMERIC),
    *_named_as_in_numpy("abs sign square", unary, NUMERIC, ulps=2),
    *_named_as_in_numpy("maximum minimum", binary, ORDERED),
    *_named_as_in_numpy("floor ceil round", unary, REAL),
    Row("clip", clip, _clip, REAL),
    Row("where", where, np.where),
    *_named_as_in_numpy("reciprocal exp expm1 sin cos tan tanh", unary, INEXACT, ulps=4),
    *_named_as_in_numpy("sqrt log log1p", positive, INEXACT, ulps=4),
    Row("rsqrt", positive, lambda x: 1 / np.sqrt(x), INEXACT, ulps=4),
    Row("atan", unary, np.atan, FLOATING, ulps=4),
    Row("atan2", binary, np.atan2, FLOATING, ulps=4),
    Row("special.erf", unary, scipy.special.erf, FLOATING, ulps=4),
    # SciPy's own erfc is a few ulp out.
    Row("special.erfc", unary, scipy.special.erfc, FLOATING, ulps=4, cancels=True),
    *_named_as_in_numpy("equal not_equal", binary, EVERY, differentiable=False),
    *_named_as_in_numpy(
        "less less_equal greater greater_equal", binary, REAL, differentiable=False
    ),
    *_named_as_in_numpy("isnan isinf isfinite", unary, NUMERIC, differentiable=False),
    Row("isclose", near_pair, np.isclose, NUMERIC, differentiable=False),
    Row("array_equal", equal_pair, np.array_equal, differentiable=False),
    *_named_as_in_numpy(
        "logical_and logical_or logical_xor", binary, (tt.Bool,), differentiable=False
    ),
    Row("logical_not", unary, np.logical_not, (tt.Bool,), differentiable=False),
    *_named_as_in_numpy("bitwise_and bitwise_or bitwise_xor", binary, BITS, differentiable=False),
    Row("bitwise_invert", unary, np.invert, BITS, differentiable=False),
    *_named_as_in_numpy(
        "bitwise_left_shift bitwise_right_shift", shift, INTEGER, differentiable=False
    ),
    Row("astype", astype, _astype, widens=False),
    Row(
        "bitcast",
        bitcast,
        lambda x, dtype: x.view(dtype.type),
        REAL,
        differentiable=False,
        widens=False,
    ),
    Row("stop_gradient", unary, np.asarray, differentiable=False),
    Row(
        "complex",
        lambda g: Call(x := g.array(special=True), g.operand(x.shape)),
        _complex,
        (tt.Float32, tt.Float64),
        differentiable=False,
    ),
]
