"""Type parameters in the syntax of Python 3.12."""

from dataclasses import dataclass
from typing import Literal as L, assert_type

import typedtensor as tt
from typedtensor import Add, Float32, Float64, Floating, Mul, Tensor

type Vector[N: int] = Tensor[tuple[N], Float32]
type Gates[H: int] = Vector[Mul[L[4], H]]


def joined[M: int, N: int](a: Vector[M], b: Vector[N]) -> Vector[Add[M, N]]:
    return tt.concat((a, b))


def scaled[*Batch, D: int, F: Floating](
    x: Tensor[tuple[*Batch, D], F], scale: Tensor[tuple[D], F]
) -> Tensor[tuple[*Batch, D], F]:
    return x * scale


def unbounded[N](a: Tensor[tuple[N], Float32], b: Tensor[tuple[N], Float32]) -> None: ...


@dataclass(frozen=True)
class Cell[H: int]:
    width: H
    bias: Gates[H]

    def __call__[B: int](self, x: Tensor[tuple[B, H], Float32]) -> Tensor[tuple[B, H], Float32]:
        return x + self.bias[: self.width]


@dataclass(frozen=True)
class Config[D: int, H: int]:
    width: D
    heads: H


def calls() -> None:
    three, four = tt.zeros((3,)), tt.zeros((4,))
    assert_type(joined(three, four), Vector[L[7]])
    assert_type(scaled(tt.zeros((2, 3)), three), Tensor[tuple[L[2], L[3]], Float32])
    scaled(tt.zeros((2, 3)), four)  # E: tensor-shape
    scaled(three.astype(Float64), three)  # E: tensor-dtype
    unbounded(three, four)  # E: tensor-shape
    cell = Cell(3, tt.zeros((12,)))
    assert_type(cell.bias, Gates[L[3]])
    cell(three[None])
    cell(four[None])  # E: tensor-shape: H is 3
    Cell(3, four)  # E: tensor-shape
    config = Config(12, 3)
    assert_type(tt.zeros((config.width // config.heads,)), Vector[L[4]])
