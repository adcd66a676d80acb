"""Ways to walk index spaces, shared by the templates."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from typedtensor.backends.cpu.function import Function
from typedtensor.backends.cpu.values import Operand, Value
from typedtensor.shapes.dtypes import Int32, UInt64


class Run(NamedTuple):
    """Positions that differ in their last coordinate alone."""

    leading: list[Value]
    start: Value
    stop: Value
    flat_start: Value
    """The row-major number of the first position."""


def smaller(a: Value, b: Operand) -> Value:
    return a.intrinsic("smin", b)


def unflatten(flat: Value, sizes: Sequence[Value]) -> list[Value]:
    """The coordinates of the position with the row-major number `flat`."""
    coordinates = []
    for size in reversed(sizes[1:]):
        quotient = (flat.bitcast(UInt64) // size.bitcast(UInt64)).bitcast(flat.dtype)
        coordinates.append(flat - quotient * size)
        flat = quotient
    return [flat, *reversed(coordinates)][: len(sizes)]


@contextmanager
def runs(function: Function, first: Value, last: Value, sizes: Sequence[Value]) -> Iterator[Run]:
    """Walks the positions with row-major numbers from `first` up to `last`, a run at a time."""
    if len(sizes) == 1:
        yield Run([], first, last, first)
        return
    counter = function.variable(first)
    with function.repeat(counter, last) as flat:
        *leading, start = unflatten(flat, sizes)
        length = smaller(sizes[-1] - start, last - flat)
        yield Run(leading, start, start + length, flat)
        counter.set(flat + length)


@contextmanager
def positions(function: Function, sizes: Sequence[Value]) -> Iterator[list[Value]]:
    """Walks the units that the kernel was asked for, as coordinates in `sizes`."""
    if not sizes:
        yield []
        return
    with (
        runs(function, function.first, function.last, sizes) as run,
        function.loop(run.start, run.stop) as last_coordinate,
    ):
        yield [*run.leading, last_coordinate]


@contextmanager
def nested_loops(function: Function, sizes: Sequence[Value]) -> Iterator[list[Value]]:
    with ExitStack() as stack:
        yield [stack.enter_context(function.loop(0, size)) for size in sizes]


def first_lanes(function: Function, count: Value, width: int) -> Value:
    """The mask of the first `count` lanes, or of all of them if there are fewer."""
    return function.lane_numbers(width, Int32) < smaller(count, width).convert("trunc", Int32)
