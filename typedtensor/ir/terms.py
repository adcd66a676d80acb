"""Terms are nodes with operators, so that a rule or a pass reads as the array code it stands for.

Unlike tensors they check and broadcast nothing, and belong to the innermost open `Draft`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Self, TypeVar

from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Cast, ScalarOp
from typedtensor.ir.graph import (
    Axes,
    Compound,
    Graph,
    GraphBuilder,
    Node,
    Origin,
    Pick,
    Primitive,
    Sizes,
    Spec,
)
from typedtensor.ir.movement import Broadcast, Reshape, Slice, Transpose
from typedtensor.ir.structural import Concat, Constant, Iota, Number, Reduce
from typedtensor.shapes.dtypes import DType, Inexact, Int32, Int64

V = TypeVar("V")

_open_builder: ContextVar[GraphBuilder] = ContextVar("open_builder")

cached = lru_cache(maxsize=128)
"""For functions of graphs, which compare by structure: the same program is transformed once."""


def _operator(op: ScalarOp) -> Callable[[Term, Term | Number], Term]:
    return lambda left, right: apply(op, left, left.like(right))


def _reflected(op: ScalarOp) -> Callable[[Term, Term | Number], Term]:
    return lambda right, left: apply(op, right.like(left), right)


class Term:
    """A node of the graph that is being drafted."""

    __slots__ = ("dtype", "node", "shape", "spec")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.spec = node.spec
        self.shape, self.dtype = node.spec

    __add__, __radd__ = _operator(ew.ADD), _reflected(ew.ADD)
    __sub__, __rsub__ = _operator(ew.SUBTRACT), _reflected(ew.SUBTRACT)
    __mul__, __rmul__ = _operator(ew.MULTIPLY), _reflected(ew.MULTIPLY)
    __truediv__, __rtruediv__ = _operator(ew.DIVIDE), _reflected(ew.DIVIDE)
    __pow__ = _operator(ew.POWER)
    __lt__, __gt__ = _operator(ew.LESS), _reflected(ew.LESS)
    __and__, __or__ = _operator(ew.AND), _operator(ew.OR)
    equals = _operator(ew.EQUAL)

    def __neg__(self) -> Term:
        return apply(ew.NEGATIVE, self)

    def __abs__(self) -> Term:
        return apply(ew.ABS, self)

    def __invert__(self) -> Term:
        return apply(ew.NOT, self)

    @property
    def operands(self) -> list[Term]:
        return [Term(operand) for operand in self.node.operands]

    @property
    def constant(self) -> Number | None:
        """The value of every element, if the graph states it."""
        node = self.node
        while isinstance(node.primitive, (Broadcast, Reshape)):
            (node,) = node.operands
        return node.primitive.value if isinstance(node.primitive, Constant) else None

    def like(self, value: Term | Number) -> Term:
        return value if isinstance(value, Term) else full(self.spec, value)

    def astype(self, dtype: type[DType]) -> Term:
        return self if dtype is self.dtype else apply(Cast(dtype), self)

    def reshape(self, shape: Sizes) -> Term:
        return self if shape == self.shape else apply(Reshape(shape), self)

    def broadcast(self, shape: Sizes) -> Term:
        return self if shape == self.shape else apply(Broadcast(shape), self)

    def repeated(self, count: int) -> Term:
        """`count` copies, along a new first axis."""
        return self.reshape((1, *self.shape)).broadcast((count, *self.shape))

    def move_axis(self, source: int, destination: int) -> Term:
        if source == destination:
            return self
        order = [axis for axis in range(len(self.shape)) if axis != source]
        order.insert(destination, source)
        return apply(Transpose(tuple(order)), self)

    def slice(self, axis: int, start: int, size: int) -> Term:
        return apply(Slice.along(self.shape, axis, start, size), self)

    def reduce(self, combine: ScalarOp, axes: Axes) -> Term:
        return apply(Reduce(combine, axes), self) if axes else self

    def sum(self, axes: Axes) -> Term:
        return self.reduce(ew.ADD, axes)


class Draft:
    """A graph under construction. Inside its `with` block, new terms join it."""

    def __init__(self, builder: GraphBuilder | None = None) -> None:
        self.builder = builder or GraphBuilder()

    def __enter__(self) -> Self:
        self._token = _open_builder.set(self.builder)
        return self

    def __exit__(self, *exception: object) -> None:
        _open_builder.reset(self._token)

    def input(self, spec: Spec) -> Term:
        return Term(self.builder.input(spec))

    def inputs(self, models: Iterable[Term | Node]) -> list[Term]:
        """New inputs, with the specs of `models`."""
        return [self.input(model.spec) for model in models]

    def finish(self, outputs: Iterable[Term]) -> Graph:
        return self.builder.finish([output.node for output in outputs])


def drafted(function: Callable[..., Iterable[Term]], models: Iterable[Term | Node]) -> Graph:
    """The graph of `function`, for arguments with the specs of `models`."""
    with Draft() as draft:
        return draft.finish(function(*draft.inputs(models)))


def apply(primitive: Primitive, *operands: Term) -> Term:
    return Term(_open_builder.get().emit(primitive, *[operand.node for operand in operands]))


def apply_all(primitive: Primitive, *operands: Term) -> list[Term]:
    """The results of any primitive, however many it has."""
    if not isinstance(primitive, Compound):
        return [apply(primitive, *operands)]
    nodes = _open_builder.get().emit_all(primitive, *[operand.node for operand in operands])
    return [Term(node) for node in nodes]


def interpret(
    graph: Graph, inputs: Sequence[V], rule: Callable[[Primitive, list[V]], Sequence[V]]
) -> list[V]:
    """The outputs of `graph`, where `rule` gives each primitive's results for its operands.

    The terms that the rule makes inherit the origin of the node that they stand for.
    """
    builder = _open_builder.get()
    outer_origin = builder.origin
    results: dict[Node, Sequence[V]] = {
        node: [value] for node, value in zip(graph.inputs, inputs, strict=True)
    }
    for node in graph.nodes:
        if isinstance(node.primitive, Pick):
            results[node] = [results[node.operands[0]][node.primitive.index]]
        else:
            builder.origin = node.origin or outer_origin
            results[node] = rule(node.primitive, [results[each][0] for each in node.operands])
    builder.origin = outer_origin
    return [results[output][0] for output in graph.outputs]


def inline(graph: Graph, arguments: Sequence[Term]) -> list[Term]:
    builder = _open_builder.get()
    outer_origin = builder.origin

    def copy(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
        builder.origin = node.origin or outer_origin
        return builder.copy(node, operands)

    outputs = builder.replay(graph, [argument.node for argument in arguments], copy)
    builder.origin = outer_origin
    return [Term(output) for output in outputs]


@contextmanager
def located(node: Node) -> Iterator[None]:
    """The terms that are made in this block inherit the origin of `node`."""
    builder = _open_builder.get()
    outer_origin = builder.origin
    builder.origin = node.origin or outer_origin
    yield
    builder.origin = outer_origin


def current_origin() -> Origin | None:
    return _open_builder.get().origin


def full(spec: Spec, value: Number) -> Term:
    return apply(Constant(value, spec))


def zeros(spec: Spec) -> Term:
    return full(spec, 0)


def or_zeros(term: Term | None, spec: Spec) -> Term:
    return zeros(spec) if term is None else term


def select(condition: Term, if_true: Term | Number, if_false: Term | Number) -> Term:
    model = if_true if isinstance(if_true, Term) else if_false
    assert isinstance(model, Term)
    return apply(ew.SELECT, condition, model.like(if_true), model.like(if_false))


def concat(pieces: Sequence[Term], axis: int) -> Term:
    return apply(Concat(axis), *[piece for piece in pieces if piece.shape[axis]] or pieces)


def positions(shape: Sizes, axes: Axes) -> Term:
    """Each element's row-major position among those that differ from it only along `axes`."""
    # Narrow integers keep as many lanes in a vector as the floats that they are compared beside.
    spec = Spec(shape, Int32 if Spec(shape, Int64).size < 2**31 else Int64)
    position = zeros(spec)
    for axis in axes:
        position = position * shape[axis] + apply(Iota(axis, spec))
    return position


def is_inexact(value: Term | Node | Spec) -> bool:
    """Whether it can have a derivative."""
    return issubclass(value.dtype, Inexact)
