"""A bounded pool of aligned host memory.

Fresh pages cost more than most kernels do, since the system must map and clear each of them.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from typedtensor.compiler.rounding import ALIGNMENT, aligned, ceil_divide

IDLE_LIMIT = 1 << 30
"""The most bytes that the pool keeps in large blocks which nobody uses."""

_IDLE_ABOVE_PEAK = 128 << 20
"""Idle blocks beyond this make room for a new one. Those within it let sizes take turns."""

_LARGE = 1 << 16
_IDLE_LIMIT_PER_SMALL_CLASS = 1 << 20
_MOST_IDLE_BLOCKS_PER_CLASS = 256

Block = tuple[int, object]
"""An aligned address, and the array that holds the memory."""


class Lease:
    """The use of a block, which goes back to the pool when the lease dies."""

    # As a slot, `__del__` can hold a builtin. A Python method would be slower, and would swallow
    # a KeyboardInterrupt that arrived while it ran.
    __slots__ = ("__del__", "address")

    address: int
    __del__: Callable[[], object]


class SizeClass:
    """The idle blocks of one size."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes
        self.idle: deque[Block]
        self.give_back: Callable[[Block], None]
        if nbytes < _LARGE:
            most = min(_IDLE_LIMIT_PER_SMALL_CLASS // nbytes, _MOST_IDLE_BLOCKS_PER_CLASS)
            self.idle = deque(maxlen=most)
            self.give_back = self.idle.append
        else:
            self.idle = deque()
            self.give_back = self._give_back_large

    def borrow(self) -> Block:
        """Quicker than a lease, for a caller that knows when to `give_back`."""
        try:
            return self.idle.pop()
        except IndexError:
            return self._allocate()

    def lease(self) -> Lease:
        try:
            block = self.idle.pop()
        except IndexError:
            block = self._allocate()
        lease = Lease()
        lease.address = block[0]
        lease.__del__ = partial(self.give_back, block)
        return lease

    def _allocate(self) -> Block:
        global _large_bytes
        is_large = self.nbytes >= _LARGE
        if is_large:
            _shrink_to(max(_idle_bytes() - self.nbytes, _IDLE_ABOVE_PEAK))
        try:
            array = np.empty(self.nbytes + ALIGNMENT, np.uint8)
        except (MemoryError, ValueError):
            raise MemoryError(f"cannot allocate {self.nbytes:,} bytes for a tensor") from None
        _large_bytes += self.nbytes if is_large else 0
        return aligned(array.ctypes.data), array

    def _give_back_large(self, block: Block) -> None:
        global _large_bytes
        if self.nbytes > IDLE_LIMIT:
            _large_bytes -= self.nbytes
            return
        if _large_bytes > IDLE_LIMIT:
            _shrink_to(IDLE_LIMIT - self.nbytes)
        self.idle.append(block)
        _large_classes.pop(self, None)
        _large_classes[self] = None


_large_classes: dict[SizeClass, None] = {}
"""The classes that may hold large idle blocks, least recently used first."""

_large_bytes = 0
"""In all large blocks, idle or not. While it is within the limit, the idle ones need no count."""


def size_class(nbytes: int) -> SizeClass:
    """The class that serves requests for `nbytes`. It wastes an eighth of a block at most."""
    step = 1 << max(nbytes.bit_length() - 4, 0)
    return _class_of_size(aligned(max(ceil_divide(nbytes, step) * step, 1)))


_class_of_size = cache(SizeClass)


def _idle_bytes() -> int:
    return sum([each.nbytes * len(each.idle) for each in list(_large_classes)])


def _shrink_to(limit: int) -> None:
    global _large_bytes
    # No lock is taken: a lease can die at any point, even in here, and would deadlock on it.
    excess = _idle_bytes() - limit
    for each in list(_large_classes):
        while excess > 0:
            try:
                each.idle.popleft()
            except IndexError:
                _large_classes.pop(each, None)
                break
            excess -= each.nbytes
            _large_bytes -= each.nbytes
