import numpy as np
import pytest

import typedtensor as tt
from tests.transforms.oracles import (
    assert_close,
    assert_derivatives,
    assert_maps_like_a_loop,
    normal,
    stacked,
)


def test_axes_are_prefixes_of_trees():
    def f(pair, scale, *, shift):
        return {"sum": pair["a"] + pair["b"] * scale + shift, "b": pair["b"]}

    a, b, shift = normal(0, 2, 5), normal(1, 2), normal(2, 5)
    mapped = tt.vmap(f, ({"a": -1, "b": None}, None), {"sum": 1, "b": None})
    result = mapped({"a": a, "b": b}, 2.0, shift=shift)
    assert_close(result, {"sum": a + 2 * b[:, None] + shift, "b": b})


def test_a_shared_result_is_repeated():
    assert tt.vmap(lambda: tt.arange(2), out_axes=1, axis_size=3)().tolist() == [[0] * 3, [1] * 3]


def test_nested_maps():
    a, b = normal(0, 3, 4), normal(1, 5, 4)
    assert_close(tt.vmap(lambda x: tt.vmap(lambda y: x @ y)(b))(a), a @ b.T)


def test_no_examples():
    assert tt.vmap(lambda x: x[x.argmax()] * x)(tt.zeros((0, 3))).shape == (0, 3)


def test_per_example_gradients():
    def loss(w, x, label):
        return tt.nn.sparse_softmax_cross_entropy(x.tanh() @ w, label)

    w, x, labels = normal(0, 4, 3), normal(1, 5, 4), tt.asarray([0, 2, 1, 1, 0])
    assert_maps_like_a_loop(tt.grad(loss), (w, x, labels), (None, 0, 0))
    assert_derivatives(tt.vmap(loss, (None, 0, 0)), w, x, labels)


@pytest.mark.parametrize("in_axes", [(0, None, None), (None, 0, None), (None, None, 0), (0, 0, 0)])
def test_indexing_with_any_operand_mapped(in_axes):
    def f(x, index, value):
        return x[index], x.at[index].set(value), x.at[index].add(value)

    batches = normal(0, 2, 4, 3), tt.asarray([[1, -1], [2, 2]]), normal(1, 2, 2, 3)
    args = [x[0] if axis is None else x for x, axis in zip(batches, in_axes, strict=True)]
    assert_maps_like_a_loop(f, args, in_axes)


def test_an_index_out_of_range_still_raises():
    with pytest.raises(IndexError, match="7"):
        tt.vmap(lambda i: tt.arange(3)[i])(tt.asarray([0, 7]))


def test_random_keys():
    keys = tt.random.keys(tt.random.key(0), 3)
    expected = stacked([tt.random.normal(key, (2,)) for key in keys])
    assert_close(tt.vmap(lambda key: tt.random.normal(key, (2,)))(keys), expected, 1e-6)


A, B = tt.zeros((2, 3)), tt.zeros((3,))


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda: tt.vmap(tt.add)(A, B), tt.ShapeError, r"axis 0 of args\[1\] is 3, but .* is 2"),
        (lambda: tt.vmap(tt.add, 1)(A, B), tt.ShapeError, r"args\[1\] has rank 1.*no axis 1"),
        (lambda: tt.vmap(tt.add, (0,))(A, B), ValueError, "in_axes has a tuple of length 1"),
        (lambda: tt.vmap(tt.sin, None)(A), ValueError, "no tensor.*axis_size"),
        (lambda: tt.vmap(tt.sin, axis_size=4)(A), tt.ShapeError, "is 2, but axis_size is 4"),
        (lambda: tt.vmap(tt.sin, out_axes=None)(A), tt.ShapeError, "differs by example"),
        (lambda: tt.vmap(tt.sin, out_axes=2)(A), tt.ShapeError, "the result has rank 2"),
        (lambda: tt.vmap(tt.sin, "0")(A), TypeError, "must be an int or None"),
        (lambda: tt.vmap(tt.add)(A, np.ones(2)), TypeError, r"args\[1\] is an ndarray"),
        (lambda: tt.vmap(lambda x: x if x > 0 else -x)(B), tt.TraceError, "tt.cond"),
    ],
)
def test_errors(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt()
