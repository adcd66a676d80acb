"""How each primitive that holds no graph becomes expressions and kernels."""

from collections.abc import Iterator, Sequence

from typedtensor.compiler.kernel import (
    Expr,
    Fold,
    Kernel,
    Load,
    Position,
    Product,
    RunningFold,
    Store,
)
from typedtensor.compiler.lowering import Lowering, Rules, new_buffer, with_inner_axes
from typedtensor.compiler.split import split_reduction
from typedtensor.ir.elementwise import ADD, MULTIPLY, Elementwise, ScalarOp
from typedtensor.ir.graph import Node, Pick, Sizes, Spec
from typedtensor.ir.movement import Movement, Slice, View, spreading
from typedtensor.ir.structural import (
    Accumulate,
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

RULES = Rules()

_SMALLEST_PADDED_IN_PLACE = 1 << 14
_FEWEST_LANES = 8
_FEWEST_INDICES_CHECKED_APART = 1 << 12


def _constant(value: int, dtype: type[DType]) -> Expr:
    return Expr(Constant(value, Spec((), dtype)), (), dtype)


@RULES.add(Constant)
def _lower_constant(lowering: Lowering, constant: Constant, node: Node) -> Expr:
    return Expr(Constant(constant.value, Spec((), node.dtype)), (), node.dtype)


@RULES.add(Pick)
def _lower_pick(lowering: Lowering, pick: Pick, node: Node) -> Expr:
    buffer = lowering.compound_results[node.operands[0]][pick.index]
    return Expr(Load(buffer, View.dense(node.shape)), (), node.dtype)


@RULES.add(Iota)
def _lower_iota(lowering: Lowering, iota: Iota, node: Node) -> Expr:
    strides = [int(axis == iota.axis) for axis in range(len(node.shape))]
    return Expr(Position(View.of(node.shape, strides)), (), node.dtype)


@RULES.add(Elementwise)
def _lower_elementwise(lowering: Lowering, op: Elementwise, node: Node) -> Expr:
    return Expr(op, tuple([lowering.exprs[operand] for operand in node.operands]), node.dtype)


@RULES.add(Movement)
def _lower_movement(lowering: Lowering, movement: Movement, node: Node) -> Expr:
    (x,) = node.operands
    if node.spec.size > x.spec.size:
        lowering.limit_repetition(x)
    return lowering.moved(x, [movement])


@RULES.add(Reduce)
def _lower_reduce(lowering: Lowering, reduce: Reduce, node: Node) -> Expr:
    (x,) = node.operands
    result = new_buffer(node.spec)
    fold = Expr(Fold(reduce.combine), (lowering.exprs[x],), node.dtype)
    target = Store(result.buffer, View(x.shape, result.view.strides))
    kernel = Kernel(x.shape, (), (Expr(target, (fold,), node.dtype),))
    full_views = [load.view for load in kernel.loads if not load.view.repeats]
    order = (full_views[0] if full_views else View.dense(x.shape)).memory_order
    inner = tuple([axis for axis in order if axis in reduce.axes])
    lowering.add_kernels(split_reduction(with_inner_axes(kernel, inner), reduce.combine), node)
    return Expr(result, (), node.dtype)


@RULES.add(Accumulate)
def _lower_accumulate(lowering: Lowering, accumulate: Accumulate, node: Node) -> Expr:
    result = new_buffer(node.spec)
    direction = Slice.along(node.shape, accumulate.axis, 0, node.shape[accumulate.axis])
    if accumulate.reverse:
        direction = Slice.flipping(node.shape, accumulate.axis)
    terms = lowering.moved(node.operands[0], [direction])
    running = Expr(RunningFold(accumulate.combine), (terms,), node.dtype)
    target = Store(result.buffer, direction.move(result.view))
    lowering.write(running, target, inner=(accumulate.axis,))
    return Expr(result, (), node.dtype)


@RULES.add(Contract)
def _lower_contract(lowering: Lowering, contract: Contract, node: Node) -> Expr:
    sides = list(zip(node.operands, (contract.left, contract.right), strict=True))
    views = [(lowering.stored(x).view, labels) for x, labels in sides]
    # The depth is walked in the order in which the larger factor lies in memory.
    view, labels = max(views, key=lambda each: each[0].size)
    axes = [axis for axis in view.memory_order if labels[axis] not in contract.result]
    depth = tuple([view.shape[axis] for axis in axes])
    order, shape = (*contract.result, *[labels[axis] for axis in axes]), node.shape + depth
    factors = [lowering.moved(x, spreading(labels, order, shape)) for x, labels in sides]
    result = new_buffer(node.spec)
    target = Store(result.buffer, View(shape, result.view.strides + (0,) * len(depth)))
    product = Expr(Product(), tuple(factors), node.dtype)
    kernel = Kernel(node.shape, depth, (Expr(target, (product,), node.dtype),))
    lowering.add_kernels(split_reduction(kernel, ADD), node)
    return Expr(result, (), node.dtype)


@RULES.add(Concat)
def _lower_concat(lowering: Lowering, concat: Concat, node: Node) -> Expr:
    result = new_buffer(node.spec)
    start = 0
    for piece in node.operands:
        region = Slice.along(node.shape, concat.axis, start, piece.shape[concat.axis])
        lowering.write(lowering.exprs[piece], Store(result.buffer, region.move(result.view)))
        start += piece.shape[concat.axis]
    return Expr(result, (), node.dtype)


@RULES.add(ReplaceSlice)
def _lower_replace_slice(lowering: Lowering, replace: ReplaceSlice, node: Node) -> Expr:
    x, update = node.operands
    region = replace.region
    is_padding = isinstance(x.primitive, Constant) and set(region.steps) == {1}
    # Filling the margins alone lets the kernel that makes the middle write it in place.
    fills_margins = is_padding and update.spec.size >= _SMALLEST_PADDED_IN_PLACE
    result = new_buffer(node.spec) if fills_margins else lowering.copied_for_update(x, [update])
    for margin in _margins(region, node.shape) if fills_margins else ():
        lowering.write(lowering.moved(x, [margin]), Store(result.buffer, margin.move(result.view)))
    target = Store(result.buffer, region.move(result.view), is_update=not fills_margins)
    lowering.write(lowering.exprs[update], target)
    return Expr(result, (), node.dtype)


def _margins(region: Slice, shape: Sizes) -> Iterator[Slice]:
    """Slices that together cover, once, all of `shape` but `region`. Some may be empty."""
    for axis, (start, size) in enumerate(zip(region.starts, region.shape, strict=True)):
        for first, count in (0, start), (start + size, shape[axis] - start - size):
            starts = (*region.starts[:axis], first, *[0] * len(shape[axis + 1 :]))
            yield Slice((*region.shape[:axis], count, *shape[axis + 1 :]), starts, region.steps)


@RULES.add(OverlapAdd)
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
        inner = sorted(colliding)
        if len(node.shape) - 1 in colliding or node.shape[-1] < _FEWEST_LANES:
            # With the windows' own axes outermost, their positions can lie across the lanes.
            inner.sort(key=lambda axis: axis < len(node.shape))
        lowering.write(lowering.exprs[patches], target, inner=tuple(inner))
    return Expr(result, (), node.dtype)


@RULES.add(Gather)
def _lower_gather(lowering: Lowering, gather: Gather, node: Node) -> Expr:
    x, *indices = node.operands
    source = lowering.stored(x)
    view, shift = _indexed(lowering, source.view, indices, node.shape)
    return Expr(Load(source.buffer, view), (shift,), node.dtype)


@RULES.add(Scatter)
def _lower_scatter(lowering: Lowering, scatter: Scatter, node: Node) -> Expr:
    x, updates, *indices = node.operands
    for index in indices:
        # The updates take turns on one thread. Their indices can be checked in vectors, on all.
        if index.spec.size >= _FEWEST_INDICES_CHECKED_APART:
            lowering.stored(index)
    result = lowering.copied_for_update(x, [updates, *indices])
    view, shift = _indexed(lowering, result.view, indices, updates.shape)
    target = Store(result.buffer, view, is_update=True, combine=scatter.combine)
    index_axes = tuple(range(len(indices[0].shape)))
    lowering.write(lowering.exprs[updates], target, shift, inner=index_axes)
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
