"""Adds to a graph the checks that find the first node to make a NaN or an infinity."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce

from typedtensor.ir.control import HostCall
from typedtensor.ir.elementwise import SELECT, Elementwise, Predicate
from typedtensor.ir.graph import Graph, Node, Pick, Spec
from typedtensor.ir.structural import Accumulate, Contract, OverlapAdd, Reduce, Scatter
from typedtensor.ir.terms import (
    Draft,
    Term,
    apply_all,
    cached,
    full,
    interpret,
    is_inexact,
    located,
)
from typedtensor.shapes.dtypes import Bool
from typedtensor.transforms.listing import primitive_name
from typedtensor.transforms.passes.failures import (
    NotFiniteError,
    anywhere,
    fail_where,
    is_not_finite,
)
from typedtensor.transforms.passes.nested import with_graphs

_COMPUTING = (Elementwise, Reduce, Accumulate, Contract, OverlapAdd, Scatter, HostCall)


@cached
def with_numeric_checks(graph: Graph) -> Graph:
    with Draft() as draft:
        outputs = interpret(
            graph,
            draft.inputs(graph.inputs),
            lambda each, operands: apply_all(with_graphs(each, with_numeric_checks), *operands),
        )
        nodes = list(draft.builder.nodes)
        spreads = _where_it_spreads(nodes, outputs)
        for node in nodes:
            maker = node.operands[0] if isinstance(node.primitive, Pick) else node
            if node in spreads and isinstance(maker.primitive, _COMPUTING):
                text = f"check.numerics: {primitive_name(maker.primitive)} made ", ""
                with located(node):
                    is_bad = _is_new(Term(node), Term(maker)) & spreads[node]
                    fail_where(is_bad, Term(node), NotFiniteError, text)
        return draft.finish(outputs)


def _is_nan(x: Term) -> Term:
    return ~x.equals(x)


def _is_new(y: Term, maker: Term) -> Term:
    """Where `y` is a NaN, or an infinity, that no operand handed to it."""

    def in_no_operand(test: Callable[[Term], Term]) -> Term:
        found = [test(x) for x in maker.operands if is_inexact(x)]
        if not isinstance(maker.node.primitive, Elementwise):
            found = [
                anywhere(each).reshape((1,) * len(y.shape)).broadcast(y.shape) for each in found
            ]
        return ~reduce(operator.or_, found, full(Spec(y.shape, Bool), False))

    return _is_nan(y) & in_no_operand(_is_nan) | is_not_finite(y) & in_no_operand(is_not_finite)


def _where_it_spreads(nodes: list[Node], outputs: Iterable[Term]) -> dict[Node, Term]:
    """For each inexact node, the elements in which a value that is not finite would matter.

    It does not if a select drops it, or if the same line goes on to make it finite. Stable
    formulas and masked gradients rely on both.
    """
    spreads: dict[Node, Term] = {}

    def add(x: Term, elements: Term | None = None) -> None:
        if is_inexact(x):
            elements = elements or full(Spec(x.shape, Bool), True)
            spreads[x.node] = spreads[x.node] | elements if x.node in spreads else elements

    for output in outputs:
        add(output)
    for node in reversed(nodes):
        y = Term(node)
        for position, x in enumerate(y.operands):
            is_same_line = x.node.origin == node.origin
            if not isinstance(node.primitive, Elementwise) or not is_inexact(y):
                if not (is_same_line and isinstance(node.primitive, Predicate)):
                    add(x)
            elif node not in spreads:
                continue
            elif node.primitive is SELECT:
                condition = y.operands[0]
                add(x, spreads[node] & (condition if position == 1 else ~condition))
            else:
                passed_on = is_not_finite(y)
                add(x, spreads[node] & passed_on if is_same_line else spreads[node] | ~passed_on)
    return spreads
