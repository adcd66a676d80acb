"""Primitives that hold graphs of their own, or call back into Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from typedtensor.ir.graph import Compound, Graph, Spec


class Nested(Compound):
    """A primitive that holds graphs, and so has their effects."""

    @property
    def graphs(self) -> dict[str, Graph]:
        """Each by the name of its role."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Graph)}

    @property
    def has_effect(self) -> bool:
        return any(graph.has_effect for graph in self.graphs.values())


@dataclass(frozen=True)
class Call(Nested):
    """Applies `body`, which the compiler inlines. Subclasses differ in how transforms treat it."""

    body: Graph

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        return self.body.output_specs


@dataclass(frozen=True)
class Switch(Nested):
    """Of `(index, *arguments)`: applies one branch. The index is an `Int64` scalar in range."""

    branches: tuple[Graph, ...]

    @property
    def graphs(self) -> dict[str, Graph]:
        return {f"branch{number}": branch for number, branch in enumerate(self.branches)}

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        return self.branches[0].output_specs


@dataclass(frozen=True)
class While(Nested):
    """Of `(*carry, *fixed)`: replaces the carry by `body`'s outputs for as long as `test` holds.

    Both graphs take all the operands. `test` gives a `Bool` scalar.
    """

    test: Graph
    body: Graph

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        return self.body.output_specs


@dataclass(frozen=True)
class Scan(Nested):
    """Of `(*carry, *sequences, *fixed)`: the last carry, and then the stacked outputs.

    `body` takes `(*carry, *rows, *fixed)` to `(*carry, *outputs)`. It runs once for each of the
    sequences' `length` rows, from the last to the first if `reverse`.
    """

    body: Graph
    length: int
    carried: int
    scanned: int
    reverse: bool = False

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        specs = self.body.output_specs
        stacked = [Spec((self.length, *shape), dtype) for shape, dtype in specs[self.carried :]]
        return (*specs[: self.carried], *stacked)


@dataclass(frozen=True)
class Barrier(Compound):
    """Gives back its operands. Nothing that uses one result starts before all of them exist."""

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        return operands


@dataclass(frozen=True)
class HostCall(Compound):
    """Calls a Python function between kernels, on NumPy arrays that it may keep.

    The function returns one array for each of `results`, with its shape and dtype.
    """

    function: Callable[..., Sequence[Any]]
    results: tuple[Spec, ...]
    is_pure: bool = False
    is_vectorized: bool = False
    """Whether it takes extra leading axes on all its operands, and gives them to its results."""

    @property
    def has_effect(self) -> bool:
        return not self.is_pure

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        return self.results
