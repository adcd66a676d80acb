"""Arithmetic on half floats is done in `Float32` and rounded back.

After this pass a half float is only ever moved, selected or cast.
"""

from typedtensor.ir.elementwise import SELECT, STOP_GRADIENT, Cast, ScalarOp
from typedtensor.ir.graph import Graph, GraphBuilder, Node, Primitive, rewrite
from typedtensor.ir.structural import Accumulate, Contract, OverlapAdd, Reduce, Scatter
from typedtensor.shapes.dtypes import HALF_FLOATS, Float32


def widen_half_floats(graph: Graph) -> Graph:
    if not any(node.dtype in HALF_FLOATS for node in (*graph.inputs, *graph.nodes)):
        return graph
    return rewrite(graph, _widened)


def _widened(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
    if not _computes(node.primitive):
        return builder.emit(node.primitive, *operands)
    wide = [builder.emit(Cast(Float32), x) if x.dtype in HALF_FLOATS else x for x in operands]
    result = builder.emit(node.primitive, *wide)
    return result if result.dtype is node.dtype else builder.emit(Cast(node.dtype), result)


def _computes(primitive: Primitive) -> bool:
    if isinstance(primitive, Scatter):
        return primitive.combine is not None
    if isinstance(primitive, ScalarOp):
        return primitive not in (SELECT, STOP_GRADIENT)
    return isinstance(primitive, Reduce | Accumulate | Contract | OverlapAdd)
