"""Takes a product of a scan's row and a fixed matrix out of the loop, and does all rows at once."""

from dataclasses import replace

from typedtensor.ir.control import Scan
from typedtensor.ir.graph import Graph, GraphBuilder, Node, rewrite
from typedtensor.ir.movement import Movement, Reshape
from typedtensor.ir.structural import Contract

_MOST_GROWTH = 8
"""All the products are kept at once, so they may be only this many times larger than the rows."""


def hoist_products(graph: Graph) -> Graph:
    if not any(isinstance(node.primitive, Scan) for node in graph.nodes):
        return graph

    def rewritten(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
        if isinstance(node.primitive, Scan):
            return _hoisted(builder, node.primitive, operands)
        return builder.emit(node.primitive, *operands)

    return rewrite(graph, rewritten)


def _hoisted(builder: GraphBuilder, scan: Scan, operands: list[Node]) -> Node:
    body, first_fixed = scan.body, scan.carried + scan.scanned
    outside = list(zip(body.inputs, operands, strict=True))
    # For the nodes of the body that need no carry: their values at every step, or their one value.
    stacked, fixed = dict(outside[scan.carried : first_fixed]), dict(outside[first_fixed:])
    products = []
    for node in body.nodes:
        match node.primitive, node.operands:
            case Movement(), (x,) if x in fixed:
                fixed[node] = builder.emit(node.primitive, fixed[x])
            case Reshape(shape), (x,) if x in stacked:
                stacked[node] = builder.emit(Reshape((scan.length, *shape)), stacked[x])
            case Contract(left, right, result) as contract, (x, w) if x in stacked and w in fixed:
                if node.spec.size <= _MOST_GROWTH * x.spec.size:
                    step = contract.unused_label
                    every_step = Contract((step, *left), right, (step, *result))
                    stacked[node] = builder.emit(every_step, stacked[x], fixed[w])
                    products.append(node)
    if not products:
        return builder.emit(scan, *operands)

    inner = GraphBuilder()
    order = [*body.inputs[:first_fixed], *products, *body.inputs[first_fixed:]]
    given = {node: inner.input(node.spec) for node in order}
    outputs = inner.replay(
        body,
        [given[node] for node in body.inputs],
        lambda inner, node, operands: given.get(node) or inner.copy(node, operands),
    )
    shorter = replace(scan, body=inner.finish(outputs), scanned=scan.scanned + len(products))
    sequences = [stacked[node] for node in products]
    return builder.emit(shorter, *operands[:first_fixed], *sequences, *operands[first_fixed:])
