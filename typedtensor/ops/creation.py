"""Ops that make tensors."""

from contextlib import suppress
from typing import Any

from typedtensor.core.annotations import reported_by
from typedtensor.core.host import to_tensor, usual_tensor
from typedtensor.core.tensor import Tensor
from typedtensor.ir import elementwise as ew
from typedtensor.ops import raw
from typedtensor.ops.arguments import plain
from typedtensor.ops.conversion import astype
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import Chosen, ChosenOrFloat32, FloatingOrFloat32, IntegerT, Ints, S
from typedtensor.ops.joining import stack
from typedtensor.ops.raw import Scalar
from typedtensor.ops.scalar_operands import SCALAR_TYPES
from typedtensor.shapes import rules
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import DType, Float32, Float64, UInt64
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.symbolic import Undecidable


@op(rules.asarray, checks=False)
def asarray(values: object, dtype: type[Chosen] | None = None) -> Tensor[Any, Chosen]:
    """A tensor of a scalar, of nested lists, or of an array, which is copied.

    An array keeps its dtype. Python floats give `Float32`, and ints `Int64`.

    >>> x = tt.asarray([[1, 2.5]])
    >>> x.shape, x.dtype
    ((1, 2), Float32)
    """
    if isinstance(values, Tensor):
        return values if dtype is None or dtype is values.dtype else astype(values, dtype)
    if (tensor := usual_tensor(values, dtype)) is not None:
        return tensor
    inside = _first_tensor(values)
    if inside is not None:
        return _stacked(values, dtype or inside.dtype, converts=dtype is not None)
    with reported_by("asarray"):
        try:
            return to_tensor(values, dtype)
        except ShapeError:
            # The rule names the rows that differ, in the words that mypy uses.
            with suppress(Undecidable, RecursionError):
                rules.asarray(plain(values), dtype)
            raise


@op(rules.given_shape)
def zeros(shape: Ints, dtype: type[ChosenOrFloat32] = Float32) -> Tensor[Any, ChosenOrFloat32]:  # type: ignore[assignment]
    """A tensor of zeros.

    >>> tt.zeros((2, 1)).tolist()
    [[0.0], [0.0]]
    """
    return raw.full(raw.ints(shape), 0, dtype)


@op(rules.given_shape)
def ones(shape: Ints, dtype: type[ChosenOrFloat32] = Float32) -> Tensor[Any, ChosenOrFloat32]:  # type: ignore[assignment]
    """A tensor of ones.

    >>> tt.ones(2, dtype=tt.Int8).tolist()
    [1, 1]
    """
    return raw.full(raw.ints(shape), 1, dtype)


# A scalar in memory would give a broadcast view, and programs are compiled for each layout.
@op(rules.full, is_constant=lambda value: True)
def full(
    shape: Ints, fill_value: Tensor[Rank0, Chosen] | Scalar, dtype: type[Chosen] | None = None
) -> Tensor[Any, Chosen]:
    """One value at every position. A float gives `Float32`, and an int `Int64`.

    >>> tt.full((2,), 7).tolist()
    [7, 7]
    """
    return raw.broadcast_to(raw.broadcast(fill_value)[0], raw.ints(shape))


@op(rules.like)
def zeros_like(x: Tensor[S, DType], dtype: type[DType] | None = None) -> Tensor[S, Any]:
    """Zeros in the shape of `x`, and in its dtype unless another is given.

    >>> tt.zeros_like(tt.arange(2)).tolist()
    [0, 0]
    """
    return raw.full(x.shape, 0, dtype or x.dtype)


@op(rules.like)
def ones_like(x: Tensor[S, DType], dtype: type[DType] | None = None) -> Tensor[S, Any]:
    """Ones in the shape of `x`, and in its dtype unless another is given.

    >>> tt.ones_like(tt.arange(2), dtype=tt.Bool).tolist()
    [True, True]
    """
    return raw.full(x.shape, 1, dtype or x.dtype)


