"""Chooses the kernels to join, so that values pass in registers and inputs are read once."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from typedtensor.compiler.join import join
from typedtensor.compiler.kernel import Buffer, Kernel
from typedtensor.compiler.schedule import schedule
from typedtensor.ir.movement import View

_SIBLINGS_TO_TRY = 4


@dataclass
class _Group:
    kernel: Kernel
    first: int
    """Where its earliest member stood before fusion."""


def fuse(kernels: Sequence[Kernel], results: Sequence[Buffer]) -> list[Kernel]:
    """The fused kernels, close to their old order, without the stores that nothing reads."""
    writer_count = Counter(buffer for kernel in kernels for buffer in kernel.writes)
    pieced = {buffer for buffer, count in writer_count.items() if count > 1}

    # A kernel joins no group that is older than one it reads from, so no cycle can form.
    groups: list[_Group] = []
    last_writer: dict[Buffer, int] = {}
    readers: defaultdict[Buffer, list[int]] = defaultdict(list)

    def hosts(guest: Kernel) -> Iterator[tuple[int, View, View]]:
        ready = max([last_writer.get(buffer, -1) for buffer in guest.reads], default=-1)
        loads = sorted(guest.loads, key=lambda load: load.view.repeats)
        for load in loads:
            if last_writer.get(load.buffer) == ready:
                host = groups[ready].kernel
                yield ready, host.targets[host.writes.index(load.buffer)].view, load.view
        for load in loads:
            for number in readers[load.buffer][-_SIBLINGS_TO_TRY:]:
                if number >= ready and not load.view.repeats:
                    for shared in groups[number].kernel.loads:
                        if shared.buffer is load.buffer and not shared.view.repeats:
                            yield number, shared.view, load.view

    for index in _shallowest_first(kernels):
        guest = kernels[index]
        for number, host_view, guest_view in hosts(guest):
            joined = join(groups[number].kernel, guest, host_view, guest_view, pieced)
            if joined is not None:
                groups[number] = _Group(joined, min(groups[number].first, index))
                break
        else:
            number = len(groups)
            groups.append(_Group(guest, index))
        for buffer in guest.writes:
            last_writer[buffer] = max(number, last_writer.get(buffer, -1))
        for buffer in guest.reads:
            readers[buffer].append(number)

    live = _without_dead_stores([group.kernel for group in groups], results)
    return schedule([(groups[number].first, kernel) for number, kernel in live])


def _shallowest_first(kernels: Sequence[Kernel]) -> list[int]:
    """Early work then has its groups before the long chains that it feeds, and blocks no join."""
    depth_of: dict[Buffer, int] = {}
    depths = []
    for kernel in kernels:
        depth = 1 + max([depth_of.get(buffer, 0) for buffer in kernel.reads], default=0)
        depths.append(depth)
        for buffer in kernel.writes:
            depth_of[buffer] = max(depth, depth_of.get(buffer, 0))
    return sorted(range(len(kernels)), key=depths.__getitem__)


def _without_dead_stores(
    kernels: list[Kernel], results: Sequence[Buffer]
) -> list[tuple[int, Kernel]]:
    needed = set(results)
    live = []
    for number, kernel in reversed(list(enumerate(kernels))):
        pairs = zip(kernel.stores, kernel.writes, strict=True)
        stores = tuple([store for store, buffer in pairs if buffer in needed])
        if stores:
            live.append((number, Kernel(kernel.outer, kernel.inner, stores)))
            needed.update(live[-1][1].reads)
    return live[::-1]
