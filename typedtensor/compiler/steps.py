"""The steps of a plan: kernels, and what directs them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from typedtensor.compiler.kernel import Buffer, Expr, Kernel, Load, Store, substitute
from typedtensor.ir.control import HostCall
from typedtensor.shapes.dtypes import DType


@dataclass(frozen=True, eq=False)
class Control:
    """A step that is not a kernel. It lists the buffers that it shares with the steps around it."""

    reads: tuple[Buffer, ...]
    writes: tuple[Buffer, ...]
    blocks: tuple[Block, ...]


class Cursor(NamedTuple):
    """A buffer with no memory of its own, which moves along another one. Counted in bytes."""

    row: Buffer
    over: Buffer
    start: int
    step: int


@dataclass(frozen=True, eq=False)
class Repeat(Control):
    """Runs its block `count` times, at least once, and moves the cursors after each."""

    count: int
    cursors: tuple[Cursor, ...]
    swaps: tuple[tuple[Buffer, Buffer], ...] = ()
    """Rows of cursors that then change places."""


@dataclass(frozen=True, eq=False)
class Loop(Control):
    """Runs its two blocks in turn, until the first leaves 0 in the `Int64` at `writes[0]`."""


@dataclass(frozen=True, eq=False)
class Branch(Control):
    """Runs the block that the `Int64` at `reads[0]` selects."""


@dataclass(frozen=True, eq=False)
class Host(Control):
    """Calls Python. Its results go to the first of `writes`."""

    call: HostCall
    arguments: tuple[tuple[Load, type[DType]], ...]


@dataclass(frozen=True, eq=False)
class Fence(Control):
    """Each of `writes` is another name for one of `reads`. It is gone once steps are ordered."""


Step = Kernel | Control
Block = tuple[Step, ...]


def every_step(block: Sequence[Step]) -> Iterator[Step]:
    """The steps of `block`, and those inside them."""
    for step in block:
        yield step
        if isinstance(step, Control):
            for inner in step.blocks:
                yield from every_step(inner)


def renamed(block: Sequence[Step], names: Mapping[Buffer, Buffer]) -> Block:
    """`block` with other buffers. A new name may itself have a new name."""

    def rename(buffer: Buffer) -> Buffer:
        return final_name(buffer, names)

    return tuple([_renamed(step, rename) for step in block] if names else block)


def final_name(buffer: Buffer, names: Mapping[Buffer, Buffer]) -> Buffer:
    while buffer in names:
        buffer = names[buffer]
    return buffer


def _renamed(step: Step, rename: Callable[[Buffer], Buffer]) -> Step:
    def rename_access(expr: Expr) -> Expr:
        if not isinstance(expr.op, Load | Store):
            return expr
        return Expr(replace(expr.op, buffer=rename(expr.op.buffer)), expr.operands, expr.dtype)

    if all(rename(buffer) is buffer for buffer in (*step.reads, *step.writes)):
        return step
    if isinstance(step, Kernel):
        return replace(step, stores=tuple(substitute(step.stores, rename_access)))
    if isinstance(step, Repeat):
        cursors = [cursor._replace(over=rename(cursor.over)) for cursor in step.cursors]
        step = replace(step, cursors=tuple(cursors))
    if isinstance(step, Host):
        arguments = [(Load(rename(x.buffer), x.view), dtype) for x, dtype in step.arguments]
        step = replace(step, arguments=tuple(arguments))
    return replace(
        step,
        reads=tuple(map(rename, step.reads)),
        writes=tuple(map(rename, step.writes)),
        blocks=tuple([tuple([_renamed(each, rename) for each in block]) for block in step.blocks]),
    )
