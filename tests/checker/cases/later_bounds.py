"""Dim variables whose bound mypy has not yet read when it meets a formula."""

from dataclasses import dataclass
from typing import Generic, Literal as L, TypeVar, assert_type

import typedtensor as tt
from typedtensor import Float32, Mul, Tensor

H = TypeVar("H", bound="Size")

Gates = Tensor[tuple[Mul[L[4], H]], Float32]


@dataclass(frozen=True)
class Cell(Generic[H]):
    width: H
    bias: Gates[H]
    weight: Tensor[tuple[H, Mul[L[4], H]], Float32]


Size = int

assert_type(Cell(2, tt.zeros((8,)), tt.zeros((2, 8))).bias, Tensor[tuple[L[8]], Float32])
