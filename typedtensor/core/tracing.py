"""Tracing: running a Python function on tensors without data, to record its graph.

`bind` is the one door to the primitives. While a trace is open it records them, and otherwise
it compiles and runs them.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import replace
from types import FrameType
from typing import NamedTuple

from typedtensor.core.layout import Layout
from typedtensor.core.program import program_for
from typedtensor.core.tensor import Tensor, make_tensor
from typedtensor.ir.elementwise import Guard
from typedtensor.ir.graph import Compound, Graph, GraphBuilder, Node, Origin, Primitive, Spec
from typedtensor.ir.movement import Movement
from typedtensor.shapes.errors import TraceError

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

open_trace: ContextVar[Trace | None] = ContextVar("open_trace", default=None)
"""The innermost trace of this thread."""

open_scope: ContextVar[str] = ContextVar("open_scope", default="")
"""The scope that new nodes note in their origin."""

is_looking_ahead = ContextVar("is_looking_ahead", default=False)
"""Whether `evaluate` is running part of a graph, whose effects are due only with the whole."""


class EffectNotDueError(Exception):
    """Ends a look ahead that needs the result of an effect, which must happen only once."""


class Traced(NamedTuple):
    """What a traced tensor holds in place of memory."""

    trace: Trace
    node: Node


class Closure(NamedTuple):
    """A graph whose last inputs stand for tensors that the function took from its surroundings."""

    graph: Graph
    captured: tuple[Tensor, ...]

    def __call__(self, *arguments: Tensor) -> list[Tensor]:
        return call(self.graph, (*arguments, *self.captured))


class Trace:
    """A graph under construction. Traces nest, and an inner one captures the outer's tensors."""

    def __init__(self, *, locates: bool) -> None:
        self.builder = GraphBuilder()
        self.locates = locates
        self.is_open = True
        self.values: dict[Node, Tensor] = {}
        """The tensors that inputs stand for, where they are known while tracing."""
        self._captured: dict[int, Node] = {}

    def note_line(self) -> Origin | None:
        """Makes the user's present line the origin of new nodes."""
        self.builder.origin = user_line() if self.locates else None
        return self.builder.origin

    def tensor(self, node: Node) -> Tensor:
        return make_tensor(Layout.of(node.spec), 0, Traced(self, node))

    def node(self, tensor: Tensor) -> Node:
        """The node of one of this trace's tensors. Any other tensor becomes an input."""
        owner = tensor._owner
        if type(owner) is Traced:
            if owner.trace is self:
                return owner.node
            if not owner.trace.is_open:
                raise _escaped(owner)
        if id(tensor) not in self._captured:
            node = self._captured[id(tensor)] = self.builder.input(tensor._layout.spec)
            self.values[node] = tensor
        return self._captured[id(tensor)]

    def finish(self, outputs: Sequence[Tensor]) -> Closure:
        graph = self.builder.finish([self.node(output) for output in outputs])
        return Closure(graph, tuple([self.values[node] for node in self._captured.values()]))


def trace(
    function: Callable[..., Sequence[Tensor]],
    arguments: Sequence[Spec | Tensor],
    *,
    locates: bool = True,
) -> Closure:
    """Records `function`, which takes one tensor for each of `arguments`.

    Where an argument is a tensor and not a spec, `evaluate` can find values that depend on it.
    Nodes note the user's line if `locates`, which is wrong for a graph that many lines will share.
    """
    recording = Trace(locates=locates)
    inputs = []
    for argument in arguments:
        if isinstance(argument, Spec):
            node = recording.builder.input(argument)
        else:
            node = recording.builder.input(argument._layout.spec)
            recording.values[node] = argument
        inputs.append(recording.tensor(node))
    token = open_trace.set(recording)
    try:
        return recording.finish(function(*inputs))
    finally:
        open_trace.reset(token)
        recording.is_open = False


