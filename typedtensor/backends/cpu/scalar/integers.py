"""Shifts and powers of integers, defined for every operand."""

from typedtensor.backends.cpu.function import Function
from typedtensor.backends.cpu.scalar.casts import cast
from typedtensor.backends.cpu.values import Value
from typedtensor.shapes.dtypes import DType, Int64, UInt8, UInt16, UInt32, UInt64

_UNSIGNED: dict[int, type[DType]] = {8: UInt8, 16: UInt16, 32: UInt32, 64: UInt64}


def as_unsigned(x: Value) -> Value:
    return x.bitcast(_UNSIGNED[x.dtype.bits])


def shift_left(x: Value, count: Value) -> Value:
    return (as_unsigned(count) < x.dtype.bits).select(x << count, 0)


def shift_right(x: Value, count: Value) -> Value:
    if x.is_signed:
        return x >> as_unsigned(count).at_most(x.dtype.bits - 1)
    return (count < x.dtype.bits).select(x >> count, 0)


def power(base: Value, exponent: Value) -> Value:
    """By repeated squaring. The exponent is read as unsigned: ops guard against a negative one."""
    function = base.code
    assert isinstance(function, Function)
    exponent = as_unsigned(exponent)
    any_lane = cast(exponent.or_of_lanes(), Int64) | 1
    leading_zeros = function.call("llvm.ctlz.i64", "i64", str(any_lane), "i1 true")

    result = function.variable(base.like(1).splat(base.lanes))
    square = function.variable(base)
    with function.loop(0, 64 - Value(function, leading_zeros, Int64, 1)) as bit:
        is_set = ((exponent >> cast(bit, exponent.dtype)) & 1).differs(0)
        result.set(is_set.select(result.get() * square.get(), result.get()))
        square.set(square.get() * square.get())
    return result.get()
