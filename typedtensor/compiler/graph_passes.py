"""The passes from graph to graph, in order."""

from typedtensor.compiler.complex_parts import split_complex
from typedtensor.compiler.half_floats import widen_half_floats
from typedtensor.compiler.hoist_products import hoist_products
from typedtensor.compiler.inline_calls import inline_calls
from typedtensor.compiler.multiply_add import fuse_multiply_adds
from typedtensor.compiler.simplify import simplify
from typedtensor.compiler.transposed_convolution import gather_transposed_convolutions
from typedtensor.compiler.winograd import use_winograd
from typedtensor.ir.graph import Graph

_PASSES = (
    inline_calls,
    hoist_products,
    gather_transposed_convolutions,
    split_complex,
    widen_half_floats,
    use_winograd,
    simplify,
    fuse_multiply_adds,
)


def prepare(graph: Graph) -> Graph:
    """The graph as lowering wants it. Graphs nested in it are prepared when they are lowered."""
    for graph_pass in _PASSES:
        graph = graph_pass(graph)
    return graph
