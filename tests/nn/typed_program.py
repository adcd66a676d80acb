"""Input for mypy: the exact types of layers, optimisers and loads, and the mistakes it refuses."""

from dataclasses import dataclass
from typing import Generic, Literal as L, assert_type

import typedtensor as tt
from typedtensor import Div, Float32, Float64, Int64, Rank0, Sub, Tensor, nn, optim
from typedtensor.dims import B, D, H, S, T, W

key = tt.random.key(0)
images = tt.zeros((2, 9, 12, 4))
sequence = tt.zeros((2, 5, 6))


def convolutions(x: Tensor[tuple[B, H, W, L[4]], Float32]) -> None:
    plain = nn.Conv2d.init(key, 4, 6, 3)
    assert_type(plain, nn.Conv2d[L[4], L[6], L[3]])
    assert_type(plain(images), Tensor[tuple[L[2], L[7], L[10], L[6]], Float32])
    assert_type(plain(x), Tensor[tuple[B, Sub[H, L[2]], Sub[W, L[2]], L[6]], Float32])
    same = nn.Conv2d.init(key, 4, 6, 4, padding="same")
    assert_type(same(x), Tensor[tuple[B, H, W, L[6]], Float32])
    grouped = nn.Conv2d.init(key, 4, 6, 3, stride=2, padding=1, dilation=2, groups=2)
    assert_type(grouped.weight, Tensor[tuple[L[3], L[3], L[2], L[6]], Float32])
    assert_type(grouped(images), Tensor[tuple[L[2], L[4], L[5], L[6]], Float32])
    assert_type(x.max_pool(2), Tensor[tuple[B, Div[H, L[2]], Div[W, L[2]], L[4]], Float32])
    assert_type(x.avg_pool(3, 1, padding="same"), Tensor[tuple[B, H, W, L[4]], Float32])
    plain(images.transpose((0, 3, 1, 2)))  # E: tensor-shape: NCHW
    plain(images.astype(Float64))  # E: tensor-dtype
    plain(images[:, :2])  # E: tensor-shape: the window spans 3


def sequences(
    x: Tensor[tuple[B, T, L[6]], Float32], memory: Tensor[tuple[B, S, L[6]], Float32]
) -> None:
    assert_type(nn.Linear.init(key, 6, 3, dtype=Float64), nn.Linear[L[6], L[3], Float64])
    assert_type(nn.Linear.init(key, 6, 3)(x), Tensor[tuple[B, T, L[3]], Float32])
    assert_type(nn.Embedding.init(key, 9, 3)(x.argmax(axis=-1)), Tensor[tuple[B, T, L[3]], Float32])
    assert_type(nn.RMSNorm.init(6)(nn.LayerNorm.init(6)(x)), Tensor[tuple[B, T, L[6]], Float32])
    assert_type(nn.dropout(key, x, 0.1), Tensor[tuple[B, T, L[6]], Float32])
    attention = nn.MultiHeadAttention.init(key, 6, 2)
    assert_type(attention(x, memory), Tensor[tuple[B, T, L[6]], Float32])
    assert_type(nn.attention(x, memory, memory), Tensor[tuple[B, T, L[6]], Float32])
    outputs, last = nn.GRU.init(key, 6, 4)(x)
    assert_type(outputs, Tensor[tuple[B, T, L[4]], Float32])
    _, (_, cell) = nn.LSTM.init(key, 6, 4)(x, (last, last))
    assert_type(cell, Tensor[tuple[B, L[4]], Float32])
    normalized, seen = nn.BatchNorm.init(6)(x, nn.BatchStatistics.init(6), training=True)
    assert_type(normalized, Tensor[tuple[B, T, L[6]], Float32])
    assert_type(seen, nn.BatchStatistics[L[6]])
    nn.LayerNorm.init(5)(x)  # E: tensor-shape
    nn.Embedding.init(key, 9, 3)(x)  # E: tensor-dtype
    nn.attention(x, memory, x)  # E: tensor-shape: k, axis -2 is S, but v, axis -2 is T
    attention(x, memory[0])  # E: tensor-shape
    nn.GRU.init(key, 6, 5)(x, last)  # E: tensor-shape
    nn.BatchNorm.init(6)(x, nn.BatchStatistics.init(5), training=False)  # E: tensor-shape


def losses(logits: Tensor[tuple[B, D], Float32], labels: Tensor[tuple[B], Int64]) -> None:
    assert_type(nn.sparse_softmax_cross_entropy(logits, labels), Tensor[tuple[B], Float32])
    nn.sparse_softmax_cross_entropy(logits, labels[:, None])  # E: tensor-shape
    nn.sparse_softmax_cross_entropy(logits.T, labels)  # E: tensor-shape
    nn.sigmoid_cross_entropy(logits[:, :1], labels.astype(Float32))  # E: tensor-shape


@dataclass(frozen=True)
class Model(Generic[D]):
    layer: nn.Linear[D, L[3]]


def optimizers(model: Model[D], other: Model[L[4]]) -> None:
    state = optim.AdamState.init(model)
    assert_type(state, optim.AdamState[Model[D]])
    grads = optim.clip_by_global_norm(model, 1.0)
    assert_type(
        optim.adamw(model, grads, state, optim.CosineDecay(0.1, 9)),
        tuple[Model[D], optim.AdamState[Model[D]]],
    )
    assert_type(optim.sgd(model, grads, optim.SGDState.init(model), 0.1)[0], Model[D])
    assert_type(optim.ema(model, model, 0.9), Model[D])
    assert_type(optim.global_norm(grads), Tensor[Rank0, Float32])
    assert_type(tt.io.load("model.safetensors", Model[L[4]]), Model[L[4]])
    optim.adam(other, other, state)  # E: tensor-shape
    optim.adam(model, other, state)  # E: tensor-shape
