"""Local rewrites that keep every value, and leave later passes no empty or trivial case."""

import math

from typedtensor.ir.elementwise import (
    ADD,
    DIVIDE,
    MAXIMUM,
    MULTIPLY,
    RELU,
    SELECT,
    STOP_GRADIENT,
    Cast,
)
from typedtensor.ir.graph import Axes, Graph, GraphBuilder, Node, Primitive, Spec, rewrite
from typedtensor.ir.movement import Movement, Reshape, Transpose, View, spreading
from typedtensor.ir.structural import (
    Accumulate,
    Concat,
    Constant,
    Contract,
    OverlapAdd,
    Reduce,
    ReplaceSlice,
    Scatter,
    identity_of,
)


def simplify(graph: Graph) -> Graph:
    return rewrite(graph, lambda builder, node, operands: _emit(builder, node.primitive, *operands))


def _emit(builder: GraphBuilder, primitive: Primitive, *operands: Node) -> Node:
    spec = primitive.infer(*[operand.spec for operand in operands])
    if spec.size == 0:
        return builder.emit(Constant(0, spec))
    return _simpler(builder, primitive, operands, spec) or builder.emit(primitive, *operands)


def _simpler(
    builder: GraphBuilder, primitive: Primitive, operands: tuple[Node, ...], spec: Spec
) -> Node | None:
    match primitive, operands:
        case Movement(), (Node(primitive=Constant(value)),):
            return builder.emit(Constant(value, spec))
        case Movement() as movement, (x,) if movement.move_dense(x.shape) == View.dense(x.shape):
            return x
        case Reshape(), (Node(primitive=Reshape(), operands=(x,)),):
            return _emit(builder, primitive, x)
        case Transpose(second), (Node(primitive=Transpose(first), operands=(x,)),):
            return _emit(builder, Transpose(tuple([first[axis] for axis in second])), x)
        case Cast(dtype), (x,) if x.dtype is dtype:
            return x
        case _, (x,) if primitive is STOP_GRADIENT:
            return x
        case _, (x,) if primitive is RELU:
            return builder.emit(MAXIMUM, x, builder.emit(Constant(0, spec)))
        case _, (x, Node(primitive=Constant(1))) if primitive in (MULTIPLY, DIVIDE):
            return x
        case _, (Node(primitive=Constant(1)), x) if primitive is MULTIPLY:
            return x
        case _, (Node(primitive=Constant(condition)), if_true, if_false) if primitive is SELECT:
            return if_true if condition else if_false
        case Reduce(combine), (x,) if x.spec.size == 0:
            return builder.emit(Constant(identity_of(combine, x.dtype), spec))
        case Reduce(), (x,) if x.shape == spec.shape:
            return x
        case Accumulate(axis=axis), (x,) if x.shape[axis] == 1:
            return x
        case Contract() | OverlapAdd(), _ if operands[0].spec.size == 0:
            return builder.emit(Constant(0, spec))
        case Contract() as contract, (left, right) if not _reuses_both(contract, left, right):
            return _sum_of_products(builder, contract, left, right, spec)
        case Concat(), (x,):
            return x
        case Concat(), _ if not all(operand.spec.size for operand in operands):
            return _emit(builder, primitive, *[each for each in operands if each.spec.size])
        case ReplaceSlice(region), (x, update) if region.move_dense(x.shape) == View.dense(x.shape):
            return update
        case ReplaceSlice() | Scatter(), (x, update, *_) if update.spec.size == 0:
            return x
    return None


def _reuses_both(contract: Contract, left: Node, right: Node) -> bool:
    """Whether it has rows, columns and depth, so that blocking it for registers pays."""
    sizes = contract.sizes(left.shape, right.shape)
    return all(
        math.prod(size for label, size in sizes.items() if label not in labels) > 1
        for labels in (contract.left, contract.right, contract.result)
    )


def _sum_of_products(
    builder: GraphBuilder, contract: Contract, left: Node, right: Node, spec: Spec
) -> Node:
    sizes = contract.sizes(left.shape, right.shape)
    order = contract.result + contract.summed
    shape = tuple([sizes[label] for label in order])

    def spread(x: Node, labels: Axes) -> Node:
        for movement in spreading(labels, order, shape):
            x = _emit(builder, movement, x)
        return x

    products = _emit(builder, MULTIPLY, spread(left, contract.left), spread(right, contract.right))
    sums = _emit(builder, Reduce(ADD, tuple(range(len(spec.shape), len(shape)))), products)
    return _emit(builder, Reshape(spec.shape), sums)
