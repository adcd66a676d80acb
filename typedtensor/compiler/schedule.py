"""Orders steps as the program wrote them, as far as their data allows.

The program's order uses values soon after they are made, which keeps few of them alive.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from typedtensor.compiler.kernel import Buffer
from typedtensor.compiler.steps import Step


class Ranked(NamedTuple):
    rank: int
    step: Step


def schedule(ranked: Sequence[Ranked]) -> list[Step]:
    """Takes steps in an order that works. Of those that are ready, the lowest rank goes next."""
    writers: defaultdict[Buffer, list[int]] = defaultdict(list)
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for number, (_, step) in enumerate(ranked):
        sorter.add(number, *[writer for buffer in step.reads for writer in writers[buffer]])
        for buffer in set(step.reads).intersection(step.writes):
            writers[buffer].clear()
        for buffer in step.writes:
            writers[buffer].append(number)

    sorter.prepare()
    ready: list[tuple[int, int]] = []
    ordered = []
    while sorter.is_active():
        for number in sorter.get_ready():
            heapq.heappush(ready, (ranked[number].rank, number))
        _, number = heapq.heappop(ready)
        ordered.append(ranked[number].step)
        sorter.done(number)
    return ordered
