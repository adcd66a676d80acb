"""The rows of the op table for `nn`, and for the ops of `optim` that take one tensor."""

import numpy as np
from scipy import special

from tests.nn import oracles
from tests.ops.cases import FLOATING, REAL, Call, Row


def any_values(g):
    return Call(g.array(special=True))


def finite_values(g):
    return Call(g.array())


def with_alpha(g):
    return Call(g.array(special=True), alpha=g.pick(0.25, 2.0))


def along_axis(g):
    x = g.array(g.shape(1, least_size=1))
    return Call(x, axis=g.axis(x.ndim))


def sparse_labels(g):
    logits = g.array(g.shape(1, least_size=1))
    return Call(logits, g.positions(logits.shape[:-1], logits.shape[-1], wrap=False))


def dense_labels(g):
    logits = g.array(g.shape(1, least_size=1))
    return Call(logits, g.array(logits.shape, positive=True))


def linear(g):
    x, n_out = g.array(g.shape(1)), g.size()
    return Call(x, g.array((x.shape[-1], n_out)), g.pick(g.array((n_out,)), None))


def embedding(g):
    table = g.array((g.size(1), g.size()))
    return Call(table, g.positions(g.shape(most_rank=2), len(table), wrap=False))


def row_norm(vectors):
    def make(g):
        x = g.array((*g.shape(most_rank=2), g.size(3)))
        return Call(x, *[g.array(x.shape[-1:]) for _ in range(g.between(0, vectors))], eps=0.01)

    return make


def batch_norm(g):
    x = g.array(g.shape(1))
    axis = g.axis(x.ndim)
    mean, variance, scale, bias = (g.array((x.shape[axis],), at == 1) for at in range(4))
    return Call(x, mean, variance, scale, bias, axis=axis)


def attention(g):
    leading, queries, keys, width = g.shape(most_rank=2), g.size(), g.size(1), g.size(1)
    shared = tuple(g.pick(size, size, 1) for size in leading)
    q, k = g.array((*leading, queries, width)), g.array((*shared, keys, width))
    v, mask = g.array((*shared, keys, g.size())), g.mask(g.stretchable((*leading, queries, keys)))
    return Call(q, k, v, mask=g.pick(None, mask), causal=g.flag(), scale=g.pick(None, 0.5))


def images(g, channels, spans, **options):
    height, width = (span + g.between(0, 1 if g.smooth else 5) for span in spans)
    batch, layout = g.pick(1, 2) if g.smooth else g.size(), g.pick("NHWC", "NCHW")
    sizes = {"N": batch, "H": height, "W": width, "C": channels}
    return g.array(tuple(sizes[axis] for axis in layout), **options), layout


def conv2d(g):
    window, dilation = (g.between(1, 3), g.between(1, 2)), g.pick(1, 1, 2, (1, 2))
    groups, n_in, n_out = g.pick(1, 1, 2), g.size(1), g.size(1)
    spans = [(size - 1) * gap + 1 for size, gap in zip(window, oracles.pair(dilation), strict=True)]
    x, layout = images(g, groups * n_in, spans)
    return Call(
        x,
        g.array((*window, n_in, groups * n_out)),
        stride=g.pick(1, 2, (1, 3)),
        padding=g.pick("valid", "same", 1, (0, 2), ((1, 0), (0, 2))),
        dilation=dilation,
        groups=groups,
        layout=layout,
    )


def pool(g, **options):
    window = g.pick(2, 3, (2, 3))
    x, layout = images(g, g.size(), oracles.pair(window), **options)
    padding = g.pick("valid", "same", 1, ((1, 0), (0, 1)))
    return Call(x, window, stride=g.pick(None, 1, 2, (3, 1)), padding=padding, layout=layout)


def clipped(x, max_norm, axis=None):
    return x * np.minimum(1, max_norm / np.sqrt((x**2).sum(axis=axis, keepdims=True)))


def clip_by_norm(g):
    x = g.array()
    return Call(x, g.pick(0.125, 32.0), axis=g.axes(x.ndim))


def rounded(name, make, oracle, ulps=8):
    return Row(name, make, oracle, FLOATING, ulps=ulps)


def summed(name, make, oracle, ulps=16):
    return Row(name, make, oracle, FLOATING, ulps=ulps, cancels=True)


ROWS = [
    Row("nn.relu", any_values, lambda x: np.maximum(x, 0), REAL),
    Row("nn.relu6", any_values, lambda x: np.clip(x, 0, 6), REAL),
    rounded("nn.leaky_relu", with_alpha, lambda x, alpha: np.where(x > 0, x, alpha * x)),
    rounded("nn.elu", with_alpha, lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x))),
    rounded("nn.sigmoid", any_values, special.expit),
    rounded("nn.log_sigmoid", any_values, special.log_expit),
    rounded("nn.softplus", any_values, lambda x: np.logaddexp(x, 0)),
    rounded("nn.silu", finite_values, lambda x: x * special.expit(x)),
    summed("nn.gelu", lambda g: Call(g.array(), approximate=g.flag()), oracles.gelu, ulps=4),
    rounded("nn.softmax", along_axis, special.softmax),
    summed("nn.log_softmax", along_axis, special.log_softmax, ulps=4),
    summed("nn.sparse_softmax_cross_entropy", sparse_labels, oracles.sparse_softmax_cross_entropy),
    summed("nn.softmax_cross_entropy", dense_labels, oracles.softmax_cross_entropy),
    summed("nn.sigmoid_cross_entropy", dense_labels, oracles.sigmoid_cross_entropy, ulps=4),
    summed("nn.linear", linear, lambda x, w, b: x @ w + (0 if b is None else b)),
    Row("nn.embedding", embedding, lambda table, ids: table[ids], FLOATING),
    summed("nn.layer_norm", row_norm(2), oracles.layer_norm),
    summed("nn.rms_norm", row_norm(1), oracles.rms_norm),
    summed("nn.batch_norm", batch_norm, oracles.batch_norm),
    summed("nn.attention", attention, oracles.attention),
    summed("nn.conv2d", conv2d, oracles.conv2d),
    Row("nn.max_pool", lambda g: pool(g, special=True), oracles.max_pool, REAL),
    summed("nn.avg_pool", pool, oracles.avg_pool),
    rounded("optim.clip_by_norm", clip_by_norm, clipped),
    rounded(
        "optim.clip_by_average_norm",
        lambda g: Call(g.array(g.shape(least_size=1)), g.pick(1 / 1024, 32.0)),
        lambda x, max_norm: clipped(x, max_norm * x.size),
    ),
]
