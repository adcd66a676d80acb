"""Reaches into the graphs that a primitive holds."""

from collections.abc import Callable
from dataclasses import is_dataclass, replace

from typedtensor.ir.control import Nested, Switch
from typedtensor.ir.graph import Graph, Primitive


def with_graphs(primitive: Primitive, rewrite: Callable[[Graph], Graph]) -> Primitive:
    """`primitive`, with each of its graphs, if it has any, rewritten."""
    if isinstance(primitive, Switch):
        return Switch(tuple(map(rewrite, primitive.branches)))
    if isinstance(primitive, Nested) and is_dataclass(primitive):
        rewritten = {role: rewrite(graph) for role, graph in primitive.graphs.items()}
        return replace(primitive, **rewritten)
    return primitive
