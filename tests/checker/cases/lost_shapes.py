# mypy: enable-error-code="tensor-unknown"
"""`tensor-unknown` reports where a known shape is lost, and nowhere else."""

from typing import NewType

import typedtensor as tt
from typedtensor import Float32, Rank2, Tensor
from typedtensor.dims import D, N

Kept = NewType("Kept", int)


def lost(x: Tensor[tuple[N, D], Float32], n: int) -> None:
    x.reshape((n, -1))  # E: tensor-unknown: (?, ?)
    x.sum(axis=n)  # E: tensor-unknown
    x[x[:, 0] > 0]  # E: tensor-unknown


def not_lost(x: Tensor[tuple[N, D], Float32], ranked: Tensor[Rank2, Float32], n: int) -> None:
    tt.ensure(x[x[:, 0] > 0], Tensor[tuple[Kept, D], Float32])
    ranked.reshape((n, -1))
    tt.zeros((n, 3))
    x[n]
    x.pipe(lambda y: y @ x.T)
