"""Cuts a long reduction in two: one over chunks, and one over the chunks' results.

The cut depends on the shape alone, so the result is the same for any number of threads.
"""

import math

from typedtensor.compiler.kernel import Buffer, Expr, Fold, Kernel, Load, Store, move_exprs
from typedtensor.compiler.rounding import ceil_divide
from typedtensor.ir.elementwise import ScalarOp
from typedtensor.ir.graph import Spec
from typedtensor.ir.movement import Movement, Reshape, Slice, Transpose, View

_SMALLEST_WORTH_SPLITTING = 1 << 17
_SHORTEST_WORTH_SPLITTING = 64
_ELEMENTS_PER_CHUNK = 1 << 14
_ROWS_PER_CHUNK = 8
"""Of a sum down columns. Reading more rows at once would outrun the hardware's prefetcher."""

_WIDEST_UNSPLIT_ROW = 256
_PRODUCT_DEPTH_PER_CHUNK = 2048
_ENOUGH_ROWS = 8
_ENOUGH_PRODUCTS = 1 << 15


def split_reduction(kernel: Kernel, combine: ScalarOp) -> list[Kernel]:
    """Kernels that do the work of `kernel`, which stores one fold or product and nothing else."""
    inner = tuple([size for size in kernel.inner if size > 1])
    depth = _depth_of_chunk(kernel)
    if depth is None or not inner:
        return [kernel]
    rank = len(kernel.outer)
    length, *rest = inner
    step = ceil_divide(depth, math.prod(rest))
    chunks, left_over = divmod(length, step)
    if chunks < 2:
        return [kernel]
    kernel = kernel.moved([Reshape(kernel.outer + inner)], rank)
    (store,), (target,) = kernel.stores, kernel.targets

    partials_view = View.dense((chunks, *kernel.outer))
    partials = Buffer(Spec(partials_view.shape, store.dtype).nbytes)

    def reduce_chunks(first: int, count: int, size: int) -> Kernel:
        cut: list[Movement] = [
            Slice.along(kernel.shape, rank, first * step, count * size),
            Reshape((*kernel.outer, count, size, *rest)),
            Transpose((rank, *range(rank), *range(rank + 1, rank + 1 + len(inner)))),
        ]
        operands = move_exprs(store.operands, cut)
        assert operands is not None
        outer = (count, *kernel.outer)
        strides = partials_view.strides + (0,) * len(inner)
        view = View.of((*outer, size, *rest), strides, first * partials_view.strides[0])
        partial = Expr(Store(partials, view), tuple(operands), store.dtype)
        return Kernel(outer, (size, *rest), (partial,))

    if left_over:
        last = chunks - 1
        kernels = [reduce_chunks(0, last, step), reduce_chunks(last, 1, step + left_over)]
    else:
        kernels = [reduce_chunks(0, chunks, step)]

    chunks_last = Transpose((*range(1, rank + 1), 0)).move(partials_view)
    fold = Expr(Fold(combine), (Expr(Load(partials, chunks_last), (), store.dtype),), store.dtype)
    view = View(chunks_last.shape, (*target.view.strides[:rank], 0), target.view.offset)
    total = Expr(Store(target.buffer, view), (fold,), store.dtype)
    return kernels + split_reduction(Kernel(kernel.outer, (chunks,), (total,)), combine)


def _depth_of_chunk(kernel: Kernel) -> int | None:
    """The inner positions that one chunk should cover, or None if the kernel is fine whole."""
    results = math.prod(kernel.outer)
    if (
        kernel.size < _SMALLEST_WORTH_SPLITTING
        or math.prod(kernel.inner) < _SHORTEST_WORTH_SPLITTING
    ):
        return None
    if kernel.is_product:
        return _PRODUCT_DEPTH_PER_CHUNK if results < _ENOUGH_PRODUCTS else None
    rank = len(kernel.outer)
    for view in [load.view for load in kernel.loads if not load.view.repeats]:
        if 1 in view.strides[:rank]:
            # Many small matrices are each read while in cache, and give the threads enough to do.
            width = view.shape[view.strides.index(1)]
            is_batched = width <= _WIDEST_UNSPLIT_ROW and results >= _ENOUGH_ROWS * width
            return None if is_batched else max(_ROWS_PER_CHUNK, _ELEMENTS_PER_CHUNK // results)
    return _ELEMENTS_PER_CHUNK if results < _ENOUGH_ROWS else None
