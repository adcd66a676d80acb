"""The template for maps, folds and scatters.

One axis lies across the vector's lanes. If it is an outer axis, each lane runs the whole kernel
for a position of its own. If it is the last inner axis, the lanes share a row: it is swept once
for each round of folds, and costly values are kept from one sweep to the next.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from typedtensor.backends.cpu.accumulator import Accumulator, RunningTotal, Summing
from typedtensor.backends.cpu.function import Function, Pointer
from typedtensor.backends.cpu.listing import Listing, Opcode, numbers_of
from typedtensor.backends.cpu.scope import Lanes, Scope
from typedtensor.backends.cpu.traversal import first_lanes, nested_loops, positions, smaller
from typedtensor.backends.cpu.values import Value
from typedtensor.ir.graph import Sizes


class Sweep(NamedTuple):
    """How the lane axis is covered: by wide steps, and then by masked steps of one vector."""

    axis: int
    vector: int
    wide: int
    """The lanes of a wide step, or 0 if the axis is too short for one."""
    has_tail: bool
    is_one_step: bool = False


class Round(NamedTuple):
    """The instructions that one walk over the inner axes carries out."""

    folds: tuple[int, ...]
    stores: tuple[int, ...]
    keeps: tuple[int, ...] = ()
    """Results that it leaves in scratch memory."""
    takes: tuple[int, ...] = ()
    """Results that it finds there."""


class NestWords(NamedTuple):
    """The template's own words, which follow the listing's."""

    chunks: int
    chunk_size: int
    kept_row_bytes: int


@dataclass(frozen=True)
class LoopNest:
    listing: Listing
    outer_rank: int
    rank: int
    rounds: tuple[Round, ...]
    sweep: Sweep | None
    """None if no axis can be vectorised."""
    is_chunked: bool
    """Whether an outer lane axis is cut into several units."""
    unrolled: Sizes
    """The inner sizes, if each lane has so few inner positions that they are written out."""
    summing: Summing
    first_own_word: int

    def emit(self, function: Function) -> None:
        _Emitter(self, function).emit()


class _Emitter:
    def __init__(self, nest: LoopNest, function: Function) -> None:
        self.nest = nest
        self.function = function
        self.root = Scope(function, nest.listing, nest.outer_rank)
        self.sizes = [self.root.word(axis) for axis in range(nest.rank)]
        own_words = range(nest.first_own_word, nest.first_own_word + len(NestWords._fields))
        self.chunks, self.chunk_size, self.kept_row_bytes = map(self.root.word, own_words)
        self.stores = numbers_of(nest.listing, Opcode.STORE, Opcode.UPDATE)
        self.kept = [number for each in nest.rounds for number in each.keeps]

    def emit(self) -> None:
        nest, sweep = self.nest, self.nest.sweep
        self.root.hoist(self.stores)
        axes = [axis for axis in range(nest.outer_rank) if sweep is None or axis != sweep.axis]
        unit_sizes = [self.sizes[axis] for axis in axes] + [self.chunks] * nest.is_chunked
        with positions(self.function, unit_sizes) as coordinates:
            scope = self.root.at(dict(zip(axes, coordinates, strict=False)))
            if sweep is None or sweep.axis >= nest.outer_rank:
                self._position(scope)
                return
            scope.hoist(self.stores)
            start, stop = self.function.index(0), self.sizes[sweep.axis]
            if nest.is_chunked:
                start = coordinates[-1] * self.chunk_size
                stop = smaller(start + self.chunk_size, stop)
            for lanes in self._wide_steps(sweep, start, stop):
                self._position(scope.across(lanes))
            for lanes in self._tail_steps(sweep, start, stop):
                self._position(scope.across(lanes))

    def _position(self, scope: Scope) -> None:
        """All the work of one outer position, or of one vector of them."""
        for each in self.nest.rounds:
            scope.hoist(self.stores)
            self._round(scope, each)
        scope.hoist(self.stores)

    def _round(self, scope: Scope, round_: Round) -> None:
        nest, function, sweep = self.nest, self.function, self.nest.sweep
        shares_row = sweep is not None and sweep.axis >= nest.outer_rank

        def accumulator(fold: int) -> Accumulator | RunningTotal:
            lanes = 1
            if scope.lanes is not None and scope.lanes.axis in scope.varying[fold]:
                lanes = scope.lanes.width
            if nest.listing[fold].op is Opcode.RUNNING_FOLD:
                return RunningTotal(function, nest.listing, fold, lanes, shares_row)
            if sweep is not None and shares_row:
                lanes = sweep.wide or sweep.vector
            return Accumulator(function, nest.listing, fold, lanes, nest.summing)

        states = {fold: accumulator(fold) for fold in round_.folds}
        accumulators = {
            fold: each for fold, each in states.items() if isinstance(each, Accumulator)
        }

        def end_block() -> None:
            for each in accumulators.values():
                each.end_block()

        for inner in self._inner_steps(scope, end_block):
            mask = inner.lanes.mask if inner.lanes is not None and shares_row else None
            self._step(inner, round_, states.values(), mask)
        for fold, each in accumulators.items():
            scope.values[fold] = each.across_lanes() if shares_row else each.result()

    def _inner_steps(self, scope: Scope, end_block: Callable[[], None]) -> Iterator[Scope]:
        """Opens the inner loops, and gives the scope of each copy of their body."""
        nest, function, sweep = self.nest, self.function, self.nest.sweep
        *leading, last = axes = range(nest.outer_rank, nest.rank)
        if nest.unrolled:
            for position in product(*map(range, nest.unrolled)):
                yield scope.at(dict(zip(axes, map(function.index, position), strict=True)))
            return
        with nested_loops(function, [self.sizes[axis] for axis in leading]) as coordinates:
            row = scope.at(dict(zip(leading, coordinates, strict=True)))
            start, stop = function.index(0), self.sizes[last]
            if sweep is None or sweep.axis != last:
                for step in self._blocked_loop(start, stop, 1, end_block):
                    yield row.at({last: step})
                return
            yield from map(row.across, self._wide_steps(sweep, start, stop, end_block))
            yield from map(row.across, self._tail_steps(sweep, start, stop))
            if leading and (sweep.has_tail or sweep.is_one_step):
                end_block()

    def _step(
        self,
        scope: Scope,
        round_: Round,
        folds: Iterable[Accumulator | RunningTotal],
        mask: Value | None,
    ) -> None:
        def place_of(kept: int) -> tuple[Pointer, int]:
            assert scope.lanes is not None
            row = self.function.scratch + self.kept_row_bytes * self.kept.index(kept)
            return row.to(self.nest.listing[kept].dtype) + scope.lanes.start, scope.lanes.width

        for number in round_.takes:
            place, width = place_of(number)
            scope.values[number] = place.load(width)
        for number, value in zip(round_.keeps, scope.evaluate(*round_.keeps), strict=True):
            place, width = place_of(number)
            place.store(value.splat(width))
        for each in folds:
            each.add(scope, mask)
        scope.evaluate(*round_.stores)

    def _wide_steps(
        self, sweep: Sweep, start: Value, stop: Value, end_block: Callable[[], None] | None = None
    ) -> Iterator[Lanes]:
        if sweep.wide and sweep.is_one_step:
            yield Lanes(sweep.axis, start, sweep.wide)
        elif sweep.wide:
            with self.function.when(start + sweep.wide <= stop):
                end = stop & -sweep.wide
                for position in self._blocked_loop(start, end, sweep.wide, end_block):
                    yield Lanes(sweep.axis, position, sweep.wide)

    def _tail_steps(self, sweep: Sweep, start: Value, stop: Value) -> Iterator[Lanes]:
        function = self.function
        if sweep.has_tail and sweep.is_one_step:
            yield Lanes(sweep.axis, start, sweep.vector, first_lanes(function, stop, sweep.vector))
        elif sweep.has_tail:
            start = stop & -sweep.wide if sweep.wide else start
            with function.when(start < stop), function.loop(start, stop, sweep.vector) as position:
                mask = first_lanes(function, stop - position, sweep.vector)
                yield Lanes(sweep.axis, position, sweep.vector, mask)

    def _blocked_loop(
        self, start: Value, stop: Value, step: int, end_block: Callable[[], None] | None
    ) -> Iterator[Value]:
        function, span = self.function, step * self.nest.summing.adds_per_block
        if end_block is None or not span:
            with function.loop(start, stop, step) as position:
                yield position
            return
        with function.loop(start, stop, span) as block:
            with function.loop(block, smaller(block + span, stop), step) as position:
                yield position
            end_block()
