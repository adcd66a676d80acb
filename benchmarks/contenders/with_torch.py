"""The workloads in PyTorch. Training steps work in place, as its optimisers do."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from benchmarks.workloads import HEADS

Compiler = Callable[[Callable[..., Any]], Callable[..., Any]]


def bind(
    program: str, inputs: tuple[Any, ...], compiled: Compiler = lambda function: function
) -> Callable[[], object] | None:
    arguments = tree_map(lambda array: _channels_second(program, torch.tensor(array)), inputs)
    if program == "gpt2_token":
        arguments = (*arguments[:-1], int(arguments[-1]))
    if program in ("gpt2_token", "resnet18"):
        return partial(torch.no_grad()(compiled(globals()[program])), *arguments)
    if not program.endswith("_step"):
        return partial(compiled(globals()[program]), *arguments)

    parameters = [each.requires_grad_() for each in tree_leaves(arguments[0])]
    loss = compiled(globals()[program.replace("_step", "_loss")])
    if program == "transformer_step":
        adam = torch.optim.Adam(parameters, 1e-3, eps=1e-6, fused=True)

        def adam_step() -> object:
            adam.zero_grad()
            loss(*arguments).backward()
            adam.step()
            return parameters

        return adam_step

    def sgd_step() -> object:
        grads = torch.autograd.grad(loss(*arguments), parameters)
        with torch.no_grad():
            torch._foreach_add_(parameters, grads, alpha=-0.1)
        return parameters

    return sgd_step


def _channels_second(program: str, x: Tensor) -> Tensor:
    """PyTorch's order of axes, over the channels-last memory that it is quickest on."""
    if program not in ("convolution", "cnn_step", "resnet18") or x.ndim != 4:
        return x
    is_kernel = x.shape[0] == x.shape[1] <= 7
    x = x.permute(3, 2, 0, 1) if is_kernel else x.permute(0, 3, 1, 2)
    return x.contiguous(memory_format=torch.channels_last)


def arrays(program: str, result: Any) -> list[Any]:
    order = {"convolution": (0, 2, 3, 1), "cnn_step": (2, 3, 1, 0)}.get(program)
    tensors = [x.permute(order) if order and x.ndim == 4 else x for x in tree_leaves(result)]
    return [x.detach().numpy() for x in tensors]


def gelu(x: Tensor) -> Tensor:
    return F.gelu(x, approximate="tanh")


def polynomial(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return torch.where(a > 0, a * b + c, b * b - 4 * a * c) / (1 + c.abs())


def add_transposed(a: Tensor, b: Tensor) -> Tensor:
    return a + b.T


def sum_all(x: Tensor) -> Tensor:
    return (x * x).sum()


def sum_rows(x: Tensor) -> Tensor:
    return x.sum(1)


def sum_columns(x: Tensor) -> Tensor:
    return x.sum(0)


def variance_middle(x: Tensor) -> Tensor:
    return x.var(1, correction=0)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def softmax_grad(x: Tensor, weights: Tensor) -> Any:
    return torch.func.vjp(softmax, x)[1](weights)


def layer_norm(x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], scale, bias)


def layer_norm_grad(x: Tensor, scale: Tensor, bias: Tensor) -> Any:
    return torch.func.grad(lambda *each: layer_norm(*each).square().sum(), (0, 1, 2))(
        x, scale, bias
    )


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    return torch.addmm((centres * centres).sum(1), points, centres.T, alpha=-2).argmin(1)


def n_body(positions: Tensor, masses: Tensor) -> Tensor:
    offsets = positions[None] - positions[:, None]
    squared = (offsets * offsets).sum(-1) + 0.01
    return (offsets * (masses / (squared * squared.sqrt()))[..., None]).sum(1)


def stencil(u: Tensor) -> Tensor:
    centre = u[1:-1, 1:-1]
    return centre + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * centre)


def gather(table: Tensor, ids: Tensor) -> Tensor:
    return table.index_select(0, ids)


