"""Emits a listing's instructions at one level of a loop nest.

A template opens loops and tells the scope where they stand. The scope then emits what is asked
for, once, and reuses what the enclosing levels have emitted.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from typedtensor.backends.cpu import scalar_ops
from typedtensor.backends.cpu.function import Function, Pointer
from typedtensor.backends.cpu.listing import SHUFFLED_STRIDES, Listing, Opcode, varying_axes
from typedtensor.backends.cpu.strided import load_strided, store_strided
from typedtensor.backends.cpu.values import Value
from typedtensor.ir.structural import Constant
from typedtensor.shapes.dtypes import Int32, Int64

WORKSPACE_SLOT = 0
"""The workspace starts with the number of the guard that failed, and then a word for each guard."""

_LEFT_TO_THE_TEMPLATE = (Opcode.FOLD, Opcode.RUNNING_FOLD, Opcode.PRODUCT)

_Path = tuple[tuple[int | None, ...], int]
"""The strides that some accesses share."""


class Lanes(NamedTuple):
    """Neighbouring positions along an axis, which are computed together."""

    axis: int
    start: Value
    width: int
    mask: Value | None = None
    """The lanes that lie inside the axis, if some may not."""


class Scope:
    def __init__(self, function: Function, listing: Listing, outer_rank: int) -> None:
        self.function = function
        self.listing = listing
        self.varying = varying_axes(listing, outer_rank)
        self.values: dict[int, Value] = {}
        """The results that are at hand. A template adds those of folds and products."""
        self.lanes: Lanes | None = None
        self._bound: frozenset[int] = frozenset()
        self._bases: dict[int, Pointer] = {}
        self._offsets: dict[_Path, Value] = {}
        self._strides: dict[_Path, list[Value | None]] = {}
        for number, instruction in enumerate(listing):
            if instruction.op in (Opcode.POSITION, Opcode.LOAD, Opcode.STORE, Opcode.UPDATE):
                self._read_access(number)

    def word(self, number: int) -> Value:
        return (self.function.words + number).load()

    def at(self, coordinates: Mapping[int, Value]) -> Scope:
        """The scope inside loops that stand at these coordinates."""
        inner = copy.copy(self)
        inner.values = dict(self.values)
        inner._bound = self._bound.union(coordinates)
        inner._offsets = {
            path: self._advanced(path, coordinates, start) for path, start in self._offsets.items()
        }
        return inner

    def across(self, lanes: Lanes) -> Scope:
        inner = self.at({lanes.axis: lanes.start})
        inner.lanes = lanes
        return inner

    def offset(self, access: int, coordinates: Mapping[int, Value]) -> Value:
        """The elements that the access moves on by over these coordinates."""
        return self._advanced(self._path(access), coordinates, self.function.index(0))

    def pointer(self, access: int) -> Pointer:
        """Where the access stands, with the axes that are not yet bound at 0."""
        return self._bases[access] + self._offsets[self._path(access)]

    def hoist(self, wanted: Iterable[int]) -> None:
        """Emits as much of the `wanted` instructions as the loops that are open allow."""
        needed = set(wanted)
        for number in range(max(needed, default=0), -1, -1):
            if number in needed and number not in self.values:
                needed.update(self.listing[number].operands)
        # Stores go last, because a kernel may write over what it reads.
        missing = needed.difference(self.values)
        for number in sorted(missing, key=lambda n: (self.listing[n].op is Opcode.STORE, n)):
            instruction = self.listing[number]
            if (
                instruction.op not in _LEFT_TO_THE_TEMPLATE
                and self.varying[number] <= self._bound
                and all(operand in self.values for operand in instruction.operands)
            ):
                self.values[number] = self._emit(number)

    def evaluate(self, *wanted: int) -> list[Value]:
        self.hoist(wanted)
        return [self.values[number] for number in wanted]

    def _read_access(self, number: int) -> None:
        function, instruction = self.function, self.listing[number]
        first = self.word(instruction.first_word)
        if instruction.op is not Opcode.POSITION:
            address = (function.slots + first).load() + self.word(instruction.first_word + 1)
            self._bases[number] = function.pointer(address, instruction.dtype)
        if (path := self._path(number)) not in self._strides:
            words = map(self.word, count(instruction.first_stride_word))
            self._offsets[path] = function.index(0)
            self._strides[path] = [
                next(words) if stride is None else function.index(stride) if stride else None
                for stride in instruction.strides
            ]

    def _path(self, access: int) -> _Path:
        return self.listing[access].strides, self.listing[access].first_stride_word

    def _advanced(self, path: _Path, coordinates: Mapping[int, Value], start: Value) -> Value:
        for axis, coordinate in coordinates.items():
            if (stride := self._strides[path][axis]) is not None:
                start = coordinate.multiply_add(stride, start)
        return start

    def _emit(self, number: int) -> Value:
        op, dtype, operand_numbers, *_ = instruction = self.listing[number]
        operands = [self.values[operand] for operand in operand_numbers]
        lanes = self.lanes if self.lanes and self.lanes.axis in self.varying[number] else None
        width, mask = (lanes.width, lanes.mask) if lanes else (1, None)
        match op:
            case Constant(value):
                return self.function.constant(value, dtype)
            case Opcode.PARAMETER:
                return (self.function.words + instruction.first_word).to(dtype).load()
            case Opcode.POSITION:
                return self._position(number, lanes)
            case Opcode.LOAD:
                if not operands and (stride := self._shuffled_stride(number, lanes)):
                    return load_strided(self.pointer(number), stride, width)
                return self._address(number, lanes, *operands).load(width, mask)
            case Opcode.STORE | Opcode.UPDATE:
                new, *shift = operands
                if op is Opcode.STORE and (stride := self._shuffled_stride(number, lanes)):
                    store_strided(self.pointer(number), stride, new.splat(width))
                    return new
                address = self._address(number, lanes, *shift)
                if instruction.combine is not None:
                    new = scalar_ops.apply(instruction.combine, address.load(width, mask), new)
                address.store(new.splat(width), mask)
                return new
            case Opcode.CHECK:
                valid, checked = operands
                failed = ~valid if mask is None else ~valid & mask
                self._report(instruction.first_word, failed, checked)
                return valid.select(checked, 0)
            case _:
                assert not isinstance(op, Opcode)
                return scalar_ops.apply(op, *operands)

    def _shuffled_stride(self, number: int, lanes: Lanes | None) -> int | None:
        if lanes is None or lanes.mask is not None:
            return None
        stride = self.listing[number].strides[lanes.axis]
        return stride if stride in SHUFFLED_STRIDES else None

    def _position(self, number: int, lanes: Lanes | None) -> Value:
        dtype, start = self.listing[number].dtype, self.word(self.listing[number].first_word)
        first = scalar_ops.cast(start + self._offsets[self._path(number)], dtype)
        if lanes is None or (stride := self._strides[self._path(number)][lanes.axis]) is None:
            return first
        steps = self.function.lane_numbers(lanes.width, dtype)
        return steps.multiply_add(scalar_ops.cast(stride, dtype), first)

    def _address(self, number: int, lanes: Lanes | None, shift: Value | None = None) -> Pointer:
        """One pointer if the lanes are neighbours in memory, and else one for each lane."""
        pointer = self.pointer(number) if shift is None else self.pointer(number) + shift
        if lanes is None or (pointer.lanes == 1 and self.listing[number].strides[lanes.axis] == 1):
            return pointer
        stride = self._strides[self._path(number)][lanes.axis]
        return pointer + self.function.lane_numbers(lanes.width) * (0 if stride is None else stride)

    def _report(self, guard_word: int, failed: Value, checked: Value) -> None:
        function = self.function
        bits = f"i{failed.lanes}"
        lane_bits = function.define(f"bitcast {failed} to {bits}")
        with function.when(function.emit(f"icmp ne {bits} {lane_bits}, 0", failed.dtype)):
            lane = function.call(f"llvm.cttz.{bits}", bits, f"{bits} {lane_bits}", "i1 true")
            resize = "zext" if failed.lanes < 32 else "trunc" if failed.lanes > 32 else "bitcast"
            index = function.emit(f"{resize} {bits} {lane} to i32", Int32)
            status = function.pointer((function.slots + WORKSPACE_SLOT).load(), Int64)
            guard = self.word(guard_word)
            (status + guard).store(scalar_ops.cast(checked.lane(index), Int64))
            status.store(guard)
