"""From a graph to steps, with a kernel for each value that has to be written down.

Every other value stays an expression, and is computed inside the kernels that use it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from typedtensor.compiler.kernel import (
    COSTLY,
    Buffer,
    Expr,
    Kernel,
    Load,
    Store,
    cost,
    move_exprs,
    walk,
)
from typedtensor.compiler.steps import Control, Step
from typedtensor.ir.elementwise import Elementwise
from typedtensor.ir.graph import Axes, Compound, Graph, Node, Primitive, Spec
from typedtensor.ir.movement import Movement, Slice, Transpose, View

_LARGEST_EXPRESSION = 48
"""In nodes. Fusion joins the pieces again; the limit keeps lowering linear in time."""

_COST_WORTH_REPEATING = 4
"""For each element of a broadcast."""

_COST_WORTH_RECOMPUTING = 3 * COSTLY
_BYTES_WORTH_RECOMPUTING = 1 << 20
_DISTANCE_WORTH_RECOMPUTING = 32
"""A large value that a map needs this many nodes later would have left the cache by then."""


class Lowering:
    """The steps of one graph, in an order in which they could run."""

    def __init__(self, graph: Graph, inputs: Sequence[Load], rules: Rules) -> None:
        self.steps: list[Step] = []
        self.exprs = {
            node: Expr(load, (), node.dtype)
            for node, load in zip(graph.inputs, inputs, strict=True)
        }
        self.compound_results: dict[Node, Sequence[Buffer]] = {}
        self.aliases: dict[Buffer, Buffer] = {}
        """The buffers that fences write, and those that they stand for."""
        self.effects = Buffer(0)
        """Each step with an effect reads and writes this, which keeps them in their order."""
        self.input_buffers = {load.buffer for load in inputs}
        self.outputs = graph.outputs
        self._rules = rules
        outputs = set(graph.outputs)
        users: defaultdict[Node, list[tuple[int, Node]]] = defaultdict(list)
        for number, node in enumerate(graph.nodes):
            for operand in node.operands:
                users[operand].append((number, node))
        for number, node in enumerate(graph.nodes):
            self._current = node
            if isinstance(node.primitive, Compound):
                self.compound_results[node] = self._apply_rule(node)
                continue
            self.exprs[node] = self._apply_rule(node)
            if node in outputs or self._is_worth_storing(node, number, users[node]):
                self.stored(node)

    def stored(self, node: Node) -> Load:
        """`node` as a view of some buffer."""
        # Storing what lies beneath a transpose or a broadcast is less work than storing the result.
        pending = []
        while _plain_load(self.exprs[node]) is None and _keeps_every_element(node.primitive):
            pending.append(node)
            (node,) = node.operands
        load = _plain_load(self.exprs[node]) or self._read_from_copy(node)
        for moved in reversed(pending):
            self.exprs[moved] = self._apply_rule(moved)
            load = _plain_load(self.exprs[moved]) or self._read_from_copy(moved)
        return load

    def whole(self, node: Node) -> Load:
        """`node` as all of a buffer, in row-major order."""
        load = self.stored(node)
        is_whole = load.view == View.dense(node.shape) and load.buffer.nbytes == node.spec.nbytes
        return load if is_whole else self._read_from_copy(node)

    def copied(self, node: Node) -> Load:
        """`node` in a new buffer, which the caller may write to."""
        load = new_buffer(node.spec)
        self.write_to(load.buffer, node)
        return load

    def copied_for_update(self, node: Node, changes: Iterable[Node]) -> Load:
        """Like `copied`. Changes that read `node` are stored first, so that the copy can go."""
        if (source := _plain_load(self.exprs[node])) is not None:
            for change in changes:
                if any(load.buffer is source.buffer for load in _loads(walk([self.exprs[change]]))):
                    self._read_from_copy(change)
        return self.copied(node)

    def write_to(self, buffer: Buffer, node: Node) -> None:
        self.write(self.exprs[node], Store(buffer, View.dense(node.shape)), source=node)

    def write(
        self, value: Expr, target: Store, *shift: Expr, inner: Axes = (), source: Node | None = None
    ) -> None:
        """Adds a kernel that stores `value`, walking the target's `inner` axes in order."""
        shape = target.view.shape
        if 0 not in shape:
            kernel = Kernel(shape, (), (Expr(target, (value, *shift), value.dtype),))
            self.add_kernels([with_inner_axes(kernel, inner)], source or self._current)

    def add_kernels(self, kernels: Sequence[Kernel], source: Node) -> None:
        origins = () if source.origin is None else (source.origin,)
        self.steps += [replace(kernel, origins=origins) for kernel in kernels]

    def add_control(self, step: Control, source: Node) -> None:
        if source.primitive.has_effect:
            step = replace(
                step, reads=(*step.reads, self.effects), writes=(*step.writes, self.effects)
            )
        self.steps.append(step)

    def moved(self, node: Node, movements: Sequence[Movement]) -> Expr:
        """The expression of `node`, rearranged. It is stored first if its views cannot follow."""
        moved = move_exprs([self.exprs[node]], movements)
        if moved is None:
            self.stored(node)
            moved = move_exprs([self.exprs[node]], movements)
        if moved is None:
            self._read_from_copy(node)
            return self.moved(node, movements)
        return moved[0]

    def limit_repetition(self, node: Node) -> None:
        """Stores `node` unless it is cheap, since each of its elements will be used many times."""
        if sum(map(cost, walk([self.exprs[node]]))) > _COST_WORTH_REPEATING:
            self.stored(node)

    def _read_from_copy(self, node: Node) -> Load:
        load = self.copied(node)
        self.exprs[node] = Expr(load, (), node.dtype)
        return load

    def _is_worth_storing(self, node: Node, number: int, users: list[tuple[int, Node]]) -> bool:
        parts = walk([self.exprs[node]])
        if len(parts) > _LARGEST_EXPRESSION:
            return True
        if len(users) < 2:
            return False
        if sum(not load.view.repeats for load in _loads(parts)) > 1:
            return True
        is_kept_long = (
            node.spec.nbytes >= _BYTES_WORTH_RECOMPUTING
            and users[-1][0] - number > _DISTANCE_WORTH_RECOMPUTING
            and all(isinstance(user.primitive, Elementwise) for _, user in users)
        )
        return sum(map(cost, parts)) >= (_COST_WORTH_RECOMPUTING if is_kept_long else COSTLY)

    def _apply_rule(self, node: Node) -> Any:
        kind = next(kind for kind in type(node.primitive).__mro__ if kind in self._rules)
        return self._rules[kind](self, node.primitive, node)


P = TypeVar("P", bound=Primitive)
Rule = Callable[[Lowering, P, Node], Expr | Sequence[Buffer]]
"""Adds the steps that a node needs, and gives its expression, or a compound's whole buffers."""


class Rules(dict[object, Rule[Any]]):
    def add(self, kind: Callable[..., P]) -> Callable[[Rule[P]], Rule[P]]:
        return lambda rule: self.setdefault(kind, rule)


def new_buffer(spec: Spec) -> Load:
    return Load(Buffer(spec.nbytes), View.dense(spec.shape))


def with_inner_axes(kernel: Kernel, inner: Axes) -> Kernel:
    if not inner:
        return kernel
    outer = tuple([axis for axis in range(len(kernel.shape)) if axis not in inner])
    return kernel.moved([Transpose(outer + inner)], len(outer))


def _loads(exprs: Iterable[Expr]) -> set[Load]:
    return {expr.op for expr in exprs if isinstance(expr.op, Load)}


def _plain_load(expr: Expr) -> Load | None:
    return expr.op if isinstance(expr.op, Load) and not expr.operands else None


def _keeps_every_element(primitive: Primitive) -> bool:
    return isinstance(primitive, Movement) and not isinstance(primitive, Slice)