def scatter_add(table: Tensor, ids: Tensor, updates: Tensor) -> Tensor:
    return table.index_add(0, ids, updates)


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(-1)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


matvec = batched_matmul = matmul


def gram(x: Tensor) -> Tensor:
    return x.T @ x


def dense_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return gelu(torch.addmm(bias, x, weight))


def convolution(x: Tensor, weight: Tensor) -> Tensor:
    return F.conv2d(x, weight, padding=1)


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v)


def rnn(xs: Tensor, w_input: Tensor, w_state: Tensor, bias: Tensor) -> Tensor:
    states = [torch.zeros_like(xs[0])]
    for x in xs @ w_input + bias:
        states.append(torch.addmm(x, states[-1], w_state).tanh())
    return torch.stack(states[1:])


def lorenz(start: Tensor, forcing: Tensor) -> Any:
    x, y, z = start
    for push in forcing:
        dx, dy, dz = 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z
        x, y, z = x + 0.001 * dx + push, y + 0.001 * dy, z + 0.001 * dz
    return x, y, z


def mlp_loss(layers: Any, x: Tensor, labels: Tensor) -> Tensor:
    (w1, b1), (w2, b2) = layers
    return F.cross_entropy(torch.addmm(b2, torch.addmm(b1, x, w1).relu(), w2), labels)


def per_example_grads(layers: Any, x: Tensor, labels: Tensor) -> Any:
    return torch.vmap(torch.func.grad(mlp_loss), (None, 0, 0))(layers, x[:, None], labels[:, None])


def cnn_loss(layers: Any, x: Tensor, labels: Tensor) -> Tensor:
    *convolutions, (weight, bias) = layers
    for kernel, shift in convolutions:
        x = F.max_pool2d(F.conv2d(x, kernel, shift, padding=1).relu(), 2)
    return F.cross_entropy(torch.addmm(bias, x.permute(0, 2, 3, 1).flatten(1), weight), labels)


def transformer_loss(weights: Any, tokens: Tensor, targets: Tensor) -> Tensor:
    embedding, blocks, unembedding = weights
    x = F.embedding(tokens, embedding)
    batch, length, _ = x.shape
    for w_qkv, w_out, w_up, w_down in blocks:
        q, k, v = (layer_norm(x) @ w_qkv).view(batch, length, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + mixed.transpose(1, 2).reshape(x.shape) @ w_out
        x = x + gelu(layer_norm(x) @ w_up) @ w_down
    return F.cross_entropy((layer_norm(x) @ unembedding).flatten(0, 1), targets.flatten())


def gpt2_token(weights: Any, caches: Any, token: Tensor, position: int) -> Tensor:
    def dense(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return torch.addmm(bias, x, weight)

    embedding, places, blocks = weights
    x = embedding[token] + places[position]
    for (qkv, out, up, down), (keys, values) in zip(blocks, caches, strict=True):
        q, keys[:, position], values[:, position] = dense(layer_norm(x), *qkv).view(
            3, len(keys), -1
        )
        seen = (each[None, :, : position + 1] for each in (keys, values))
        x = x + dense(attention(q[None, :, None], *seen).reshape(x.shape), *out)
        x = x + dense(gelu(dense(layer_norm(x), *up)), *down)
    return F.linear(layer_norm(x), embedding)


def resnet18(weights: Any, images: Tensor) -> Tensor:
    def layer(x: Tensor, weight: Tensor, bias: Tensor, stride: int = 1) -> Tensor:
        return F.conv2d(x, weight, bias, stride, padding=weight.shape[-1] // 2)

    stem, blocks, (weight, bias) = weights
    x = F.max_pool2d(layer(images, *stem, stride=2).relu_(), 3, stride=2, padding=1)
    for first, second, *shortcut in blocks:
        y = layer(layer(x, *first, stride=2 if shortcut else 1).relu_(), *second)
        x = y.add_(layer(x, *shortcut[0], stride=2) if shortcut else x).relu_()
    return torch.addmm(bias, x.mean((2, 3)), weight)
