"""From logits to probabilities, and the losses on them.

Every loss takes logits first, with the classes on the last axis, and averages nothing.
"""

import math
from typing import Any

from typedtensor import ops
from typedtensor.core.tensor import Tensor
from typedtensor.dims import Batch, C
from typedtensor.ir.elementwise import ADD, EQUAL, MAXIMUM, STOP_GRADIENT
from typedtensor.nn.activations import softplus_correction
from typedtensor.nn.generics import F
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import S
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Integer


@op(rules.along_axis)
@rounds_once
def softmax(x: Tensor[S, F], axis: int = -1) -> Tensor[S, F]:
    """`exp(x)`, scaled to sum to 1 along `axis`. A logit of `-inf` gets a probability of 0."""
    axis %= x.ndim
    weights = ops.exp(x - peak(x, axis))
    return weights * (1 / raw.reduce(ADD, weights, [axis]))


@op(rules.along_axis)
@rounds_once
def log_softmax(x: Tensor[S, F], axis: int = -1) -> Tensor[S, F]:
    """`log(softmax(x))`, which stays accurate where the probability itself would round to 0."""
    axis %= x.ndim
    shifted = x - peak(x, axis)
    return shifted - _log_sum_exp(shifted, axis)


@op()
@rounds_once
def sparse_softmax_cross_entropy(
    logits: Tensor[tuple[*Batch, C], F], labels: Tensor[tuple[*Batch], Integer]
) -> Tensor[tuple[*Batch], F]:
    """Minus the log probability of each label. A label outside `range(C)` raises `IndexError`."""
    axis, classes = labels.ndim, logits.shape[-1]
    message = f"sparse_softmax_cross_entropy: label {{value}} is out of range for {classes} classes"
    label = raw.checked_index(labels, classes, message)[..., None]
    shifted = logits - peak(logits, axis)
    # Unlike a gather, a comparison lets the loss and its gradient be one pass over each row.
    chosen = ops.where(raw.apply(EQUAL, raw.iota((classes,)), label), shifted, 0)
    return raw.squeeze(_log_sum_exp(shifted, axis) - raw.reduce(ADD, chosen, [axis]), [axis])


@op()
@rounds_once
def softmax_cross_entropy(
    logits: Tensor[tuple[*Batch, C], F], labels: Tensor[tuple[*Batch, C], F]
) -> Tensor[tuple[*Batch], F]:
    """The cross-entropy of `softmax(logits)` under the probabilities `labels`."""
    terms = _weighted(-log_softmax(logits), labels)
    return raw.reduce(ADD, terms, [logits.ndim - 1], keepdims=False)


@op()
@rounds_once
def sigmoid_cross_entropy(logits: Tensor[S, F], labels: Tensor[S, F]) -> Tensor[S, F]:
    """The cross-entropy of each `sigmoid(logit)` under the probability in `labels`."""
    slope = ops.where(logits < 0, -labels, 1 - labels)
    return _weighted(logits, slope) + softplus_correction(logits)


def peak(x: Tensor, axis: int) -> Tensor:
    """The maximum, as a shift that keeps `exp` from overflowing and cancels in the result."""
    return raw.reduce(MAXIMUM, raw.apply(STOP_GRADIENT, x), [axis])


def _log_sum_exp(shifted: Tensor, axis: int) -> Tensor:
    return ops.log(raw.reduce(ADD, ops.exp(shifted), [axis]))


def _weighted(x: Tensor[Any, F], weight: Tensor[Any, F]) -> Tensor[Any, F]:
    """`x * weight`, where a weight of 0 silences even an infinite `x`."""
    return ops.where((weight == 0) & (abs(x) == math.inf), 0, x) * weight
