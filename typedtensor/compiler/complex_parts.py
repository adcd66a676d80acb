"""Rewrites complex values as real ones, so that no back end meets a complex dtype.

Where a complex tensor enters or leaves a graph it is *packed*: a real tensor with a last axis of 2,
over the same bytes. In between it is mostly a pair of real tensors.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, singledispatchmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from typedtensor.compiler.complex_formulas import FORMULAS, Parts, multiply
from typedtensor.compiler.complex_products import looped_if_product
from typedtensor.ir import elementwise as ew
from typedtensor.ir.control import HostCall
from typedtensor.ir.elementwise import Bitcast, Cast
from typedtensor.ir.graph import Compound, Graph, Node, Pick, Primitive, Spec, rewrite
from typedtensor.ir.movement import Slice, View
from typedtensor.ir.structural import Concat, Constant, Contract, Gather, Scatter
from typedtensor.ir.terms import Draft, Term, apply, full
from typedtensor.shapes.dtypes import COMPLEX_PARTS, Bool, DType, Float32, UInt32, UInt64


def split_complex(graph: Graph) -> Graph:
    if not any(node.dtype in COMPLEX_PARTS for node in (*graph.inputs, *graph.nodes)):
        return graph
    return _Splitter().split(rewrite(graph, looped_if_product))


def packed_view(view: View, dtype: type[DType]) -> View:
    """The view that the rewritten graph has of an input."""
    if dtype not in COMPLEX_PARTS:
        return view
    return View((*view.shape, 2), (*[2 * stride for stride in view.strides], 1), 2 * view.offset)


def unpacked_view(view: View, dtype: type[DType]) -> View:
    """The view of an output of `dtype`, from that of the rewritten graph's output."""
    if dtype not in COMPLEX_PARTS:
        return view
    strides = tuple([stride // 2 for stride in view.strides[:-1]])
    return View(view.shape[:-1], strides, view.offset // 2)


def _packed_spec(spec: Spec) -> Spec:
    part = COMPLEX_PARTS.get(spec.dtype)
    return spec if part is None else Spec((*spec.shape, 2), part)


def _specs_around(node: Node) -> list[Spec]:
    results = node.primitive.results if isinstance(node.primitive, HostCall) else (node.spec,)
    return [*results, *[operand.spec for operand in node.operands]]


class _Splitter:
    """Holds each value in the form in which it was made, and converts it when another is needed."""

    def __init__(self) -> None:
        self._made: dict[Node, Term | Parts] = {}

    def split(self, graph: Graph) -> Graph:
        with Draft() as draft:
            for node in graph.inputs:
                self._made[node] = draft.input(_packed_spec(node.spec))
            for node in graph.nodes:
                draft.builder.origin = node.origin
                if any(spec.dtype in COMPLEX_PARTS for spec in _specs_around(node)):
                    self._made[node] = self._counterpart(node.primitive, node)
                else:
                    self._made[node] = self._on_packed(node.primitive, node)
            return draft.finish(map(self._packed, graph.outputs))

    def _packed(self, node: Node) -> Term:
        made = self._made[node]
        if isinstance(made, Term):
            return made
        real, imag = (part.reshape((*node.shape, 1)) for part in made)
        return apply(Concat(len(node.shape)), real, imag)

    def _parts(self, node: Node) -> Parts:
        """A real operand, such as an index or a condition, serves both parts."""
        made = self._made[node]
        if isinstance(made, Parts):
            return made
        if node.dtype not in COMPLEX_PARTS:
            return Parts(made, made)
        halves = [Slice.along(made.shape, len(node.shape), start, 1) for start in (0, 1)]
        return Parts(*[apply(half, made).reshape(node.shape) for half in halves])

    def _on_packed(self, primitive: Primitive, node: Node) -> Term:
        return apply(primitive, *map(self._packed, node.operands))

    @singledispatchmethod
    def _counterpart(self, primitive: Primitive, node: Node) -> Term | Parts:
        if primitive in FORMULAS:
            return FORMULAS[primitive](*map(self._operand, node.operands))
        is_packed = all(isinstance(self._made[operand], Term) for operand in node.operands)
        if is_packed and _ignores_last_axis(primitive):
            return self._on_packed(primitive, node)
        assert primitive in _PART_BY_PART or not isinstance(primitive, ew.ScalarOp), primitive
        columns = zip(*map(self._parts, node.operands), strict=True)
        return Parts(*[apply(primitive, *column) for column in columns])

    def _operand(self, node: Node) -> Term | Parts:
        return self._parts(node) if node.dtype in COMPLEX_PARTS else self._made[node]

    @_counterpart.register
    def _compound(self, compound: Compound, node: Node) -> Term:
        """The graphs nested in it are split in their turn, when they are lowered."""
        return self._on_packed(compound, node)

    @_counterpart.register
    def _host_call(self, call: HostCall, node: Node) -> Term:
        return self._on_packed(_packed_call(call, node), node)

    @_counterpart.register
    def _pick(self, pick: Pick, node: Node) -> Term:
        return self._on_packed(Pick(pick.index, _packed_spec(pick.spec)), node)

    @_counterpart.register
    def _constant(self, constant: Constant, node: Node) -> Parts:
        spec, value = Spec(node.shape, COMPLEX_PARTS[node.dtype]), complex(constant.value)
        return Parts(*[full(spec, part) for part in (value.real, value.imag)])

    @_counterpart.register
    def _contract(self, contract: Contract, node: Node) -> Parts:
        left, right = map(self._parts, node.operands)
        return multiply(left, right, partial(apply, contract))

    @_counterpart.register
    def _cast(self, cast: Cast, node: Node) -> Term | Parts:
        x = self._operand(node.operands[0])
        part = COMPLEX_PARTS.get(cast.dtype, cast.dtype)
        if isinstance(x, Term):
            real = x.astype(part)
            return Parts(real, real.like(0))
        if cast.dtype in COMPLEX_PARTS:
            return Parts(x.real.astype(part), x.imag.astype(part))
        return ~x.is_zero if cast.dtype is Bool else apply(cast, x.real)

    @_counterpart.register
    def _bitcast(self, bitcast: Bitcast, node: Node) -> Term | Parts:
        x = self._operand(node.operands[0])
        if isinstance(x, Term):
            bits = apply(Bitcast(UInt64), x)
            words = bits, apply(ew.SHIFT_RIGHT, bits, bits.like(32))
            return Parts(*[apply(Bitcast(Float32), word.astype(UInt32)) for word in words])
        if bitcast.dtype in COMPLEX_PARTS:
            return x
        low, high = (apply(Bitcast(UInt32), part).astype(UInt64) for part in x)
        return apply(bitcast, low | apply(ew.SHIFT_LEFT, high, high.like(32)))


_LINEAR = (ew.ADD, ew.SUBTRACT, ew.NEGATIVE, ew.STOP_GRADIENT)
_PART_BY_PART = (*_LINEAR, ew.SELECT, ew.ROUND)


def _ignores_last_axis(primitive: Primitive) -> bool:
    """Whether it does the right thing to packed operands, which saves taking them apart."""
    return primitive in _LINEAR or isinstance(primitive, Concat | Gather | Scatter)


def _packed_call(call: HostCall, node: Node) -> HostCall:
    """A call on packed arrays, whose function still takes and gives complex ones."""
    dtypes = [operand.dtype for operand in node.operands]

    def function(*arrays: NDArray[Any]) -> Sequence[Any]:
        results = call.function(*map(_unpacked_array, arrays, dtypes))
        return [_packed_array(x, spec.dtype) for x, spec in zip(results, call.results, strict=True)]

    return replace(call, function=function, results=tuple(map(_packed_spec, call.results)))


def _unpacked_array(array: NDArray[Any], dtype: type[DType]) -> NDArray[Any]:
    return array.view(dtype.type)[..., 0] if dtype in COMPLEX_PARTS else array


def _packed_array(array: Any, dtype: type[DType]) -> Any:
    if dtype not in COMPLEX_PARTS:
        return array
    return np.asarray(array, dtype.type)[..., None].view(COMPLEX_PARTS[dtype].type)
