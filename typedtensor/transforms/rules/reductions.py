"""The derivatives of the primitives that combine elements: reductions, running folds, scatters."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from typedtensor.ir.control import HostCall
from typedtensor.ir.elementwise import ADD, MAXIMUM, MINIMUM, MULTIPLY, ScalarOp
from typedtensor.ir.graph import Axes, Sizes, Spec
from typedtensor.ir.movement import Slice, Transpose
from typedtensor.ir.structural import Accumulate, Gather, Reduce, ReplaceSlice, Scatter, identity_of
from typedtensor.ir.terms import (
    Term,
    apply,
    apply_all,
    concat,
    drafted,
    full,
    positions,
    select,
)
from typedtensor.ops.sorting import stable_order
from typedtensor.transforms.passes.forward import TANGENT_RULES, Dual, push_forward
from typedtensor.transforms.rules.linear import linear_tangent


def _tangent_of(function: Callable[..., Term], *operands: Dual) -> Term | None:
    """Differentiates another way to compute the same result."""
    graph = drafted(lambda *xs: [function(*xs)], [operand.primal for operand in operands])
    return push_forward(graph, operands)[0].tangent


def _attains(combine: ScalarOp, x: Term, extreme: Term) -> Term:
    """Whether `x` is the extreme. Of a NaN every element is, so that no count comes to zero."""
    return ~(x < extreme if combine is MAXIMUM else x > extreme)


@TANGENT_RULES.register(Reduce)
def _reduce(reduce: Reduce, y: Term, x: Dual) -> Term | None:
    axes, shape = reduce.axes, x.primal.shape
    if 0 in shape:
        return None
    if reduce.combine is ADD:
        return linear_tangent(reduce, y, x)
    if reduce.combine is MULTIPLY:
        return _tangent_of(lambda x: _pairwise_product(x, axes).reshape(y.shape), x)
    wins = _attains(reduce.combine, x.primal, y.broadcast(shape))
    if reduce.first_wins:
        position = positions(shape, axes)
        first = select(wins, position, identity_of(MINIMUM, position.dtype)).reduce(MINIMUM, axes)
        return select(position.equals(first.broadcast(shape)), x.dense_tangent, 0).sum(axes)
    return select(wins, x.dense_tangent, 0).sum(axes) / wins.astype(y.dtype).sum(axes)


def _pairwise_product(x: Term, axes: Axes) -> Term:
    """A tree of multiplications, whose derivatives divide by nothing and so are right at zeros."""
    kept = tuple([axis for axis in range(len(x.shape)) if axis not in axes])
    count = math.prod(x.shape[axis] for axis in axes)
    x = apply(Transpose(kept + axes), x).reshape((x.spec.size // count, count))
    while count > 1:
        half, odd = divmod(count, 2)
        x = concat([x.slice(1, 0, half) * x.slice(1, half, half), x.slice(1, 2 * half, odd)], 1)
        count = half + odd
    return x


@TANGENT_RULES.register(Accumulate)
def _accumulate(accumulate: Accumulate, y: Term, x: Dual) -> Term | None:
    if accumulate.combine is ADD:
        return linear_tangent(accumulate, y, x)
    return _tangent_of(lambda x: _pairwise_running(accumulate, x), x)


def _pairwise_running(accumulate: Accumulate, x: Term, segments: Term | None = None) -> Term:
    """Folds neighbours, accumulates those pairs, and fills in between: linear work in all.

    The fold starts anew wherever `segments`, which is sorted, changes its value.
    """
    axis, size = accumulate.axis, x.shape[accumulate.axis]
    if size < 2:
        return x

    def every_other(first: int, count: int) -> Slice:
        start, step = (size - 1 - first, -2) if accumulate.reverse else (first, 2)
        region = Slice.along(x.shape, axis, start, count)
        return replace(region, steps=(*region.steps[:axis], step, *region.steps[axis + 1 :]))

    def continued(before: Term, first: int) -> Term:
        """Every other element after `first`, folded with what comes just before it."""
        here = every_other(first + 1, before.shape[axis])
        if segments is not None:
            previous = apply(every_other(first, before.shape[axis]), segments)
            is_joined = previous.equals(apply(here, segments))
            before = select(is_joined, before, identity_of(accumulate.combine, x.dtype))
        return apply(accumulate.combine, before, apply(here, x))

    odd, even = every_other(1, size // 2), every_other(2, (size - 1) // 2)
    pairs = continued(apply(every_other(0, size // 2), x), 0)
    of_pairs = None if segments is None else apply(odd, segments)
    at_odd = _pairwise_running(replace(accumulate, reverse=False), pairs, of_pairs)
    at_even = continued(at_odd.slice(axis, 0, (size - 1) // 2), 1)
    return apply(ReplaceSlice(even), apply(ReplaceSlice(odd), x, at_odd), at_even)


@TANGENT_RULES.register(Scatter)
def _scatter(scatter: Scatter, y: Term, x: Dual, updates: Dual, *indices: Dual) -> Term | None:
    combine = scatter.combine
    if combine is None or combine is ADD:
        return linear_tangent(scatter, y, x, updates, *indices)
    where = [index.primal for index in indices]
    if combine is MULTIPLY:
        if updates.tangent is None:
            return apply(scatter, x.dense_tangent, updates.primal, *where)
        return _tangent_of(
            lambda x, updates, *where: x * _products(x.shape, updates, where), x, updates, *indices
        )
    x_wins = _attains(combine, x.primal, y)
    update_wins = _attains(combine, updates.primal, apply(Gather(), y, *where))
    tangents = select(x_wins, x.dense_tangent, 0), select(update_wins, updates.dense_tangent, 0)
    count = apply(Scatter(ADD), x_wins.astype(y.dtype), update_wins.astype(y.dtype), *where)
    return apply(Scatter(ADD), *tangents, *where) / count


def _products(shape: Sizes, updates: Term, where: Sequence[Term]) -> Term:
    """Each element's product of updates, by multiplications alone, as in `_pairwise_product`."""
    count, width = where[0].spec.size, math.prod(shape[len(where) :])
    targets = where[0]
    for index, size in zip(where[1:], shape[1:], strict=False):
        targets = targets * size + index
    targets = targets.reshape((count,))
    sort = HostCall(stable_order, (targets.spec,), is_pure=True, is_vectorized=True)
    (order,) = apply_all(sort, targets)
    targets = apply(Gather(), targets, order)
    factors = apply(Gather(), updates.reshape((count, width)), order)
    segments = targets.reshape((count, 1)).broadcast(factors.shape)
    running = _pairwise_running(Accumulate(MULTIPLY, 0), factors, segments)
    ones = full(Spec((math.prod(shape[: len(where)]), width), updates.dtype), 1)
    return apply(Scatter(None), ones, running, targets).reshape(shape)