def bind(primitive: Primitive, *operands: Tensor) -> Tensor:
    """Applies a primitive."""
    recording = open_trace.get()
    if recording is not None:
        primitive = _located(primitive, recording.note_line())
        return recording.tensor(recording.builder.emit(primitive, *map(recording.node, operands)))
    if isinstance(primitive, Movement) and (moved := _moved_view(primitive, *operands)) is not None:
        return moved
    return _run_alone(lambda *inputs: [bind(primitive, *inputs)], operands)[0]


def bind_all(primitive: Compound, *operands: Tensor) -> list[Tensor]:
    """Applies a primitive that has any number of results."""
    recording = open_trace.get()
    if recording is None:
        return _run_alone(lambda *inputs: bind_all(primitive, *inputs), operands)
    recording.note_line()
    nodes = recording.builder.emit_all(primitive, *map(recording.node, operands))
    return [recording.tensor(node) for node in nodes]


def call(graph: Graph, arguments: Sequence[Tensor]) -> list[Tensor]:
    """Applies a graph: it joins the open trace if there is one, and otherwise runs.

    Nodes that have no origin take the user's present line.
    """
    recording = open_trace.get()
    if recording is None:
        return _run(graph, arguments)
    line = recording.note_line()

    def copy(builder: GraphBuilder, node: Node, operands: list[Node]) -> Node:
        builder.origin = node.origin or line
        if isinstance(node.primitive, Guard):
            return builder.emit(_located(node.primitive, builder.origin), *operands)
        return builder.copy(node, operands)

    nodes = recording.builder.replay(graph, [recording.node(each) for each in arguments], copy)
    return [recording.tensor(node) for node in nodes]


def evaluate(tensor: Tensor) -> Tensor | None:
    """`tensor` with its data, or None if it depends on an effect or on a mere spec."""
    owner = tensor._owner
    if type(owner) is not Traced:
        return tensor
    if not owner.trace.is_open:
        raise _escaped(owner)
    values = owner.trace.values
    graph = owner.trace.builder.extract(owner.node, known=values)
    arguments = []
    for node in graph.inputs:
        argument = evaluate(values[node]) if node in values else None
        if argument is None:
            return None
        arguments.append(argument)
    token = is_looking_ahead.set(True)
    try:
        (values[owner.node],) = _run(graph, arguments)
    except EffectNotDueError:
        return None
    finally:
        is_looking_ahead.reset(token)
    return values[owner.node]


def layouts_of(tensors: Sequence[Tensor]) -> tuple[Layout, ...]:
    """The layouts of tensors that a program is about to read, which must have data."""
    for tensor in tensors:
        if type(tensor._owner) is Traced:
            raise _escaped(tensor._owner)
    return tuple([tensor._layout for tensor in tensors])


def user_line() -> Origin | None:
    """The innermost line on the call stack that is not typedtensor's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame = frame.f_back
    if frame is None:
        return None
    return Origin(frame.f_code.co_filename, frame.f_lineno, open_scope.get())


def _located(primitive: Primitive, origin: Origin | None) -> Primitive:
    """A guard carries its origin itself, since it raises long after its node is gone."""
    if isinstance(primitive, Guard) and primitive.origin is None:
        return replace(primitive, origin=origin)
    return primitive


def _run(graph: Graph, arguments: Sequence[Tensor]) -> list[Tensor]:
    return program_for(graph, layouts_of(arguments))(arguments)


def _run_alone(
    function: Callable[..., Sequence[Tensor]], operands: Sequence[Tensor]
) -> list[Tensor]:
    return trace(function, [x._layout.spec for x in operands], locates=False)(*operands)


def _moved_view(movement: Movement, x: Tensor) -> Tensor | None:
    (layout,) = layouts_of([x])
    view = movement.move(layout.view)
    if view is None:
        return None
    dtype = layout.spec.dtype
    address = x._address + view.offset * dtype.itemsize
    return make_tensor(Layout.of(Spec(view.shape, dtype), view.strides), address, x._owner)


def _escaped(traced: Traced) -> TraceError:
    origin = traced.node.origin
    made = "" if origin is None else f" (made at {origin.file}:{origin.line})"
    return TraceError(
        f"a traced tensor{made} was used outside its trace. "
        "Return it from the transformed function instead of storing it."
    )
