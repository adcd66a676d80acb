"""Each layer computes what its weights say, in NumPy, and satisfies its own annotations."""

from typing import Literal as L

import numpy as np
import pytest
from scipy.special import expit

import typedtensor as tt
from tests.nn import oracles
from typedtensor import Float64, nn

KEY = tt.random.key(0)


def normal(*shape):
    return tt.asarray(np.random.default_rng(shape).normal(size=shape))


def perturbed(layer):
    """With no weight left at the 0 or 1 that could hide its misuse."""
    return tt.tree.map(lambda x: x + normal(*x.shape) / 4, layer)


def affine(linear, x):
    return np.asarray(x) @ linear.weight.numpy() + linear.bias.numpy()


@pytest.mark.parametrize(
    ("layer", "annotation"),
    [
        (nn.Linear.init(KEY, 3, 5), nn.Linear[L[3], L[5]]),
        (nn.Linear.init(KEY, 3, 5, dtype=tt.BFloat16), nn.Linear[L[3], L[5], tt.BFloat16]),
        (nn.Conv2d.init(KEY, 2, 4, 3), nn.Conv2d[L[2], L[4], L[3]]),
        (
            nn.Conv2d.init(KEY, 4, 6, 3, 2, 1, 1, 2),
            nn.Conv2d[L[4], L[6], L[3], L[2], L[1], L[1], L[2]],
        ),
        (nn.Embedding.init(KEY, 7, 3), nn.Embedding[L[7], L[3]]),
        (nn.LayerNorm.init(3), nn.LayerNorm[L[3]]),
        (nn.RMSNorm.init(3), nn.RMSNorm[L[3]]),
        (nn.BatchNorm.init(3), nn.BatchNorm[L[3]]),
        (nn.BatchStatistics.init(3), nn.BatchStatistics[L[3]]),
        (nn.MultiHeadAttention.init(KEY, 6, 2), nn.MultiHeadAttention[L[6], L[2]]),
        (nn.GRU.init(KEY, 3, 5), nn.GRU[L[3], L[5]]),
        (nn.LSTM.init(KEY, 3, 5), nn.LSTM[L[3], L[5]]),
    ],
    ids=lambda each: type(each).__name__,
)
def test_init_gives_the_annotated_type(layer, annotation):
    assert tt.ensure(layer, annotation) is layer


def test_new_weights_keep_the_variance():
    x = normal(8, 6, 6, 64)
    for layer in (
        nn.Linear.init(KEY, 64, 200, Float64),
        nn.Conv2d.init(KEY, 64, 200, 3, dtype=Float64),
    ):
        assert layer(x).var().item() == pytest.approx(1, abs=0.1)


def test_linear_conv_embedding_and_row_norms():
    x = normal(2, 7, 6, 4)
    linear = perturbed(nn.Linear.init(KEY, 4, 3, Float64))
    np.testing.assert_allclose(linear(x), affine(linear, x))
    conv = perturbed(nn.Conv2d.init(KEY, 4, 6, 3, 2, "same", 2, 2, Float64))
    expected = oracles.conv2d(x.numpy(), conv.weight.numpy(), 2, "same", 2, 2) + conv.bias.numpy()
    np.testing.assert_allclose(conv(x), expected)
    table = nn.Embedding.init(KEY, 5, 3)
    np.testing.assert_array_equal(table(tt.asarray([[4, 0]])), table.weight.numpy()[None, [4, 0]])
    for cls, oracle in ((nn.LayerNorm, oracles.layer_norm), (nn.RMSNorm, oracles.rms_norm)):
        norm = perturbed(cls.init(4, eps=0.5, dtype=Float64))
        np.testing.assert_allclose(
            norm(x), oracle(*map(np.asarray, [x, *tt.tree.leaves(norm)]), 0.5)
        )


def test_batch_norm_learns_statistics_only_in_training():
    norm, x = perturbed(nn.BatchNorm.init(3, momentum=0.25, dtype=Float64)), normal(4, 5, 3) + 2
    rows, weights = x.numpy().reshape(-1, 3), (norm.scale.numpy(), norm.bias.numpy())
    y, seen = norm(x, nn.BatchStatistics.init(3, Float64), training=True)
    np.testing.assert_allclose(
        y, oracles.batch_norm(x.numpy(), rows.mean(0), rows.var(0), *weights)
    )
    np.testing.assert_allclose(seen.mean, 0.25 * rows.mean(0))
    np.testing.assert_allclose(seen.variance, 0.75 + 0.25 * rows.var(0, ddof=1))
    y, kept = norm(x, seen, training=False)
    np.testing.assert_allclose(
        y, oracles.batch_norm(*map(np.asarray, (x, seen.mean, seen.variance)), *weights)
    )
    assert kept is seen
    with pytest.raises(tt.ShapeError, match="two or more values"):
        norm(normal(1, 3), seen, training=True)


