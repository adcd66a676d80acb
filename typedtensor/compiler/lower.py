"""From a graph to kernels, one for each value that has to be written down.

Every other value stays an expression, and is computed inside the kernels that use it.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from typedtensor.compiler.kernel import (
    COSTLY,
    Buffer,
    Expr,
    Fold,
    Kernel,
    Load,
    Position,
    Product,
    Store,
    cost,
    move_exprs,
    walk,
)
from typedtensor.compiler.split import split_reduction
from typedtensor.ir.elementwise import ADD, MULTIPLY, Elementwise, ScalarOp
from typedtensor.ir.graph import Axes, Graph, Node, Primitive, Sizes, Spec
from typedtensor.ir.movement import Movement, Slice, Transpose, View, spreading
from typedtensor.ir.structural import (
    Concat,
    Constant,
    Contract,
    Gather,
    Iota,
    OverlapAdd,
    Reduce,
    ReplaceSlice,
    Scatter,
)
from typedtensor.shapes.dtypes import DType, Int64

_LARGEST_EXPRESSION = 48
"""In nodes. Fusion joins the pieces again; the limit keeps lowering linear in time."""

_COST_WORTH_REPEATING = 4
"""For each element of a broadcast."""


class Lowering:
    """The kernels of one graph, in an order in which they could run."""

    def __init__(self, graph: Graph, inputs: Sequence[Load]) -> None:
        self.kernels: list[Kernel] = []
        self.exprs = {
            node: Expr(load, (), node.dtype)
            for node, load in zip(graph.inputs, inputs, strict=True)
        }
        self._input_buffers = {load.buffer for load in inputs}
        outputs = set(graph.outputs)
        for node in graph.nodes:
            self.exprs[node] = _rule_for(node.primitive)(self, node.primitive, node)
            if self._should_store(node, graph.uses[node], node in outputs):
                self.stored(node)

    def result(self, node: Node) -> Load:
        """`node` as a view of an input, or else as the whole of a buffer in row-major order."""
        load = self.stored(node)
        is_whole = load.view == View.dense(node.shape) and load.buffer.nbytes == node.spec.nbytes
        return load if is_whole or load.buffer in self._input_buffers else self.copied(node)

    def stored(self, node: Node) -> Load:
        """`node` as a view of some buffer."""
        # Storing what lies beneath a transpose or a broadcast is less work than storing the result.
        pending = []
        while _plain_load(self.exprs[node]) is None and _keeps_every_element(node.primitive):
            pending.append(node)
            (node,) = node.operands
        load = _plain_load(self.exprs[node]) or self.copied(node)
        for moved in reversed(pending):
            self.exprs[moved] = _rule_for(moved.primitive)(self, moved.primitive, moved)
            load = _plain_load(self.exprs[moved]) or self.copied(moved)
        return load

    def copied(self, node: Node) -> Load:
        """Writes `node` to a new buffer, from which it is read from now on."""
        load = self.filled(node)
        self.exprs[node] = Expr(load, (), node.dtype)
        return load

    def filled(self, node: Node) -> Load:
        load = new_buffer(node.spec)
        self.write(self.exprs[node], Store(load.buffer, load.view))
        return load

    def write(self, value: Expr, target: Store, *shift: Expr, walked_in_order: Axes = ()) -> None:
        shape = target.view.shape
        if 0 not in shape:
            kernel = Kernel(shape, (), (Expr(target, (value, *shift), value.dtype),))
            self.kernels.append(_with_inner_axes(kernel, walked_in_order))

    def moved(self, node: Node, movements: Sequence[Movement]) -> Expr:
        """The expression of `node`, rearranged. It is copied first if its views cannot follow."""
        moved = move_exprs([self.exprs[node]], movements)
        if moved is None:
            self.stored(node)
            moved = move_exprs([self.exprs[node]], movements)
        if moved is None:
            self.copied(node)
            return self.moved(node, movements)
        return moved[0]

    def limit_repetition(self, node: Node) -> None:
        """Stores `node` unless it is cheap, since each of its elements will be used many times."""
        if sum(map(cost, walk([self.exprs[node]]))) > _COST_WORTH_REPEATING:
            self.stored(node)

    def _should_store(self, node: Node, uses: int, is_output: bool) -> bool:
        parts = walk([self.exprs[node]])
        if is_output or len(parts) > _LARGEST_EXPRESSION:
            return True
        if uses == 1:
            return False
        full_reads = {
            part.op for part in parts if isinstance(part.op, Load) and not part.op.view.repeats
        }
        return len(full_reads) > 1 or sum(map(cost, parts)) >= COSTLY


def new_buffer(spec: Spec) -> Load:
    return Load(Buffer(spec.nbytes), View.dense(spec.shape))


def _plain_load(expr: Expr) -> Load | None:
    return expr.op if isinstance(expr.op, Load) and not expr.operands else None


def _keeps_every_element(primitive: Primitive) -> bool:
    return isinstance(primitive, Movement) and not isinstance(primitive, Slice)


def _with_inner_axes(kernel: Kernel, inner: Axes) -> Kernel:
    if not inner:
        return kernel
    outer = tuple([axis for axis in range(len(kernel.shape)) if axis not in inner])
    return kernel.moved([Transpose(outer + inner)], len(outer))


P = TypeVar("P", bound=Primitive)
LoweringRule = Callable[[Lowering, P, Node], Expr]
"""Gives a node's expression, after adding any kernels that it needs."""

