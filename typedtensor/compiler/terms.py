"""Nodes with Python's operators, for the passes that write formulas into a graph."""

from __future__ import annotations

from dataclasses import dataclass

from typedtensor.ir import elementwise as ew
from typedtensor.ir.graph import GraphBuilder, Node, Primitive
from typedtensor.ir.structural import Constant


@dataclass(frozen=True, eq=False)
class Term:
    """The other operand of an operator is a term of the same shape, or a Python number."""

    builder: GraphBuilder
    node: Node

    def __bool__(self) -> bool:
        raise TypeError("the value is not known until the program runs")

    def like(self, other: Term | float) -> Term:
        """`other`, with this shape and dtype if it is a Python number."""
        if isinstance(other, Term):
            return other
        return Term(self.builder, self.builder.emit(Constant(other, self.node.spec)))

    def apply(self, primitive: Primitive, *others: Term | float) -> Term:
        operands = [self.like(other).node for other in others]
        return Term(self.builder, self.builder.emit(primitive, self.node, *operands))

    def select(self, if_true: Term | float, if_false: Term | float) -> Term:
        """Of a `Bool`. At least one of the choices is a term."""
        typed = if_true if isinstance(if_true, Term) else if_false
        assert isinstance(typed, Term)
        return self.apply(ew.SELECT, typed.like(if_true), typed.like(if_false))

    def equals(self, other: Term | float) -> Term:
        return self.apply(ew.EQUAL, other)

    def __add__(self, other: Term | float) -> Term:
        return self.apply(ew.ADD, other)

    def __sub__(self, other: Term | float) -> Term:
        return self.apply(ew.SUBTRACT, other)

    def __mul__(self, other: Term | float) -> Term:
        return self.apply(ew.MULTIPLY, other)

    def __truediv__(self, other: Term | float) -> Term:
        return self.apply(ew.DIVIDE, other)

    def __lt__(self, other: Term | float) -> Term:
        return self.apply(ew.LESS, other)

    def __gt__(self, other: Term | float) -> Term:
        return self.like(other) < self

    def __and__(self, other: Term) -> Term:
        return self.apply(ew.AND, other)

    def __or__(self, other: Term) -> Term:
        return self.apply(ew.OR, other)

    def __invert__(self) -> Term:
        return self.apply(ew.NOT)

    def __neg__(self) -> Term:
        return self.apply(ew.NEGATIVE)

    def __abs__(self) -> Term:
        return self.apply(ew.ABS)
