"""The derivatives of the primitives that combine elements: reductions, running folds, scatters."""

import math
from collections.abc import Callable
from dataclasses import replace

from typedtensor.ir.elementwise import ADD, MAXIMUM, MINIMUM, MULTIPLY, ScalarOp
from typedtensor.ir.graph import Axes
from typedtensor.ir.movement import Slice, Transpose
from typedtensor.ir.structural import Accumulate, Gather, Reduce, ReplaceSlice, Scatter, identity_of
from typedtensor.shapes.dtypes import Int32
from typedtensor.transforms.passes.forward import TANGENT_RULES, Dual, push_forward
from typedtensor.transforms.passes.terms import Term, apply, concat, drafted, positions, select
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


def _pairwise_running(accumulate: Accumulate, x: Term) -> Term:
    """Folds neighbours, accumulates those pairs, and fills in between: linear work in all."""
    axis, size = accumulate.axis, x.shape[accumulate.axis]
    if size < 2:
        return x

    def every_other(first: int, count: int) -> Slice:
        start, step = (size - 1 - first, -2) if accumulate.reverse else (first, 2)
        region = Slice.along(x.shape, axis, start, count)
        return replace(region, steps=(*region.steps[:axis], step, *region.steps[axis + 1 :]))

    odd, even = every_other(1, size // 2), every_other(2, (size - 1) // 2)
    pairs = apply(accumulate.combine, apply(every_other(0, size // 2), x), apply(odd, x))
    at_odd = _pairwise_running(replace(accumulate, reverse=False), pairs)
    at_even = apply(accumulate.combine, at_odd.slice(axis, 0, (size - 1) // 2), apply(even, x))
    return apply(ReplaceSlice(even), apply(ReplaceSlice(odd), x, at_odd), at_even)


@TANGENT_RULES.register(Scatter)
def _scatter(scatter: Scatter, y: Term, x: Dual, updates: Dual, *indices: Dual) -> Term | None:
    combine = scatter.combine
    if combine is None or combine is ADD:
        return linear_tangent(scatter, y, x, updates, *indices)
    where = [index.primal for index in indices]
    if combine is MULTIPLY:
        factors = Dual(apply(scatter, y.like(1), updates.primal, *where))
        if updates.tangent is not None:
            factors = Dual(factors.primal, _factors_tangent(y, updates, where))
        return _tangent_of(lambda x, factors: x * factors, x, factors)
    x_wins = _attains(combine, x.primal, y)
    update_wins = _attains(combine, updates.primal, apply(Gather(), y, *where))
    tangents = select(x_wins, x.dense_tangent, 0), select(update_wins, updates.dense_tangent, 0)
    count = apply(Scatter(ADD), x_wins.astype(y.dtype), update_wins.astype(y.dtype), *where)
    return apply(Scatter(ADD), *tangents, *where) / count


def _factors_tangent(y: Term, updates: Dual, where: list[Term]) -> Term:
    """The tangent of each element's product of updates, in which zeros are never divided by."""

    def total(values: Term) -> Term:
        return apply(Scatter(ADD), y.like(0).astype(values.dtype), values, *where)

    factors, tangents = updates.primal, updates.dense_tangent
    is_zero = factors.equals(0)
    nonzero = select(is_zero, 1, factors)
    of_nonzero = apply(Scatter(MULTIPLY), y.like(1), nonzero, *where)
    by_nonzero = of_nonzero * total(select(is_zero, 0, tangents) / nonzero)

    # The zeros' product is written out so that it keeps its own derivatives: that of one zero
    # is their sum, and that of two is half the square of their sum less the sum of their squares.
    count = total(is_zero.astype(Int32))
    zero, zero_tangent = select(is_zero, factors, 0), select(is_zero, tangents, 0)
    of_one, by_one = total(zero), total(zero_tangent)
    of_two = (of_one * of_one - total(zero * zero)) / 2
    by_two = of_one * by_one - total(zero * zero_tangent)
    is_one, is_two = count.equals(1), count.equals(2)
    of_zeros = select(is_one, of_one, select(is_two, of_two, count.equals(0).astype(y.dtype)))
    by_zeros = select(is_one, by_one, select(is_two, by_two, 0))
    return by_nonzero * of_zeros + of_nonzero * by_zeros
