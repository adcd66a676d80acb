"""Runs a chain of kernels on a few rows at a time, so that what passes between them stays in cache.

Attention then goes head by head, and never holds all of its scores at once.
"""

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace

from typedtensor.compiler.coalesce import coalesce
from typedtensor.compiler.kernel import Buffer, Expr, Kernel, Load, Position, Store, substitute
from typedtensor.compiler.steps import Cursor, Repeat, Step
from typedtensor.ir.movement import Slice

CHUNK_BYTES = 2 << 20
SMALLEST_WORTH_CHUNKING = 16 << 20
_FARTHEST_READER = 32
"""In steps."""

_Chain = dict[Kernel, int]
"""Kernels, each with an outer axis along which it needs only its own part of the others' work."""


def run_in_chunks(steps: Sequence[Step], shared: Container[Buffer]) -> list[Step]:
    """Buffers in `shared` are needed whole after the steps."""
    users = Counter(buffer for step in steps for buffer in {*step.reads, *step.writes})

    def private_to(chain: _Chain) -> set[Buffer]:
        inside = Counter(buffer for kernel in chain for buffer in {*kernel.reads, *kernel.writes})
        written = {buffer for kernel, axis in chain.items() for buffer in _cut_writes(kernel, axis)}
        return {each for each in written if inside[each] == users[each] and each not in shared}

    done: list[Step] = []
    waiting = list(reversed(steps))
    while waiting:
        if all(buffer.nbytes < SMALLEST_WORTH_CHUNKING for buffer in waiting[-1].writes):
            done.append(waiting.pop())
            continue
        ahead = waiting[: -_FARTHEST_READER - 1 : -1]
        chain, after = _longest_chain(ahead)
        passed_on = private_to(chain) & {buffer for kernel in chain for buffer in kernel.reads}
        large = {each for each in passed_on if each.nbytes >= SMALLEST_WORTH_CHUNKING}
        if large.isdisjoint(ahead[0].writes):
            done.append(waiting.pop())
            continue
        while large.isdisjoint(ahead[-1].reads):
            ahead.pop()
        chain = {kernel: axis for kernel, axis in chain.items() if kernel in ahead}
        count = _chunk_count(chain, max(buffer.nbytes for buffer in large))
        if count == 1:
            done.append(waiting.pop())
            continue
        done += [step for step in ahead if step not in chain and step not in after]
        done.append(_as_loop(chain, count, private_to(chain)))
        waiting[-len(ahead) :] = [step for step in reversed(ahead) if step in after]
    return done


def _longest_chain(steps: Sequence[Step]) -> tuple[_Chain, set[Step]]:
    """The chain that starts at the first step, and the other steps that must wait for its end."""
    chain: _Chain = {}
    after: set[Step] = set()
    by_chunk = {buffer for buffer in steps[0].writes if buffer.nbytes >= SMALLEST_WORTH_CHUNKING}
    at_the_end: set[Buffer] = set()
    for step in steps:
        touched = {*step.reads, *step.writes}
        if touched.isdisjoint(by_chunk) and touched.isdisjoint(at_the_end):
            continue
        if isinstance(step, Kernel) and touched.isdisjoint(at_the_end):
            axis = _chunk_axis(step, by_chunk)
            if axis is not None and _common_length({**chain, step: axis}) > 1:
                chain[step] = axis
                by_chunk.update(_cut_writes(step, axis))
                at_the_end.update(set(step.writes) - by_chunk)
                continue
        after.add(step)
        at_the_end.update(step.writes)
    return chain, after


def _chunk_axis(kernel: Kernel, by_chunk: set[Buffer]) -> int | None:
    accesses = [(expr.op, expr) for expr in kernel.exprs if isinstance(expr.op, Load | Store)]
    linked = [(access, expr) for access, expr in accesses if access.buffer in by_chunk]
    axis = linked[0][0].view.memory_order[0] if kernel.outer else 0
    if kernel.is_ordered or axis >= len(kernel.outer):
        return None
    if not all(_is_cut_by(axis, access, expr) for access, expr in linked):
        return None
    if any(isinstance(expr.op, Position) and expr.op.view.strides[axis] for expr in kernel.exprs):
        return None
    read_for_every_chunk = sum(
        access.view.distinct * expr.dtype.itemsize
        for access, expr in accesses
        if not access.view.strides[axis]
    )
    return axis if read_for_every_chunk <= CHUNK_BYTES else None


def _is_cut_by(axis: int, access: Load | Store, expr: Expr) -> bool:
    """Whether position `i` of `n` along the axis stays within the `i`-th `n`-th of the buffer."""
    shape, strides, offset = access.view
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    del reaches[axis]
    lowest = offset + sum(reach for reach in reaches if reach < 0)
    highest = offset + sum(reach for reach in reaches if reach > 0)
    is_shifted = len(expr.operands) > isinstance(access, Store)
    covers = shape[axis] * strides[axis] * expr.dtype.itemsize == access.buffer.nbytes
    return covers and not is_shifted and lowest >= 0 and highest < strides[axis]


def _cut_writes(kernel: Kernel, axis: int) -> set[Buffer]:
    """The buffers of which the axis cuts every piece that the kernel writes."""
    pairs = zip(kernel.targets, kernel.stores, strict=True)
    uncut = {target.buffer for target, store in pairs if not _is_cut_by(axis, target, store)}
    return set(kernel.writes) - uncut


def _common_length(chain: _Chain) -> int:
    return math.gcd(*[kernel.shape[axis] for kernel, axis in chain.items()])


def _chunk_count(chain: _Chain, nbytes: int) -> int:
    length = _common_length(chain)
    most = min(length, nbytes // CHUNK_BYTES)
    return next(count for count in range(most, 0, -1) if length % count == 0)


def _as_loop(chain: _Chain, count: int, private: set[Buffer]) -> Repeat:
    shrunk = {buffer: Buffer(buffer.nbytes // count) for buffer in private}
    cursors: dict[tuple[Buffer, int], Cursor] = {}

    def first_chunk(kernel: Kernel, axis: int) -> Kernel:
        size = kernel.shape[axis] // count

        def redirect(expr: Expr) -> Expr:
            if not isinstance(expr.op, Load | Store):
                return expr
            buffer, step = expr.op.buffer, size * expr.op.view.strides[axis] * expr.dtype.itemsize
            if buffer in shrunk:
                buffer = shrunk[buffer]
            elif step:
                cursor = Cursor(Buffer(abs(step)), buffer, 0, step)
                buffer = cursors.setdefault((buffer, step), cursor).row
            return Expr(replace(expr.op, buffer=buffer), expr.operands, expr.dtype)

        redirected = replace(kernel, stores=tuple(substitute(kernel.stores, redirect)))
        chunk = Slice.along(kernel.shape, axis, 0, size)
        return coalesce(redirected.moved([chunk], len(kernel.outer)))

    body = [first_chunk(kernel, axis) for kernel, axis in chain.items()]
    block = run_in_chunks(body, shared={cursor.row for cursor in cursors.values()})
    reads = tuple([each for kernel in chain for each in kernel.reads if each not in private])
    writes = tuple([each for kernel in chain for each in kernel.writes if each not in private])
    return Repeat(reads, writes, (tuple(block),), count, tuple(cursors.values()))
