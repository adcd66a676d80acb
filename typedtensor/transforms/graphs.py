"""Whole programs made from the passes: what each public transform does to its function's graph.

A graph's first `arguments` inputs are transformed, and the rest are what the function captured.
Its first `results` outputs are differentiated, and the rest are auxiliary.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from typedtensor.ir.graph import Graph, Node, Primitive, Spec
from typedtensor.ir.structural import Iota
from typedtensor.ir.terms import (
    Draft,
    Term,
    apply,
    apply_all,
    cached,
    drafted,
    full,
    inline,
    interpret,
    is_inexact,
    or_zeros,
    select,
    zeros,
)
from typedtensor.shapes.dtypes import Int64
from typedtensor.transforms import rules  # noqa: F401
from typedtensor.transforms.passes import batch
from typedtensor.transforms.passes.batch import Batch
from typedtensor.transforms.passes.flags import chosen, cut, padded, spread
from typedtensor.transforms.passes.forward import (
    Dual,
    differentiated,
    push_forward,
    tangent_flags,
)
from typedtensor.transforms.passes.nested import with_graphs
from typedtensor.transforms.passes.prune import keeping, pruned, reads, taking
from typedtensor.transforms.passes.split import FewestBytes, linearized
from typedtensor.transforms.passes.transpose import pull_back
from typedtensor.transforms.primitives import GATE, NoDerivative, Pullback


class Reverse(NamedTuple):
    """The two passes of reverse mode."""

    forward: Graph
    """Takes the inputs to `(*outputs, *residuals)`."""
    backward: Graph
    """Takes `(*residuals, *cotangents)` to a cotangent for each argument."""


@cached
def jvp_graph(graph: Graph, arguments: int, results: int) -> Graph:
    """Takes `(*inputs, *tangents)` to `(*outputs, *tangents)`."""

    def both(*inputs: Term) -> list[Term]:
        primals, tangents = cut(inputs, len(graph.inputs))
        given = [t if is_inexact(t) else None for t in tangents]
        outputs = push_forward(graph, [*map(Dual, primals, given), *map(Dual, primals[arguments:])])
        return [y.primal for y in outputs] + [y.dense_tangent for y in outputs[:results]]

    return _finished(drafted(both, graph.inputs + graph.inputs[:arguments]))


@cached
def vjp_graphs(graph: Graph, arguments: int, results: int) -> Reverse:
    active = padded(tuple(map(is_inexact, graph.inputs[:arguments])), len(graph.inputs))
    is_tangent = tangent_flags(active)
    derivative, has_tangent = differentiated(graph, active)
    wanted = padded(has_tangent[:results], len(graph.outputs))
    is_kept = [(True, want)[: 1 + has] for want, has in zip(wanted, has_tangent, strict=True)]
    derivative = keeping(derivative, tuple([flag for flags in is_kept for flag in flags]))
    parts = linearized(derivative, is_tangent, tangent_flags(wanted), FewestBytes())

    values = [*graph.inputs, *parts.early.outputs[len(graph.outputs) :]]

    def backward(*inputs: Term) -> list[Term]:
        primals, residuals, cotangents = cut(inputs, len(graph.inputs), len(values[len(active) :]))
        known = spread(tuple([not flag for flag in is_tangent]), primals) + list(residuals)
        pulled = pull_back(pruned(parts.late), known, chosen(cotangents, wanted))
        by_input = spread(active, chosen(pulled, is_tangent))
        return [or_zeros(ct, x.spec) for ct, x in zip(by_input, primals[:arguments], strict=False)]

    second = _finished(drafted(backward, [*values, *graph.outputs[:results]]))
    is_read = reads(second)[: len(values)]

    def forward(*inputs: Term) -> list[Term]:
        outputs, residuals = parts.run_early(inputs)
        return outputs + chosen([*inputs, *residuals], is_read)

    first = _finished(drafted(forward, graph.inputs))
    return Reverse(first, taking(second, is_read + (True,) * results))


@cached
def gradient_graph(graph: Graph, arguments: int, with_value: bool) -> Graph:
    """Takes the inputs to `(value, *auxiliary outputs, *gradients)`, the value only if asked."""
    forward, backward = vjp_graphs(graph, arguments, 1)

    def both(*inputs: Term) -> list[Term]:
        outputs, residuals = cut(inline(forward, inputs), len(graph.outputs))
        gradients = inline(backward, [*residuals, full(outputs[0].spec, 1)])
        return outputs[not with_value :] + gradients

    return pruned(drafted(both, graph.inputs))


@cached
def jacobian_graph(graph: Graph, arguments: int, results: int, forwards: bool) -> Graph:
    """Takes the inputs to the auxiliary outputs, then a block for each result and argument."""
    xs, ys = graph.inputs[:arguments], graph.outputs[:results]

    def by_columns(*inputs: Term) -> list[Term]:
        outputs = _over_basis(jvp_graph(graph, arguments, results), inputs, xs)
        values, tangents = cut(outputs, len(graph.outputs))
        columns = [
            _blocks(each.stacked.move_axis(0, len(each.example.shape)), -1, xs) for each in tangents
        ]
        return batch.terms(values[results:]) + [block for row in columns for block in row]

    def by_rows(*inputs: Term) -> list[Term]:
        forward, backward = vjp_graphs(graph, arguments, results)
        outputs, residuals = cut(inline(forward, inputs), len(graph.outputs))
        rows = [_blocks(each.stacked, 0, ys) for each in _over_basis(backward, residuals, ys)]
        return outputs[results:] + [block for row in zip(*rows, strict=True) for block in row]

    return pruned(drafted(by_columns if forwards else by_rows, graph.inputs))


def _over_basis(graph: Graph, shared: Sequence[Term], space: Sequence[Node]) -> list[Batch]:
    """Applies `graph` to `shared` and to each unit vector of the tensors in `space` together."""
    *starts, count = accumulate([node.spec.size for node in space], initial=0)
    basis = []
    for node, start in zip(space, starts, strict=True):
        grid = Spec((count, node.spec.size), Int64)
        is_one = apply(Iota(0, grid)).equals(apply(Iota(1, grid)) + start)
        spec = batch.stacked_spec(node.spec, count)
        basis.append(
            is_one.astype(spec.dtype).reshape(spec.shape) if is_inexact(spec) else zeros(spec)
        )
    arguments = [Batch(x, False, count) for x in shared] + batch.all_mapped(basis, count)
    return batch.map_over(graph, arguments, count)


def _blocks(matrix: Term, axis: int, space: Sequence[Node]) -> list[Term]:
    """Cuts the axis that counts unit vectors into the shapes of the tensors in `space`."""
    axis %= len(matrix.shape)
    blocks, start = [], 0
    for node in space:
        shape = (*matrix.shape[:axis], *node.shape, *matrix.shape[axis + 1 :])
        blocks.append(matrix.slice(axis, start, node.spec.size).reshape(shape))
        start += node.spec.size
    return blocks


@cached
def vmap_graph(
    graph: Graph, size: int, in_axes: tuple[int | None, ...], out_axes: tuple[int | None, ...]
) -> batch.Batched:
    """Takes inputs with the examples along `in_axes`. An output without an axis stays as it is."""
    with Draft() as draft:
        arguments = []
        for node, axis in zip(graph.inputs, in_axes, strict=True):
            if axis is None:
                arguments.append(Batch(draft.input(node.spec), False, size))
            else:
                x = draft.input(Spec((*node.shape[:axis], size, *node.shape[axis:]), node.dtype))
                arguments.append(Batch(x.move_axis(axis, 0), True, size))
        results = batch.map_over(graph, arguments, size)
        outputs = [
            y.term if axis is None else y.stacked.move_axis(0, axis)
            for y, axis in zip(results, out_axes, strict=True)
        ]
        return batch.Batched(pruned(draft.finish(outputs)), batch.mapping(results))


def _finished(graph: Graph) -> Graph:
    """`graph`, without the primitives that only transforms know."""
    return _resolved(pruned(graph))


@cached
def _resolved(graph: Graph) -> Graph:
    def step(primitive: Primitive, operands: list[Term]) -> list[Term]:
        if isinstance(primitive, NoDerivative):
            raise primitive.error()
        if isinstance(primitive, Pullback):
            return _run_forwards(primitive, operands)
        if primitive is GATE:
            return [select(operands[0], 0, operands[1])]
        return apply_all(with_graphs(primitive, _resolved), *operands)

    if graph.is_flat and all(node.primitive is not GATE for node in graph.nodes):
        return graph
    return drafted(lambda *inputs: interpret(graph, inputs, step), graph.inputs)


def _run_forwards(pullback: Pullback, operands: list[Term]) -> list[Term]:
    """The transpose of a transpose is the map itself, so `custom_vjp` serves forward mode too."""
    residuals, tangents = cut(operands, pullback.residuals)
    graph, count = pullback.transpose, len(pullback.infer_all())
    inputs, cotangents = cut(graph.inputs, pullback.residuals)
    reordered = Graph((*cotangents, *inputs), graph.nodes, graph.outputs)
    forward, backward = vjp_graphs(reordered, count, len(tangents))
    saved = inline(forward, [*map(zeros, pullback.infer_all()), *residuals])[len(tangents) :]
    return inline(backward, saved + tangents)
