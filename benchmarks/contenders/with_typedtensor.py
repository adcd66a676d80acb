"""The workloads under `tt.jit`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import typedtensor as tt
from benchmarks.workloads import HEADS
from typedtensor import Tensor, nn, optim


@dataclass(frozen=True)
class MLP:
    hidden: nn.Linear[Any, Any]
    out: nn.Linear[Any, Any]

    def __call__(self, x: Tensor) -> Tensor:
        return x.pipe(self.hidden).relu().pipe(self.out)


def bind(program: str, inputs: tuple[Any, ...]) -> Callable[[], object]:
    first, *rest = _tensors(inputs)
    if program in ("mlp_step", "per_example_grads"):
        first = MLP(*(nn.Linear(*layer) for layer in first))
    if program == "transformer_step":
        rest.insert(0, optim.AdamState.init(first))
    return partial(tt.jit(globals()[program]), first, *rest)


def _tensors(inputs: Any) -> Any:
    return tuple(map(_tensors, inputs)) if isinstance(inputs, tuple) else tt.asarray(inputs)


def arrays(program: str, result: Any) -> list[Any]:
    return tt.tree.leaves(result[0] if program in ("transformer_step", "gpt2_token") else result)


def gelu(x: Tensor) -> Tensor:
    return nn.gelu(x, approximate=True)


def polynomial(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return tt.where(a > 0, a * b + c, b * b - 4 * a * c) / (1 + abs(c))


def add_transposed(a: Tensor, b: Tensor) -> Tensor:
    return a + b.T


def sum_all(x: Tensor) -> Tensor:
    return (x * x).sum()


def sum_rows(x: Tensor) -> Tensor:
    return x.sum(1)


def sum_columns(x: Tensor) -> Tensor:
    return x.sum(0)


def variance_middle(x: Tensor) -> Tensor:
    return x.var(1)


def softmax(x: Tensor) -> Tensor:
    e = (x - tt.stop_gradient(x.max(-1, keepdims=True))).exp()
    return e / e.sum(-1, keepdims=True)


def softmax_grad(x: Tensor, weights: Tensor) -> Any:
    return tt.grad(lambda x: (softmax(x) * weights).sum())(x)


def _normalised(x: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdims=True)
    return centred * tt.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)


def layer_norm(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    return _normalised(x) * scale + bias


def layer_norm_grad(x: Tensor, scale: Tensor, bias: Tensor) -> Any:
    return tt.grad(lambda *each: (layer_norm(*each) ** 2).sum(), (0, 1, 2))(x, scale, bias)


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    return ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)


def n_body(positions: Tensor, masses: Tensor) -> Tensor:
    offsets = positions[None] - positions[:, None]
    squared = (offsets * offsets).sum(-1) + 0.01
    return (offsets * (masses / (squared * squared.sqrt()))[..., None]).sum(1)


def stencil(u: Tensor) -> Tensor:
    centre = u[1:-1, 1:-1]
    return centre + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)


def gather(table: Tensor, ids: Tensor) -> Tensor:
    return table[ids]


def scatter_add(table: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
    return table.at[ids].add(updates)


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(-1)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


matvec = batched_matmul = matmul


def gram(x: Tensor) -> Tensor:
    return x.T @ x


def dense_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return gelu(x @ weight + bias)


def convolution(x: Tensor, weight: Tensor) -> Tensor:
    return nn.conv2d(x, weight, padding="same")


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return nn.attention(q, k, v)


def rnn(xs: Tensor, w_input: Tensor, w_state: Tensor, bias: Tensor) -> Any:
    def step(state: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        state = (x @ w_input + state @ w_state + bias).tanh()
        return state, state

    return tt.scan(step, tt.zeros_like(xs[0]), xs)[1]


def lorenz(start: Tensor, forcing: Tensor) -> Any:
    def step(point: Any, push: Tensor) -> Any:
        x, y, z = point
        dx, dy, dz = 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z
        return x + 0.001 * dx + push, y + 0.001 * dy, z + 0.001 * dz

    return tt.fold(step, tuple(start), forcing)


def _mlp_loss(model: MLP, x: Tensor, labels: Tensor) -> Tensor:
    return nn.sparse_softmax_cross_entropy(model(x), labels).mean()


def per_example_grads(model: MLP, x: Tensor, labels: Tensor) -> Any:
    return tt.vmap(tt.grad(_mlp_loss), (None, 0, 0))(model, x, labels)


def mlp_step(model: MLP, x: Tensor, labels: Tensor) -> MLP:
    return tt.tree.map(lambda p, g: p - 0.1 * g, model, tt.grad(_mlp_loss)(model, x, labels))


def _cnn_loss(layers: Any, x: Tensor, labels: Tensor) -> Tensor:
    *convolutions, (weight, bias) = layers
    for kernel, shift in convolutions:
        x = nn.max_pool((convolution(x, kernel) + shift).relu(), 2)
    return nn.sparse_softmax_cross_entropy(x.reshape((len(x), -1)) @ weight + bias, labels).mean()


def cnn_step(layers: Any, x: Tensor, labels: Tensor) -> Any:
    return tt.tree.map(lambda p, g: p - 0.1 * g, layers, tt.grad(_cnn_loss)(layers, x, labels))


def _transformer_loss(weights: Any, tokens: Tensor, targets: Tensor) -> Tensor:
    embedding, blocks, unembedding = weights
    x = embedding[tokens]
    batch, length, _ = x.shape
    for w_qkv, w_out, w_up, w_down in blocks:
        qkv = (_normalised(x) @ w_qkv).reshape((batch, length, 3, HEADS, -1))
        q, k, v = qkv.transpose((2, 0, 3, 1, 4))
        x += nn.attention(q, k, v, causal=True).transpose((0, 2, 1, 3)).reshape(x.shape) @ w_out
        x += gelu(_normalised(x) @ w_up) @ w_down
    return nn.sparse_softmax_cross_entropy(_normalised(x) @ unembedding, targets).mean()


def transformer_step(weights: Any, state: Any, tokens: Tensor, targets: Tensor) -> Any:
    grads = tt.grad(_transformer_loss)(weights, tokens, targets)
    return optim.adam(weights, grads, state, 1e-3, eps=1e-6)


def gpt2_token(weights: Any, caches: Any, token: Tensor, position: Tensor) -> Any:
    embedding, places, blocks = weights
    x, filled = embedding[token] + places[position], []
    for (qkv, out, up, down), (keys, values) in zip(blocks, caches, strict=True):
        q, k, v = nn.linear(_normalised(x), *qkv).reshape((3, len(keys), -1))
        keys, values = keys.at[:, position].set(k), values.at[:, position].set(v)
        mixed = nn.attention(q[:, None], keys, values, mask=tt.arange(keys.shape[1]) <= position)
        x += nn.linear(mixed.reshape(x.shape), *out)
        x += nn.linear(gelu(nn.linear(_normalised(x), *up)), *down)
        filled.append((keys, values))
    return _normalised(x) @ embedding.T, filled


def resnet18(weights: Any, images: Tensor) -> Tensor:
    def layer(x: Tensor, weight: Tensor, bias: Tensor, stride: int = 1) -> Tensor:
        return nn.conv2d(x, weight, stride, padding=len(weight) // 2) + bias

    stem, blocks, classifier = weights
    x = nn.max_pool(layer(images, *stem, stride=2).relu(), 3, stride=2, padding=1)
    for first, second, *shortcut in blocks:
        y = layer(layer(x, *first, stride=2 if shortcut else 1).relu(), *second)
        x = (y + (layer(x, *shortcut[0], stride=2) if shortcut else x)).relu()
    return nn.linear(x.mean((1, 2)), *classifier)
