"""Removes the results that nothing reads from loops and branches, and the work behind them."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from typedtensor.ir.graph import Compound, Graph, GraphBuilder, Node, Pick
from typedtensor.ir.terms import cached
from typedtensor.transforms.passes.flags import Flags, chosen
from typedtensor.transforms.passes.table import RuleTable


class Narrowed(NamedTuple):
    """A smaller primitive, and which operands and results of the larger one it keeps."""

    primitive: Compound
    operands: Flags
    results: Flags


PRUNE_RULES: RuleTable[Callable[..., Narrowed]] = RuleTable("pruning rule")
"""Of `(primitive, wanted)`, with a flag for each result. A compound without a rule stays whole."""


def pruned(graph: Graph) -> Graph:
    return graph if graph.is_flat else keeping(graph, (True,) * len(graph.outputs))


@cached
def keeping(graph: Graph, wanted_outputs: Flags) -> Graph:
    """`graph`, pruned, with the same inputs and only the wanted outputs."""
    outputs = chosen(graph.outputs, wanted_outputs)
    live = set(outputs)
    picked: defaultdict[Node, set[int]] = defaultdict(set)
    narrowed: dict[Node, Narrowed] = {}
    for node in reversed(graph.nodes):
        primitive = node.primitive
        if node not in live and not primitive.has_effect:
            continue
        live.add(node)
        if isinstance(primitive, Pick):
            picked[node.operands[0]].add(primitive.index)
        if isinstance(primitive, Compound) and (rule := PRUNE_RULES.get(primitive)):
            count = len(primitive.infer_all(*[operand.spec for operand in node.operands]))
            wanted = tuple([index in picked[node] for index in range(count)])
            narrowed[node] = rule(primitive, wanted)
            live.update(chosen(node.operands, narrowed[node].operands))
        else:
            live.update(node.operands)

    nodes = tuple([node for node in graph.nodes if node in live])
    if not narrowed:
        return Graph(graph.inputs, nodes, tuple(outputs))
    builder = GraphBuilder()
    copies = {node: builder.input(node.spec) for node in graph.inputs}
    for node in nodes:
        primitive, operands = node.primitive, list(node.operands)
        if node in narrowed:
            primitive = narrowed[node].primitive
            operands = chosen(operands, narrowed[node].operands)
        elif isinstance(primitive, Pick) and operands[0] in narrowed:
            primitive = Pick(sum(narrowed[operands[0]].results[: primitive.index]), primitive.spec)
        builder.origin = node.origin
        copies[node] = builder.emit(primitive, *[copies[operand] for operand in operands])
    return builder.finish([copies[output] for output in outputs])


def reads(graph: Graph) -> Flags:
    """Which inputs are used."""
    return tuple([node in graph.uses for node in graph.inputs])


def taking(graph: Graph, kept: Flags) -> Graph:
    """`graph`, with only the `kept` inputs, among which are all that it reads."""
    return Graph(tuple(chosen(graph.inputs, kept)), graph.nodes, graph.outputs)
