"""What the op table does not reach: extreme values, kinks, masks, and mistakes."""

import math

import numpy as np
import pytest
from scipy import special

import typedtensor as tt
from typedtensor import nn

INF = math.inf
EXTREMES = np.array([-INF, -1e30, -200, -30, -1e-20, 0, 1e-20, 30, 200, 1e30, INF], np.float32)


def slopes(function, x):
    return tt.grad(lambda x: function(x).sum())(tt.asarray(x)).numpy()


@pytest.mark.parametrize(
    ("function", "value", "slope"),
    [
        (nn.sigmoid, special.expit, lambda x: special.expit(x) * special.expit(-x)),
        (nn.log_sigmoid, special.log_expit, lambda x: special.expit(-x)),
        (nn.softplus, lambda x: np.logaddexp(x, 0), special.expit),
        (
            nn.elu,
            lambda x: np.maximum(x, np.expm1(np.minimum(x, 0))),
            lambda x: np.exp(x.clip(max=0)),
        ),
    ],
)
def test_values_and_slopes_are_accurate_in_the_tails(function, value, slope):
    wide = EXTREMES.astype(np.float64)
    np.testing.assert_allclose(function(tt.asarray(EXTREMES)), value(wide), 1e-6, 1e-44)
    np.testing.assert_allclose(slopes(function, EXTREMES), slope(wide), 1e-6, 1e-44)


@pytest.mark.parametrize("function", [nn.silu, nn.gelu, lambda x: nn.gelu(x, approximate=True)])
def test_smooth_rectifiers_end_as_relu(function):
    x = np.array([-1e12, -200, 200, 1e12], np.float32)
    np.testing.assert_allclose(function(tt.asarray(x)), x.clip(min=0), 1e-6, 1e-30)
    np.testing.assert_allclose(slopes(function, x), x > 0, 1e-6, 1e-30)


@pytest.mark.parametrize(
    ("function", "first", "second"),
    [
        (nn.relu, 0, 0),
        (nn.sigmoid, 0.25, 0),
        (nn.softplus, 0.5, 0.25),
        (nn.log_sigmoid, 0.5, -0.25),
        (nn.silu, 0.5, 0.5),
        (lambda x: nn.sigmoid_cross_entropy(x, tt.ones(())), -0.5, 0.25),
    ],
)
def test_derivatives_at_zero(function, first, second):
    assert tt.grad(function)(0.0).item() == pytest.approx(first)
    assert tt.grad(tt.grad(function))(0.0).item() == pytest.approx(second)


def test_masked_and_huge_logits():
    logits = np.array([[1e4, -INF, 1e4 - 1], [-1e4, -1e4, -INF]], np.float32)
    expected = special.softmax(logits.astype(np.float64), axis=-1)
    np.testing.assert_allclose(nn.softmax(tt.asarray(logits)), expected, 1e-6)
    labels, one_hot = tt.asarray([2, 0]), tt.one_hot(tt.asarray([2, 0]), 3)
    for loss in (
        lambda x: nn.sparse_softmax_cross_entropy(x, labels),
        lambda x: nn.softmax_cross_entropy(x, one_hot),
    ):
        np.testing.assert_allclose(
            loss(tt.asarray(logits)), -np.log(expected[[0, 1], [2, 0]]), 1e-6
        )
        np.testing.assert_allclose(slopes(loss, logits), expected - one_hot.numpy(), 1e-6)


def test_sigmoid_cross_entropy_of_certain_logits():
    logits, labels = [INF, -INF, 1e30, -1e30, 40.0], tt.asarray([1.0, 0, 0, 1, 1])
    found = nn.sigmoid_cross_entropy(tt.asarray(logits), labels)
    np.testing.assert_allclose(found, [0, 0, 1e30, 1e30, math.exp(-40)], 1e-6)
    found = slopes(lambda x: nn.sigmoid_cross_entropy(x, labels), logits)
    np.testing.assert_allclose(found, [0, 0, 1, -1, -math.exp(-40)], 1e-6)


@pytest.mark.parametrize("bad", [-1, 3, 2**40])
@pytest.mark.parametrize("transform", [lambda f: f, tt.jit, tt.grad, lambda f: tt.jit(tt.grad(f))])
@pytest.mark.parametrize("function", [nn.sparse_softmax_cross_entropy, nn.embedding])
def test_a_label_or_id_out_of_range_raises(function, transform, bad):
    with pytest.raises(IndexError, match=f" {bad} is out of range"):
        transform(lambda x, ids: function(x, ids).sum())(tt.zeros((3, 3)), tt.asarray([0, bad, 1]))


