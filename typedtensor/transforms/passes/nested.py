"""Reaches into the graphs that a primitive holds."""

from collections.abc import Callable
from dataclasses import is_dataclass, replace

from typedtensor.ir.control import Nested, Switch
from typedtensor.ir.graph import Compound, Graph, Primitive


def is_flat(graph: Graph) -> bool:
    """Whether it has no compound node, and so nothing for several passes to do."""
    return not any(isinstance(node.primitive, Compound) for node in graph.nodes)


def with_graphs(primitive: Primitive, rewrite: Callable[[Graph], Graph]) -> Primitive:
    """`primitive`, with each of its graphs, if it has any, rewritten."""
    if isinstance(primitive, Switch):
        return Switch(tuple(map(rewrite, primitive.branches)))
    if isinstance(primitive, Nested) and is_dataclass(primitive):
        fields = vars(primitive).items()
        return replace(primitive, **{k: rewrite(v) for k, v in fields if isinstance(v, Graph)})
    return primitive
