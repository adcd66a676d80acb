"""Splits a graph into an early part, which needs only some inputs, and a late part.

Reverse mode splits the values from their tangents. Loops split off what no step changes.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from typedtensor.ir.elementwise import DIVIDE, ELEMENTARY_FUNCTIONS, SQRT, Elementwise, Guard
from typedtensor.ir.graph import Compound, Graph, Node, Pick, Primitive
from typedtensor.ir.movement import Movement
from typedtensor.ir.structural import Constant, Iota
from typedtensor.ir.terms import Draft, Term, apply_all, cached, inline, interpret
from typedtensor.transforms.passes.cotangents import masked_nodes
from typedtensor.transforms.passes.flags import Flags, chosen, cut, either, others, padded
from typedtensor.transforms.passes.table import RuleTable

SEPARATION_RULES: RuleTable[Callable[..., list[Term]]] = RuleTable("rule to separate tangents")
"""Of `(primitive, is_linear, *operands)`: its results, from nodes that each give either values
or tangents. A compound without a rule must not give both."""


class Split(NamedTuple):
    """The two parts. Residuals are the early values that the late part is handed."""

    early: Graph
    """Takes the early inputs to `(*early outputs, *residuals)`."""
    late: Graph
    """Takes `(*all inputs, *residuals)` to the late outputs."""
    is_late: Flags
    """For each output of the whole."""

    def run_early(self, arguments: Sequence[Term]) -> list[list[Term]]:
        """The early outputs, and the residuals."""
        return cut(inline(self.early, arguments), self.is_late.count(False))


Saving = Callable[[Graph, set[Node], set[Node]], Container[Node]]
"""Given a graph, its late nodes and the early ones that they read: the nodes that may become
residuals. The late part computes any other early node again."""


@cached
def linearized(graph: Graph, is_linear: Flags, forced: Flags, saving: Saving) -> Split:
    """The late part is linear in the flagged inputs, and gives at least the `forced` outputs."""
    graph = separated(graph, is_linear)
    return _split(graph, dependents(graph, chosen(graph.inputs, is_linear)), forced, saving)


@cached
def hoisted(body: Graph, varies: Flags, forced: Flags) -> Split:
    """The early part is the work that would be the same in every step of a loop."""
    late = _varying(body, varies)
    while pinned := {
        node for node in masked_nodes(body, late) - late if not _is_view(node.primitive)
    }:
        late = dependents(body, late | pinned)
    return _split(body, late, forced, _all_but_views)


def constant_part(graph: Graph, varies: Flags) -> Split:
    """The early part is all that the other inputs determine. The late part gives every output."""
    return _split(graph, _varying(graph, varies), (True,) * len(graph.outputs), _all_but_views)


def _varying(graph: Graph, varies: Flags) -> set[Node]:
    effects = [node for node in graph.nodes if node.primitive.has_effect]
    return dependents(graph, [*chosen(graph.inputs, varies), *effects])


@cached
def separated(graph: Graph, is_linear: Flags) -> Graph:
    """`graph`, with each loop or branch that gives values and tangents turned into two."""
    if graph.is_flat:
        return graph
    with Draft() as draft:
        inputs = draft.inputs(graph.inputs)
        linear = {term.node for term in chosen(inputs, is_linear)}

        def step(primitive: Primitive, operands: list[Term]) -> list[Term]:
            flags = tuple([operand.node in linear for operand in operands])
            rule = SEPARATION_RULES.get(primitive) if any(flags) else None
            first_new = len(draft.builder.nodes)
            results = rule(primitive, flags, *operands) if rule else apply_all(primitive, *operands)
            _add_dependents(linear, draft.builder.nodes[first_new:])
            return results

        return draft.finish(interpret(graph, inputs, step))


def dependents(graph: Graph, sources: Iterable[Node]) -> set[Node]:
    found = set(sources)
    _add_dependents(found, graph.nodes)
    return found


def _add_dependents(found: set[Node], nodes: Iterable[Node]) -> None:
    for node in nodes:
        if not found.isdisjoint(node.operands):
            found.add(node)


def _split(graph: Graph, late: set[Node], forced: Flags, saving: Saving) -> Split:
    is_late = either(
        tuple([output in late for output in graph.outputs]), padded(forced, len(graph.outputs))
    )
    late_outputs = chosen(graph.outputs, is_late)
    effects = {node for node in graph.nodes if node.primitive.has_effect}
    late_roots = {*late_outputs, *(effects & late)}

    late_nodes = _needed(graph, late_roots, lambda node: node in late)
    read = {*late_outputs, *(operand for node in late_nodes for operand in node.operands)} - late
    saved = saving(graph, late, read)
    late_nodes = _needed(graph, late_roots, lambda node: node in late or node not in saved)
    read = {*late_outputs, *(operand for node in late_nodes for operand in node.operands)} - late
    residuals = [node for node in graph.nodes if node in read and node in saved]

    early_outputs = (*others(graph.outputs, is_late), *residuals)
    early_nodes = _needed(graph, {*early_outputs, *(effects - late)}, lambda node: True)
    early_inputs = tuple([node for node in graph.inputs if node not in late])
    return Split(
        Graph(early_inputs, early_nodes, early_outputs),
        Graph((*graph.inputs, *residuals), late_nodes, tuple(late_outputs)),
        is_late,
    )


def _needed(graph: Graph, roots: set[Node], computes: Callable[[Node], bool]) -> tuple[Node, ...]:
    """The nodes that `roots` need, as far back as `computes` holds."""
    wanted, nodes = set(roots), []
    for node in reversed(graph.nodes):
        if node in wanted and computes(node):
            wanted.update(node.operands)
            nodes.append(node)
    return tuple(reversed(nodes))


def _is_view(primitive: Primitive) -> bool:
    return isinstance(primitive, (Movement, Constant, Iota))


def _all_but_views(graph: Graph, late: set[Node], read: set[Node]) -> set[Node]:
    return {
        node
        for node in graph.nodes
        if not _is_view(node.primitive) and not isinstance(node.primitive, Compound)
    }


def only_effects(graph: Graph, late: set[Node], read: set[Node]) -> set[Node]:
    """Saves nothing but the results of effects, which must not happen twice."""
    return {
        node
        for node in graph.nodes
        if isinstance(node.primitive, Pick) and node.operands[0].primitive.has_effect
    }


class FewestBytes(NamedTuple):
    """Saves what a cheap value is made from, where that takes no more room than the value.

    A value under a `where` is always made again, so that the masks of higher orders reach it.
    """

    stored_inputs: int = 0
    """How many of the first inputs take room too, as a loop's carry does."""

    def __call__(self, graph: Graph, late: set[Node], read: set[Node]) -> set[Node]:
        saved = {*graph.inputs[self.stored_inputs :], *read.intersection(graph.inputs)}
        sources = {node: {node} for node in graph.inputs}
        masked = masked_nodes(graph, late)
        for node in graph.nodes:
            if node in late:
                continue
            sources[node] = {node}
            if node in masked or _is_cheap(node.primitive):
                unsaved = {leaf for each in node.operands for leaf in sources[each]} - saved
                if node in masked or sum(each.spec.nbytes for each in unsaved) <= node.spec.nbytes:
                    sources[node] = unsaved
            if node in read:
                saved |= sources[node]
        return saved


def _is_cheap(primitive: Primitive) -> bool:
    if isinstance(primitive, Guard) or primitive in (DIVIDE, SQRT, *ELEMENTARY_FUNCTIONS):
        return False
    return isinstance(primitive, Elementwise) or _is_view(primitive)