_RULES: dict[type, LoweringRule[Any]] = {}


def _lowers(kind: type[P]) -> Callable[[LoweringRule[P]], LoweringRule[P]]:
    return lambda rule: _RULES.setdefault(kind, rule)


def _rule_for(primitive: Primitive) -> LoweringRule[Any]:
    return next(_RULES[kind] for kind in type(primitive).__mro__ if kind in _RULES)


def _constant(value: int, dtype: type[DType]) -> Expr:
    return Expr(Constant(value, Spec((), dtype)), (), dtype)


@_lowers(Constant)
def _lower_constant(lowering: Lowering, constant: Constant, node: Node) -> Expr:
    return Expr(Constant(constant.value, Spec((), node.dtype)), (), node.dtype)


@_lowers(Iota)
def _lower_iota(lowering: Lowering, iota: Iota, node: Node) -> Expr:
    strides = [int(axis == iota.axis) for axis in range(len(node.shape))]
    return Expr(Position(View.of(node.shape, strides)), (), node.dtype)


@_lowers(Elementwise)
def _lower_elementwise(lowering: Lowering, op: Elementwise, node: Node) -> Expr:
    return Expr(op, tuple([lowering.exprs[operand] for operand in node.operands]), node.dtype)


@_lowers(Movement)
def _lower_movement(lowering: Lowering, movement: Movement, node: Node) -> Expr:
    (x,) = node.operands
    if node.spec.size > x.spec.size:
        lowering.limit_repetition(x)
    return lowering.moved(x, [movement])


@_lowers(Reduce)
def _lower_reduce(lowering: Lowering, reduce: Reduce, node: Node) -> Expr:
    (x,) = node.operands
    result = new_buffer(node.spec)
    fold = Expr(Fold(reduce.combine), (lowering.exprs[x],), node.dtype)
    target = Store(result.buffer, View(x.shape, result.view.strides))
    kernel = Kernel(x.shape, (), (Expr(target, (fold,), node.dtype),))
    full_views = [load.view for load in kernel.loads if not load.view.repeats]
    order = (full_views[0] if full_views else View.dense(x.shape)).memory_order
    inner = tuple([axis for axis in order if axis in reduce.axes])
    lowering.kernels += split_reduction(_with_inner_axes(kernel, inner), reduce.combine)
    return Expr(result, (), node.dtype)


