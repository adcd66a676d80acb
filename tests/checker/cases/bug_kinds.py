"""Mistakes that people really make. Each `wrong_` function has a `right_` twin."""

from dataclasses import dataclass
from typing import Generic, Literal as L

import numpy as np

import typedtensor as tt
from typedtensor import Div, Float32, Float64, Int64, Mul, Rank0, Tensor, nn
from typedtensor.dims import B, C, D, H, K, N, T, W

KEY = tt.random.key(0)


# A dense layer sized for the wrong feature map


def features() -> Tensor[tuple[L[2], L[5], L[5], L[8]], Float32]:
    convolution = nn.Conv2d.init(KEY, 1, 8, 3)
    return nn.max_pool(convolution(tt.zeros((2, 12, 12, 1))).relu(), 2)


def wrong_dense_layer() -> None:
    nn.linear(features().reshape((2, -1)), tt.zeros((6 * 6 * 8, 10)))  # E: tensor-shape: 288


def right_dense_layer() -> None:
    nn.Linear.init(KEY, 5 * 5 * 8, 10)(features().reshape((2, -1)))


def wrong_flattening() -> None:
    features().reshape((-1, 288))  # E: tensor-shape: multiple of 288


def right_flattening() -> None:
    features().reshape((-1, 200))


def head_of_any_batch(x: Tensor[tuple[B, L[5], L[5], L[8]], Float32]) -> None:
    nn.Linear.init(KEY, 288, 10)(x.reshape((x.shape[0], -1)))  # E: tensor-shape: In is 288


# A column of predictions minus a vector of targets


def wrong_residuals() -> None:
    tt.zeros((5, 3)) @ tt.zeros((3, 1)) - tt.zeros((5,))  # E: tensor-shape: squeeze


def right_residuals() -> None:
    (tt.zeros((5, 3)) @ tt.zeros((3, 1))).squeeze(axis=1) - tt.zeros((5,))


def squared_error(
    predictions: Tensor[tuple[N, L[1]], Float32], targets: Tensor[tuple[N], Float32]
) -> Tensor[Rank0, Float32]:
    return ((targets - predictions) ** 2).mean()  # E: tensor-shape: would stretch


def accuracy(logits: Tensor[tuple[N, C], Float32], labels: Tensor[tuple[N], Int64]) -> None:
    hits = logits.argmax(axis=1, keepdims=True) == labels  # E: tensor-shape: would stretch
    print(hits)


# A norm taken without keepdims


def wrong_norm() -> None:
    x = tt.ones((4, 3))
    x / x.square().sum(axis=1).sqrt()  # E: tensor-shape: keepdims=True


def right_norm() -> None:
    x = tt.ones((4, 3))
    x / x.square().sum(axis=1, keepdims=True).sqrt()


def centred(x: Tensor[tuple[B, T, D], Float32]) -> Tensor[tuple[B, T, D], Float32]:
    x -= x.mean(axis=-1)  # E: tensor-shape: keepdims=True
    return x


# Heads split or merged with no transpose


def split_scrambled(x: Tensor[tuple[B, T, L[512]], Float32]) -> None:
    b, t, _ = x.shape
    x.reshape((b, 8, t, 64))  # E: tensor-axis-order: moves T
    x.reshape((b, 8, -1, 64))  # E: tensor-axis-order: moves T


