"""Joins two kernels into one, where their loops can be laid over each other."""

import math
from collections.abc import Container
from itertools import accumulate, pairwise
from operator import mul

from typedtensor.compiler.kernel import Buffer, Expr, Kernel, Load, move_exprs, substitute
from typedtensor.ir.graph import Sizes
from typedtensor.ir.movement import Broadcast, Movement, Reshape, Transpose, View

_LARGEST_KERNEL = 256
"""In expressions. Larger bodies spill registers, and take more than linear time to compile."""


def join(
    host: Kernel, guest: Kernel, host_view: View, guest_view: View, pieced: Container[Buffer]
) -> Kernel | None:
    """One kernel that does the work of both, or None. `guest` may read what `host` writes.

    The two views show the same elements, and say how the guest's axes lie on the host's.
    Buffers in `pieced` are written by several kernels, so the host has only a part of them.
    """
    if host.is_ordered or guest.is_ordered or guest.is_product:
        return None
    if len(host.exprs) + len(guest.exprs) > _LARGEST_KERNEL:
        return None
    aligned = _aligned(host, guest, host_view, guest_view)
    if aligned is None:
        return None
    origins = tuple(dict.fromkeys(host.origins + guest.origins))
    host, guest = aligned

    written = {
        Load(target.buffer, target.view): store.operands[0]
        for target, store in zip(host.targets, host.stores, strict=True)
        if target.buffer not in pieced
    }

    def forward(expr: Expr) -> Expr:
        if isinstance(expr.op, Load) and not expr.operands:
            return written.get(expr.op, expr)
        return expr

    stores = (*host.stores, *substitute(guest.stores, forward))
    joined = Kernel(guest.outer, guest.inner, stores, origins)
    # A load that is left wants another position's result, which may not exist yet.
    return joined if set(host.writes).isdisjoint(joined.reads) else None


def _aligned(
    host: Kernel, guest: Kernel, host_view: View, guest_view: View
) -> tuple[Kernel, Kernel] | None:
    """Both kernels over one shape. The second tells which of its axes are inner."""
    if guest.size == host.size and not host.is_product:
        shared_rank = len(host.shape)
    elif guest.size == math.prod(host.outer) and not guest.inner:
        shared_rank = len(host.outer)
    else:
        return None

    host_order = [axis for axis in host_view.memory_order if axis < shared_rank]
    guest_order = Transpose(guest_view.memory_order)
    factors = _common_factors(
        [host.shape[axis] for axis in host_order], guest_order.shape_after(guest.shape)
    )
    if factors is None:
        return None

    factors_of: dict[int, Sizes] = {axis: (size,) for axis, size in enumerate(host.shape)}
    factors_of.update(zip(host_order, factors, strict=True))
    shape = tuple([size for sizes in factors_of.values() for size in sizes])
    outer_rank = sum(len(factors_of[axis]) for axis in range(len(host.outer)))
    owners = [axis for axis in host_order for _ in factors_of[axis]]
    onto_host: list[Movement] = [
        guest_order,
        Reshape(tuple([size for sizes in factors for size in sizes])),
        Transpose(tuple(sorted(range(len(owners)), key=owners.__getitem__))),
        Reshape(shape[: len(owners)] + (1,) * (len(shape) - len(owners))),
        Broadcast(shape),
    ]
    is_in_place = View.dense(guest.shape).moved(onto_host) == View.dense(guest.shape)
    stores = guest.stores if is_in_place else move_exprs(guest.stores, onto_host)
    if stores is None:
        return None

    if guest.inner:
        guest_outer_rank = _outer_rank_after(guest, onto_host)
        if guest_outer_rank is None or (host.inner and guest_outer_rank != outer_rank):
            return None
        outer_rank = guest_outer_rank
    if shape != host.shape:
        host = host.moved([Reshape(shape)], outer_rank)
    return host, Kernel(shape[:outer_rank], shape[outer_rank:], tuple(stores))


def _common_factors(first: list[int], second: Sizes) -> list[Sizes] | None:
    """Each size of `first`, cut wherever an axis of `second` ends, if such cuts are exact."""
    ends = list(accumulate(first, mul, initial=1))
    cuts = sorted({*ends, *accumulate(second, mul)})
    if any(later % earlier for earlier, later in pairwise(cuts)):
        return None
    return [
        tuple([later // earlier for earlier, later in pairwise(cuts) if start <= earlier < end])
        for start, end in pairwise(ends)
    ]


def _outer_rank_after(kernel: Kernel, movements: list[Movement]) -> int | None:
    """How many outer axes `kernel` has once it is moved, if the inner ones still come last."""
    marker = View(kernel.shape, View.dense(kernel.outer).strides + (0,) * len(kernel.inner))
    if (moved := marker.moved(movements)) is None:
        return None
    rank = sum(stride != 0 for stride in moved.strides)
    return None if 0 in moved.strides[:rank] else rank
