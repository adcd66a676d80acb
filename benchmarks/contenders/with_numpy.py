"""The workloads in NumPy. Gradients are written by hand, and the deep networks are left out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.workloads import Array


def bind(program: str, inputs: tuple[Any, ...]) -> Callable[[], object] | None:
    return partial(globals()[program], *inputs) if program in globals() else None


def arrays(program: str, result: Any) -> list[Array]:
    return list(result) if isinstance(result, tuple) else [result]


def gelu(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def polynomial(a: Array, b: Array, c: Array) -> Any:
    return np.where(a > 0, a * b + c, b * b - 4 * a * c) / (1 + np.abs(c))


def add_transposed(a: Array, b: Array) -> Any:
    return a + b.T


def sum_all(x: Array) -> Any:
    flat = x.ravel()
    return flat @ flat


def sum_rows(x: Array) -> Any:
    return x.sum(1)


def sum_columns(x: Array) -> Any:
    return x.sum(0)


def variance_middle(x: Array) -> Any:
    return x.var(1)


def softmax(x: Array) -> Any:
    e = x - x.max(-1, keepdims=True)
    np.exp(e, out=e)
    e /= e.sum(-1, keepdims=True)
    return e


def softmax_grad(x: Array, weights: Array) -> Any:
    p = softmax(x)
    return p * (weights - (p * weights).sum(-1, keepdims=True))


def layer_norm(x: Array, scale: Array, bias: Array) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * scale + bias


def nearest(points: Array, centres: Array) -> Any:
    return ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)


def n_body(positions: Array, masses: Array) -> Any:
    offsets = positions[None] - positions[:, None]
    squared = np.einsum("ijk,ijk->ij", offsets, offsets) + 0.01
    return np.einsum("ij,ijk->ik", masses / (squared * np.sqrt(squared)), offsets)


def stencil(u: Array) -> Any:
    centre = u[1:-1, 1:-1]
    return centre + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)


def gather(table: Array, ids: Array) -> Any:
    return np.take(table, ids, axis=0)


def scatter_add(table: Array, ids: Array, updates: Array) -> Any:
    result = table.copy()
    np.add.at(result, ids, updates)
    return result


def cumsum(x: Array) -> Any:
    return x.cumsum(-1)


def matmul(a: Array, b: Array) -> Any:
    return a @ b


matvec = batched_matmul = matmul


def gram(x: Array) -> Any:
    return x.T @ x


def dense_gelu(x: Array, weight: Array, bias: Array) -> Any:
    return gelu(x @ weight + bias)


def convolution(x: Array, weight: Array) -> Any:
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    return np.tensordot(patches, weight, ((4, 5, 3), (0, 1, 2)))


def attention(q: Array, k: Array, v: Array) -> Any:
    return softmax(q @ k.mT * q.shape[-1] ** -0.5) @ v


def rnn(xs: Array, w_input: Array, w_state: Array, bias: Array) -> Any:
    state, states = np.zeros_like(xs[0]), np.empty_like(xs)
    for t, x in enumerate(xs):
        state = states[t] = np.tanh(x @ w_input + state @ w_state + bias)
    return states


def lorenz(start: Array, forcing: Array) -> Any:
    x, y, z = start
    for push in forcing:
        dx, dy, dz = 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z
        x, y, z = x + 0.001 * dx + push, y + 0.001 * dy, z + 0.001 * dz
    return x, y, z


def _backward(layers: Any, x: Array, labels: Array) -> tuple[Array, Array, Array]:
    (w1, b1), (w2, b2) = layers
    hidden = np.maximum(x @ w1 + b1, 0)
    d_logits = softmax(hidden @ w2 + b2)
    d_logits[np.arange(len(x)), labels] -= 1
    return hidden, (d_logits @ w2.T) * (hidden > 0), d_logits


def per_example_grads(layers: Any, x: Array, labels: Array) -> Any:
    hidden, d_hidden, d_logits = _backward(layers, x, labels)
    d_w1, d_w2 = x[:, :, None] * d_hidden[:, None], hidden[:, :, None] * d_logits[:, None]
    return d_w1, d_hidden, d_w2, d_logits


def mlp_step(layers: Any, x: Array, labels: Array) -> Any:
    (w1, b1), (w2, b2) = layers
    hidden, d_hidden, d_logits = _backward(layers, x, labels)
    d_hidden *= 0.1 / len(x)
    d_logits *= 0.1 / len(x)
    return w1 - x.T @ d_hidden, b1 - d_hidden.sum(0), w2 - hidden.T @ d_logits, b2 - d_logits.sum(0)
