"""Joins a product to the sum that alone uses it.

It is decided here, and not left to the code generator, so that a value which is computed in two
kernels has the same bits in both: `x == x.max()` must hold somewhere.
"""

from typedtensor.ir.elementwise import ADD, MULTIPLY, MULTIPLY_ADD, NEGATIVE, SUBTRACT
from typedtensor.ir.graph import Graph, GraphBuilder, Node, rewrite
from typedtensor.shapes.dtypes import Floating


def fuse_multiply_adds(graph: Graph) -> Graph:
    def fused(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
        if node.primitive not in (ADD, SUBTRACT) or not issubclass(node.dtype, Floating):
            return builder.emit(node.primitive, *operands)

        def signed(term: Node, side: int) -> Node:
            return builder.emit(NEGATIVE, term) if side and node.primitive is SUBTRACT else term

        for side, term in enumerate(node.operands):
            if term.primitive is MULTIPLY and graph.uses[term] == 1:
                a, b = operands[side].operands
                addend = signed(operands[1 - side], 1 - side)
                return builder.emit(MULTIPLY_ADD, signed(a, side), b, addend)
        return builder.emit(node.primitive, *operands)

    return rewrite(graph, fused)
