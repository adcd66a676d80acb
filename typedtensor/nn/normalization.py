"""Functions that bring activations to a common scale."""

from typing import Any

from typedtensor import ops
from typedtensor.core.tensor import Tensor
from typedtensor.dims import Batch, D
from typedtensor.ir.elementwise import ADD
from typedtensor.nn.generics import F
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import S
from typedtensor.shapes import rules


@op()
@rounds_once
def layer_norm(
    x: Tensor[tuple[*Batch, D], F],
    scale: Tensor[tuple[D], F] | None = None,
    bias: Tensor[tuple[D], F] | None = None,
    eps: float = 1e-5,
) -> Tensor[tuple[*Batch, D], F]:
    """Gives the last axis a mean of 0 and a variance of 1, then scales and shifts it."""
    normalized = rms_norm(x - _row_mean(x), scale, eps)
    return normalized if bias is None else normalized + bias


@op()
@rounds_once
def rms_norm(
    x: Tensor[tuple[*Batch, D], F], scale: Tensor[tuple[D], F] | None = None, eps: float = 1e-6
) -> Tensor[tuple[*Batch, D], F]:
    """Gives the last axis a mean square of 1, then scales it."""
    normalized: Tensor[Any, F] = x * ops.rsqrt(_row_mean(x * x) + eps)
    return normalized if scale is None else normalized * scale


@op(rules.batch_norm)
@rounds_once
def batch_norm(
    x: Tensor[S, F],
    mean: Tensor[Any, F],
    variance: Tensor[Any, F],
    scale: Tensor[Any, F],
    bias: Tensor[Any, F],
    eps: float = 1e-5,
    axis: int = -1,
) -> Tensor[S, F]:
    """`(x - mean) / sqrt(variance + eps) * scale + bias`, for vectors that lie along `axis`."""
    shape = (x.shape[axis],) + (1,) * (x.ndim - 1 - axis % x.ndim)
    gain: Tensor[Any, F] = scale / ops.sqrt(variance + eps)
    return (x - raw.reshape(mean, shape)) * raw.reshape(gain, shape) + raw.reshape(bias, shape)


def _row_mean(x: Tensor) -> Tensor:
    width: int = x.shape[-1]
    return raw.reduce(ADD, x, [x.ndim - 1]) / width
