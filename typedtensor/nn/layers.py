"""Layers that transform by weights: immutable records, generic in their sizes and their dtype."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Generic, Literal

from typing_extensions import TypeVar

from typedtensor import ops, random
from typedtensor.core.checked import checked
from typedtensor.core.tensor import Tensor
from typedtensor.dims import B, Batch, D, H, I, K, M, N, O, S, T, V
from typedtensor.nn.dense import attention, embedding, linear
from typedtensor.nn.generics import FLOAT32, Chosen, F, In, Out
from typedtensor.nn.sizes import check_sizes
from typedtensor.nn.windows import conv2d
from typedtensor.shapes.arithmetic import Dim, Div
from typedtensor.shapes.dtypes import Bool, Integer
from typedtensor.shapes.errors import ShapeError

Kernel = TypeVar("Kernel", bound=int)
Stride = TypeVar("Stride", bound=int, default=Literal[1])
Padding = TypeVar("Padding", bound=int | Literal["same", "valid"], default=Literal["valid"])
Dilation = TypeVar("Dilation", bound=int, default=Literal[1])
Groups = TypeVar("Groups", bound=int, default=Literal[1])

# For `init`, as `Chosen` and `FLOAT32` are for the dtype.
_Stride = TypeVar("_Stride", bound=int, default=Literal[1])
_Padding = TypeVar("_Padding", bound=int | Literal["same", "valid"], default=Literal["valid"])
_Dilation = TypeVar("_Dilation", bound=int, default=Literal[1])
_Groups = TypeVar("_Groups", bound=int, default=Literal[1])
_ONE: Any = 1
_VALID: Any = "valid"


@dataclass(frozen=True)
class Linear(Generic[In, Out, F]):
    """`x @ weight + bias`, for any leading axes of `x`."""

    weight: Tensor[tuple[In, Out], F]
    bias: Tensor[tuple[Out], F]

    @staticmethod
    def init(
        key: random.Key, n_in: I, n_out: O, dtype: type[Chosen] = FLOAT32
    ) -> Linear[Dim[I], Dim[O], Chosen]:
        """Weights that keep the variance of the input, and a bias of zero."""
        check_sizes("Linear", n_in=n_in, n_out=n_out)
        return Linear(_weights(key, (n_in, n_out), dtype), ops.zeros((n_out,), dtype=dtype))

    @checked
    def __call__(self, x: Tensor[tuple[*Batch, In], F]) -> Tensor[tuple[*Batch, Out], F]:
        return linear(x, self.weight, self.bias)


@dataclass(frozen=True)
class Conv2d(Generic[In, Out, Kernel, Stride, Padding, Dilation, Groups, F]):
    """A convolution of NHWC images with a square kernel, and a bias.

    Its options are type parameters, since the size of the result depends on them.
    """

    weight: Tensor[tuple[Kernel, Kernel, Div[In, Groups], Out], F]
    bias: Tensor[tuple[Out], F]
    stride: Stride = _ONE
    padding: Padding = _VALID
    dilation: Dilation = _ONE
    groups: Groups = _ONE

    @staticmethod
    def init(
        key: random.Key,
        n_in: I,
        n_out: O,
        kernel_size: K,
        stride: _Stride = _ONE,
        padding: _Padding = _VALID,
        dilation: _Dilation = _ONE,
        groups: _Groups = _ONE,
        dtype: type[Chosen] = FLOAT32,
    ) -> Conv2d[
        Dim[I], Dim[O], Dim[K], Dim[_Stride], _Padding, Dim[_Dilation], Dim[_Groups], Chosen
    ]:
        """Weights that keep the variance of the input, and a bias of zero."""
        check_sizes("Conv2d", n_in=n_in, n_out=n_out, kernel_size=kernel_size, groups=groups)
        if groups < 1 or n_in % groups or n_out % groups:
            raise ShapeError(
                f"Conv2d.init: groups is {groups}, but must divide both {n_in} and {n_out}"
            )
        weight = _weights(key, (kernel_size, kernel_size, n_in // groups, n_out), dtype)
        return Conv2d(weight, ops.zeros((n_out,), dtype=dtype), stride, padding, dilation, groups)

    def __call__(self, x: Tensor[tuple[B, Any, Any, In], F]) -> Tensor[tuple[B, Any, Any, Out], F]:
        features = conv2d(x, self.weight, self.stride, self.padding, self.dilation, self.groups)
        return features + self.bias


@dataclass(frozen=True)
class Embedding(Generic[V, D, F]):
    """A table with a row for each of `V` ids."""

    weight: Tensor[tuple[V, D], F]

    @staticmethod
    def init(
        key: random.Key, n_ids: N, width: M, scale: float = 1.0, dtype: type[Chosen] = FLOAT32
    ) -> Embedding[Dim[N], Dim[M], Chosen]:
        """Normally distributed rows, with `scale` as the standard deviation."""
        check_sizes("Embedding", n_ids=n_ids, width=width)
        return Embedding(random.normal(key, (n_ids, width), dtype=dtype) * scale)

    @checked
    def __call__(self, ids: Tensor[tuple[*Batch], Integer]) -> Tensor[tuple[*Batch, D], F]:
        return embedding(self.weight, ids)


@dataclass(frozen=True)
class MultiHeadAttention(Generic[D, H, F]):
    """Attention among sequences of width `D`, in `H` heads of width `D // H`."""

    query: Linear[D, D, F]
    key: Linear[D, D, F]
    value: Linear[D, D, F]
    out: Linear[D, D, F]
    heads: H

    @staticmethod
    def init(
        key: random.Key, width: M, heads: N, dtype: type[Chosen] = FLOAT32
    ) -> MultiHeadAttention[Dim[M], Dim[N], Chosen]:
        check_sizes("MultiHeadAttention", width=width, heads=heads)
        if heads < 1 or width % heads:
            raise ShapeError(
                f"MultiHeadAttention.init: heads is {heads}, but must divide width ({width})"
            )
        q, k, v, out = (Linear.init(each, width, width, dtype) for each in random.split(key, 4))
        return MultiHeadAttention(q, k, v, out, heads)

    @checked
    def __call__(
        self,
        x: Tensor[tuple[*Batch, T, D], F],
        context: Tensor[tuple[*Batch, S, D], F] | None = None,
        mask: Tensor[Any, Bool] | None = None,
        causal: bool = False,
    ) -> Tensor[tuple[*Batch, T, D], F]:
        """Lets `x` attend to `context`, or to itself. `mask` broadcasts to `(*Batch, H, T, S)`."""
        source: Tensor[Any, F] = x if context is None else context
        q = self._split_heads(self.query(x))
        k, v = self._split_heads(self.key(source)), self._split_heads(self.value(source))
        return self.out(ops.rearrange(attention(q, k, v, mask, causal), "... h t k -> ... t (h k)"))

    def _split_heads(self, x: Tensor[Any, F]) -> Tensor[Any, F]:
        return ops.rearrange(x, "... t (h k) -> ... h t k", h=self.heads)


def _weights(key: random.Key, shape: tuple[int, ...], dtype: type[Chosen]) -> Tensor[Any, Chosen]:
    """Uniform, with a variance of one over the number of inputs that each output sums."""
    limit = math.sqrt(3 / max(math.prod(shape[:-1]), 1))
    return random.uniform(key, shape, dtype=dtype, minval=-limit, maxval=limit)
