"""Lets a carry that cannot be updated in place take turns between two buffers, with no copy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from typedtensor.compiler.kernel import Buffer, Kernel
from typedtensor.compiler.steps import Cursor, Repeat, renamed


def alternate_carries(loop: Repeat, carry: Sequence[Buffer]) -> tuple[Repeat, list[Buffer]]:
    """The loop without the copies that end its block, and where each carry is after it."""
    body = list(loop.blocks[0])
    copies = []
    while body and isinstance(last := body[-1], Kernel) and last.is_copy:
        copies.append(last)
        body.pop()
    copies.reverse()
    shared = {*loop.reads, *[cursor.row for cursor in loop.cursors]}
    uses = Counter(buffer for copy in copies for buffer in (*copy.reads, *copy.writes))

    cursors, swaps, rows, spares = list(loop.cursors), [], {}, {}
    for copy in copies:
        (new,), (old,) = copy.reads, copy.writes
        if old not in carry or new in shared or uses[new] + uses[old] > 2:
            body.append(copy)
            continue
        rows[old], spares[old] = Buffer(old.nbytes), Buffer(old.nbytes)
        cursors += [Cursor(rows[old], old, 0, 0), Cursor(new, spares[old], 0, 0)]
        swaps.append((rows[old], new))

    alternating = replace(
        loop,
        writes=(*loop.writes, *spares.values()),
        blocks=(renamed(body, rows),),
        cursors=tuple(cursors),
        swaps=tuple(swaps),
    )
    return alternating, [spares.get(each, each) if loop.count % 2 else each for each in carry]
