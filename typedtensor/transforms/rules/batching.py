"""How the primitives with one result work on many examples at once."""

from dataclasses import replace

from typedtensor.ir.elementwise import Elementwise
from typedtensor.ir.graph import Axes
from typedtensor.ir.movement import Broadcast, Reshape, Slice, Transpose, Window
from typedtensor.ir.structural import (
    Accumulate,
    Concat,
    Contract,
    Gather,
    Iota,
    OverlapAdd,
    Reduce,
    ReplaceSlice,
    Scatter,
)
from typedtensor.ir.terms import Term, apply
from typedtensor.transforms.passes.batch import BATCH_RULES, Batch

_Uniform = (
    Elementwise
    | Reshape
    | Broadcast
    | Transpose
    | Slice
    | Window
    | Concat
    | Accumulate
    | Reduce
    | ReplaceSlice
    | OverlapAdd
)
"""The primitives that need only other parameters, once every operand has the examples' axis."""


@BATCH_RULES.register(*_Uniform.__args__)
def _uniform(primitive: _Uniform, *operands: Batch) -> Term:
    return apply(_behind_axis(primitive, operands[0].size), *[x.stacked for x in operands])


def _behind_axis(primitive: _Uniform, size: int) -> _Uniform:
    match primitive:
        case Elementwise():
            return primitive
        case Reshape(shape) | Broadcast(shape):
            return type(primitive)((size, *shape))
        case Transpose(order):
            return Transpose((0, *_shifted(order)))
        case Slice():
            return _slice_behind_axis(primitive, size)
        case ReplaceSlice(region):
            return ReplaceSlice(_slice_behind_axis(region, size))
        case Window() | Concat() | Accumulate():
            return replace(primitive, axis=primitive.axis + 1)
        case Reduce():
            return replace(primitive, axes=_shifted(primitive.axes))
        case OverlapAdd(windows, shape):
            shifted = [replace(window, axis=window.axis + 1) for window in windows]
            return OverlapAdd(tuple(shifted), (size, *shape))


def _shifted(axes: Axes) -> Axes:
    return tuple([axis + 1 for axis in axes])


def _slice_behind_axis(region: Slice, size: int) -> Slice:
    return Slice((size, *region.shape), (0, *region.starts), (1, *region.steps))


@BATCH_RULES.register(Contract)
def _contract(contract: Contract, left: Batch, right: Batch) -> Term:
    label = (contract.unused_label,)
    contract = Contract(
        label * left.is_mapped + contract.left,
        label * right.is_mapped + contract.right,
        label + contract.result,
    )
    return apply(contract, left.term, right.term)


@BATCH_RULES.register(Gather)
def _gather(gather: Gather, x: Batch, *indices: Batch) -> Term:
    if x.is_mapped:
        return apply(gather, x.term, *_per_example(indices))
    return apply(gather, x.term, *[index.stacked for index in indices])


@BATCH_RULES.register(Scatter)
def _scatter(scatter: Scatter, x: Batch, updates: Batch, *indices: Batch) -> Term:
    return apply(scatter, x.stacked, updates.stacked, *_per_example(indices))


def _per_example(indices: tuple[Batch, ...]) -> list[Term]:
    """The indices, after one that picks each example's own tensor."""
    stacked = [index.stacked for index in indices]
    return [apply(Iota(0, stacked[0].spec)), *stacked]
