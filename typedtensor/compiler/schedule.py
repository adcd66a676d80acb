"""Orders steps as the program wrote them, as far as their data allows.

The program's order uses values soon after they are made, which keeps few of them alive.
"""

from collections.abc import Sequence
from typing import NamedTuple

from typedtensor.compiler.kernel import Buffer
from typedtensor.compiler.steps import Step


class Ranked(NamedTuple):
    rank: int
    step: Step


def schedule(ranked: Sequence[Ranked]) -> list[Step]:
    """Takes steps in an order that works. Each moves up to the rank of the first that needs it."""
    needed_by: dict[Buffer, int] = {}
    pulled = []
    for rank, step in reversed(ranked):
        earliest = min([rank, *[needed_by.get(buffer, rank) for buffer in step.writes]])
        pulled.append(Ranked(earliest, step))
        for buffer in step.reads:
            needed_by[buffer] = min(earliest, needed_by.get(buffer, earliest))
    return [step for _, step in sorted(reversed(pulled), key=lambda each: each.rank)]
