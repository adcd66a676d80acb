"""What each elementwise primitive computes, on scalars or on vectors."""

import operator
from collections.abc import Callable

from typedtensor.backends.cpu.values import Value, matched
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Bitcast, Cast, Elementwise
from typedtensor.shapes.dtypes import Bool, DType, Floating, SignedInteger


def apply(op: Elementwise, *operands: Value) -> Value:
    if isinstance(op, Cast):
        return cast(operands[0], op.dtype)
    if isinstance(op, Bitcast):
        return operands[0].bitcast(op.dtype)
    return _RULES[op](*matched(*operands))


def cast(x: Value, dtype: type[DType]) -> Value:
    if dtype is Bool:
        return x.differs(0)
    if x.is_float and issubclass(dtype, Floating):
        return x.convert("fpext" if dtype.bits > x.dtype.bits else "fptrunc", dtype)
    if x.is_float:
        return x.convert("fptosi" if issubclass(dtype, SignedInteger) else "fptoui", dtype)
    if issubclass(dtype, Floating):
        return x.convert("sitofp" if x.is_signed else "uitofp", dtype)
    if dtype.bits < x.dtype.bits:
        return x.convert("trunc", dtype)
    return x.convert("sext" if x.is_signed else "zext", dtype)


def _extreme(beats: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    def rule(a: Value, b: Value) -> Value:
        if b.is_constant:
            a, b = b, a
        # One instruction on x86, which keeps a NaN in `b`.
        winner = beats(a, b).select(a, b)
        return a.differs(a).select(a, winner) if a.is_float else winner

    return rule


_RULES: dict[Elementwise, Callable[..., Value]] = {
    ew.ADD: operator.add,
    ew.SUBTRACT: operator.sub,
    ew.MULTIPLY: operator.mul,
    ew.MULTIPLY_ADD: Value.multiply_add,
    ew.DIVIDE: operator.truediv,
    ew.NEGATIVE: operator.neg,
    ew.MAXIMUM: _extreme(operator.gt),
    ew.MINIMUM: _extreme(operator.lt),
    ew.SQRT: lambda x: x.intrinsic("sqrt"),
    ew.EXP: lambda x: x.intrinsic("exp"),
    ew.LOG: lambda x: x.intrinsic("log"),
    ew.EQUAL: Value.equals,
    ew.NOT_EQUAL: Value.differs,
    ew.LESS: operator.lt,
    ew.LESS_EQUAL: operator.le,
    ew.SELECT: Value.select,
    ew.AND: operator.and_,
    ew.OR: operator.or_,
    ew.XOR: operator.xor,
    ew.NOT: operator.invert,
}
