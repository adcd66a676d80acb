"""Layers that normalise. Each works on the last axis."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Generic

from typedtensor import ops
from typedtensor.core.checked import checked
from typedtensor.core.tensor import Tensor
from typedtensor.dims import Batch, C, D, N
from typedtensor.nn.generics import FLOAT32, Chosen, F
from typedtensor.nn.normalization import batch_norm, layer_norm, rms_norm
from typedtensor.nn.sizes import check_sizes
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.shapes.arithmetic import Dim
from typedtensor.shapes.errors import ShapeError


@dataclass(frozen=True)
class LayerNorm(Generic[D, F]):
    """`layer_norm` with a learnt scale and bias."""

    scale: Tensor[tuple[D], F]
    bias: Tensor[tuple[D], F]
    eps: float = 1e-5

    @staticmethod
    def init(
        width: N, eps: float = 1e-5, dtype: type[Chosen] = FLOAT32
    ) -> LayerNorm[Dim[N], Chosen]:
        check_sizes("LayerNorm", width=width)
        return LayerNorm(ops.ones((width,), dtype=dtype), ops.zeros((width,), dtype=dtype), eps)

    @checked
    def __call__(self, x: Tensor[tuple[*Batch, D], F]) -> Tensor[tuple[*Batch, D], F]:
        return layer_norm(x, self.scale, self.bias, self.eps)


@dataclass(frozen=True)
class RMSNorm(Generic[D, F]):
    """`rms_norm` with a learnt scale."""

    scale: Tensor[tuple[D], F]
    eps: float = 1e-6

    @staticmethod
    def init(width: N, eps: float = 1e-6, dtype: type[Chosen] = FLOAT32) -> RMSNorm[Dim[N], Chosen]:
        check_sizes("RMSNorm", width=width)
        return RMSNorm(ops.ones((width,), dtype=dtype), eps)

    @checked
    def __call__(self, x: Tensor[tuple[*Batch, D], F]) -> Tensor[tuple[*Batch, D], F]:
        return rms_norm(x, self.scale, self.eps)


@dataclass(frozen=True)
class BatchStatistics(Generic[C, F]):
    """The running averages of a `BatchNorm`. Keep them outside the model that is optimised."""

    mean: Tensor[tuple[C], F]
    variance: Tensor[tuple[C], F]

    @staticmethod
    def init(channels: N, dtype: type[Chosen] = FLOAT32) -> BatchStatistics[Dim[N], Chosen]:
        check_sizes("BatchStatistics", channels=channels)
        shape = (channels,)
        return BatchStatistics(ops.zeros(shape, dtype=dtype), ops.ones(shape, dtype=dtype))


@dataclass(frozen=True)
class BatchNorm(Generic[C, F]):
    """Normalises each channel over all other axes. `momentum` is the weight of a new batch."""

    scale: Tensor[tuple[C], F]
    bias: Tensor[tuple[C], F]
    eps: float = 1e-5
    momentum: float = 0.1

    @staticmethod
    def init(
        channels: N, eps: float = 1e-5, momentum: float = 0.1, dtype: type[Chosen] = FLOAT32
    ) -> BatchNorm[Dim[N], Chosen]:
        check_sizes("BatchNorm", channels=channels)
        scale, bias = ops.ones((channels,), dtype=dtype), ops.zeros((channels,), dtype=dtype)
        return BatchNorm(scale, bias, eps, momentum)

    @checked
    def __call__(
        self, x: Tensor[tuple[*Batch, C], F], statistics: BatchStatistics[C, F], *, training: bool
    ) -> tuple[Tensor[tuple[*Batch, C], F], BatchStatistics[C, F]]:
        """The normalised `x`, and the statistics for the next call.

        Training normalises by the batch itself, and moves the statistics towards it.
        """
        vectors = statistics.mean, statistics.variance, self.scale, self.bias
        if not training:
            return batch_norm(x, *vectors, self.eps), statistics
        y, mean, variance = training_batch_norm(x, *vectors, self.eps, self.momentum)
        return y, BatchStatistics(mean, variance)


@op()
@rounds_once
def training_batch_norm(
    x: Tensor[tuple[*Batch, C], F],
    mean: Tensor[tuple[C], F],
    variance: Tensor[tuple[C], F],
    scale: Tensor[tuple[C], F],
    bias: Tensor[tuple[C], F],
    eps: float,
    momentum: float,
) -> tuple[Tensor[tuple[*Batch, C], F], Tensor[tuple[C], F], Tensor[tuple[C], F]]:
    """`x` normalised by its own moments, and the running mean and variance after seeing it."""
    shape: tuple[Any, ...] = x.shape
    count, others = math.prod(shape[:-1]), tuple(range(x.ndim - 1))
    if count < 2:
        raise ShapeError(
            f"BatchNorm: x has shape {x.shape}, but training needs two or more values in each "
            "channel. Use a larger batch, or pass training=False"
        )

    def moved(running: Tensor[Any, F], seen: Tensor[Any, F]) -> Tensor[Any, F]:
        return running + (ops.stop_gradient(seen) - running) * momentum

    batch_mean = ops.mean(x, axis=others)
    batch_variance = ops.mean(ops.square(x - batch_mean), axis=others)
    y = batch_norm(x, batch_mean, batch_variance, scale, bias, eps)
    return y, moved(mean, batch_mean), moved(variance, batch_variance * (count / (count - 1)))
