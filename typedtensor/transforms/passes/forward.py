"""Forward mode. A tangent that is known to be zero is None, and costs nothing."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from typedtensor.ir.graph import Compound, Graph, Primitive
from typedtensor.ir.terms import (
    Draft,
    Term,
    apply,
    apply_all,
    cached,
    inline,
    interpret,
    is_inexact,
    or_zeros,
)
from typedtensor.transforms.passes.flags import Flags, padded, presence, present
from typedtensor.transforms.passes.table import RuleTable


class Dual(NamedTuple):
    """A value and its tangent."""

    primal: Term
    tangent: Term | None = None

    @property
    def dense_tangent(self) -> Term:
        return or_zeros(self.tangent, self.primal.spec)


class Derivative(NamedTuple):
    """A graph in which each active input and output is followed by its tangent.

    That order keeps a loop's carry, sequences and fixed operands together.
    """

    graph: Graph
    active: Flags
    """Which outputs have a tangent."""


TANGENT_RULES: RuleTable[Callable[..., Term | None]] = RuleTable("derivative")
"""Of `(primitive, result, *duals)`: the tangent of an inexact result."""

COMPOUND_RULES: RuleTable[Callable[..., list[Dual]]] = RuleTable("derivative")
"""Of `(primitive, *duals)`: the results with their tangents."""


@cached
def differentiated(graph: Graph, active: Flags, forced: Flags = ()) -> Derivative:
    """`graph` with tangents for its `active` inputs. `forced` outputs get one even if it is 0."""
    with Draft() as draft:
        inputs = [
            Dual(draft.input(node.spec), draft.input(node.spec) if is_active else None)
            for node, is_active in zip(graph.inputs, active, strict=True)
        ]
        outputs = activated(interpret(graph, inputs, _step), forced)
        return Derivative(draft.finish(interleaved(outputs)), activity(outputs))


def push_forward(graph: Graph, arguments: Sequence[Dual]) -> list[Dual]:
    derivative = differentiated(graph, activity(arguments))
    return paired(inline(derivative.graph, interleaved(arguments)), derivative.active)


def activity(duals: Iterable[Dual]) -> Flags:
    return presence(dual.tangent for dual in duals)


def activated(duals: Sequence[Dual], flags: Flags) -> list[Dual]:
    """`duals`, with a tangent at least where the flags, which may stop short, ask for one."""
    pairs = zip(duals, padded(flags, len(duals)), strict=True)
    return [Dual(dual.primal, dual.dense_tangent) if flag else dual for dual, flag in pairs]


def interleaved(duals: Iterable[Dual]) -> list[Term]:
    return present(term for dual in duals for term in dual)


def paired(terms: Iterable[Term], active: Flags) -> list[Dual]:
    """The inverse of `interleaved`."""
    remaining = iter(terms)
    return [Dual(next(remaining), next(remaining) if flag else None) for flag in active]


def tangent_flags(active: Flags) -> Flags:
    """Which of the interleaved values are tangents."""
    return tuple([flag for is_active in active for flag in (False, True)[: 1 + is_active]])


def _step(primitive: Primitive, operands: list[Dual]) -> list[Dual]:
    primals = [operand.primal for operand in operands]
    if all(operand.tangent is None for operand in operands):
        return [Dual(result) for result in apply_all(primitive, *primals)]
    if isinstance(primitive, Compound):
        return COMPOUND_RULES[primitive](primitive, *operands)
    result = apply(primitive, *primals)
    if not is_inexact(result):
        return [Dual(result)]
    return [Dual(result, TANGENT_RULES[primitive](primitive, result, *operands))]
