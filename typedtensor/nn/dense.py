"""The parts of a transformer: affine maps, embeddings, attention and dropout."""

import math
from typing import Any

from typedtensor import ops, random
from typedtensor.core.tensor import Tensor
from typedtensor.dims import Batch, D, V
from typedtensor.ir.elementwise import ADD
from typedtensor.nn.generics import F, In, Out
from typedtensor.nn.probabilities import peak
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import S
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Bool, Integer


@op()
@rounds_once
def linear(
    x: Tensor[tuple[*Batch, In], F],
    weight: Tensor[tuple[In, Out], F],
    bias: Tensor[tuple[Out], F] | None = None,
) -> Tensor[tuple[*Batch, Out], F]:
    """`x @ weight + bias`, for any leading axes of `x`."""
    return x @ weight if bias is None else x @ weight + bias


@op()
def embedding(
    table: Tensor[tuple[V, D], F], ids: Tensor[tuple[*Batch], Integer]
) -> Tensor[tuple[*Batch, D], F]:
    """The row of `table` for each id. An id outside `range(V)` raises `IndexError`."""
    rows = table.shape[0]
    message = f"embedding: id {{value}} is out of range for a table of {rows} rows"
    return raw.take(table, raw.checked_index(ids, rows, message), axis=0)


@op(rules.attention)
@rounds_once
def attention(
    q: Tensor[Any, F],
    k: Tensor[Any, F],
    v: Tensor[Any, F],
    mask: Tensor[Any, Bool] | None = None,
    causal: bool = False,
    scale: float | None = None,
) -> Tensor[Any, F]:
    """`softmax(q @ k.mT * scale) @ v`, for operands of shape `(..., heads, time, width)`.

    `scale` defaults to `width**-0.5`. A query sees the keys where `mask` is True, and gets zeros if
    there are none. With `causal`, the queries are the last positions among the keys, and each sees
    only those up to its own. A leading axis of `k` and `v` may be 1, to share them among heads.
    """
    scores = (q * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)) @ k.mT
    axis = scores.ndim - 1
    if causal:
        queries, keys = grid = scores.shape[-2:]
        is_past = raw.iota(grid, 1) <= raw.iota(grid, 0) + (keys - queries)
        scores = ops.where(is_past, scores, -math.inf)
    if mask is not None:
        scores = ops.where(mask, scores, -math.inf)
    shift = peak(scores, axis)
    is_blind = shift == -math.inf
    weights = ops.exp(scores - ops.where(is_blind, 0, shift))
    # Dividing after the product takes fewer steps, since a row has more keys than values are wide.
    return (weights @ v) * (1 / ops.where(is_blind, 1, raw.reduce(ADD, weights, [axis])))


@op()
@rounds_once
def dropout(key: random.Key, x: Tensor[S, F], rate: float) -> Tensor[S, F]:
    """Zeroes each element with probability `rate`, and scales the rest to keep the mean."""
    if not 0 <= rate <= 1:
        raise ValueError(f"dropout: rate is {rate}, but must be from 0 to 1")
    if rate == 0:
        return x
    is_kept = random.bernoulli(key, 1 - rate, x.shape)
    return ops.where(is_kept, x * (1 / (1 - rate) if rate < 1 else 0), 0)
