"""The passes, in order."""

from collections.abc import Sequence

from typedtensor.compiler.arena import place_temporaries
from typedtensor.compiler.coalesce import coalesce
from typedtensor.compiler.fuse import fuse
from typedtensor.compiler.half_floats import widen_half_floats
from typedtensor.compiler.kernel import Buffer, Load
from typedtensor.compiler.lower import Lowering
from typedtensor.compiler.multiply_add import fuse_multiply_adds
from typedtensor.compiler.plan import Plan, Result
from typedtensor.compiler.simplify import simplify
from typedtensor.ir.graph import Graph
from typedtensor.ir.movement import View

_GRAPH_PASSES = (widen_half_floats, simplify, fuse_multiply_adds)


def plan_graph(graph: Graph, views: Sequence[View]) -> Plan:
    """The plan for `graph`, when its inputs have the strides of `views`."""
    for graph_pass in _GRAPH_PASSES:
        graph = graph_pass(graph)

    inputs = [
        Load(Buffer(node.spec.nbytes), view) for node, view in zip(graph.inputs, views, strict=True)
    ]
    lowering = Lowering(graph, inputs)
    outputs = [lowering.result(node) for node in graph.outputs]
    kernels = fuse(lowering.kernels, [output.buffer for output in outputs])
    steps = tuple(map(coalesce, kernels))

    buffers = list(dict.fromkeys(load.buffer for load in inputs + outputs))
    slots = {buffer: slot for slot, buffer in enumerate(buffers)}
    arena_offsets, arena_bytes = place_temporaries(steps, slots)
    return Plan(
        steps,
        slots,
        fresh_bytes=tuple([buffer.nbytes for buffer in buffers[len(inputs) :]]),
        results=tuple([Result(slots[output.buffer], output.view) for output in outputs]),
        arena_offsets=arena_offsets,
        arena_bytes=arena_bytes,
    )
