"""What a template makes of a kernel."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

from typedtensor.backends.cpu.function import Function
from typedtensor.backends.cpu.listing import Words

CYCLES_PER_GATHERED_LANE = 3
CYCLES_TO_TURN = 5
"""For each vector of a square that is transposed in registers."""


class Template(Hashable, Protocol):
    """All that decides the machine code of a kernel. Equal templates share that code."""

    def emit(self, function: Function) -> None: ...


class Launch(NamedTuple):
    """A template, and the arguments that make it one particular kernel."""

    template: Template
    words: Words
    units: int
    """Pieces of work that can run in any order, on any thread, with the same result."""
    cycles: int
    """A rough guess at the time for all units, which tells whether threads are worth waking."""
    scratch_bytes: int = 0
    grain: int = 1
    """Neighbouring units that share some set-up, and are best kept on one thread."""
