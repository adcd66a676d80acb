"""What each elementwise primitive computes, on scalars or on vectors.

No rule traps or gives poison, whatever its operands, and none depends on the number of lanes.
"""

import operator
from collections.abc import Callable

from typedtensor.backends.cpu.scalar import (
    division,
    error_function,
    exponential,
    integers,
    logarithm,
    power,
    threefry,
    trigonometric,
)
from typedtensor.backends.cpu.scalar.casts import bitcast, cast as cast
from typedtensor.backends.cpu.values import Value, matched
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Bitcast, Cast, Elementwise
from typedtensor.shapes.dtypes import Bool


def apply(op: Elementwise, *operands: Value) -> Value:
    if isinstance(op, Cast):
        return cast(operands[0], op.dtype)
    if isinstance(op, Bitcast):
        return bitcast(operands[0], op.dtype)
    if op is ew.RANDOM_BITS:
        # Unmatched, so that a key which all lanes share is expanded once.
        return threefry.random_bits(*operands)
    return _RULES[op](*matched(*operands))


def _add(a: Value, b: Value) -> Value:
    return a | b if a.dtype is Bool else a + b


def _power(base: Value, exponent: Value) -> Value:
    return (power.power if base.is_float else integers.power)(base, exponent)


def _sign(x: Value) -> Value:
    if x.is_float:
        return x.equals(0).select(0, (abs(x) > 0).select(x.like(1).with_sign_of(x), x))
    return x.at_most(1).at_least(-1) if x.is_signed else x.at_most(1)


def _extreme(bounded: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def rule(a: Value, b: Value) -> Value:
        x, limit = (b, a) if a.is_constant else (a, b)
        winner = bounded(x, limit)
        # The test of a constant limit folds away, which leaves one instruction.
        return limit.differs(limit).select(limit, winner) if x.is_float else winner

    return rule


def _rounding(intrinsic: str) -> Callable[[Value], Value]:
    return lambda x: x.intrinsic(intrinsic) if x.is_float else x


_RULES: dict[Elementwise, Callable[..., Value]] = {
    ew.ADD: _add,
    ew.SUBTRACT: operator.sub,
    ew.MULTIPLY: operator.mul,
    ew.MULTIPLY_ADD: Value.multiply_add,
    ew.DIVIDE: operator.truediv,
    ew.FLOOR_DIVIDE: division.floor_divide,
    ew.REMAINDER: division.remainder,
    ew.POWER: _power,
    ew.NEGATIVE: operator.neg,
    ew.ABS: abs,
    ew.SIGN: _sign,
    ew.MAXIMUM: _extreme(Value.at_least),
    ew.MINIMUM: _extreme(Value.at_most),
    ew.FLOOR: _rounding("floor"),
    ew.CEIL: _rounding("ceil"),
    ew.ROUND: _rounding("rint"),
    ew.SQRT: lambda x: x.intrinsic("sqrt"),
    ew.EXP: exponential.exp,
    ew.EXPM1: exponential.expm1,
    ew.LOG: logarithm.log,
    ew.LOG1P: logarithm.log1p,
    ew.SIN: trigonometric.sin,
    ew.COS: trigonometric.cos,
    ew.ATAN2: trigonometric.atan2,
    ew.TANH: exponential.tanh,
    ew.ERF: error_function.erf,
    ew.ERFC: error_function.erfc,
    ew.EQUAL: Value.equals,
    ew.NOT_EQUAL: Value.differs,
    ew.LESS: operator.lt,
    ew.LESS_EQUAL: operator.le,
    ew.SELECT: Value.select,
    ew.AND: operator.and_,
    ew.OR: operator.or_,
    ew.XOR: operator.xor,
    ew.NOT: operator.invert,
    ew.SHIFT_LEFT: integers.shift_left,
    ew.SHIFT_RIGHT: integers.shift_right,
    ew.REAL: lambda x: x,
    ew.IMAG: lambda x: x.like(0).splat(x.lanes),
    ew.STOP_GRADIENT: lambda x: x,
}