@op(rules.full_like)
def full_like(
    x: Tensor[S, DType], fill_value: Scalar, dtype: type[DType] | None = None
) -> Tensor[S, Any]:
    """One value in the shape of `x`, and in its dtype unless another is given.

    >>> tt.full_like(tt.zeros(2), 7).tolist()
    [7.0, 7.0]
    """
    return raw.full(x.shape, fill_value, dtype or x.dtype)


@op(rules.arange)
def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: type[Chosen] | None = None
) -> Tensor[Any, Chosen]:
    """From `start` in steps up to `stop`, which is left out. One bound alone is the stop.

    Ints give `Int64`, and a float among them `Float32`.

    >>> tt.arange(3).tolist(), tt.arange(1, 0, -0.5).tolist()
    ([0, 1, 2], [1.0, 0.5])
    """
    result = rules.arange(start, stop, step, dtype)
    first = 0 if stop is None else start
    counts = raw.iota(raw.ints(result.shape))
    if isinstance(first, float) or isinstance(step, float):
        counts = raw.cast(counts, Float64)
    elif first >= 1 << 63:
        counts, step = raw.cast(counts, UInt64), step % (1 << 64)
    offsets = raw.apply(ew.MULTIPLY, counts, step)
    values = raw.apply(ew.ADD, offsets, first) if first else offsets
    return raw.cast(values, result.dtype or values.dtype)


@op(rules.linspace)
def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    dtype: type[FloatingOrFloat32] = Float32,  # type: ignore[assignment]
) -> Tensor[Any, FloatingOrFloat32]:
    """`num` evenly spaced values from `start` to `stop`, which is the last if `endpoint`.

    >>> tt.linspace(0, 1, 5).tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    steps = max(num - endpoint, 1)
    counts = raw.cast(raw.iota((num,)), Float64)
    values = raw.apply(ew.ADD, raw.apply(ew.MULTIPLY, counts, (stop - start) / steps), start)
    return raw.cast(raw.apply(ew.SELECT, raw.apply(ew.EQUAL, counts, steps), stop, values), dtype)


@op(rules.eye)
def eye(
    n: int,
    m: int | None = None,
    k: int = 0,
    dtype: type[ChosenOrFloat32] = Float32,  # type: ignore[assignment]
) -> Tensor[Any, ChosenOrFloat32]:
    """A matrix of `n` rows and `m` columns, or `n`, with ones `k` places above the diagonal.

    >>> tt.eye(2, 3, k=1).tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    return raw.cast(raw.apply(ew.EQUAL, raw.above_diagonal(n, n if m is None else m, k), 0), dtype)


@op(rules.one_hot)
def one_hot(
    labels: Tensor[Any, IntegerT],
    depth: int,
    axis: int = -1,
    dtype: type[ChosenOrFloat32] = Float32,  # type: ignore[assignment]
) -> Tensor[Any, ChosenOrFloat32]:
    """A new axis of size `depth`, with a one at each label. A label outside it raises `IndexError`.

    >>> tt.one_hot(tt.asarray([2, 0]), 3).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    message = f"one_hot: label {{value}} is out of range: depth is {depth}"
    axis %= labels.ndim + 1
    before, after = labels.shape[:axis], labels.shape[axis:]
    chosen = raw.reshape(raw.checked_index(labels, depth, message), (*before, 1, *after))
    return raw.cast(raw.apply(ew.EQUAL, chosen, raw.iota((*before, depth, *after), axis)), dtype)


def _first_tensor(values: object) -> Tensor | None:
    if not isinstance(values, list | tuple):
        return values if isinstance(values, Tensor) else None
    if set(map(type, values)) <= {bool, int, float}:
        return None
    return next((found for item in values if (found := _first_tensor(item)) is not None), None)


def _stacked(values: object, dtype: type[DType], *, converts: bool) -> Tensor:
    """Nested lists that hold tensors, which may be traced. Scalars take their dtype."""
    if isinstance(values, Tensor):
        return astype(values, dtype) if converts else values
    if isinstance(values, list | tuple) and _first_tensor(values) is not None:
        return stack([_stacked(item, dtype, converts=converts) for item in values])
    if isinstance(values, SCALAR_TYPES):
        return full((), values, dtype)
    return to_tensor(values, dtype if converts or isinstance(values, list | tuple) else None)
