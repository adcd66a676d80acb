"""The rows of the ops that make, fold, rearrange and multiply tensors."""

import numpy as np

import typedtensor as tt
from tests.ops.cases import FLOATING, INEXACT, NUMERIC, ORDERED, REAL, Call, Row


def filled(g):
    return Call(g.shape(), dtype=g.dtype)


def like(g):
    return Call(g.array(), dtype=g.pick(None, tt.Int8, tt.Float64))


def arange(g):
    if g.dtype in FLOATING and g.flag():
        return Call(g.pick(0, -1.5), g.pick(2.0, 0.3), g.pick(0.25, 0.1, -0.5), dtype=g.dtype)
    return Call(g.between(0, 9), g.between(0, 20), g.pick(1, 3, -2), dtype=g.dtype)


def one_hot(g):
    shape, depth = g.shape(), g.size(1)
    labels = g.positions(shape, depth, wrap=False)
    return Call(labels, depth, axis=g.axis(len(shape) + 1), dtype=g.dtype)


def reduction(g, least_size=0, special=False):
    x = g.array(g.shape(least_size=least_size), special=special)
    return Call(x, axis=g.axes(x.ndim), keepdims=g.flag())


def extreme(g):
    return reduction(g, least_size=1, special=True)


def product(g):
    x = g.array(tuple(min(size, 3) for size in g.shape()))
    return Call(x, axis=g.axes(x.ndim), keepdims=g.flag())


def spread(g):
    x = g.array(g.shape(1, least_size=2))
    return Call(x, axis=g.pick(g.axis(x.ndim), None), keepdims=g.flag(), ddof=g.pick(0, 1))


def search(g):
    x = g.array(g.shape(1, least_size=1), special=True)
    return Call(x, axis=g.pick(g.axis(x.ndim), None), keepdims=g.flag())


def running(g):
    x = g.array(g.shape(1))
    axis = g.pick(g.axis(x.ndim), None) if x.size < 20 else g.axis(x.ndim)
    return Call(x, axis=axis, exclusive=g.flag(), reverse=g.flag())


def ordering(g):
    x = g.array(g.shape(1), special=True)
    return Call(x, axis=g.axis(x.ndim), descending=g.flag())


def top_k(g):
    x = g.array(g.shape(1), special=True)
    axis = g.axis(x.ndim)
    return Call(x, g.between(int(g.smooth), x.shape[axis]), axis=axis)


def reshape(g):
    a, b, c = g.size(1), g.size(1), g.size()
    source = g.pick((a, b, c), (a * b, c), (a, b * c))
    return Call(g.array(source), g.pick((a, 1, b * c), (a * b, -1), (-1,), (a, b, c), a * b * c))


def squeeze(g):
    shape = list(g.shape())
    axis = g.between(0, len(shape))
    shape.insert(axis, 1)
    return Call(g.array(tuple(shape)), axis=g.pick(axis, axis - len(shape), (axis,)))


def with_axes(count, least_rank=1):
    def make(g):
        x = g.array(g.shape(least_rank, 4))
        return Call(x, *[g.axis(x.ndim) for _ in range(count)])

    return make


def moveaxis(g):
    x = g.array(g.shape(1, 4))
    count = g.between(1, x.ndim)
    several = (g.order(x.ndim)[:count], g.order(x.ndim)[:count])
    return Call(x, *g.pick((g.axis(x.ndim), g.axis(x.ndim)), several))


def rearrange(g):
    b, t, h, k = g.size(), g.size(), g.size(1), g.size(1)
    pattern, shape, sizes = g.pick(
        ("b t (h k) -> b h t k", (b, t, h * k), {"h": h}),
        ("b h t k -> b t (h k)", (b, h, t, k), {}),
        ("... (h k) -> k (...) 1 h", (b, t, h * k), {"k": k}),
        ("b () ... -> ... b", (b, 1, t, h), {"b": b}),
    )
    return Call(g.array(shape), pattern, **sizes)


