"""Places temporary buffers in one arena, where those that are never alive together share bytes."""

import bisect
from collections.abc import Iterable

from typedtensor.compiler.kernel import Buffer
from typedtensor.compiler.rounding import aligned
from typedtensor.compiler.steps import Block, Control, Repeat, every_step


class _Arena:
    def __init__(self) -> None:
        self.nbytes = 0
        self._gaps: list[tuple[int, int]] = []
        """The start and the end of each free stretch, in order."""

    def take(self, nbytes: int) -> int:
        fitting = [gap for gap in self._gaps if gap[1] - gap[0] >= nbytes]
        if not fitting:
            ends_free = self._gaps and self._gaps[-1][1] == self.nbytes
            start = self._gaps.pop()[0] if ends_free else self.nbytes
            self.nbytes = start + nbytes
            return start
        start, end = min(fitting, key=lambda gap: gap[1] - gap[0])
        index = self._gaps.index((start, end))
        self._gaps[index : index + 1] = [(start + nbytes, end)] if start + nbytes < end else []
        return start

    def release(self, start: int, end: int) -> None:
        index = bisect.bisect(self._gaps, (start, end))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, end))


def place_temporaries(steps: Block, placed: Iterable[Buffer]) -> tuple[dict[Buffer, int], int]:
    """The offset of each buffer that is not `placed` already, and the size of the arena."""
    rows = [
        cursor.row
        for step in every_step(steps)
        if isinstance(step, Repeat)
        for cursor in step.cursors
    ]
    elsewhere = {*placed, *rows}
    arena = _Arena()
    offsets: dict[Buffer, int] = {}

    def place(block: Block) -> None:
        last_use = {
            buffer: step
            for step in block
            for buffer in (*step.reads, *step.writes)
            if buffer not in elsewhere and buffer not in offsets
        }
        for step in block:
            own = [each for each in dict.fromkeys((*step.reads, *step.writes)) if each in last_use]
            for buffer in own:
                if buffer not in offsets:
                    offsets[buffer] = arena.take(_padded_size(buffer))
            for inner in step.blocks if isinstance(step, Control) else ():
                place(inner)
            for buffer in own:
                if last_use[buffer] is step:
                    arena.release(offsets[buffer], offsets[buffer] + _padded_size(buffer))

    place(steps)
    return offsets, arena.nbytes


def _padded_size(buffer: Buffer) -> int:
    return aligned(max(buffer.nbytes, 1))
