"""Kernels: loop nests whose body is a graph of scalar expressions.

A kernel visits its outer axes in any order, and for each such position it walks its inner axes.
A map has no inner axes. A reduction folds over them, a matrix product sums over them, and a
scatter walks them in order.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from typedtensor.ir import elementwise
from typedtensor.ir.elementwise import Elementwise, ScalarOp
from typedtensor.ir.graph import Origin, Sizes
from typedtensor.ir.movement import Movement, View
from typedtensor.ir.structural import Constant
from typedtensor.shapes.dtypes import DType


@dataclass(frozen=True, eq=False)
class Buffer:
    """A stretch of memory. Where it lies is decided last."""

    nbytes: int


@dataclass(frozen=True)
class Position:
    """The offset that `view` gives for the current indices, as a number."""

    view: View


@dataclass(frozen=True)
class Load:
    """Reads through `view`. An operand, if there is one, is added to the offset."""

    buffer: Buffer
    view: View


@dataclass(frozen=True)
class Store:
    """Writes its first operand through `view`. A second operand is added to the offset."""

    buffer: Buffer
    view: View
    is_update: bool = False
    """Whether it goes over what an earlier kernel wrote, at each inner position in order."""
    combine: ScalarOp | None = None
    """Of the old element and the new one, if an update does more than replace."""


@dataclass(frozen=True)
class Fold:
    """Combines its operand over all the inner positions."""

    combine: ScalarOp


@dataclass(frozen=True)
class RunningFold:
    """Combines its operand over the positions of the one inner axis, up to the current one."""

    combine: ScalarOp


@dataclass(frozen=True)
class Product:
    """The sum over the inner positions of two loads multiplied, each reused along an outer axis."""


Access = Position | Load | Store
Operation = Access | Constant | Elementwise | Fold | RunningFold | Product


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Expr:
    """One scalar for each position of the kernel."""

    op: Operation
    operands: tuple[Expr, ...]
    dtype: type[DType]


@dataclass(frozen=True, eq=False)
class Kernel:
    """Every view in it has the shape `outer + inner`."""

    outer: Sizes
    inner: Sizes
    stores: tuple[Expr, ...]
    origins: tuple[Origin, ...] = ()
    """The lines of the user's program that it carries out."""

    @property
    def shape(self) -> Sizes:
        return self.outer + self.inner

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def exprs(self) -> list[Expr]:
        return walk(self.stores)

    @cached_property
    def loads(self) -> list[Load]:
        return [expr.op for expr in self.exprs if isinstance(expr.op, Load)]

    @cached_property
    def targets(self) -> list[Store]:
        return [expr.op for expr in self.stores if isinstance(expr.op, Store)]

    @cached_property
    def reads(self) -> list[Buffer]:
        """The buffers whose contents it depends on."""
        updated = [target.buffer for target in self.targets if target.is_update]
        return [load.buffer for load in self.loads] + updated

    @cached_property
    def writes(self) -> list[Buffer]:
        return [target.buffer for target in self.targets]

    @cached_property
    def is_product(self) -> bool:
        return any(isinstance(expr.op, Product) for expr in self.exprs)

    @cached_property
    def is_ordered(self) -> bool:
        """Whether the order of its positions, or of it and other writers, matters."""
        is_running = any(isinstance(expr.op, RunningFold) for expr in self.exprs)
        return is_running or any(target.is_update for target in self.targets)

    @cached_property
    def is_copy(self) -> bool:
        """Whether all it does is to copy one whole buffer to another."""
        if len(self.exprs) != 2 or not self.loads or self.is_ordered:
            return False
        nbytes = self.size * self.stores[0].dtype.itemsize
        accesses: list[Load | Store] = [*self.loads, *self.targets]
        dense = View.dense(self.shape)
        return all(each.view == dense and each.buffer.nbytes == nbytes for each in accesses)

    def moved(self, movements: Sequence[Movement], outer_rank: int) -> Kernel:
        """The same work over rearranged axes. The caller knows that every view can follow."""
        shape = self.shape
        for movement in movements:
            shape = movement.shape_after(shape)
        stores = move_exprs(self.stores, movements)
        assert stores is not None
        return Kernel(shape[:outer_rank], shape[outer_rank:], tuple(stores), self.origins)


def walk(roots: Iterable[Expr]) -> list[Expr]:
    """All that `roots` are made of, each once, and after its operands."""
    done: dict[Expr, None] = {}
    stack = list(roots)[::-1]
    while stack:
        for operand in stack[-1].operands:
            if operand not in done:
                stack.append(operand)
                break
        else:
            done[stack.pop()] = None
    return list(done)


def substitute(roots: Sequence[Expr], rule: Callable[[Expr], Expr]) -> list[Expr]:
    """Rebuilds `roots` from the leaves up, putting each expression through `rule`."""
    new: dict[Expr, Expr] = {}
    for expr in walk(roots):
        operands = tuple(map(new.__getitem__, expr.operands))
        new[expr] = rule(expr if operands == expr.operands else Expr(expr.op, operands, expr.dtype))
    return [new[root] for root in roots]


def move_exprs(roots: Sequence[Expr], movements: Sequence[Movement]) -> list[Expr] | None:
    """Applies `movements` to every view, or gives None if one of them cannot follow."""
    moved_views: dict[View, View | None] = {}

    def move(expr: Expr) -> Expr:
        if not isinstance(expr.op, Access):
            return expr
        if expr.op.view not in moved_views:
            moved_views[expr.op.view] = expr.op.view.moved(movements)
        if (view := moved_views[expr.op.view]) is None:
            return expr
        return Expr(replace(expr.op, view=view), expr.operands, expr.dtype)

    moved_roots = substitute(roots, move)
    return None if None in moved_views.values() else moved_roots


COSTLY = 16
"""From this cost on, keeping a value is cheaper than computing it again."""

_COSTS: dict[Operation, int] = {
    **dict.fromkeys((elementwise.DIVIDE, elementwise.SQRT), COSTLY // 2),
    **dict.fromkeys(elementwise.ELEMENTARY_FUNCTIONS, 2 * COSTLY),
    **dict.fromkeys(
        (elementwise.FLOOR_DIVIDE, elementwise.REMAINDER, elementwise.RANDOM_BITS), 8 * COSTLY
    ),
}


def cost(expr: Expr) -> int:
    """Roughly the vector instructions that `expr` adds to those of its operands."""
    if isinstance(expr.op, Elementwise):
        return _COSTS.get(expr.op, 1)
    return COSTLY if isinstance(expr.op, Load) and expr.operands else 0
