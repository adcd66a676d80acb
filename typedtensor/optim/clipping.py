"""Limits on the size of gradients. Each keeps their direction."""

from collections.abc import Sequence
from typing import TypeVar

from typedtensor import ops
from typedtensor.core.tensor import Tensor
from typedtensor.ir.structural import Number
from typedtensor.nn.generics import FLOAT32, F
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import S
from typedtensor.optim.leafwise import FloatingLeaves, Rows, Setting, setting, widened
from typedtensor.shapes import rules
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import DType, Float64

_Tree = TypeVar("_Tree")


def global_norm(tree: object, dtype: type[F] = FLOAT32) -> Tensor[Rank0, F]:
    """The Euclidean norm of all the floating leaves together."""
    return _global_norm(FloatingLeaves("global_norm", tree=tree).rows, dtype)


def clip_by_global_norm(tree: _Tree, max_norm: Setting) -> _Tree:
    """`tree` with all its floating leaves scaled alike, so that `global_norm` is within bounds."""
    leaves = FloatingLeaves("clip_by_global_norm", tree=tree)
    limit = setting("clip_by_global_norm: max_norm", max_norm)
    clipped: _Tree = leaves.tree(_clip_together(leaves.rows, limit))
    return clipped


def _is_negative(max_norm: Number) -> bool:
    """Such a limit must reach the op as a constant, to be refused."""
    return max_norm.real < 0


@op(rules.along_axis, is_constant=_is_negative)
def clip_by_norm(
    x: Tensor[S, F], max_norm: Tensor[Rank0, F] | float, axis: int | tuple[int, ...] | None = None
) -> Tensor[S, F]:
    """`x`, scaled down wherever its Euclidean norm over `axis` exceeds `max_norm`."""
    squares = ops.sum(_squares(x), axis=axis, keepdims=True)
    return _limited(x, squares, _limit("clip_by_norm", max_norm))


@op(is_constant=_is_negative)
def clip_by_average_norm(x: Tensor[S, F], max_norm: Tensor[Rank0, F] | float) -> Tensor[S, F]:
    """`x`, scaled down if its Euclidean norm divided by `x.size` exceeds `max_norm`."""
    limit: Tensor = _limit("clip_by_average_norm", max_norm) * x.size
    return _limited(x, ops.sum(_squares(x)), limit)


@op()
def _global_norm(rows: Rows, dtype: type[DType]) -> Tensor:
    return raw.cast(ops.sqrt(_sum_of_squares(rows)), dtype)


@op()
def _clip_together(rows: Rows, limit: Tensor) -> tuple[Tensor, ...]:
    squares = _sum_of_squares(rows)
    return tuple([_limited(leaf, squares, limit) for (leaf,) in rows])


def _limit(caller: str, max_norm: Tensor | float) -> Tensor:
    value = raw.constant_value(max_norm)
    return raw.cast(setting(f"{caller}: max_norm", max_norm if value is None else value), Float64)


def _sum_of_squares(rows: Sequence[tuple[Tensor, ...]]) -> Tensor:
    return sum([ops.sum(_squares(leaf)) for (leaf,) in rows], raw.full((), 0, Float64))


def _squares(x: Tensor) -> Tensor:
    # The gradients that need clipping most are those whose squares overflow their own dtype.
    return ops.square(raw.cast(x, Float64))


def _limited(x: Tensor, squares: Tensor, limit: Tensor) -> Tensor:
    limit = raw.cast(limit, Float64)
    factor = ops.where(squares <= limit * limit, 1, limit / ops.sqrt(squares))
    wide = widened(x)
    return raw.cast(wide * raw.cast(factor, wide.dtype), x.dtype)
