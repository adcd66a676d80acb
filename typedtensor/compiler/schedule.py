"""Orders steps as the program wrote them, as far as their data allows.

The program's order uses values soon after they are made, which keeps few of them alive.
"""

from collections.abc import Sequence
from typing import NamedTuple

from typedtensor.compiler.kernel import Buffer, Kernel
from typedtensor.compiler.steps import Step


class Ranked(NamedTuple):
    rank: int
    step: Step


def schedule(ranked: Sequence[Ranked]) -> list[Step]:
    """Takes steps in an order that works. Each moves up to the rank of the first that needs it."""
    # A copy that waits for the other readers of its source can often be done in place.
    copies = {step.writes[0] for _, step in ranked if isinstance(step, Kernel) and step.is_copy}
    last = max([rank for rank, _ in ranked], default=0)
    needed_by: dict[Buffer, int] = {}
    pulled = []
    for rank, step in reversed(ranked):
        own = last if isinstance(step, Kernel) and copies.issuperset(step.writes) else rank
        earliest = min([own, *[needed_by.get(buffer, own) for buffer in step.writes]])
        pulled.append(Ranked(earliest, step))
        for buffer in step.reads:
            needed_by[buffer] = min(earliest, needed_by.get(buffer, earliest))
    pulled.reverse()
    return [step for _, step in sorted(pulled, key=lambda each: each.rank)]
