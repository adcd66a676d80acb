"""Scalars and vectors in LLVM IR, with Python's operators to compute on them.

The IR is written as text, which takes less than half the time that llvmlite's IR builder does.
"""

from __future__ import annotations

import builtins
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from typedtensor.shapes.dtypes import (
    HALF_FLOATS,
    Bool,
    DType,
    Float32,
    Float64,
    SignedInteger,
)

_FLOAT_TYPES: dict[type[DType], str] = {Float32: "float", Float64: "double"}


def llvm_type(dtype: type[DType], lanes: int = 1) -> str:
    """A half float is held as its 16 bits, since nothing computes on it."""
    element = _FLOAT_TYPES.get(dtype) or ("i1" if dtype is Bool else f"i{dtype.bits}")
    return element if lanes == 1 else f"<{lanes} x {element}>"


def bits_of(number: complex, dtype: type[DType]) -> int:
    """The unsigned integer with the bits of `number`, once it is rounded to `dtype`."""
    with np.errstate(over="ignore"):
        return int(np.array(number, dtype.type).view(f"u{dtype.itemsize}"))


class Code:
    """The body of a function, as it grows."""

    def __init__(self, features: frozenset[str] = frozenset()) -> None:
        self.features = features
        """The optional instructions that the target is known to have, by LLVM's names."""
        self.lines: list[str] = []
        self.declarations: set[str] = set()

    def define(self, instruction: str) -> str:
        """Adds an instruction, and returns the name of its result."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def emit(self, instruction: str, dtype: type[DType], lanes: int = 1) -> Value:
        return Value(self, self.define(instruction), dtype, lanes)

    def constant(self, number: complex, dtype: type[DType], lanes: int = 1) -> Value:
        if dtype in _FLOAT_TYPES:
            # LLVM spells every float as the double of the same value.
            rounded = np.array(bits_of(number, dtype), f"u{dtype.itemsize}").view(dtype.type)
            text = "0x" + struct.pack(">d", rounded).hex()
        elif dtype in HALF_FLOATS:
            text = str(bits_of(number, dtype))
        else:
            text = str(int(number.real))
        return Value(self, text, dtype, 1).splat(lanes)

    def call(self, name: str, result: str, *arguments: str) -> str:
        """Calls a function that is declared on the way. Each argument is a type and a value."""
        types = [_leading_type(argument) for argument in arguments]
        self.declarations.add(f"declare {result} @{name}({', '.join(types)})")
        instruction = f"call {result} @{name}({', '.join(arguments)})"
        if result != "void":
            return self.define(instruction)
        self.lines.append(instruction)
        return ""


def _leading_type(argument: str) -> str:
    return argument[: argument.index(">") + 1] if argument[0] == "<" else argument.split()[0]


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """A scalar if it has one lane, and else a vector.

    The other operand of an operator may be a Python number, or a scalar beside a vector.
    Integer `//` and `%` truncate, as the machine does. No float operation is ever fused or
    reordered, so each line of a formula means what it says.
    """

    code: Code
    text: str
    dtype: type[DType]
    lanes: int

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("the value is not known until the kernel runs")

    @property
    def type(self) -> str:
        return llvm_type(self.dtype, self.lanes)

    @property
    def is_float(self) -> bool:
        return self.dtype in _FLOAT_TYPES

    @property
    def is_signed(self) -> bool:
        return issubclass(self.dtype, SignedInteger)

    @property
    def is_constant(self) -> bool:
        return self.text[0] != "%"

    @property
    def suffix(self) -> str:
        """How the names of LLVM's intrinsics spell its type."""
        element = f"f{self.dtype.bits}" if self.is_float else llvm_type(self.dtype)
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def like(self, other: Operand) -> Value:
        """`other`, with this dtype if it is a Python number."""
        return other if isinstance(other, Value) else self.code.constant(other, self.dtype)

    def splat(self, lanes: int) -> Value:
        if lanes == self.lanes:
            return self
        assert self.lanes == 1, (self, lanes)
        if self.is_constant:
            return Value(self.code, f"splat ({self})", self.dtype, lanes)
        empty = f"{llvm_type(self.dtype, lanes)} poison"
        first = self.code.emit(f"insertelement {empty}, {self}, i32 0", self.dtype, lanes)
        return first.shuffle([0] * lanes)

    def shuffle(self, indices: Sequence[int], second: Value | None = None) -> Value:
        """The lanes at `indices`, where those of `second` follow this vector's."""
        if len(indices) == 1 and second is None:
            return self.lane(indices[0])
        other = f"{self.type} poison" if second is None else second
        mask = f"<{len(indices)} x i32> <{', '.join([f'i32 {index}' for index in indices])}>"
        return self.code.emit(f"shufflevector {self}, {other}, {mask}", self.dtype, len(indices))

    def lane(self, index: Value | int) -> Value:
        if self.lanes == 1:
            return self
        position = index if isinstance(index, Value) else f"i32 {index}"
        return self.code.emit(f"extractelement {self}, {position}", self.dtype)

    def with_lane(self, index: Value, scalar: Value) -> Value:
        if self.lanes == 1:
            return scalar
        return self.code.emit(f"insertelement {self}, {scalar}, {index}", self.dtype, self.lanes)

    def convert(self, instruction: str, dtype: builtins.type[DType]) -> Value:
        """Applies one of LLVM's conversions, such as `zext` or `fptrunc`."""
        target = llvm_type(dtype, self.lanes)
        if target == self.type:
            return Value(self.code, self.text, dtype, self.lanes)
        return self.code.emit(f"{instruction} {self} to {target}", dtype, self.lanes)

    def bitcast(self, dtype: builtins.type[DType]) -> Value:
        return self.convert("bitcast", dtype)

    def intrinsic(self, name: str, *others: Operand) -> Value:
        """Calls an intrinsic whose operands and result have one type, such as `sqrt`."""
        arguments = matched(self, *others)
        first = arguments[0]
        text = self.code.call(f"llvm.{name}.{first.suffix}", first.type, *map(str, arguments))
        return Value(self.code, text, self.dtype, first.lanes)

    def multiply_add(self, factor: Operand, addend: Operand) -> Value:
        """`self * factor + addend`, rounded once where the machine can."""
        if self.is_float:
            return self.intrinsic("fmuladd", factor, addend)
        return self * factor + addend

    def at_most(self, limit: Operand) -> Value:
        """The smaller of the two, or this value if either is NaN: one instruction on x86."""
        return (self > limit).select(limit, self)

    def at_least(self, limit: Operand) -> Value:
        return (self < limit).select(limit, self)

    def with_sign_of(self, other: Value) -> Value:
        return self.intrinsic("copysign", other)

    def or_of_lanes(self) -> Value:
        """Of integers or `Bool`: a scalar with each bit that is set in any lane."""
        if self.lanes == 1:
            return self
        name = f"llvm.vector.reduce.or.{self.suffix}"
        text = self.code.call(name, llvm_type(self.dtype), str(self))
        return Value(self.code, text, self.dtype, 1)

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        """Of a `Bool`. At least one of the choices is a `Value`."""
        typed = if_true if isinstance(if_true, Value) else if_false
        assert isinstance(typed, Value)
        condition, a, b = matched(self, typed.like(if_true), typed.like(if_false))
        return self.code.emit(f"select {condition}, {a}, {b}", a.dtype, a.lanes)

    def _apply(self, other: Operand, floats: str, signed: str, unsigned: str = "") -> Value:
        a, b = matched(self, other)
        name = floats if self.is_float else signed if self.is_signed else unsigned or signed
        dtype = Bool if "cmp" in name else self.dtype
        return self.code.emit(f"{name} {a}, {b.text}", dtype, a.lanes)

    def __add__(self, other: Operand) -> Value:
        return self._apply(other, "fadd", "add")

    def __sub__(self, other: Operand) -> Value:
        return self._apply(other, "fsub", "sub")

    def __mul__(self, other: Operand) -> Value:
        return self._apply(other, "fmul", "mul")

    def __truediv__(self, other: Operand) -> Value:
        return self._apply(other, "fdiv", "")

    def __floordiv__(self, other: Operand) -> Value:
        return self._apply(other, "", "sdiv", "udiv")

    def __mod__(self, other: Operand) -> Value:
        return self._apply(other, "frem", "srem", "urem")

    def __and__(self, other: Operand) -> Value:
        return self._apply(other, "", "and")

    def __or__(self, other: Operand) -> Value:
        return self._apply(other, "", "or")

    def __xor__(self, other: Operand) -> Value:
        return self._apply(other, "", "xor")

    def __lshift__(self, other: Operand) -> Value:
        return self._apply(other, "", "shl")

    def __rshift__(self, other: Operand) -> Value:
        return self._apply(other, "", "ashr", "lshr")

    def __lt__(self, other: Operand) -> Value:
        return self._apply(other, "fcmp olt", "icmp slt", "icmp ult")

    def __le__(self, other: Operand) -> Value:
        return self._apply(other, "fcmp ole", "icmp sle", "icmp ule")

    def __gt__(self, other: Operand) -> Value:
        return self.like(other) < self

    def __ge__(self, other: Operand) -> Value:
        return self.like(other) <= self

    def equals(self, other: Operand) -> Value:
        return self._apply(other, "fcmp oeq", "icmp eq")

    def differs(self, other: Operand) -> Value:
        return self._apply(other, "fcmp une", "icmp ne")

    def __radd__(self, other: float) -> Value:
        return self + other

    def __rmul__(self, other: float) -> Value:
        return self * other

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        return self.code.emit(f"fneg {self}", self.dtype, self.lanes) if self.is_float else 0 - self

    def __abs__(self) -> Value:
        if self.is_float:
            return self.intrinsic("fabs")
        return (self < 0).select(-self, self) if self.is_signed else self

    def __invert__(self) -> Value:
        return self ^ -1


Operand = Value | float


def matched(first: Value, *others: Operand) -> list[Value]:
    """All of them as values with the same lanes. Python numbers take the dtype of `first`."""
    values = [first, *map(first.like, others)]
    lanes = max([value.lanes for value in values])
    return [value.splat(lanes) for value in values]
