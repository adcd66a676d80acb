"""Conversions between dtypes. A float result is rounded once, to the nearest, with ties to even."""

import numpy as np

from typedtensor.backends.cpu.values import Value, llvm_type
from typedtensor.shapes.dtypes import (
    HALF_FLOATS,
    BFloat16,
    Bool,
    DType,
    Float16,
    Float32,
    Float64,
    Floating,
    SignedInteger,
    UInt32,
)

_HALF_CONVERSION_FEATURES = frozenset(("f16c", "neon"))
"""Without one of these, LLVM converts by calling routines that the process may not have."""

_SIGN = 0x8000
_HALF_INFINITY = 0x7C00
_HALF_NAN = 0x7E00
_EXTRA_FRACTION_BITS = 13
_EXTRA_BIAS = 112 << 23
"""How `Float32` differs from `Float16`."""


def cast(x: Value, dtype: type[DType]) -> Value:
    if x.dtype is dtype:
        return x
    if x.dtype in HALF_FLOATS:
        return cast(_from_float16(x) if x.dtype is Float16 else _from_bfloat16(x), dtype)
    if dtype in HALF_FLOATS:
        return (_to_float16 if dtype is Float16 else _to_bfloat16)(_sticky_float32(x))
    if dtype is Bool:
        return x.differs(0)
    if x.is_float and issubclass(dtype, Floating):
        return x.convert("fpext" if dtype.bits > x.dtype.bits else "fptrunc", dtype)
    if x.is_float:
        return _saturated(x, dtype)
    if issubclass(dtype, Floating):
        return x.convert("sitofp" if x.is_signed else "uitofp", dtype)
    if dtype.bits < x.dtype.bits:
        return x.convert("trunc", dtype)
    return x.convert("sext" if x.is_signed else "zext", dtype)


def bitcast(x: Value, dtype: type[DType]) -> Value:
    # A Bool is a byte in memory, but one bit here.
    return cast(x, dtype) if Bool in (x.dtype, dtype) else x.bitcast(dtype)


def _saturated(x: Value, dtype: type[DType]) -> Value:
    """Truncates. What is out of range gives the nearest integer of `dtype`, and NaN gives 0."""
    limits = np.iinfo(dtype.type)
    fits = x < float(limits.max + 1)
    safe = fits.select(x.at_least(limits.min), 0)
    truncated = safe.convert("fptosi" if issubclass(dtype, SignedInteger) else "fptoui", dtype)
    return (x >= float(limits.max + 1)).select(limits.max, truncated)


def _sticky_float32(x: Value) -> Value:
    """`x` as a `Float32` that rounds to the same half float as `x` does.

    Rounding twice could land on a tie that `x` is not on. So this rounding truncates, and sets the
    last bit if anything was lost.
    """
    if x.dtype is Float32 or x.dtype.bits < 32:
        return cast(x, Float32)
    if not x.is_float and x.dtype.bits == 64:
        spare = (1 << 11) - 1
        sticky = (x | ((x & spare) + spare)) & ~spare
        x = (abs(x) >> 53).differs(0).select(sticky, x)
    wide = cast(x, Float64)
    nearest = cast(wide, Float32)
    back = cast(nearest, Float64)
    truncated = nearest.bitcast(UInt32) - cast(abs(back) > abs(wide), UInt32)
    return (truncated | cast(back.differs(wide), UInt32)).bitcast(Float32)


def _from_bfloat16(x: Value) -> Value:
    return (x.convert("zext", UInt32) << 16).bitcast(Float32)


def _to_bfloat16(x: Value) -> Value:
    bits = x.bitcast(UInt32)
    quiet_nan = bits | 1 << 22
    return (x.differs(x).select(quiet_nan, _rounded_at(bits, 16)) >> 16).convert("trunc", BFloat16)


def _from_float16(x: Value) -> Value:
    if x.code.features & _HALF_CONVERSION_FEATURES:
        half, single = _half_type(x), llvm_type(Float32, x.lanes)
        name = x.code.define(f"bitcast {x} to {half}")
        return x.code.emit(f"fpext {half} {name} to {single}", Float32, x.lanes)
    bits = x.convert("zext", UInt32)
    magnitude = bits & _SIGN - 1
    normal = (magnitude << _EXTRA_FRACTION_BITS) + _EXTRA_BIAS
    large = (magnitude >= _HALF_INFINITY).select(normal + _EXTRA_BIAS, normal)
    subnormal = (cast(magnitude, Float32) * 2.0**-24).bitcast(UInt32)
    unsigned = (magnitude < 1 << 10).select(subnormal, large)
    return (unsigned | (bits & _SIGN) << 16).bitcast(Float32)


def _to_float16(x: Value) -> Value:
    if x.code.features & _HALF_CONVERSION_FEATURES:
        half, bits = _half_type(x), llvm_type(Float16, x.lanes)
        name = x.code.define(f"fptrunc {x} to {half}")
        return x.code.emit(f"bitcast {half} {name} to {bits}", Float16, x.lanes)
    magnitude = abs(x).at_most(2.0**16)
    rebiased = magnitude.bitcast(UInt32) - _EXTRA_BIAS
    normal = _rounded_at(rebiased, _EXTRA_FRACTION_BITS) >> _EXTRA_FRACTION_BITS
    # Floats near 0.5 are as far apart as subnormal halves, so the addition does the rounding.
    subnormal = (magnitude + 0.5).bitcast(UInt32)
    unsigned = x.differs(x).select(_HALF_NAN, (magnitude < 2.0**-14).select(subnormal, normal))
    return (unsigned | (x.bitcast(UInt32) >> 16) & _SIGN).convert("trunc", Float16)


def _rounded_at(bits: Value, dropped: int) -> Value:
    """Adds what it takes for dropping the lowest bits to round to the nearest, ties to even."""
    return bits + ((bits >> dropped) & 1) + ((1 << dropped - 1) - 1)


def _half_type(x: Value) -> str:
    return "half" if x.lanes == 1 else f"<{x.lanes} x half>"
