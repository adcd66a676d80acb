"""The running result of a fold."""

from typing import NamedTuple

from typedtensor.backends.cpu import scalar_ops
from typedtensor.backends.cpu.function import Function
from typedtensor.backends.cpu.listing import Listing
from typedtensor.backends.cpu.scope import Scope
from typedtensor.backends.cpu.values import Value
from typedtensor.ir.elementwise import ADD, MULTIPLY
from typedtensor.ir.structural import identity_of


class Summing(NamedTuple):
    """How floats are summed. Short blocks, added without loss, beat pairwise sums at any length."""

    adds_per_block: int = 0
    """0 if the sum is short enough to be one block."""
    keeps_errors: bool = False
    """Whether there are so many blocks that their rounding errors must be added up too."""


class Accumulator:
    """One result for each lane."""

    def __init__(
        self, function: Function, listing: Listing, fold: int, lanes: int, summing: Summing
    ) -> None:
        _, dtype, (self._term,), _, combine, *_ = listing[fold]
        assert combine is not None
        self._combine = combine
        self._identity = function.constant(identity_of(combine, dtype), dtype)
        self._summing = summing if combine is ADD and self._identity.is_float else Summing()
        self._running, self._total, self._error = [
            function.variable(self._identity.splat(lanes)) for _ in range(3)
        ]

    def add(self, scope: Scope, mask: Value | None) -> None:
        """Takes in the fold's operand. A masked one may be narrower, and joins the first lanes."""
        running = self._running.get()
        lanes = running.lanes if mask is None else mask.lanes
        old = running if lanes == running.lanes else running.shuffle(range(lanes))
        term = scope.listing[self._term]
        if self._combine is ADD and term.op is MULTIPLY and self._term not in scope.values:
            a, b = scope.evaluate(*term.operands)
            new = a.multiply_add(b, old)
        else:
            new = scalar_ops.apply(self._combine, *scope.evaluate(self._term), old)
        if mask is not None:
            new = mask.select(new, old)
        if lanes < running.lanes:
            widened = new.shuffle([lane % lanes for lane in range(running.lanes)])
            first = [lane + running.lanes * (lane < lanes) for lane in range(running.lanes)]
            new = running.shuffle(first, widened)
        self._running.set(new)

    def end_block(self) -> None:
        if not self._summing.adds_per_block:
            return
        old, block = self._total.get(), self._running.get()
        total = old + block
        self._total.set(total)
        self._running.set(self._identity)
        if self._summing.keeps_errors:
            # Knuth's two-sum: exactly what the addition above rounded away.
            block_part = total - old
            lost = (old - (total - block_part)) + (block - block_part)
            self._error.set(self._error.get() + lost)

    def result(self) -> Value:
        rest = self._running.get()
        if self._summing.keeps_errors:
            error = self._error.get()
            rest += error.equals(error).select(error, 0)  # An infinite total makes the error NaN.
        return self._total.get() + rest if self._summing.adds_per_block else rest

    def across_lanes(self) -> Value:
        value = self.result()
        while value.lanes > 1:
            half = value.lanes // 2
            halves = value.shuffle(range(half)), value.shuffle(range(half, value.lanes))
            value = scalar_ops.apply(self._combine, *halves)
        return value


class RunningTotal:
    """The fold of all the positions so far, for each lane or along the lanes."""

    def __init__(
        self, function: Function, listing: Listing, fold: int, lanes: int, is_along_lanes: bool
    ) -> None:
        _, dtype, (self._term,), _, combine, *_ = listing[fold]
        assert combine is not None
        self._fold, self._combine, self._is_along_lanes = fold, combine, is_along_lanes
        self._identity = function.constant(identity_of(combine, dtype), dtype)
        self._before = function.variable(self._identity.splat(lanes))

    def add(self, scope: Scope, mask: Value | None) -> None:
        """Gives the scope the total up to its position. Masked lanes come last, and do no harm."""
        (total,) = scope.evaluate(self._term)
        if self._is_along_lanes and scope.lanes is not None:
            lanes = scope.lanes.width
            total, identity = total.splat(lanes), self._identity.splat(lanes)
            for distance in [1 << bit for bit in range(lanes.bit_length() - 1)]:
                earlier = identity.shuffle(range(lanes - distance, 2 * lanes - distance), total)
                total = scalar_ops.apply(self._combine, earlier, total)
        total = scalar_ops.apply(self._combine, self._before.get(), total)
        scope.values[self._fold] = total
        self._before.set(total.lane(total.lanes - 1) if self._is_along_lanes else total)
