"""Replaces each `Call` by its body. Only transforms care where such a body starts and ends."""

from typedtensor.ir.control import Call
from typedtensor.ir.graph import Graph, GraphBuilder, Node, Pick, rewrite


def inline_calls(graph: Graph) -> Graph:
    if not any(isinstance(node.primitive, Call) for node in graph.nodes):
        return graph
    results: dict[Node, list[Node]] = {}

    def inlined(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
        if isinstance(node.primitive, Call):
            results[node] = builder.replay(node.primitive.body, operands, inlined)
            return node
        if isinstance(node.primitive, Pick) and operands[0] in results:
            return results[operands[0]][node.primitive.index]
        return builder.emit(node.primitive, *operands)

    return rewrite(graph, inlined)
