"""Orders kernels as the program wrote them, as far as their data allows.

The program's order uses values soon after they are made, which keeps few of them alive.
"""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from graphlib import TopologicalSorter

from typedtensor.compiler.kernel import Buffer, Kernel


def schedule(ranked: Sequence[tuple[int, Kernel]]) -> list[Kernel]:
    """Takes kernels in an order that works. Of those that are ready, the lowest rank goes next."""
    writers: defaultdict[Buffer, list[int]] = defaultdict(list)
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for number, (_, kernel) in enumerate(ranked):
        sorter.add(number, *[writer for buffer in kernel.reads for writer in writers[buffer]])
        for buffer in kernel.writes:
            writers[buffer].append(number)

    sorter.prepare()
    ready: list[tuple[int, int]] = []
    ordered = []
    while sorter.is_active():
        for number in sorter.get_ready():
            heapq.heappush(ready, (ranked[number][0], number))
        _, number = heapq.heappop(ready)
        ordered.append(ranked[number][1])
        sorter.done(number)
    return ordered
