"""The workloads: for each program, its inputs at a small, a large and an awkward size.

Every contender has a function of the program's name, written as its users would write it.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
HEADS = 4


class Source:
    """Seeded inputs of one floating dtype."""

    def __init__(self, dtype: type[np.floating]) -> None:
        self._generator = np.random.default_rng(0)
        self._dtype = dtype

    def normal(self, *shape: int) -> Array:
        return self._generator.standard_normal(shape).astype(self._dtype)

    def weight(self, *shape: int) -> Array:
        return self.normal(*shape) / self._dtype(np.prod(shape[:-1]) ** 0.5)

    def dense(self, *shape: int) -> tuple[Array, Array]:
        return self.weight(*shape), self.normal(shape[-1]) / 10

    def ids(self, limit: int, *shape: int) -> Array:
        return self._generator.integers(0, limit, shape)


class Workload(NamedTuple):
    program: str
    size: str
    make_inputs: Callable[[], tuple[Any, ...]]

    @property
    def name(self) -> str:
        return f"{self.program}:{self.size}"


WORKLOADS: list[Workload] = []


def _add(program: str, inputs: Callable[..., tuple[Any, ...]], *sizes: str) -> None:
    """A size is written as `64x32`, and `64x32/f64` asks for float64."""

    def make(size: str) -> tuple[Any, ...]:
        numbers, _, precision = size.partition("/")
        source = Source(np.float64 if precision == "f64" else np.float32)
        return inputs(source, *map(int, numbers.split("x")))

    WORKLOADS.extend(Workload(program, size, partial(make, size)) for size in sizes)


def _one(s: Source, *shape: int) -> tuple[Array]:
    return (s.normal(*shape),)


def _two(s: Source, *shape: int) -> tuple[Array, ...]:
    return s.normal(*shape), s.normal(*shape)


def _three(s: Source, *shape: int) -> tuple[Array, ...]:
    return s.normal(*shape), s.normal(*shape), s.normal(*shape)


def _normed(s: Source, rows: int, width: int) -> tuple[Array, ...]:
    return s.normal(rows, width), s.normal(width), s.normal(width)


def _mlp(s: Source, batch: int, features: int, hidden: int, classes: int) -> tuple[Any, ...]:
    layers = s.dense(features, hidden), s.dense(hidden, classes)
    return layers, s.normal(batch, features), s.ids(classes, batch)


def _cnn(s: Source, batch: int, side: int, channels: int, width: int) -> tuple[Any, ...]:
    features = (side // 4) ** 2 * 2 * width
    layers = s.dense(3, 3, channels, width), s.dense(3, 3, width, 2 * width), s.dense(features, 10)
    return layers, s.normal(batch, side, side, channels), s.ids(10, batch)


def _transformer(s: Source, batch: int, length: int, width: int) -> tuple[Any, ...]:
    vocabulary, depth = 256, 4
    shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    blocks = tuple(tuple(s.weight(*shape) for shape in shapes) for _ in range(depth))
    weights = s.normal(vocabulary, width), blocks, s.weight(width, vocabulary)
    return weights, s.ids(vocabulary, batch, length), s.ids(vocabulary, batch, length)


def _gpt2(s: Source, depth: int, width: int, slots: int) -> tuple[Any, ...]:
    """One step of decoding, at the middle of the caches."""
    shapes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    blocks = tuple(tuple(s.dense(*shape) for shape in shapes) for _ in range(depth))
    weights = s.normal(50257, width) / 30, s.normal(1024, width) / 30, blocks
    caches = tuple(_two(s, width // 64, slots, 64) for _ in range(depth))
    return weights, caches, s.ids(50257, 1), np.array(slots // 2)


def _resnet18(s: Source, batch: int, side: int) -> tuple[Any, ...]:
    """Batch norms are folded into the convolutions, as for any inference."""
    blocks = []
    for n_in, n_out in pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512]):
        shortcut = [s.dense(1, 1, n_in, n_out)] if n_in != n_out else []
        blocks.append((s.dense(3, 3, n_in, n_out), s.dense(3, 3, n_out, n_out), *shortcut))
    return (s.dense(7, 7, 3, 64), tuple(blocks), s.dense(512, 1000)), s.normal(batch, side, side, 3)


_ROWS = "32x100", "4096x1024", "50021x37/f64"

_add("gelu", _one, "1000", "16000000", "1009x997/f64")
_add("polynomial", _three, "1000", "2000x2000", "100003x3")
_add("add_transposed", _two, "64x64", "2048x2048", "1009x1009/f64")
_add("sum_all", _one, "32x100", "4096x4096", "1009x997/f64")
_add("sum_rows", _one, "32x100", "4096x1024", "300007x5")
_add("sum_columns", _one, "32x100", "4096x1024", "300007x5")
_add("variance_middle", _one, "8x16x32", "64x512x256", "101x1009x7/f64")
_add("softmax", _one, *_ROWS)
_add("softmax_grad", _two, *_ROWS)
_add("layer_norm", _normed, *_ROWS)
_add("layer_norm_grad", _normed, *_ROWS)
_add(
    "nearest",
    lambda s, points, centres, width: (s.normal(points, width), s.normal(centres, width)),
    *("200x8x4", "20000x64x32", "10007x101x3/f64"),
)
_add("n_body", lambda s, n: (s.normal(n, 3), abs(s.normal(n))), "32", "2048", "1009/f64")
_add("stencil", _one, "34x34", "2050x2050", "20011x53/f64")
_add(
    "gather",
    lambda s, rows, width, count: (s.normal(rows, width), s.ids(rows, count)),
    *("100x16x64", "50000x256x16384", "100003x3x200003"),
)
_add(
    "scatter_add",
    lambda s, rows, width, n: (s.normal(rows, width), s.ids(rows, n), s.normal(n, width)),
    *("100x16x64", "5000x256x16384", "1009x3x200003"),
)
_add("cumsum", _one, "1000", "4096x1024", "1000003/f64")
_add(
    "matmul",
    lambda s, m, k, n: (s.normal(m, k), s.normal(k, n)),
    *("64x64x64", "1024x1024x1024", "10007x61x23", "509x509x509/f64"),
)
_add("gram", _one, "128x32", "4096x512", "100003x17")
_add("matvec", lambda s, m, k: (s.normal(m, k), s.normal(k)), "64x64", "4096x4096", "100003x13/f64")
_add(
    "batched_matmul",
    lambda s, b, m, k, n: (s.normal(b, m, k), s.normal(b, k, n)),
    *("8x16x16x16", "32x256x64x256", "1009x7x13x5"),
)
_add(
    "dense_gelu",
    lambda s, m, k, n: (s.normal(m, k), *s.dense(k, n)),
    *("16x64x64", "512x256x1024", "251x509x127"),
)
_add(
    "convolution",
    lambda s, b, side, c, out: (s.normal(b, side, side, c), s.weight(3, 3, c, out)),
    *("4x8x8x16", "32x32x32x64", "7x53x3x23"),
)
_add("attention", _three, "1x4x32x16", "2x8x512x64", "3x5x211x24")
_add(
    "rnn",
    lambda s, t, b, n: (s.normal(t, b, n), s.weight(n, n), *s.dense(n, n)),
    *("1000x1x32", "128x64x256", "503x3x17"),
)
_add(
    "lorenz", lambda s, t, n: (s.normal(3, n), s.normal(t) / 100), "500x1", "500x4096", "499x37/f64"
)
_add("per_example_grads", _mlp, "16x16x16x4", "128x256x128x10", "101x61x37x7")
_add("mlp_step", _mlp, "32x64x32x10", "128x784x256x10", "101x333x77x13")
_add("cnn_step", _cnn, "32x8x1x16", "64x32x3x32", "13x28x1x12")
_add("transformer_step", _transformer, "4x64x64", "8x128x256", "3x101x96")
_add("gpt2_token", _gpt2, "6x768x64", "12x768x512", "3x448x211")
_add("resnet18", _resnet18, "1x224", "16x224", "3x131")
