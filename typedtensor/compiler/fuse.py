"""Chooses the kernels to join, so that values pass in registers and inputs are read once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from typedtensor.compiler.join import join
from typedtensor.compiler.kernel import Buffer, Kernel
from typedtensor.compiler.schedule import Ranked
from typedtensor.compiler.steps import Step
from typedtensor.ir.movement import View

_SIBLINGS_TO_TRY = 4


def fuse(steps: Sequence[Step], results: Iterable[Buffer]) -> list[Ranked]:
    """The fused steps, each ranked by its earliest member, without the stores that nobody reads."""
    writer_count = Counter(buffer for step in steps for buffer in step.writes)
    groups = _Groups(pieced={buffer for buffer, count in writer_count.items() if count > 1})
    for index in _shallowest_first(steps):
        groups.add(Ranked(index, steps[index]))
    return _without_dead_stores(groups.members, results)


class _Groups:
    """A kernel joins no group that is older than one it reads from, so no cycle can form."""

    def __init__(self, pieced: set[Buffer]) -> None:
        self.members: list[Ranked] = []
        self._pieced = pieced
        self._last_writer: dict[Buffer, int] = {}
        self._readers: defaultdict[Buffer, list[int]] = defaultdict(list)

    def add(self, new: Ranked) -> None:
        number = self._join(new.rank, new.step) if isinstance(new.step, Kernel) else None
        if number is None:
            number = len(self.members)
            self.members.append(new)
        for buffer in new.step.writes:
            self._last_writer[buffer] = max(number, self._last_writer.get(buffer, -1))
        for buffer in new.step.reads:
            self._readers[buffer].append(number)

    def _join(self, rank: int, guest: Kernel) -> int | None:
        for number, host, host_view, guest_view in self._hosts(guest):
            joined = join(host, guest, host_view, guest_view, self._pieced)
            if joined is not None:
                self.members[number] = Ranked(min(self.members[number].rank, rank), joined)
                return number
        return None

    def _hosts(self, guest: Kernel) -> Iterator[tuple[int, Kernel, View, View]]:
        """The kernel that `guest` waits for last, and then later ones that read what it reads."""
        ready = max([self._last_writer.get(buffer, -1) for buffer in guest.reads], default=-1)
        for load in sorted(guest.loads, key=lambda load: load.view.repeats):
            if self._last_writer.get(load.buffer) == ready:
                host = self.members[ready].step
                if isinstance(host, Kernel):
                    yield ready, host, host.targets[host.writes.index(load.buffer)].view, load.view
        # A copy that stays alone may turn out to be needless.
        for load in [] if guest.is_copy else guest.loads:
            for number in self._readers[load.buffer][-_SIBLINGS_TO_TRY:]:
                host = self.members[number].step
                if number < ready or not isinstance(host, Kernel) or host.is_copy:
                    continue
                for its in host.loads:
                    if its.buffer is load.buffer and not (its.view.repeats or load.view.repeats):
                        yield number, host, its.view, load.view


def _shallowest_first(steps: Sequence[Step]) -> list[int]:
    """Early work then has its groups before the long chains that it feeds, and blocks no join."""
    depth_of: dict[Buffer, int] = {}
    depths = []
    for step in steps:
        depth = 1 + max([depth_of.get(buffer, 0) for buffer in step.reads], default=0)
        depths.append(depth)
        for buffer in step.writes:
            depth_of[buffer] = max(depth, depth_of.get(buffer, 0))
    return sorted(range(len(steps)), key=depths.__getitem__)


def _without_dead_stores(groups: list[Ranked], results: Iterable[Buffer]) -> list[Ranked]:
    needed = set(results)
    live = []
    for rank, step in reversed(groups):
        if needed.isdisjoint(step.writes):
            continue
        if isinstance(step, Kernel) and not needed.issuperset(step.writes):
            pairs = zip(step.stores, step.writes, strict=True)
            step = replace(step, stores=tuple([store for store, to in pairs if to in needed]))
        live.append(Ranked(rank, step))
        needed.update(step.reads)
    return live[::-1]
