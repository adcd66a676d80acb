"""A plan: what the compiler hands to a back end. It holds no data and names no device."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from typedtensor.compiler.kernel import Buffer
from typedtensor.compiler.steps import Block
from typedtensor.ir.movement import View


class Result(NamedTuple):
    """Where an output lies once the plan has run."""

    slot: int
    view: View


@dataclass(frozen=True)
class Plan:
    """The caller gives an address for each slot: first the inputs, then the fresh buffers."""

    steps: Block
    slots: Mapping[Buffer, int]
    fresh_bytes: tuple[int, ...]
    """The size of each buffer that the caller allocates for outputs."""
    results: tuple[Result, ...]
    arena_offsets: Mapping[Buffer, int]
    """Where the buffers that have no slot lie in the arena, which lives for one run."""
    arena_bytes: int
