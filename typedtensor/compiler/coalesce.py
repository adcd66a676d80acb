"""Gives a kernel the fewest axes that can describe its accesses."""

from typedtensor.compiler.kernel import Access, Kernel
from typedtensor.ir.movement import Reshape, Transpose


def coalesce(kernel: Kernel) -> Kernel:
    """Puts the outer axes in the order of the first store, and joins neighbours where it can."""
    rank = len(kernel.outer)
    views = {expr.op.view for expr in kernel.exprs if isinstance(expr.op, Access)}
    outer = [axis for axis in kernel.targets[0].view.memory_order if axis < rank]
    inner = list(range(rank, len(kernel.shape)))

    def joined_sizes(axes: list[int]) -> list[int]:
        sizes: list[int] = []
        previous = 0
        for axis in axes:
            size = kernel.shape[axis]
            if size == 1:
                continue
            if sizes and all(view.strides[previous] == size * view.strides[axis] for view in views):
                size *= sizes.pop()
            sizes.append(size)
            previous = axis
        return sizes

    outer_sizes, inner_sizes = joined_sizes(outer), joined_sizes(inner)
    is_in_order = outer == sorted(outer)
    if is_in_order and (tuple(outer_sizes), tuple(inner_sizes)) == (kernel.outer, kernel.inner):
        return kernel
    movements = [Transpose((*outer, *inner)), Reshape((*outer_sizes, *inner_sizes))]
    return kernel.moved(movements, len(outer_sizes))