@_lowers(Contract)
def _lower_contract(lowering: Lowering, contract: Contract, node: Node) -> Expr:
    left, right = node.operands
    depth = tuple([left.shape[contract.left.index(label)] for label in contract.summed])
    order, shape = contract.result + contract.summed, node.shape + depth
    factors = []
    for x, labels in ((left, contract.left), (right, contract.right)):
        lowering.stored(x)
        factors.append(lowering.moved(x, spreading(labels, order, shape)))
    result = new_buffer(node.spec)
    target = Store(result.buffer, View(shape, result.view.strides + (0,) * len(depth)))
    product = Expr(Product(), tuple(factors), node.dtype)
    kernel = Kernel(node.shape, depth, (Expr(target, (product,), node.dtype),))
    lowering.kernels += split_reduction(kernel, ADD)
    return Expr(result, (), node.dtype)


@_lowers(Concat)
def _lower_concat(lowering: Lowering, concat: Concat, node: Node) -> Expr:
    result = new_buffer(node.spec)
    start = 0
    for piece in node.operands:
        region = Slice.along(node.shape, concat.axis, start, piece.shape[concat.axis])
        lowering.write(lowering.exprs[piece], Store(result.buffer, region.move(result.view)))
        start += piece.shape[concat.axis]
    return Expr(result, (), node.dtype)


@_lowers(ReplaceSlice)
def _lower_replace_slice(lowering: Lowering, replace: ReplaceSlice, node: Node) -> Expr:
    x, update = node.operands
    result = lowering.filled(x)
    target = Store(result.buffer, replace.region.move(result.view), is_update=True)
    lowering.write(lowering.exprs[update], target)
    return Expr(result, (), node.dtype)


@_lowers(OverlapAdd)
def _lower_overlap_add(lowering: Lowering, overlap: OverlapAdd, node: Node) -> Expr:
    (patches,) = node.operands
    result = new_buffer(node.spec)
    view = result.view
    colliding: set[int] = set()
    for window in overlap.windows:
        if window.span > window.stride or window.axis in colliding:
            colliding.update((window.axis, len(view.shape)))
        view = window.move(view)
    if not colliding and view.size == node.spec.size:
        lowering.write(lowering.exprs[patches], Store(result.buffer, view))
    else:
        lowering.write(_constant(0, node.dtype), Store(result.buffer, result.view))
        target = Store(result.buffer, view, is_update=True, combine=ADD)
        lowering.write(lowering.exprs[patches], target, walked_in_order=tuple(sorted(colliding)))
    return Expr(result, (), node.dtype)


@_lowers(Gather)
def _lower_gather(lowering: Lowering, gather: Gather, node: Node) -> Expr:
    x, *indices = node.operands
    source = lowering.stored(x)
    view, shift = _indexed(lowering, source.view, indices, node.shape)
    return Expr(Load(source.buffer, view), (shift,), node.dtype)


@_lowers(Scatter)
def _lower_scatter(lowering: Lowering, scatter: Scatter, node: Node) -> Expr:
    x, updates, *indices = node.operands
    result = lowering.filled(x)
    view, shift = _indexed(lowering, result.view, indices, updates.shape)
    target = Store(result.buffer, view, is_update=True, combine=scatter.combine)
    index_axes = tuple(range(len(indices[0].shape)))
    lowering.write(lowering.exprs[updates], target, shift, walked_in_order=index_axes)
    return Expr(result, (), node.dtype)


def _indexed(
    lowering: Lowering, view: View, indices: Sequence[Node], shape: Sizes
) -> tuple[View, Expr]:
    """`view[indices]`, as a view of `shape` and the offset to add to it."""

    def apply(op: ScalarOp, *operands: Expr) -> Expr:
        return Expr(op, operands, Int64)

    axes = tuple(range(len(shape)))
    index_rank = len(indices[0].shape)
    terms = []
    for index, stride in zip(indices, view.strides, strict=False):
        spread = lowering.moved(index, spreading(axes[:index_rank], axes, shape))
        terms.append(spread if stride == 1 else apply(MULTIPLY, spread, _constant(stride, Int64)))
    shift = terms[0]
    for term in terms[1:]:
        shift = apply(ADD, shift, term)
    return View(shape, (0,) * index_rank + view.strides[len(indices) :], view.offset), shift