def test_a_query_that_sees_no_key_gets_zeros_and_spoils_no_gradient():
    q, k, v = tt.unstack(tt.random.normal(tt.random.key(0), (3, 1, 2, 4)))
    mask = tt.asarray([[False, False], [True, False]])
    np.testing.assert_allclose(nn.attention(q, k, v, mask)[0], [np.zeros(4), v[0, 0].numpy()])
    grads = tt.grad(lambda qkv: nn.attention(*qkv, mask).sum())((q, k, v))
    np.testing.assert_allclose(np.stack(grads)[:, 0, :, 0], [[0, 0], [0, 0], [1, 0]], atol=1e-6)


def test_causal_queries_are_the_last_positions():
    q, k, v = tt.unstack(tt.random.normal(tt.random.key(0), (3, 2, 5, 4)))
    whole = nn.attention(q, k, v, causal=True)
    np.testing.assert_allclose(nn.attention(q[:, 3:], k, v, causal=True), whole[:, 3:], atol=1e-6)


def test_layer_norm_of_values_far_from_zero():
    x = tt.asarray([[10_001.0, 10_002, 10_003], [5, 5, 5]])
    np.testing.assert_allclose(nn.layer_norm(x), [[-(1.5**0.5), 0, 1.5**0.5], [0, 0, 0]], 1e-4)


def test_the_first_of_tied_maxima_takes_the_gradient():
    found = slopes(lambda x: nn.max_pool(x, 2), np.ones((1, 2, 4, 1), np.float32))
    assert found[0, :, :, 0].tolist() == [[1, 0, 1, 0], [0, 0, 0, 0]]


def test_dropout():
    key, x = tt.random.key(0), tt.ones((100, 100))
    dropped = nn.dropout(key, x, 0.75).numpy()
    assert set(dropped.flat) == {0, 4}
    assert dropped.mean() == pytest.approx(1, abs=0.06)
    np.testing.assert_array_equal(slopes(tt.jit(lambda x: nn.dropout(key, x, 0.75)), x), dropped)
    assert [nn.dropout(key, x, rate).mean().item() for rate in (0, 1)] == [1, 0]
    with pytest.raises(ValueError, match="rate is 2"):
        nn.dropout(key, x, 2)


IMAGES, KERNEL = (2, 8, 9, 3), (3, 3, 3, 4)


@pytest.mark.parametrize(
    ("function", "shapes", "options", "words"),
    [
        (nn.conv2d, [(2, 3, 8, 9), KERNEL], {}, r"NCHW: use \.transpose\(\(0, 2, 3, 1\)\)"),
        (nn.conv2d, [IMAGES, (4, 3, 5, 5)], {}, r"use \.transpose\(\(2, 3, 1, 0\)\)"),
        (nn.conv2d, [(8, 9, 3), KERNEL], {}, r"4 axes \(batch, height, width, channels\)"),
        (nn.conv2d, [IMAGES, KERNEL], {"dilation": 4}, "is 8, but the window spans 9"),
        (nn.conv2d, [IMAGES, KERNEL], {"stride": 0}, "stride is 0"),
        (nn.conv2d, [IMAGES, KERNEL], {"padding": -1}, "padding is -1"),
        (nn.conv2d, [IMAGES, (3, 3, 1, 4)], {"groups": 3}, "3 groups cannot share"),
        (nn.max_pool, [IMAGES], {"window": 2, "padding": 2}, "Pad by less than the window"),
        (nn.linear, [(2, 3), (4, 5)], {}, "weight, axis 0 is 4"),
        (nn.layer_norm, [(2, 3), (1,)], {}, "scale, axis 0 is 1"),
        (nn.batch_norm, [(2, 3, 4), *[(3,)] * 4], {}, "axis="),
        (nn.sigmoid_cross_entropy, [(4, 1), (4,)], {}, "labels"),
        (nn.attention, [(2, 5, 4), (2, 6, 3), (2, 6, 4)], {}, "q, axis -1 is 4, but k"),
        (nn.attention, [(2, 5, 4), (2, 6, 4), (2, 5, 4)], {}, "k, axis -2 is 6, but v"),
        (nn.attention, [(2, 5, 4), (3, 6, 4), (3, 6, 4)], {}, "k, axis 0 is 3, but q"),
        (nn.attention, [(2, 5, 4)] * 3, {"mask": tt.ones((5, 4), dtype=tt.Bool)}, "mask, axis 1"),
        (nn.softmax, [(2,)], {"axis": 1}, "axis 1 is out of range"),
    ],
)
def test_shape_mistakes_are_explained(function, shapes, options, words):
    with pytest.raises(tt.ShapeError, match=f"{function.__name__}: .*{words}"):
        function(*map(tt.zeros, shapes), **options)
