"""Runs a linear graph backwards, from the cotangents of its outputs to those of its inputs."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from typedtensor.ir.elementwise import DIVIDE, MULTIPLY, OR, SELECT, Elementwise
from typedtensor.ir.graph import Compound, Graph, Node, Pick, Primitive
from typedtensor.ir.movement import Broadcast
from typedtensor.ir.structural import Contract
from typedtensor.ir.terms import Term, inline, located, zeros
from typedtensor.transforms.passes.cotangents import CARRY_MASKS, Cotangent, Total
from typedtensor.transforms.passes.flags import Flags, chosen, negated, presence, present
from typedtensor.transforms.passes.split import dependents
from typedtensor.transforms.passes.table import RuleTable
from typedtensor.transforms.primitives import DerivativeError

TRANSPOSE_RULES: RuleTable[Callable[..., Term]] = RuleTable("transpose")
"""Of `(primitive, cotangent, position, *operands)`: the cotangent of the operand at `position`.
Linear operands have no values here, so zeros stand in for them."""

COMPOUND_RULES: RuleTable[Callable[..., list[Term | None]]] = RuleTable("transpose")
"""Of `(primitive, cotangents, operands)`: a cotangent for each operand. None stands for a linear
operand, and for a cotangent that is zero."""


def pull_back(
    graph: Graph, arguments: Sequence[Term | None], cotangents: Sequence[Term | None]
) -> list[Term | None]:
    """A cotangent for each input of a separated graph, which is linear where arguments are None."""
    linear = dependents(graph, chosen(graph.inputs, negated(presence(arguments))))
    values = _constant_values(graph, linear, present(arguments))
    totals: defaultdict[Node, Total] = defaultdict(Total)
    picked: defaultdict[Node, dict[int, Term]] = defaultdict(dict)

    def send(targets: Sequence[Node], parts: Sequence[Cotangent | None]) -> None:
        for target, part in zip(targets, parts, strict=True):
            if part is not None and target in linear:
                totals[target].add(part)

    send(graph.outputs, _unmasked(cotangents))
    for node in reversed(graph.nodes):
        if node not in picked and node not in totals:
            continue
        with located(node):
            if node in picked:
                operands = [values.get(operand) for operand in node.operands]
                send(node.operands, _through_compound(node, picked.pop(node), operands))
            elif isinstance(node.primitive, Pick):
                picked[node.operands[0]][node.primitive.index] = totals.pop(node).result().clean
            else:
                send(node.operands, _through(node, totals.pop(node).result(), values))
    return [totals[node].result().clean if node in totals else None for node in graph.inputs]


def _constant_values(graph: Graph, linear: set[Node], arguments: list[Term]) -> dict[Node, Term]:
    """Computes the nodes that do not depend on a linear input."""
    inputs = tuple([node for node in graph.inputs if node not in linear])
    nodes = tuple([node for node in graph.nodes if node not in linear])
    outputs = inputs + tuple([node for node in nodes if not isinstance(node.primitive, Compound)])
    return dict(zip(outputs, inline(Graph(inputs, nodes, outputs), arguments), strict=True))


def _through_compound(
    node: Node, picked: dict[int, Term], operands: list[Term | None]
) -> list[Cotangent | None]:
    primitive = node.primitive
    assert isinstance(primitive, Compound)
    rule = COMPOUND_RULES.get(primitive)
    if rule is None:
        raise _not_linear(node)
    count = len(primitive.infer_all(*[operand.spec for operand in node.operands]))
    return _unmasked(rule(primitive, [picked.get(index) for index in range(count)], operands))


def _unmasked(values: Sequence[Term | None]) -> list[Cotangent | None]:
    return [None if value is None else Cotangent(value) for value in values]


def _through(node: Node, cotangent: Cotangent, values: dict[Node, Term]) -> list[Cotangent | None]:
    primitive = node.primitive
    is_linear = tuple([operand not in values for operand in node.operands])
    operands = [values.get(operand) or zeros(operand.spec) for operand in node.operands]
    if primitive is SELECT and not is_linear[0]:
        return [None, cotangent.within(operands[0]), cotangent.within(~operands[0])]
    rule = TRANSPOSE_RULES.get(primitive)
    if rule is None or not _is_linear_in(primitive, is_linear):
        raise _not_linear(node)

    def part(position: int) -> Cotangent:
        mask = cotangent.mask
        if isinstance(primitive, Elementwise):
            value = rule(primitive, cotangent.value, position, *operands)
            return Cotangent(
                value, mask, cotangent.is_clean and primitive not in (MULTIPLY, DIVIDE)
            )
        value = rule(primitive, cotangent.clean, position, *operands)
        if mask is None or not isinstance(primitive, CARRY_MASKS):
            return Cotangent(value)
        if isinstance(primitive, Broadcast):
            return Cotangent(value, mask.reduce(OR, stretched_axes(value, mask)))
        return Cotangent(value, rule(primitive, mask, position, *operands))

    return [part(position) if flag else None for position, flag in enumerate(is_linear)]


def stretched_axes(before: Term, after: Term) -> tuple[int, ...]:
    return tuple([axis for axis, size in enumerate(before.shape) if size != after.shape[axis]])


def _is_linear_in(primitive: Primitive, is_linear: Flags) -> bool:
    if primitive is DIVIDE:
        return not is_linear[1]
    return not (all(is_linear) and (primitive is MULTIPLY or isinstance(primitive, Contract)))


def _not_linear(node: Node) -> DerivativeError:
    message = (
        "reverse mode needs a derivative that is linear in the tangents and made of built-in ops. "
        "Give this function its reverse derivative with tt.custom_vjp."
    )
    return DerivativeError.at(node.origin, message)