def split_scrambled_by_name(x: Tensor[tuple[B, T, D], Float32], h: H) -> None:
    b, t, d = x.shape
    x.reshape((b, h, t, d // h))  # E: tensor-axis-order: moves T


def merge_scrambled(
    x: Tensor[tuple[B, H, T, K], Float32],
) -> Tensor[tuple[B, T, Mul[H, K]], Float32]:
    b, _, t, _ = x.shape
    return x.reshape((b, t, -1))  # E: tensor-axis-order


def split(x: Tensor[tuple[B, T, D], Float32], h: H) -> Tensor[tuple[B, H, T, Div[D, H]], Float32]:
    b, t, d = x.shape
    return x.reshape((b, t, h, d // h)).transpose((0, 2, 1, 3))


def merge(x: Tensor[tuple[B, H, T, K], Float32]) -> Tensor[tuple[B, T, Mul[H, K]], Float32]:
    b, _, t, _ = x.shape
    return x.swapaxes(1, 2).reshape((b, t, -1))


def round_trip(x: Tensor[tuple[B, T, D], Float32], h: H) -> Tensor[tuple[B, T, D], Float32]:
    return merge(split(x, h))


def right_heads() -> None:
    round_trip(tt.zeros((2, 5, 12)), 3)


def transposed_by_reshape() -> None:
    tt.zeros((8, 4)).reshape((4, 8))  # E: tensor-axis-order: reorders
    tt.zeros((8, 4)).flatten().reshape((4, 8))


def misspelt_letter(q: Tensor[tuple[B, T, D], Float32]) -> None:
    tt.einsum("btd,bse->bts", q, q)  # E: tensor-axis-order: letter d


# A batch size baked into a reshape


def wrong_last_batch() -> None:
    tt.zeros((7, 4, 4)).reshape((32, 16))  # E: tensor-shape: 112 elements


def right_last_batch() -> None:
    flatten(tt.zeros((7, 4, 4)))


def flatten(x: Tensor[tuple[B, L[4], L[4]], Float32]) -> Tensor[tuple[B, L[16]], Float32]:
    return x.reshape((x.shape[0], -1))


def flatten_baked(x: Tensor[tuple[B, L[4], L[4]], Float32]) -> Tensor[tuple[B, L[16]], Float32]:
    x.reshape((32, 16))  # E: tensor-shape
    return x.reshape((32, -1))  # E: return-value


# A skip connection across an odd width


def upsample(
    x: Tensor[tuple[B, H, W, C], Float32],
) -> Tensor[tuple[B, Mul[L[2], H], Mul[L[2], W], C], Float32]:
    return x.repeat(2, axis=1).repeat(2, axis=2)


def wrong_skip() -> None:
    x = tt.zeros((1, 8, 7, 3))
    tt.concat((x, upsample(nn.max_pool(x, 2))), axis=-1)  # E: tensor-shape: axis 2 is 7


def right_skip() -> None:
    skip_even(tt.zeros((1, 8, 6, 3)))


def skip_any(x: Tensor[tuple[B, H, W, C], Float32]) -> None:
    x + upsample(nn.max_pool(x, 2))  # E: tensor-shape: 2*(W//2)


def skip_even(x: Tensor[tuple[B, Mul[L[2], H], Mul[L[2], W], C], Float32]) -> None:
    x + upsample(nn.max_pool(x, 2))


# Channels in the wrong place


def wrong_layout() -> None:
    nn.conv2d(tt.zeros((2, 3, 8, 8)), tt.zeros((3, 3, 3, 16)))  # E: tensor-shape


def right_layout() -> None:
    nn.conv2d(tt.zeros((2, 3, 8, 8)).transpose((0, 2, 3, 1)), tt.zeros((3, 3, 3, 16)))


def wrong_layer_layout() -> None:
    nn.Conv2d.init(KEY, 3, 16, 3)(tt.zeros((2, 3, 8, 8)))  # E: tensor-shape


def right_layer_layout() -> None:
    nn.Conv2d.init(KEY, 3, 16, 3)(tt.zeros((2, 8, 8, 3)))


def channel_bias(x: Tensor[tuple[B, C, H, W], Float32], bias: Tensor[tuple[C], Float32]) -> None:
    x + bias  # E: tensor-shape
    x + bias[:, None, None]


# Float64 data with Float32 weights


def wrong_precision() -> None:
    data = tt.asarray(np.zeros((4, 3)))
    data @ tt.zeros((3, 2))  # E: tensor-dtype: Dtypes never mix


def right_precision() -> None:
    data = tt.asarray(np.zeros((4, 3)), dtype=Float32)
    data @ tt.zeros((3, 2))


def layer_precision(x: Tensor[tuple[B, L[3]], Float64]) -> None:
    nn.Linear.init(KEY, 3, 2)(x)  # E: tensor-dtype: Float64
    nn.Linear.init(KEY, 3, 2, dtype=Float64)(x)


# A model and its data that disagree


@dataclass(frozen=True)
class MLP(Generic[D, H]):
    hidden: nn.Linear[D, H]
    out: nn.Linear[H, L[10]]

    @tt.checked
    def __call__(self, x: Tensor[tuple[B, D], Float32]) -> Tensor[tuple[B, L[10]], Float32]:
        return x.pipe(self.hidden).relu().pipe(self.out)


def loss(
    model: MLP[D, H], x: Tensor[tuple[B, D], Float32], y: Tensor[tuple[B], Int64]
) -> Tensor[Rank0, Float32]:
    return nn.sparse_softmax_cross_entropy(model(x), y).mean()


@tt.jit
def step(
    model: MLP[D, H], x: Tensor[tuple[B, D], Float32], y: Tensor[tuple[B], Int64]
) -> MLP[D, H]:
    grads = tt.grad(loss)(model, x, y)
    return tt.tree.map(lambda p, g: p - 0.1 * g, model, grads)


@tt.checked
def average(a: MLP[D, H], b: MLP[D, H]) -> MLP[D, H]:
    return tt.tree.map(lambda p, q: (p + q) / 2, a, b)


k1, k2 = tt.random.split(KEY)
model = MLP(nn.Linear.init(k1, 64, 32), nn.Linear.init(k2, 32, 10))
labels = tt.zeros((8,), dtype=Int64)


def wrong_step() -> None:
    step(model, tt.zeros((8, 63)), labels)  # E: tensor-shape: x, axis 1 is 63, but D is 64


def right_step() -> None:
    step(model, tt.zeros((8, 64)), labels)


def wrong_call() -> None:
    model(tt.zeros((64, 8)))  # E: tensor-shape: D is 64 (from self)


def right_call() -> None:
    model(tt.zeros((8, 64)))


def wrong_pair_of_models() -> None:
    narrow = MLP(nn.Linear.init(k1, 64, 16), nn.Linear.init(k2, 16, 10))
    average(model, narrow)  # E: tensor-shape: b.hidden.weight, axis 1 is 16


def right_pair_of_models() -> None:
    average(model, model)


def wrong_labels() -> None:
    step(model, tt.zeros((8, 64)), tt.zeros((8,)))  # E: tensor-dtype: y is Float32


def right_labels() -> None:
    step(model, tt.zeros((8, 64)), tt.zeros((8,)).astype(Int64))


def layers_that_do_not_meet() -> None:
    MLP(nn.Linear.init(k1, 64, 32), nn.Linear.init(k2, 16, 10))  # E: tensor-shape: H is 32