def _rearrange(x, pattern, h=None, k=None, b=None):
    if h is not None:
        return x.reshape((*x.shape[:2], h, x.shape[2] // h)).swapaxes(1, 2)
    if k is not None:
        parts = x.reshape((x.shape[0] * x.shape[1], 1, x.shape[2] // k, k))
        return np.moveaxis(parts, -1, 0)
    if b is not None:
        return np.moveaxis(x[:, 0], 0, -1)
    return x.swapaxes(1, 2).reshape((x.shape[0], x.shape[2], x.shape[1] * x.shape[3]))


def concat(g):
    shape = g.shape(1)
    axis = g.axis(len(shape))
    at = axis % len(shape)
    shapes = [(*shape[:at], g.size(), *shape[at + 1 :]) for _ in range(g.pick(2, 3, 1))]
    return Call(tuple(map(g.array, shapes)), axis=axis)


def stack(g):
    shape = g.shape()
    return Call([g.array(shape) for _ in range(g.pick(2, 3, 1))], axis=g.axis(len(shape) + 1))


def split(g):
    a, b = g.size(), g.size()
    length, sections = g.pick((3 * a, 3), (a + b, (a, b)), (a + b + 1, (1, -1, b)), (a, 1))
    shape = list(g.shape(0, 2))
    axis = g.between(0, len(shape))
    shape.insert(axis, length)
    return Call(g.array(tuple(shape)), sections, axis=g.pick(axis, axis - len(shape)))


def _split(x, sections, axis):
    if isinstance(sections, tuple):
        sizes = [x.shape[axis] - sum(sections) - 1 if size == -1 else size for size in sections]
        sections = np.cumsum(sizes)[:-1]
    return np.split(x, sections, axis)


def repeat(g):
    x = g.array(g.shape(1))
    return Call(x, g.size() % 4, axis=g.pick(g.axis(x.ndim), None))


def pad(g):
    mode = g.pick("constant", "constant", "edge", "reflect", "symmetric", "wrap")
    x = g.array(g.shape(1, least_size=int(mode != "constant")))
    pairs = tuple((g.pick(1, 0, 2, 7), g.pick(1, 0, 2, 7)) for _ in x.shape)
    options = {"constant_values": g.scalar()} if mode == "constant" and g.flag() else {}
    return Call(x, g.pick(pairs, pairs[0], pairs[0][0]), mode=mode, **options)


def triangle(g):
    return Call(g.array(g.shape(2), special=True), k=g.between(-3, 3))


def matmul(g):
    batch, depth = g.shape(0, 2), g.size()
    left, right = g.pick((batch, g.stretchable(batch)), (g.stretchable(batch), batch))
    x = g.pick((*left, g.size(), depth), (*left, g.size(), depth), (depth,))
    y = g.pick((*right, depth, g.size()), (*right, depth, g.size()), (depth,))
    return Call(g.array(x), g.array(y))


def tensordot(g):
    a, b, c, d = (g.size() for _ in range(4))
    x, y, axes = g.pick(
        ((a, b, c), (b, c, d), 2),
        ((a, b), (c,), 0),
        ((a, b, c), (c, d, a), ((0, -1), (2, 0))),
        ((a, b), (d, a), (0, 1)),
    )
    return Call(g.array(x), g.array(y), axes)


def einsum(g):
    pattern = g.pick(
        *("bik,bkj->bij", "ij,jk", "ii->i", "ii", "ij->", "i,j->ji", "...ij,...j->...i", "iji->j"),
        *("ij,jk,kl->il", "bi,ij,bj->b", "i...,i...", "ij,ij->ij", "bhik,bhjk->hbji", "ij,k->i"),
    )
    sizes = {letter: (g.size() % 7,) for letter in "bhijkl"} | {".": g.shape(0, 2)}
    terms = pattern.partition("->")[0].replace("...", ".").split(",")
    return Call(pattern, *[g.array(sum(map(sizes.get, term), ())) for term in terms])


def _in_dtype(function):
    """NumPy's `function`, taking one of our dtypes."""
    return lambda *args, dtype, **kwargs: function(*args, **kwargs, dtype=dtype and dtype.type)


def _one_hot(labels, depth, axis, dtype):
    return np.moveaxis(np.eye(depth, dtype=dtype.type)[labels], -1, axis)


def _running(function):
    def oracle(x, axis, exclusive, reverse):
        x, axis = (x.reshape(-1), 0) if axis is None else (x, axis)
        x = np.flip(x, axis) if reverse else x
        with_first = function(x, axis=axis, include_initial=True)
        result = np.delete(with_first, -1 if exclusive else 0, axis)
        return np.flip(result, axis) if reverse else result

    return oracle


def _argsort(x, axis, descending):
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


def _sort(x, axis, descending):
    return np.take_along_axis(x, _argsort(x, axis, descending), axis)


def _top_k(x, k, axis):
    indices = np.take(_argsort(x, axis, descending=True), np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices


def _made(name, make, oracle, **options):
    return Row(name, make, oracle, differentiable=False, widens=False, **options)


SUMS = {"ulps": 8, "cancels": True}

ROWS = [
    _made("zeros", filled, _in_dtype(np.zeros)),
    _made("ones", filled, _in_dtype(np.ones)),
    _made("full", lambda g: Call(g.shape(), g.scalar(), dtype=g.dtype), _in_dtype(np.full)),
    _made("zeros_like", like, _in_dtype(np.zeros_like)),
    _made("ones_like", like, _in_dtype(np.ones_like)),
    _made("full_like", lambda g: Call(g.array(), g.scalar()), np.full_like),
    _made(
        "arange",
        arange,
        lambda *bounds, dtype: np.arange(*bounds).astype(dtype.type),
        dtypes=REAL,
        **SUMS,
    ),
    _made(
        "linspace",
        lambda g: Call(g.scalar(), g.scalar(), g.size(), endpoint=g.flag(), dtype=g.dtype),
        _in_dtype(np.linspace),
        dtypes=FLOATING,
        ulps=2,
        cancels=True,
    ),
    _made(
        "eye",
        lambda g: Call(g.size(), g.size(), g.between(-2, 2), dtype=g.dtype),
        _in_dtype(np.eye),
    ),
    _made("one_hot", one_hot, _one_hot),
    Row("sum", reduction, np.sum, **SUMS),
    Row("prod", product, np.prod, ulps=16),
    Row("mean", reduction, np.mean, INEXACT, **SUMS),
    Row("var", spread, np.var, INEXACT, **SUMS),
    Row("std", spread, np.std, INEXACT, **SUMS),
    Row("max", extreme, np.max, ORDERED),
    Row("min", extreme, np.min, ORDERED),
    Row("all", reduction, np.all, differentiable=False),
    Row("any", reduction, np.any, differentiable=False),
    Row(
        "logsumexp",
        extreme,
        lambda x, **options: np.log(np.sum(np.exp(x), **options)),
        FLOATING,
        **SUMS,
    ),
    Row("argmax", search, np.argmax, ORDERED, differentiable=False),
    Row("argmin", search, np.argmin, ORDERED, differentiable=False),
    Row("cumsum", running, _running(np.cumulative_sum), **SUMS),
    Row("cumprod", running, _running(np.cumulative_prod), ulps=16),
    Row("sort", ordering, _sort, ORDERED),
    Row("argsort", ordering, _argsort, ORDERED, differentiable=False),
    Row("top_k", top_k, _top_k, ORDERED),
    Row("reshape", reshape, np.reshape),
    Row("flatten", lambda g: Call(g.array()), np.ravel),
    Row(
        "expand_dims",
        lambda g: Call(x := g.array(), g.pick(g.axis(x.ndim + 1), (0, -1))),
        np.expand_dims,
    ),
    Row("squeeze", squeeze, np.squeeze),
    Row("transpose", lambda g: Call(x := g.array(), g.pick(g.order(x.ndim), None)), np.transpose),
    Row("matrix_transpose", with_axes(0, least_rank=2), np.matrix_transpose),
    Row("swapaxes", with_axes(2), np.swapaxes),
    Row("moveaxis", moveaxis, np.moveaxis),
    Row("broadcast_to", lambda g: Call(g.array(g.stretchable(s := g.shape())), s), np.broadcast_to),
    Row("flip", lambda g: Call(x := g.array(), axis=g.axes(x.ndim)), np.flip),
    Row("rearrange", rearrange, _rearrange),
    Row("concat", concat, np.concat),
    Row("stack", stack, np.stack),
    Row("unstack", with_axes(1), lambda x, axis: np.unstack(x, axis=axis)),
    Row("split", split, _split),
    Row("tile", lambda g: Call(g.array(), tuple(size % 4 for size in g.shape(1))), np.tile),
    Row("repeat", repeat, np.repeat),
    Row("pad", pad, np.pad),
    Row("tril", triangle, np.tril),
    Row("triu", triangle, np.triu),
    Row("matmul", matmul, np.matmul, NUMERIC, **SUMS),
    Row(
        "outer",
        lambda g: Call(g.array(g.shape(0, 2)), g.array(g.shape(1, 1))),
        np.outer,
        NUMERIC,
        ulps=2,
    ),
    Row("tensordot", tensordot, np.tensordot, NUMERIC, **SUMS),
    Row("einsum", einsum, np.einsum, NUMERIC, **SUMS),
]
