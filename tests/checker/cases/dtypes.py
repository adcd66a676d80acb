"""Dtypes never mix, and constraints hold in function, method and operator form."""

from typing import Any, Literal as L, TypeVar, assert_type

import numpy as np
from numpy.typing import NDArray

import typedtensor as tt
from typedtensor import (
    Bool,
    Float16,
    Float32,
    Float64,
    Floating,
    Int32,
    Int64,
    Numeric,
    Rank0,
    Rank1,
    Tensor,
    UInt8,
)

F = TypeVar("F", bound=Floating)
G = TypeVar("G", bound=Floating)


def constraints(
    ints: Tensor[Rank1, Int32], flags: Tensor[Rank1, Bool], some: Tensor[Rank1, Numeric]
) -> None:
    tt.mean(ints)  # E: tensor-dtype: x is Int32, but must be Inexact
    ints.mean()  # E: tensor-dtype: x is Int32, but must be Inexact
    ints / ints  # E: tensor-dtype
    1 / ints  # E: tensor-dtype
    ints.exp()  # E: tensor-dtype
    -flags  # E: tensor-dtype
    some.mean()  # E: tensor-dtype
    ints[ints.astype(Float32)]  # E: tensor-dtype
    tt.where(ints, ints, ints)  # E: tensor-dtype


def scalars(pixels: Tensor[Rank1, UInt8], halves: Tensor[Rank1, Float16], scale: float) -> None:
    assert_type(2 * pixels + 255, Tensor[Rank1, UInt8])
    assert_type(np.float32(2) * 1 * halves.item(), Any)
    assert_type(halves * np.float64(2), Tensor[Rank1, Float16])
    pixels + 300  # E: tensor-dtype: 300
    pixels * 0.5  # E: tensor-dtype: a float
    scale * pixels  # E: tensor-dtype: a float
    tt.where(halves > 0, halves, -1e9)  # E: tensor-dtype
    halves + np.zeros(3)  # E: operator: tt.asarray
    np.zeros(3) * halves  # E: operator: tt.asarray


def results(
    flags: Tensor[Rank1, Bool], pixels: Tensor[Rank1, UInt8], x: Tensor[Any, Float32]
) -> None:
    assert_type(flags.sum(), Tensor[Rank0, Int64])
    assert_type(pixels.sum(), Tensor[Rank0, tt.UInt64])
    assert_type(pixels == 3, Tensor[Rank1, Bool])
    assert_type(pixels.argmax(), Tensor[Rank0, Int64])
    assert_type(x.sum(axis=1), Tensor[Any, Float32])
    assert_type(tt.asarray([[1, 2]]), Tensor[tuple[L[1], L[2]], Int64])
    assert_type(tt.asarray([1, 2.5]), Tensor[tuple[L[2]], Float32])
    assert_type(tt.full((2,), True), Tensor[tuple[L[2]], Bool])
    assert_type(tt.arange(3), Tensor[tuple[L[3]], Int64])
    assert_type(tt.zeros_like(pixels), Tensor[Rank1, UInt8])


def arrays(singles: NDArray[np.float32], doubles: NDArray[np.float64], values: list[float]) -> None:
    assert_type(tt.asarray(singles), Tensor[Any, Float32])
    assert_type(tt.asarray(doubles), Tensor[Any, Float64])
    assert_type(tt.asarray(values), Tensor[Rank1, Float32])


def variables(
    a: Tensor[Rank1, F], b: Tensor[Rank1, G], c: Tensor[Rank1, Float32]
) -> Tensor[Rank1, F]:
    a + b  # E: tensor-dtype: y is G, but x is F
    a + c  # E: tensor-dtype
    return a * 0.5 + b.astype(a.dtype) + tt.ones((1,), dtype=a.dtype) * a.sum()


def wants_single(x: Tensor[Rank1, Float32]) -> Tensor[Rank1, Floating]:
    return x


def covariance(x: Tensor[Rank1, Float32]) -> None:
    wants_single(wants_single(x))  # E: tensor-dtype: x is Floating, but must be Float32
