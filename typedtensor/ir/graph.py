"""Graphs: pure programs over tensors of known shape and dtype."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

from typedtensor.shapes.dtypes import DType

Sizes = tuple[int, ...]
Axes = tuple[int, ...]


class Spec(NamedTuple):
    """The shape and dtype of a tensor, without its data."""

    shape: Sizes
    dtype: type[DType]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class Origin(NamedTuple):
    """The line of the user's program that made a node."""

    file: str
    line: int
    scope: str = ""
    """The names of the enclosing `name_scope` blocks, joined by slashes."""

    @property
    def note(self) -> str:
        """What to add to an error that the node causes after tracing has ended."""
        scope = f", in {self.scope}" if self.scope else ""
        return f'Traced at "{self.file}", line {self.line}{scope}.'


class Primitive:
    """An operation with its parameters. Subclasses are frozen dataclasses.

    Primitives trust their operands: the public ops have checked them by then. This is no
    `ABC`, because that would slow down each `isinstance` in every pass.
    """

    @abstractmethod
    def infer(self, *operands: Spec) -> Spec:
        """The spec of the result."""

    @property
    def has_effect(self) -> bool:
        """Whether it must run, in its turn, even if nothing uses its result."""
        return False


class Compound(Primitive):
    """A primitive with any number of results. `Pick` nodes read them from its node."""

    @abstractmethod
    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        """The specs of the results."""

    def infer(self, *operands: Spec) -> Spec:
        return Spec((), DType)


@dataclass(frozen=True)
class Input(Primitive):
    """An argument of the graph."""

    spec: Spec

    def infer(self, *operands: Spec) -> Spec:
        return self.spec


@dataclass(frozen=True)
class Pick(Primitive):
    """One result of a compound node."""

    index: int
    spec: Spec

    def infer(self, *operands: Spec) -> Spec:
        return self.spec


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """A primitive applied to earlier nodes. Nodes compare by identity and never change."""

    primitive: Primitive
    operands: tuple[Node, ...]
    spec: Spec
    origin: Origin | None = None

    @property
    def shape(self) -> Sizes:
        return self.spec.shape

    @property
    def dtype(self) -> type[DType]:
        return self.spec.dtype

    def __repr__(self) -> str:
        return f"Node({self.primitive}, {self.spec})"


@dataclass(frozen=True, eq=False)
class Graph:
    """A function from `inputs` to `outputs`. Each of `nodes` comes after its operands.

    Graphs that compute the same thing in the same way, on the same lines of the user's program,
    are equal, so they can key a cache.
    """

    inputs: tuple[Node, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Node, ...]

    @property
    def output_specs(self) -> tuple[Spec, ...]:
        return tuple([node.spec for node in self.outputs])

    @cached_property
    def has_effect(self) -> bool:
        return any(node.primitive.has_effect for node in self.nodes)

    @property
    def is_flat(self) -> bool:
        """Whether it has no compound node."""
        return not any(isinstance(node.primitive, Compound) for node in self.nodes)

    @cached_property
    def uses(self) -> Counter[Node]:
        """How often each node is an operand or an output."""
        uses = Counter(operand for node in self.nodes for operand in node.operands)
        uses.update(self.outputs)
        return uses

    @cached_property
    def _structure(self) -> Hashable:
        number_of = dict(zip((*self.inputs, *self.nodes), count())).__getitem__
        return (
            tuple([node.spec for node in self.inputs]),
            tuple([(node.primitive, *map(number_of, node.operands)) for node in self.nodes]),
            tuple([node.origin for node in self.nodes]),
            tuple(map(number_of, self.outputs)),
        )

    @cached_property
    def _hash(self) -> int:
        return hash(self._structure)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self._structure == other._structure


class GraphBuilder:
    """Collects nodes in order. Asking for the same node twice gives the first one again."""

    def __init__(self) -> None:
        self.inputs: list[Node] = []
        self.nodes: list[Node] = []
        self.origin: Origin | None = None
        """Given to each node that is made from now on."""
        self._made: dict[tuple[Primitive, tuple[Node, ...]], Node] = {}

    def input(self, spec: Spec) -> Node:
        node = Node(Input(spec), (), spec)
        self.inputs.append(node)
        return node

    def emit(self, primitive: Primitive, *operands: Node) -> Node:
        node = self._made.get((primitive, operands))
        if node is None or primitive.has_effect:
            spec = primitive.infer(*[operand.spec for operand in operands])
            node = self._made[primitive, operands] = Node(primitive, operands, spec, self.origin)
            self.nodes.append(node)
        return node

    def copy(self, node: Node, operands: Sequence[Node]) -> Node:
        """`emit` for a node of another graph, given operands with the specs of its own."""
        primitive, operands = node.primitive, tuple(operands)
        made = Node(primitive, operands, node.spec, self.origin)
        first = self._made.setdefault((primitive, operands), made)
        if first is not made and not primitive.has_effect:
            return first
        self.nodes.append(made)
        return made

    def emit_all(self, primitive: Compound, *operands: Node) -> tuple[Node, ...]:
        node = self.emit(primitive, *operands)
        specs = primitive.infer_all(*[operand.spec for operand in operands])
        return tuple(self.emit(Pick(index, spec), node) for index, spec in enumerate(specs))

    def inline(self, graph: Graph, arguments: Sequence[Node]) -> list[Node]:
        """Copies `graph` in, applied to `arguments`, and returns its outputs."""
        return self.replay(graph, arguments, GraphBuilder.copy)

    def replay(self, graph: Graph, arguments: Sequence[Node], rule: RewriteRule) -> list[Node]:
        """Like `inline`, but `rule` makes the counterpart of each node."""
        counterpart = dict(zip(graph.inputs, arguments, strict=True))
        for node in graph.nodes:
            self.origin = node.origin
            counterpart[node] = rule(self, node, [counterpart[each] for each in node.operands])
        return [counterpart[output] for output in graph.outputs]

    def finish(self, outputs: Iterable[Node]) -> Graph:
        """The graph of `outputs`, without the nodes that neither they nor an effect need."""
        outputs = tuple(outputs)
        needed = set(outputs)
        for node in reversed(self.nodes):
            if node in needed or node.primitive.has_effect:
                needed.add(node)
                needed.update(node.operands)
        nodes = tuple([node for node in self.nodes if node in needed])
        return Graph(tuple(self.inputs), nodes, outputs)

    def extract(self, output: Node, known: Container[Node]) -> Graph:
        """The graph of `output` alone. Its inputs are the inputs and `known` nodes it needs."""
        needed = {output}
        nodes = []
        for node in reversed(self.nodes):
            if node in needed and node not in known:
                needed.remove(node)
                needed.update(node.operands)
                nodes.append(node)
        inputs = tuple([node for node in (*self.inputs, *self.nodes) if node in needed])
        return Graph(inputs, tuple(reversed(nodes)), (output,))


RewriteRule = Callable[[GraphBuilder, Node, list[Node]], Node]
"""Given a node and the counterparts of its operands, makes the node's counterpart."""


def rewrite(graph: Graph, rule: RewriteRule) -> Graph:
    """A graph with the same inputs, in which `rule` has replaced each node."""
    builder = GraphBuilder()
    inputs = [builder.input(node.spec) for node in graph.inputs]
    return builder.finish(builder.replay(graph, inputs, rule))