@pytest.mark.parametrize("leading", [(), (2,), (2, 3)])
@pytest.mark.parametrize("crosses", [False, True])
def test_attention_head_by_head(leading, crosses):
    layer = perturbed(nn.MultiHeadAttention.init(KEY, 6, 3, Float64))
    x = normal(*leading, 4, 6)
    context = normal(*leading, 5, 6) if crosses else x
    q, k, v = affine(layer.query, x), affine(layer.key, context), affine(layer.value, context)
    parts = zip(*[np.split(each, 3, axis=-1) for each in (q, k, v)], strict=True)
    heads = np.concatenate([oracles.attention(*part, causal=not crosses) for part in parts], -1)
    found = layer(x, context) if crosses else layer(x, causal=True)
    np.testing.assert_allclose(found, affine(layer.out, heads))


def gru_step(layer, x, h):
    (xr, xz, xn), (hr, hz, hn) = (
        np.split(each, 3, -1) for each in (affine(layer.input, x), affine(layer.hidden, h))
    )
    z = expit(xz + hz)
    h = (1 - z) * np.tanh(xn + expit(xr + hr) * hn) + z * h
    return h, h


def lstm_step(layer, x, state):
    i, f, g, o = np.split(affine(layer.input, x) + affine(layer.hidden, state[0]), 4, -1)
    c = expit(f) * state[1] + expit(i) * np.tanh(g)
    h = expit(o) * np.tanh(c)
    return (h, c), h


@pytest.mark.parametrize("leading", [(), (2,)])
@pytest.mark.parametrize(("cls", "step"), [(nn.GRU, gru_step), (nn.LSTM, lstm_step)])
def test_recurrent_layers_against_a_loop(cls, step, leading):
    layer, xs = perturbed(cls.init(KEY, 3, 4, Float64)), normal(*leading, 5, 3)
    outputs, last = layer(xs)
    state = np.zeros((*leading, 4) if cls is nn.GRU else (2, *leading, 4))
    for time in range(5):
        state, output = step(layer, xs.numpy()[..., time, :], state)
        np.testing.assert_allclose(outputs[..., time, :], output)
    np.testing.assert_allclose(last, state)
    _, earlier = layer(xs[..., :4, :])
    np.testing.assert_allclose(layer(xs[..., 4:, :], earlier)[1], state)
    np.testing.assert_allclose(layer.step(xs[..., 4, :], earlier), state)


@pytest.mark.parametrize("cls", [nn.GRU, nn.LSTM])
def test_recurrent_gradients_against_finite_differences(cls):
    layer, xs = cls.init(KEY, 3, 4, Float64), normal(2, 5, 3)
    direction = tt.tree.map(lambda x: normal(*x.shape), layer)

    def loss(distance):
        moved = tt.tree.map(lambda x, d: x + d * distance, layer, direction)
        return moved(xs)[0].square().sum()

    expected = (loss(1e-6) - loss(-1e-6)).item() / 2e-6
    assert tt.grad(loss)(tt.zeros((), dtype=Float64)).item() == pytest.approx(expected)


def test_a_wrong_input_is_reported_in_mypys_words():
    with pytest.raises(tt.ShapeError) as caught:
        nn.LayerNorm.init(5)(tt.zeros((2, 6)))
    assert str(caught.value) == (
        "LayerNorm.__call__: x, axis -1 is 6, but D is 5 (from self). Give it the shape (2, 5)"
    )


def test_sizes_that_cannot_work():
    with pytest.raises(tt.ShapeError, match="heads is 4, but must divide width"):
        nn.MultiHeadAttention.init(KEY, 6, 4)
    with pytest.raises(tt.ShapeError, match="groups is 2"):
        nn.Conv2d.init(KEY, 3, 4, 3, groups=2)
    with pytest.raises(tt.ShapeError, match="state"):
        nn.GRU.init(KEY, 3, 4)(tt.zeros((2, 5, 3)), tt.zeros((4,)))
    with pytest.raises(tt.ShapeError, match="state"):
        nn.LSTM.init(KEY, 3, 4).step(tt.zeros((2, 3)), (tt.zeros((2, 4)), tt.zeros((1, 4))))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda size: nn.Linear.init(KEY, size, 2), "Linear.init: n_in"),
        (lambda size: nn.Conv2d.init(KEY, 1, 2, size), "Conv2d.init: kernel_size"),
        (lambda size: nn.Embedding.init(KEY, 2, size), "Embedding.init: width"),
        (lambda size: nn.MultiHeadAttention.init(KEY, 6, size), "Attention.init: heads"),
        (lambda size: nn.GRU.init(KEY, 2, size), "GRU.init: n_hidden"),
        (lambda size: nn.LSTM.init(KEY, 2, size), "LSTM.init: n_hidden"),
        (nn.LayerNorm.init, "LayerNorm.init: width"),
        (nn.RMSNorm.init, "RMSNorm.init: width"),
        (nn.BatchNorm.init, "BatchNorm.init: channels"),
        (nn.BatchStatistics.init, "BatchStatistics.init: channels"),
    ],
)
def test_init_names_a_size_that_is_none(make, name):
    for size, error in (((3, 3), TypeError), (2.0, TypeError), (-1, tt.ShapeError)):
        with pytest.raises(error, match=name):
            make(size)
