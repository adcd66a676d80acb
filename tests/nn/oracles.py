"""The functions of `nn` by their textbook definitions, in NumPy and SciPy."""

import numpy as np
from scipy import special


def gelu(x, approximate=False):
    if approximate:
        return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return x * special.ndtr(x)


def sparse_softmax_cross_entropy(logits, labels):
    chosen = np.take_along_axis(logits, labels[..., None].astype(int), -1)[..., 0]
    return special.logsumexp(logits, axis=-1) - chosen


def softmax_cross_entropy(logits, labels):
    return -(labels * special.log_softmax(logits, axis=-1)).sum(-1)


def sigmoid_cross_entropy(logits, labels):
    return -labels * special.log_expit(logits) - (1 - labels) * special.log_expit(-logits)


def rms_norm(x, scale=None, eps=1e-6):
    return x / np.sqrt((x**2).mean(-1, keepdims=True) + eps) * (1 if scale is None else scale)


def layer_norm(x, scale=None, bias=None, eps=1e-5):
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)
    return standard * (1 if scale is None else scale) + (0 if bias is None else bias)


def batch_norm(x, mean, variance, scale, bias, eps=1e-5, axis=-1):
    last = np.moveaxis(x, axis, -1)
    return np.moveaxis((last - mean) / np.sqrt(variance + eps) * scale + bias, -1, axis)


def attention(q, k, v, mask=None, causal=False, scale=None):
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    queries, keys = scores.shape[-2:]
    keep = np.broadcast_to(True if mask is None else mask, scores.shape)
    if causal:
        keep = keep & np.tri(queries, keys, keys - queries, dtype=bool)
    weights = special.softmax(np.where(keep, scores, -1e30), axis=-1)
    return np.where(keep, weights, 0) @ v


def pair(value):
    return tuple(value) if isinstance(value, tuple | list) else (value, value)


def patches(x, window, stride, padding, dilation, filler):
    """Of NHWC images: an array with the axes (batch, row, column, height, width, channels)."""
    spans = [(size - 1) * gap + 1 for size, gap in zip(window, pair(dilation), strict=True)]
    if padding == "same":
        sizes = zip(x.shape[1:3], spans, pair(stride), strict=True)
        missing = [max(span - (n % step or step), 0) for n, span, step in sizes]
        padding = [(each // 2, each - each // 2) for each in missing]
    pads = [pair(each) for each in pair(0 if padding == "valid" else padding)]
    x = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=filler)
    view = np.lib.stride_tricks.sliding_window_view(x, spans, axis=(1, 2))
    (down, across), (tall, wide) = pair(stride), pair(dilation)
    return np.moveaxis(view[:, ::down, ::across, :, ::tall, ::wide], 3, -1)


def in_either_layout(function):
    def wrapped(x, *args, layout="NHWC", **options):
        if layout == "NHWC":
            return function(x, *args, **options)
        return function(x.transpose(0, 2, 3, 1), *args, **options).transpose(0, 3, 1, 2)

    return wrapped


@in_either_layout
def conv2d(x, w, stride=1, padding="valid", dilation=1, groups=1):
    inputs = np.split(patches(x, w.shape[:2], stride, padding, dilation, 0), groups, axis=-1)
    pairs = zip(inputs, np.split(w, groups, axis=-1), strict=True)
    return np.concatenate([np.tensordot(a, b, 3) for a, b in pairs], axis=-1)


@in_either_layout
def max_pool(x, window, stride=None, padding="valid"):
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    return patches(x, pair(window), stride or window, padding, 1, lowest).max(axis=(3, 4))


@in_either_layout
def avg_pool(x, window, stride=None, padding="valid"):
    return np.nanmean(patches(x, pair(window), stride or window, padding, 1, np.nan), axis=(3, 4))
