"""The function of a kernel in LLVM IR: its arguments, variables, control flow and memory.

Every kernel is `void kernel(words, slots, first, last, scratch)`. It does the units of work from
`first` up to `last`. `words` holds its sizes, strides and constants, so one compiled kernel serves
many shapes; `slots` holds the addresses of this run; `scratch` belongs to the thread.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from typedtensor.backends.cpu.values import Code, Operand, Value, llvm_type
from typedtensor.shapes.dtypes import Bool, DType, Int64, UInt8

SCRATCH_BYTES = 1 << 20
"""The most scratch memory that a kernel may use."""


class Function(Code):
    def __init__(self, features: frozenset[str]) -> None:
        super().__init__(features)
        self._allocations: list[str] = []
        self.words = Pointer(self, "%words", Int64)
        self.slots = Pointer(self, "%slots", Int64)
        self.first = Value(self, "%first", Int64, 1)
        self.last = Value(self, "%last", Int64, 1)
        self.scratch = Pointer(self, "%scratch", UInt8)

    def module(self, name: str) -> str:
        parameters = "ptr %words, ptr %slots, i64 %first, i64 %last, ptr %scratch"
        header = f"define void @{name}({parameters}) nounwind {{"
        body = [*self._allocations, *self.lines, "ret void", "}"]
        return "\n".join([header, *body, *sorted(self.declarations)])

    def index(self, number: Operand) -> Value:
        return number if isinstance(number, Value) else self.constant(number, Int64)

    def lane_numbers(self, lanes: int, dtype: type[DType] = Int64) -> Value:
        if lanes == 1:
            return self.constant(0, dtype)
        numbers = ", ".join([str(self.constant(lane, dtype)) for lane in range(lanes)])
        return Value(self, f"<{numbers}>", dtype, lanes)

    def pointer(self, address: Value, dtype: type[DType]) -> Pointer:
        return Pointer(self, self.define(f"inttoptr {address} to ptr"), dtype)

    def variable(self, initial: Value) -> Variable:
        name = f"%a{len(self._allocations)}"
        self._allocations.append(f"{name} = alloca {initial.type}")
        variable = Variable(self, name, initial.dtype, initial.lanes)
        variable.set(initial)
        return variable

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        label = len(self.lines)
        self.lines += [f"br {condition}, label %then{label}, label %end{label}", f"then{label}:"]
        yield
        self.lines += [f"br label %end{label}", f"end{label}:"]

    @contextmanager
    def repeat(self, counter: Variable, stop: Operand) -> Iterator[Value]:
        """Runs the body once, and again while the counter, which it advances, is below `stop`."""
        label = len(self.lines)
        self.lines += [f"br label %loop{label}", f"loop{label}:"]
        yield counter.get()
        again = counter.get() < stop
        self.lines += [f"br {again}, label %loop{label}, label %end{label}", f"end{label}:"]

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """Like `range`, for a range that is not empty."""
        counter = self.variable(self.index(start))
        with self.repeat(counter, stop) as position:
            yield position
            counter.set(position + step)


@dataclass(frozen=True)
class Variable:
    """A value that changes. It ends up in registers."""

    code: Code
    name: str
    dtype: type[DType]
    lanes: int

    def get(self) -> Value:
        kind = llvm_type(self.dtype, self.lanes)
        return self.code.emit(f"load {kind}, ptr {self.name}", self.dtype, self.lanes)

    def set(self, value: Value) -> None:
        self.code.lines.append(f"store {value.splat(self.lanes)}, ptr {self.name}")


@dataclass(frozen=True)
class Pointer:
    """The address of an element, or a vector of such addresses. A `Bool` takes a byte.

    Where a mask is given, the other lanes are not touched, and read as zero.
    """

    code: Code
    text: str
    dtype: type[DType]
    lanes: int = 1

    def __str__(self) -> str:
        return f"ptr {self.text}" if self.lanes == 1 else f"<{self.lanes} x ptr> {self.text}"

    def __add__(self, elements: Value | int) -> Pointer:
        offset = elements if isinstance(elements, Value) else self.code.constant(elements, Int64)
        text = self.code.define(f"getelementptr {llvm_type(self._stored)}, {self}, {offset}")
        return Pointer(self.code, text, self.dtype, max(self.lanes, offset.lanes))

    def to(self, dtype: type[DType]) -> Pointer:
        return Pointer(self.code, self.text, dtype, self.lanes)

    def load(self, lanes: int = 1, mask: Value | None = None) -> Value:
        zero = self.code.constant(0, self._stored, lanes)
        if self.lanes == 1 and mask is None:
            text = self.code.define(f"load {zero.type}, {self}, align 1")
        else:
            name = self._masked("load" if self.lanes == 1 else "gather", zero)
            text = self.code.call(name, zero.type, str(self), self._mask(mask, lanes), str(zero))
        value = Value(self.code, text, self._stored, lanes)
        return value.differs(0) if self.dtype is Bool else value

    def store(self, value: Value, mask: Value | None = None) -> None:
        value = value.convert("zext", self._stored)
        if self.lanes == 1 and mask is None:
            self.code.lines.append(f"store {value}, {self}, align 1")
        else:
            name = self._masked("store" if self.lanes == 1 else "scatter", value)
            self.code.call(name, "void", str(value), str(self), self._mask(mask, value.lanes))

    def prefetch(self) -> None:
        self.code.call("llvm.prefetch.p0", "void", str(self), "i32 0", "i32 3", "i32 1")

    @property
    def _stored(self) -> type[DType]:
        return UInt8 if self.dtype is Bool else self.dtype

    def _masked(self, verb: str, value: Value) -> str:
        pointers = "p0" if self.lanes == 1 else f"v{self.lanes}p0"
        return f"llvm.masked.{verb}.{value.suffix}.{pointers}"

    def _mask(self, mask: Value | None, lanes: int) -> str:
        return str(self.code.constant(1, Bool, lanes) if mask is None else mask)
