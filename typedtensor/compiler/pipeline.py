"""From a graph to its plan."""

from collections.abc import Sequence

from typedtensor.compiler.arena import place_temporaries
from typedtensor.compiler.blocks import finish, lower, owned
from typedtensor.compiler.complex_parts import packed_view, unpacked_view
from typedtensor.compiler.kernel import Buffer, Load
from typedtensor.compiler.lowering import Lowering
from typedtensor.compiler.plan import Plan, Result
from typedtensor.ir.graph import Graph, Node
from typedtensor.ir.movement import View


def plan_graph(graph: Graph, views: Sequence[View]) -> Plan:
    """The plan for `graph`, when its inputs have the strides of `views`."""
    inputs = [
        Load(Buffer(node.spec.nbytes), packed_view(view, node.dtype))
        for node, view in zip(graph.inputs, views, strict=True)
    ]
    lowering = lower(graph, inputs)
    outputs = [_output(lowering, node) for node in lowering.outputs]
    steps = finish(lowering, [output.buffer for output in outputs])

    buffers = list(dict.fromkeys(load.buffer for load in inputs + outputs))
    slots = {buffer: slot for slot, buffer in enumerate(buffers)}
    results = [
        Result(slots[output.buffer], unpacked_view(output.view, node.dtype))
        for node, output in zip(graph.outputs, outputs, strict=True)
    ]
    arena_offsets, arena_bytes = place_temporaries(steps, slots)
    return Plan(
        steps,
        slots,
        fresh_bytes=tuple([buffer.nbytes for buffer in buffers[len(inputs) :]]),
        results=tuple(results),
        arena_offsets=arena_offsets,
        arena_bytes=arena_bytes,
    )


def _output(lowering: Lowering, node: Node) -> Load:
    """A view of an input is given as it is. Anything else gets a buffer in row-major order."""
    load = lowering.stored(node)
    return load if load.buffer in lowering.input_buffers else owned(lowering, node)
