"""Writes each product of many complex numbers as a loop, since a kernel folds only real ones."""

import math
from collections.abc import Callable

from typedtensor.ir.control import Scan
from typedtensor.ir.elementwise import MULTIPLY
from typedtensor.ir.graph import Axes, GraphBuilder, Node, Spec
from typedtensor.ir.movement import Reshape, Transpose
from typedtensor.ir.structural import Accumulate, Constant, Gather, Reduce, Scatter
from typedtensor.shapes.dtypes import COMPLEX_PARTS


def looped_if_product(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
    if node.dtype in COMPLEX_PARTS:
        match node.primitive:
            case Reduce(combine, axes) if combine is MULTIPLY:
                return builder.emit(Reshape(node.shape), _product(builder, operands[0], axes))
            case Accumulate(combine, axis, reverse) if combine is MULTIPLY:
                return _running_product(builder, operands[0], axis, reverse)
            case Scatter(combine) if combine is MULTIPLY:
                return _scattered_product(builder, *operands)
    return builder.emit(node.primitive, *operands)


def _product(builder: GraphBuilder, x: Node, axes: Axes) -> Node:
    rows = _as_rows(builder, builder.emit(_to_front(x, axes), x), len(axes))
    return _scan(builder, lambda body, *pair: [body.emit(MULTIPLY, *pair)], None, rows)[0]


def _running_product(builder: GraphBuilder, x: Node, axis: int, reverse: bool) -> Node:
    front = _to_front(x, (axis,))
    rows = builder.emit(front, x)
    _, products = _scan(
        builder, lambda body, *pair: [body.emit(MULTIPLY, *pair)] * 2, None, rows, reverse=reverse
    )
    return builder.emit(front.inverse, products)


def _scattered_product(builder: GraphBuilder, x: Node, updates: Node, *indices: Node) -> Node:
    def step(body: GraphBuilder, x: Node, update: Node, *index: Node) -> list[Node]:
        product = body.emit(MULTIPLY, body.emit(Gather(), x, *index), update)
        return [body.emit(Scatter(None), x, product, *index)]

    rows = [_as_rows(builder, each, len(indices[0].shape)) for each in (updates, *indices)]
    return _scan(builder, step, x, *rows)[0]


def _scan(
    builder: GraphBuilder,
    step: Callable[..., list[Node]],
    initial: Node | None,
    *sequences: Node,
    reverse: bool = False,
) -> tuple[Node, ...]:
    """The carry starts as `initial`, or else as a row of ones."""
    rows = [Spec(sequence.shape[1:], sequence.dtype) for sequence in sequences]
    initial = initial or builder.emit(Constant(1, rows[0]))
    body = GraphBuilder()
    graph = body.finish(step(body, *map(body.input, (initial.spec, *rows))))
    scan = Scan(graph, sequences[0].shape[0], carried=1, scanned=len(rows), reverse=reverse)
    return builder.emit_all(scan, initial, *sequences)


def _to_front(x: Node, axes: Axes) -> Transpose:
    return Transpose((*axes, *[axis for axis in range(len(x.shape)) if axis not in axes]))


def _as_rows(builder: GraphBuilder, x: Node, leading: int) -> Node:
    return builder.emit(Reshape((math.prod(x.shape[:leading]), *x.shape[leading:])), x)
