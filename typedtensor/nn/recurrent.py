"""Recurrent layers. A sequence is `(*Batch, time, width)`, and is crossed by one native loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from typedtensor import ops, random
from typedtensor.core.checked import checked
from typedtensor.core.tensor import Tensor
from typedtensor.dims import Batch, H, I, N, T
from typedtensor.nn.activations import sigmoid
from typedtensor.nn.generics import FLOAT32, Chosen, F, In
from typedtensor.nn.layers import Linear
from typedtensor.nn.sizes import check_sizes
from typedtensor.shapes.arithmetic import Dim, Mul
from typedtensor.transforms.control import scan
from typedtensor.transforms.jit import jit

_State = TypeVar("_State")


@dataclass(frozen=True)
class GRU(Generic[In, H, F]):
    """A gated recurrent unit. The gates lie in the order reset, update, candidate."""

    input: Linear[In, Mul[Literal[3], H], F]
    hidden: Linear[H, Mul[Literal[3], H], F]

    @staticmethod
    def init(
        key: random.Key, n_in: I, n_hidden: N, dtype: type[Chosen] = FLOAT32
    ) -> GRU[Dim[I], Dim[N], Chosen]:
        check_sizes("GRU", n_in=n_in, n_hidden=n_hidden)
        return GRU(*_projections(key, n_in, n_hidden, 3, dtype))

    @checked
    def step(
        self, x: Tensor[tuple[*Batch, In], F], state: Tensor[tuple[*Batch, H], F]
    ) -> Tensor[tuple[*Batch, H], F]:
        """The state after one input. It is also the output."""
        return self._advance(state, self.input(x))[0]

    @checked
    def __call__(
        self, xs: Tensor[tuple[*Batch, T, In], F], state: Tensor[tuple[*Batch, H], F] | None = None
    ) -> tuple[Tensor[tuple[*Batch, T, H], F], Tensor[tuple[*Batch, H], F]]:
        """The output at each time, and the last state. The first state defaults to zeros."""
        return _unroll(self, xs, _zeros(self, xs) if state is None else state)

    def _advance(self, state: Tensor, drive: Tensor) -> tuple[Tensor, Tensor]:
        reset, update, candidate = ops.split(drive, 3, axis=-1)
        own_reset, own_update, own_candidate = ops.split(self.hidden(state), 3, axis=-1)
        candidate = ops.tanh(candidate + sigmoid(reset + own_reset) * own_candidate)
        state = candidate + sigmoid(update + own_update) * (state - candidate)
        return state, state


@dataclass(frozen=True)
class LSTM(Generic[In, H, F]):
    """Long short-term memory. The gates lie in the order input, forget, candidate, output.

    Its state is the pair of the last output and the cell.
    """

    input: Linear[In, Mul[Literal[4], H], F]
    hidden: Linear[H, Mul[Literal[4], H], F]

    @staticmethod
    def init(
        key: random.Key, n_in: I, n_hidden: N, dtype: type[Chosen] = FLOAT32
    ) -> LSTM[Dim[I], Dim[N], Chosen]:
        check_sizes("LSTM", n_in=n_in, n_hidden=n_hidden)
        return LSTM(*_projections(key, n_in, n_hidden, 4, dtype))

    @checked
    def step(
        self,
        x: Tensor[tuple[*Batch, In], F],
        state: tuple[Tensor[tuple[*Batch, H], F], Tensor[tuple[*Batch, H], F]],
    ) -> tuple[Tensor[tuple[*Batch, H], F], Tensor[tuple[*Batch, H], F]]:
        """The state after one input. Its first part is the output."""
        return self._advance(state, self.input(x))[0]

    @checked
    def __call__(
        self,
        xs: Tensor[tuple[*Batch, T, In], F],
        state: tuple[Tensor[tuple[*Batch, H], F], Tensor[tuple[*Batch, H], F]] | None = None,
    ) -> tuple[
        Tensor[tuple[*Batch, T, H], F],
        tuple[Tensor[tuple[*Batch, H], F], Tensor[tuple[*Batch, H], F]],
    ]:
        """The output at each time, and the last state. The first state defaults to zeros."""
        return _unroll(self, xs, (_zeros(self, xs),) * 2 if state is None else state)

    def _advance(
        self, state: tuple[Tensor, Tensor], drive: Tensor
    ) -> tuple[tuple[Tensor, Tensor], Tensor]:
        output, cell = state
        admit, keep, candidate, reveal = ops.split(drive + self.hidden(output), 4, axis=-1)
        cell = sigmoid(keep) * cell + sigmoid(admit) * ops.tanh(candidate)
        output = sigmoid(reveal) * ops.tanh(cell)
        return (output, cell), output


@jit
def _unroll(layer: Any, xs: Tensor, state: _State) -> tuple[Tensor, _State]:
    # The inputs do not wait for the state, so one large product serves all times.
    drives = layer.input(ops.moveaxis(xs, -2, 0))
    state, outputs = scan(layer._advance, state, drives)
    return ops.moveaxis(outputs, 0, -2), state


def _zeros(layer: GRU[Any, Any, Any] | LSTM[Any, Any, Any], xs: Tensor) -> Tensor:
    return ops.zeros((*xs.shape[:-2], layer.hidden.weight.shape[0]), dtype=xs.dtype)


def _projections(
    key: random.Key, n_in: int, n_hidden: int, gates: int, dtype: type[Chosen]
) -> tuple[Linear[Any, Any, Chosen], Linear[Any, Any, Chosen]]:
    first, second = random.split(key)
    return (
        Linear.init(first, n_in, gates * n_hidden, dtype),
        Linear.init(second, n_hidden, gates * n_hidden, dtype),
    )
