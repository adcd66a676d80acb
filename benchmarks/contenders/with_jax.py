"""The workloads under `jax.jit`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from benchmarks.workloads import HEADS


def bind(program: str, inputs: tuple[Any, ...]) -> Callable[[], object]:
    jax.config.update("jax_enable_x64", jax.tree.leaves(inputs)[0].dtype == "float64")
    arguments = jax.tree.map(jnp.asarray, inputs)
    if program == "transformer_step":
        zeros = jax.tree.map(jnp.zeros_like, arguments[0])
        arguments = (arguments[0], (jnp.zeros(()), zeros, zeros), *arguments[1:])
    if program == "gpt2_token":
        return _decoding(*arguments)
    function = jax.jit(globals()[program])

    def call() -> object:
        result = first = function(*arguments)
        # All the results of one program are ready at once.
        while type(first) is tuple:
            first = first[0]
        first.block_until_ready()
        return result

    return call


def _decoding(weights: Any, caches: Any, *rest: Array) -> Callable[[], object]:
    """Donating the caches lets JAX update them in place."""
    function = jax.jit(gpt2_token, donate_argnums=1)

    def call() -> object:
        nonlocal caches
        logits, caches = function(weights, caches, *rest)
        return logits.block_until_ready(), caches

    return call


def arrays(program: str, result: Any) -> list[Any]:
    return jax.tree.leaves(result[0] if program in ("transformer_step", "gpt2_token") else result)


gelu = jax.nn.gelu
softmax = jax.nn.softmax
matmul = matvec = batched_matmul = jnp.matmul


def polynomial(a: Array, b: Array, c: Array) -> Array:
    return jnp.where(a > 0, a * b + c, b * b - 4 * a * c) / (1 + abs(c))


def add_transposed(a: Array, b: Array) -> Array:
    return a + b.T


def sum_all(x: Array) -> Array:
    return (x * x).sum()


def sum_rows(x: Array) -> Array:
    return x.sum(1)


def sum_columns(x: Array) -> Array:
    return x.sum(0)


def variance_middle(x: Array) -> Array:
    return x.var(1)


def softmax_grad(x: Array, weights: Array) -> Any:
    return jax.grad(lambda x: (softmax(x) * weights).sum())(x)


def _normalised(x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)


def layer_norm(x: Array, scale: Array, bias: Array) -> Array:
    return _normalised(x) * scale + bias


def layer_norm_grad(x: Array, scale: Array, bias: Array) -> Any:
    return jax.grad(lambda *each: (layer_norm(*each) ** 2).sum(), (0, 1, 2))(x, scale, bias)


def nearest(points: Array, centres: Array) -> Array:
    return ((centres * centres).sum(1) - 2 * (points @ centres.T)).argmin(1)


def n_body(positions: Array, masses: Array) -> Array:
    offsets = positions[None] - positions[:, None]
    squared = (offsets * offsets).sum(-1) + 0.01
    return (offsets * (masses / (squared * jnp.sqrt(squared)))[..., None]).sum(1)


def stencil(u: Array) -> Array:
    centre = u[1:-1, 1:-1]
    return centre + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)


def gather(table: Array, ids: Array) -> Array:
    return table[ids]


def scatter_add(table: Array, ids: Array, updates: Array) -> Array:
    return table.at[ids].add(updates)


def cumsum(x: Array) -> Array:
    return x.cumsum(-1)


def gram(x: Array) -> Array:
    return x.T @ x


def dense_gelu(x: Array, weight: Array, bias: Array) -> Array:
    return gelu(x @ weight + bias)


def convolution(x: Array, weight: Array) -> Array:
    layouts = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, weight, (1, 1), "SAME", dimension_numbers=layouts)


def attention(q: Array, k: Array, v: Array, causal: bool = False) -> Array:
    scores = q @ k.mT * q.shape[-1] ** -0.5
    if causal:
        scores = jnp.where(jnp.tri(q.shape[-2], dtype=bool), scores, -jnp.inf)
    return softmax(scores) @ v


def rnn(xs: Array, w_input: Array, w_state: Array, bias: Array) -> Any:
    def step(state: Array, x: Array) -> tuple[Array, Array]:
        state = jnp.tanh(x @ w_input + state @ w_state + bias)
        return state, state

    return lax.scan(step, jnp.zeros_like(xs[0]), xs)[1]


def lorenz(start: Array, forcing: Array) -> Any:
    def step(point: Any, push: Array) -> Any:
        x, y, z = point
        dx, dy, dz = 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z
        return (x + 0.001 * dx + push, y + 0.001 * dy, z + 0.001 * dz), None

    return lax.scan(step, tuple(start), forcing)[0]


def _cross_entropy(logits: Array, labels: Array) -> Array:
    return -(jax.nn.log_softmax(logits) * jax.nn.one_hot(labels, logits.shape[-1])).sum(-1).mean()


def _mlp_loss(layers: Any, x: Array, labels: Array) -> Array:
    (w1, b1), (w2, b2) = layers
    return _cross_entropy(jax.nn.relu(x @ w1 + b1) @ w2 + b2, labels)


def _descend(loss: Callable[..., Array], layers: Any, *batch: Array) -> Any:
    return jax.tree.map(lambda p, g: p - 0.1 * g, layers, jax.grad(loss)(layers, *batch))


def per_example_grads(layers: Any, x: Array, labels: Array) -> Any:
    return jax.vmap(jax.grad(_mlp_loss), (None, 0, 0))(layers, x, labels)


def mlp_step(layers: Any, x: Array, labels: Array) -> Any:
    return _descend(_mlp_loss, layers, x, labels)


def _cnn_loss(layers: Any, x: Array, labels: Array) -> Array:
    *convolutions, (weight, bias) = layers
    for kernel, shift in convolutions:
        x = jax.nn.relu(convolution(x, kernel) + shift)
        x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return _cross_entropy(x.reshape(len(x), -1) @ weight + bias, labels)


def cnn_step(layers: Any, x: Array, labels: Array) -> Any:
    return _descend(_cnn_loss, layers, x, labels)


def _transformer_loss(weights: Any, tokens: Array, targets: Array) -> Array:
    embedding, blocks, unembedding = weights
    x = embedding[tokens]
    batch, length, _ = x.shape
    for w_qkv, w_out, w_up, w_down in blocks:
        qkv = (_normalised(x) @ w_qkv).reshape(batch, length, 3, HEADS, -1)
        q, k, v = qkv.transpose(2, 0, 3, 1, 4)
        x += attention(q, k, v, causal=True).transpose(0, 2, 1, 3).reshape(x.shape) @ w_out
        x += gelu(_normalised(x) @ w_up) @ w_down
    return _cross_entropy(_normalised(x) @ unembedding, targets)


def transformer_step(weights: Any, state: Any, tokens: Array, targets: Array) -> Any:
    grads = jax.grad(_transformer_loss)(weights, tokens, targets)
    count = state[0] + 1
    means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state[1], grads)
    squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, state[2], grads)

    def adam(p: Array, m: Array, v: Array) -> Array:
        return p - 1e-3 * m / (1 - 0.9**count) / (jnp.sqrt(v / (1 - 0.999**count)) + 1e-6)

    return jax.tree.map(adam, weights, means, squares), (count, means, squares)


def gpt2_token(weights: Any, caches: Any, token: Array, position: Array) -> Any:
    def dense(x: Array, weight: Array, bias: Array) -> Array:
        return x @ weight + bias

    embedding, places, blocks = weights
    x, filled = embedding[token] + places[position], []
    for (qkv, out, up, down), (keys, values) in zip(blocks, caches, strict=True):
        q, k, v = dense(_normalised(x), *qkv).reshape(3, len(keys), -1)
        keys, values = keys.at[:, position].set(k), values.at[:, position].set(v)
        scores = q[:, None] @ keys.mT / 8
        mixed = softmax(jnp.where(jnp.arange(keys.shape[1]) <= position, scores, -jnp.inf)) @ values
        x += dense(mixed.reshape(x.shape), *out)
        x += dense(gelu(dense(_normalised(x), *up)), *down)
        filled.append((keys, values))
    return jnp.einsum("td,vd->tv", _normalised(x), embedding), tuple(filled)


def resnet18(weights: Any, images: Array) -> Array:
    def layer(x: Array, weight: Array, bias: Array, stride: int = 1) -> Array:
        padding, layouts = [(len(weight) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
        return (
            lax.conv_general_dilated(x, weight, (stride,) * 2, padding, None, None, layouts) + bias
        )

    stem, blocks, (weight, bias) = weights
    x, padding = jax.nn.relu(layer(images, *stem, stride=2)), [(0, 0), (1, 1), (1, 1), (0, 0)]
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
    for first, second, *shortcut in blocks:
        y = layer(jax.nn.relu(layer(x, *first, stride=2 if shortcut else 1)), *second)
        x = jax.nn.relu(y + (layer(x, *shortcut[0], stride=2) if shortcut else x))
    return x.mean((1, 2)) @ weight + bias
