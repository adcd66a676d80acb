"""The derivatives and transposes of the primitives that move, gather and multiply out elements."""

from dataclasses import replace

from typedtensor.ir.elementwise import ADD, COMPLEX, SELECT, Cast
from typedtensor.ir.graph import Primitive, Spec
from typedtensor.ir.movement import Broadcast, Movement, Reshape, Slice, Transpose, Window
from typedtensor.ir.structural import (
    Accumulate,
    Concat,
    Contract,
    Gather,
    OverlapAdd,
    Reduce,
    ReplaceSlice,
    Scatter,
)
from typedtensor.ir.terms import Term, apply, is_inexact, positions, select, zeros
from typedtensor.transforms.passes.forward import TANGENT_RULES, Dual
from typedtensor.transforms.passes.transpose import TRANSPOSE_RULES, stretched_axes


@TANGENT_RULES.register(Movement, Concat, ReplaceSlice, OverlapAdd, Gather, Cast, SELECT, COMPLEX)
def linear_tangent(primitive: Primitive, y: Term, *operands: Dual) -> Term:
    """A primitive that is linear in its inexact operands is its own derivative."""
    return apply(
        primitive, *[x.dense_tangent if is_inexact(x.primal) else x.primal for x in operands]
    )


@TANGENT_RULES.register(Contract)
def _contract_tangent(contract: Contract, y: Term, left: Dual, right: Dual) -> Term | None:
    by_left = left.tangent and apply(contract, left.tangent, right.primal)
    by_right = right.tangent and apply(contract, left.primal, right.tangent)
    return by_left + by_right if by_left and by_right else by_left or by_right


@TRANSPOSE_RULES.register(Contract)
def _contract(contract: Contract, ct: Term, position: int, left: Term, right: Term) -> Term:
    if position == 0:
        return apply(Contract(contract.result, contract.right, contract.left), ct, right)
    return apply(Contract(contract.left, contract.result, contract.right), left, ct)


@TRANSPOSE_RULES.register(Reshape)
def _reshape(reshape: Reshape, ct: Term, position: int, x: Term) -> Term:
    return ct.reshape(x.shape)


@TRANSPOSE_RULES.register(Transpose)
def _transpose(transpose: Transpose, ct: Term, position: int, x: Term) -> Term:
    return apply(transpose.inverse, ct)


@TRANSPOSE_RULES.register(Broadcast)
def _broadcast(broadcast: Broadcast, ct: Term, position: int, x: Term) -> Term:
    return ct.sum(stretched_axes(x, ct))


@TRANSPOSE_RULES.register(Reduce)
def _sum(reduce: Reduce, ct: Term, position: int, x: Term) -> Term:
    return ct.broadcast(x.shape)


@TRANSPOSE_RULES.register(Accumulate)
def _running_sum(accumulate: Accumulate, ct: Term, position: int, x: Term) -> Term:
    return apply(replace(accumulate, reverse=not accumulate.reverse), ct)


@TRANSPOSE_RULES.register(Slice)
def _slice(region: Slice, ct: Term, position: int, x: Term) -> Term:
    if region.shape == x.shape:  # It can only flip axes, which undoes itself.
        return apply(region, ct)
    return apply(ReplaceSlice(region), zeros(Spec(x.shape, ct.dtype)), ct)


@TRANSPOSE_RULES.register(ReplaceSlice)
def _replace_slice(replace: ReplaceSlice, ct: Term, position: int, x: Term, update: Term) -> Term:
    return apply(replace.region, ct) if position else apply(replace, ct, zeros(update.spec))


@TRANSPOSE_RULES.register(Concat)
def _concat(concat: Concat, ct: Term, position: int, *pieces: Term) -> Term:
    start = sum(piece.shape[concat.axis] for piece in pieces[:position])
    return ct.slice(concat.axis, start, pieces[position].shape[concat.axis])


@TRANSPOSE_RULES.register(Window)
def _window(window: Window, ct: Term, position: int, x: Term) -> Term:
    """The windows of several axes are undone in one pass."""
    later = ct.node.primitive
    if isinstance(later, OverlapAdd):
        return apply(OverlapAdd((window, *later.windows), x.shape), *ct.operands)
    return apply(OverlapAdd((window,), x.shape), ct)


@TRANSPOSE_RULES.register(OverlapAdd)
def _overlap_add(overlap: OverlapAdd, ct: Term, position: int, patches: Term) -> Term:
    for window in overlap.windows:
        ct = apply(window, ct)
    return ct


@TRANSPOSE_RULES.register(Gather)
def _gather(gather: Gather, ct: Term, position: int, x: Term, *indices: Term) -> Term:
    return apply(Scatter(ADD), zeros(x.spec), ct, *indices)


@TRANSPOSE_RULES.register(Scatter)
def _scatter(
    scatter: Scatter, ct: Term, position: int, x: Term, updates: Term, *indices: Term
) -> Term:
    if position == 0:
        return ct if scatter.combine else apply(scatter, ct, zeros(updates.spec), *indices)
    gathered = apply(Gather(), ct, *indices)
    index_shape = indices[0].shape
    if scatter.combine or indices[0].spec.size <= 1:
        return gathered
    # Of the updates that replace one element, only the last has an effect.
    turn = positions(index_shape, tuple(range(len(index_shape))))
    last_turns = apply(scatter, zeros(Spec(x.shape[: len(indices)], turn.dtype)), turn, *indices)
    is_last = apply(Gather(), last_turns, *indices).equals(turn)
    padding = (1,) * (len(gathered.shape) - len(index_shape))
    return select(is_last.reshape(index_shape + padding).broadcast(gathered.shape), gathered, 0)
