"""How much a kernel moves and computes."""

import math

from typedtensor.compiler.kernel import (
    Access,
    Expr,
    Fold,
    Kernel,
    Load,
    Product,
    RunningFold,
    Store,
)
from typedtensor.ir.elementwise import MULTIPLY_ADD, SELECT, ScalarOp
from typedtensor.shapes.dtypes import Floating


def bytes_moved(kernel: Kernel) -> int:
    """What it reads and writes, counting an element that it reads many times only once."""
    elements: dict[Load | Store, int] = {}
    for expr, positions in _positions(kernel).items():
        if isinstance(expr.op, Load | Store):
            elements[expr.op] = min(positions * expr.dtype.itemsize, expr.op.buffer.nbytes)
    return sum(elements.values())


def float_operations(kernel: Kernel) -> int:
    """A multiplication with an addition counts as two, and a function such as `exp` as one."""
    total = 0
    for expr, positions in _positions(kernel).items():
        if not issubclass(expr.dtype, Floating) or expr.op is SELECT:
            continue
        if isinstance(expr.op, Fold | RunningFold | Product):
            total += kernel.size * (2 if isinstance(expr.op, Product) else 1)
        elif isinstance(expr.op, ScalarOp):
            total += positions * (2 if expr.op is MULTIPLY_ADD else 1)
    return total


def _positions(kernel: Kernel) -> dict[Expr, int]:
    """For each expression, the number of positions at which its value may differ."""
    axes: dict[Expr, set[int]] = {}
    for expr in kernel.exprs:
        axes[expr] = set().union(*[axes[operand] for operand in expr.operands])
        if isinstance(expr.op, Access):
            axes[expr].update(axis for axis, stride in enumerate(expr.op.view.strides) if stride)
        if isinstance(expr.op, Fold | Product):
            axes[expr].intersection_update(range(len(kernel.outer)))
    return {expr: math.prod(kernel.shape[axis] for axis in its) for expr, its in axes.items()}
