"""Graphs compiled for the layouts of their inputs, and the cache of them."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import lru_cache

from typedtensor.backends.cpu.executable import Executable
from typedtensor.backends.cpu.memory import size_class
from typedtensor.compiler.pipeline import plan_graph
from typedtensor.core.layout import Layout
from typedtensor.core.tensor import Tensor, make_tensor
from typedtensor.ir.graph import Graph

Runner = Callable[[Graph, Sequence[Tensor]], list[Tensor]]

interceptor: ContextVar[Runner | None] = ContextVar("interceptor", default=None)
"""If set, it is handed every graph that is about to run, and runs it in its own way."""


class Program:
    """Machine code for one graph. Calls may overlap, from any thread."""

    def __init__(self, graph: Graph, layouts: Sequence[Layout]) -> None:
        self.graph = graph
        self.layouts = layouts
        plan = plan_graph(graph, [layout.view for layout in layouts])
        self.executable = Executable(plan) if plan.steps else None
        """Its slots are the inputs and then the fresh buffers. Views alone need none."""
        self.fresh_bytes = plan.fresh_bytes
        self._allocators = tuple(size_class(nbytes).lease for nbytes in plan.fresh_bytes)
        self.results = tuple(
            (Layout.of(node.spec, view.strides), slot, view.offset * node.dtype.itemsize)
            for node, (slot, view) in zip(graph.outputs, plan.results, strict=True)
        )
        """For each output: its layout, the input or fresh buffer it lies in, and its offset."""

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        if (run := interceptor.get()) is not None:
            return run(self.graph, inputs)
        leases = [allocate() for allocate in self._allocators]
        addresses = [x._address for x in inputs] + [lease.address for lease in leases]
        if self.executable is not None:
            self.executable.launch(*addresses)
        owners = [x._owner for x in inputs] + leases
        return [
            make_tensor(layout, addresses[slot] + offset, owners[slot])
            for layout, slot, offset in self.results
        ]


program_for = lru_cache(maxsize=1024)(Program)
"""The program of a graph and a tuple of layouts."""
