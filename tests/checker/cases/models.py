"""Ordinary model code, in which there is nothing to report."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal as L, Protocol, Self, TypedDict, assert_type

import typedtensor as tt
from typedtensor import Add, Bool, Div, Float32, Int64, Mul, Rank2, Tensor, nn
from typedtensor.dims import B, C, D, H, K, N, T, W
from typedtensor.random import Key

type Floats[*Sizes] = Tensor[tuple[*Sizes], Float32]


# Positions


def rotate_by_slices(x: Floats[B, H, T, K]) -> Floats[B, H, T, K]:
    _, _, t, k = x.shape
    half = k // 2
    rates = 10000.0 ** (-tt.arange(half).astype(Float32) / half)
    angles = tt.arange(t).astype(Float32)[:, None] * rates[None, :]
    a, b = x[..., :half], x[..., half:]
    return tt.concat(
        (a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()), axis=-1
    )


def rotate_by_split(x: Floats[T, K]) -> Floats[T, K]:
    t, k = x.shape
    angles = tt.outer(tt.arange(t, dtype=Float32), tt.arange(0, k, 2).astype(Float32) / k)
    a, b = tt.split(x, 2, axis=-1)
    return tt.concat((a * angles.cos(), b * angles.sin()), axis=-1)


def rotate_pairs(x: Floats[T, K], cos: Floats[T, Div[K, L[2]]]) -> Floats[T, K]:
    even, odd = x[..., ::2], x[..., 1::2]
    return tt.stack((even * cos - odd, even + odd * cos), axis=-1).reshape(x.shape)


def sinusoids(t: T, d: D) -> Floats[T, D]:
    angles = tt.outer(tt.arange(t, dtype=Float32), tt.arange(0, d, 2, dtype=Float32))
    table = tt.zeros((t, d)).at[:, 0::2].set(angles.sin())
    return table.at[:, 1::2].set(angles.cos())


# A transformer


@dataclass(frozen=True)
class Config[V: int, D: int, H: int]:
    vocabulary: V
    width: D
    heads: H
    layers: int = 2

    @property
    def inner(self) -> Mul[L[4], D]:
        return 4 * self.width


@dataclass(frozen=True)
class Block[D: int, H: int]:
    norm: nn.RMSNorm[D]
    qkv: nn.Linear[D, Mul[L[3], D]]
    up: nn.Linear[D, Mul[L[4], D]]
    down: nn.Linear[Mul[L[4], D], D]
    heads: H

    @classmethod
    def init[V: int](cls, key: Key, c: Config[V, D, H]) -> Self:
        k1, k2, k3 = tt.random.split(key, 3)
        up, down = nn.Linear.init(k2, c.width, c.inner), nn.Linear.init(k3, c.inner, c.width)
        return cls(
            nn.RMSNorm.init(c.width), nn.Linear.init(k1, c.width, 3 * c.width), up, down, c.heads
        )

    def scaled(self, factor: float) -> Self:
        return replace(self, up=replace(self.up, weight=self.up.weight * factor))

    def attend[B: int, T: int](
        self, x: Floats[B, T, D], mask: Tensor[tuple[T, T], Bool] | None = None
    ) -> Floats[B, T, D]:
        b, t, d = x.shape

        def in_heads(z: Floats[B, T, D]) -> Floats[B, H, T, Div[D, H]]:
            return z.reshape((b, t, self.heads, d // self.heads)).transpose((0, 2, 1, 3))

        q, k, v = map(in_heads, tt.split(self.qkv(x), 3, axis=-1))
        scores = rotate_by_slices(q) @ rotate_by_slices(k).mT / math.sqrt(q.shape[-1])
        if mask is None:
            mask = tt.tril(tt.ones((t, t), dtype=Bool))
        mixed = nn.softmax(tt.where(mask, scores, float("-inf")), axis=-1) @ v
        return mixed.transpose((0, 2, 1, 3)).reshape((b, t, d))

    def __call__[B: int, T: int](
        self, x: Floats[B, T, D], key: Key | None = None
    ) -> Floats[B, T, D]:
        x = x + self.attend(self.norm(x))
        hidden = nn.gelu(self.up(x))
        if key is not None:
            hidden = nn.dropout(key, hidden, 0.1)
        x += self.down(hidden)
        return x


@dataclass(frozen=True)
class GPT[V: int, D: int, H: int]:
    tokens: Floats[V, D]
    positions: Floats[L[128], D]
    blocks: tuple[Block[D, H], ...]

    def __call__[B: int, T: int](self, ids: Tensor[tuple[B, T], Int64]) -> Floats[B, T, V]:
        x = self.tokens[ids] + self.positions[: ids.shape[1]]
        x = functools.reduce(lambda h, block: block(h), self.blocks, x)
        return x @ self.tokens.T


def make_gpt[V: int, D: int, H: int](key: Key, c: Config[V, D, H]) -> GPT[V, D, H]:
    keys = tt.random.split(key, c.layers + 1)
    return GPT(
        tokens=0.02 * tt.random.normal(keys[0], (c.vocabulary, c.width)),
        positions=tt.zeros((128, c.width)),
        blocks=tuple(Block.init(each, c) for each in keys[1:]),
    )


def next_token_loss(model: GPT[N, D, H], ids: Tensor[tuple[B, T], Int64]) -> Floats[()]:
    logits = model(ids[:, :-1])
    b, t, v = logits.shape
    scores = nn.log_softmax(logits.reshape((b * t, v)))
    return -scores[tt.arange(b * t), ids[:, 1:].flatten()].mean()


def generate(
    model: GPT[N, D, H], ids: Tensor[tuple[L[1], L[4]], Int64], count: int
) -> Tensor[Rank2, Int64]:
    for _ in range(count):
        ids = tt.concat((ids, model(ids)[:, -1].argmax(axis=-1, keepdims=True)), axis=1)
    return ids[:, 10:]


def shared_keys(q: Floats[B, H, T, D], k: Floats[B, K, T, D]) -> Floats[B, H, T, T]:
    return q @ tt.repeat(k, q.shape[1] // k.shape[1], axis=1).mT


gpt = make_gpt(tt.random.key(0), Config(vocabulary=100, width=32, heads=4))
assert_type(gpt(tt.zeros((2, 5), dtype=Int64)), Floats[L[2], L[5], L[100]])


# Images


def patches(x: Floats[B, H, W, C], p: K) -> Floats[B, Mul[Div[H, K], Div[W, K]], Mul[Mul[K, K], C]]:
    b, h, w, c = x.shape
    grid = x.reshape((b, h // p, p, w // p, p, c)).transpose((0, 1, 3, 2, 4, 5))
    by_pattern = tt.rearrange(x, "b (h p) (w q) c -> b (h w) (p q c)", p=p, q=p)
    return grid.reshape((b, -1, p * p * c)) + by_pattern


def with_class_token(x: Floats[B, N, D], token: Floats[D]) -> Floats[B, Add[N, L[1]], D]:
    shape = (x.shape[0], 1, x.shape[2])
    return tt.concat([tt.broadcast_to(token, shape), x], axis=1)


def group_norm(x: Floats[B, H, W, C], groups: K) -> Floats[B, H, W, C]:
    b, h, w, c = x.shape
    y = x.reshape((b, h, w, groups, c // groups))
    y = (y - y.mean(axis=(1, 2, 4), keepdims=True)) / y.std(axis=(1, 2, 4), keepdims=True)
    return y.reshape((b, h, w, c))


def u_net(
    x: Floats[B, L[32], L[32], L[3]], layers: list[nn.Conv2d[L[3], L[3], L[3], L[1], L["same"]]]
) -> None:
    skips = []
    for layer in layers:
        x = layer(x).relu()
        skips.append(x)
        x = nn.max_pool(x, 2)
    for layer in layers:
        x = layer(x.repeat(2, axis=1).repeat(2, axis=2) + skips.pop())


# Sequences


def lstm(
    xs: Floats[B, T, D], wx: Floats[D, Mul[L[4], H]], wh: Floats[H, Mul[L[4], H]]
) -> Floats[B, T, H]:
    n = wh.shape[0]
    h = c = tt.zeros((xs.shape[0], n))
    outputs = []
    for x in tt.unstack(xs, axis=1):
        z = x @ wx + h @ wh
        c = nn.sigmoid(z[:, n : 2 * n]) * c + nn.sigmoid(z[:, :n]) * z[:, 2 * n : 3 * n].tanh()
        h = nn.sigmoid(z[:, 3 * n :]) * c.tanh()
        outputs.append(h)
    assert_type(h, Floats[B, H])
    return tt.stack(outputs, axis=1)


def batches(x: Floats[N, D], size: B) -> Iterator[Floats[B, D]]:
    for index in range(x.shape[0] // size):
        assert_type(x[index * size : (index + 1) * size], Floats[B, D])
        yield x[index : index + size]


# Parameters in plain containers


class Affine(TypedDict):
    weight: Floats[L[3], L[4]]
    bias: Floats[L[4]]


def from_dict(parameters: dict[str, Tensor[Any, Float32]], typed: Affine) -> None: ...


def containers(key: Key, x: Floats[B, L[3]], d: D) -> None:
    parameters = {"weight": tt.zeros((3, 4)), "bias": tt.zeros((4,))}
    from_dict(parameters, {"weight": tt.zeros((3, 4)), "bias": tt.zeros((4,))})
    print(x @ parameters["weight"] + parameters["bias"], [p.size for p in parameters.values()])
    pairs = [(tt.zeros((3, 4)), tt.zeros((4,))), (tt.zeros((4, 2)), tt.zeros((2,)))]
    for weight, bias in pairs:
        assert_type(weight, Tensor[Rank2, Float32])
        print(bias.sum())
    layers = [nn.Linear.init(key, 3, 4), nn.Linear.init(key, 4, 2)]
    for _, layer in enumerate(layers):
        x = layer(x)
    widths = [d, 4 * d, d]
    widths.append(3)
    weights = [tt.zeros((a, b)) for a, b in itertools.pairwise(widths)]
    assert_type(0.1 * sum(abs(w).sum() for w in weights), Floats[()])
    print(x[: min(5, x.shape[0])])


WEIGHTS = {"hidden": tt.zeros((3, 4)), "out": tt.zeros((4, 2))}
assert_type(WEIGHTS["hidden"], Tensor[Rank2, Float32])


# Classes


class Layer[D: int](Protocol):
    def __call__[B: int](self, x: Floats[B, D], /) -> Floats[B, D]: ...


class Gated[D: int, H: int]:
    def __init__(self, key: Key, d: D, h: H) -> None:
        self.weight = tt.random.normal(key, (d, 2 * h))

    def __call__[B: int](self, x: Floats[B, D]) -> Floats[B, H]:
        value, gate = tt.split(x @ self.weight, 2, axis=1)
        return value * nn.sigmoid(gate)


class Narrow[D: int](Gated[D, L[4]]):
    def __init__(self, key: Key, d: D) -> None:
        super().__init__(key, d, 4)


class Stack:
    def __init__(self, key: Key) -> None:
        self.layers = [nn.Linear.init(key, 3, 8), nn.Linear.init(key, 8, 3)]

    def __call__[B: int](self, x: Floats[B, L[3]]) -> Floats[B, L[3]]:
        assert_type(self.layers[0](x), Floats[B, Any])
        return x


def timed[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    return function


@timed
def residual(layer: Layer[D], x: Floats[B, D]) -> Floats[B, D]:
    return x + layer(x)


narrow = Narrow(tt.random.key(0), 3)
assert_type(narrow.weight, Floats[L[3], L[8]])
assert_type(residual(nn.LayerNorm.init(4), narrow(tt.zeros((2, 3)))), Floats[L[2], L[4]])
