"""Axes that are split, halved and put together again."""

from typing import Any, Literal as L, assert_type

import typedtensor as tt
from typedtensor import Div, Float32, Tensor, nn
from typedtensor.dims import B, C, D, G, H, K, P, T, W


def minus_one(x: Tensor[tuple[B, T, D], Float32], h: H) -> None:
    b, t, d = x.shape
    heads = x.reshape((b, -1, h, d // h)).swapaxes(1, 2)
    assert_type(heads, Tensor[tuple[B, H, T, Div[D, H]], Float32])
    assert_type(heads.swapaxes(1, 2).reshape((b, -1, d)), Tensor[tuple[B, T, D], Float32])
    x.reshape((b, h, -1, d // h))  # E: tensor-axis-order: moves T
    x.reshape((-1, h, t, d // h))  # E: tensor-axis-order: moves T
    heads.reshape((b, -1, d))  # E: tensor-axis-order: moves T


def plain_int(x: Tensor[tuple[B, T, D], Float32], h: int) -> None:
    b, t, d = x.shape
    heads = x.reshape((b, t, h, d // h)).swapaxes(1, 2)
    heads.swapaxes(1, 2).reshape((b, t, d))
    x.reshape((b, h, t, d // h))  # E: tensor-axis-order: moves T
    heads.reshape((b, t, d))  # E: tensor-axis-order: moves T
    x.reshape((h, -1, t, d))


def unknown_size_that_must_be_one(x: Tensor[tuple[B, Any, T], Float32]) -> None:
    x.reshape((x.shape[0], x.shape[2]))


def patches(x: Tensor[tuple[B, H, W, C], Float32], p: P) -> None:
    b, h, w, c = x.shape
    grid = x.reshape((b, h // p, p, w // p, p, c)).swapaxes(2, 3)
    assert_type(grid.swapaxes(2, 3).reshape((b, h, w, -1)), Tensor[tuple[B, H, W, C], Float32])
    x.reshape((b, h // p, w // p, p, p, c))  # E: tensor-axis-order
    x.reshape((b, h // 4, w // 4, 4, 4, c))  # E: tensor-axis-order
    grid.reshape((b, h, w, c))  # E: tensor-axis-order
    x.reshape((p, b // p, h, w, c))


def shared_heads(k: Tensor[tuple[B, G, T, K], Float32], h: H) -> Tensor[tuple[B, H, T, K], Float32]:
    return tt.repeat(k, h // k.shape[1], axis=1)


def odd_last_axis(
    x: Tensor[tuple[B, C, L[8], W], Float32], w: Tensor[tuple[L[3], L[3], C, C], Float32]
) -> None:
    """Only the halves that slicing gives count as equal."""
    pooled = nn.max_pool(x, 2, layout="NCHW")
    nn.conv2d(x, w, stride=2, padding="same", layout="NCHW") + pooled  # E: tensor-shape
    x[:, :, ::2, ::2] + pooled  # E: tensor-shape


def baked_batch(x: Tensor[tuple[B, L[16], L[64]], Float32]) -> None:
    x.reshape((32, -1))  # E: tensor-axis-order: If 32 stands for B, write x.shape[0]


def doubled_angles(x: Tensor[tuple[T, K], Float32]) -> Tensor[tuple[T, K], Float32]:
    t, k = x.shape
    angles = tt.outer(tt.arange(t, dtype=Float32), tt.arange(0, k, 2, dtype=Float32))
    return x * tt.concat((angles, angles), axis=-1).cos()


def doubled_slice(x: Tensor[tuple[C, W], Float32]) -> None:
    x + x[:, ::2].repeat(2, axis=-1)  # E: tensor-shape
    x + x[:, 1::2].repeat(2, axis=-1)  # E: tensor-shape
