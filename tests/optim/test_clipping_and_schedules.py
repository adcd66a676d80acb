import math

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import optim


def gradients(scale=1.0):
    return {"a": tt.asarray([3 * scale, 0]), "b": [tt.asarray(4 * scale)], "n": tt.asarray(100)}


@pytest.mark.parametrize("scale", [1.0, 1e30, 1e-30])
def test_global_norm_skips_integers_and_survives_extremes(scale):
    assert optim.global_norm(gradients(scale)).item() == pytest.approx(5 * scale, abs=0, rel=1e-6)
    clipped = optim.clip_by_global_norm(gradients(scale), scale / 2)
    np.testing.assert_allclose(clipped["a"], [0.3 * scale, 0], rtol=1e-6)
    np.testing.assert_allclose(clipped["b"][0], 0.4 * scale, rtol=1e-6)
    assert clipped["n"].item() == 100


@pytest.mark.parametrize(("scale", "limit"), [(1.0, 6), (1.0, math.inf), (0.0, 0), (0.0, 1)])
def test_gradients_within_the_limit_keep_their_bits(scale, limit):
    assert tt.tree.equal(optim.clip_by_global_norm(gradients(scale), limit), gradients(scale))


def test_clipping_hides_no_nan():
    assert optim.clip_by_global_norm([tt.asarray(math.nan), tt.ones(())], 1)[1].isnan().item()


@pytest.mark.parametrize(
    "clip", [optim.clip_by_global_norm, optim.clip_by_norm, optim.clip_by_average_norm]
)
def test_a_negative_limit_is_refused(clip):
    clip(tt.ones((2,)), 1.0)
    with pytest.raises(ValueError, match="max_norm is -1"):
        clip(tt.ones((2,)), -1.0)


def test_a_tree_without_floats():
    assert optim.global_norm({}, dtype=tt.Float64).item() == 0
    assert optim.clip_by_global_norm({"n": 1}, 1.0) == {"n": 1}


def test_ema_blends_floats_and_takes_the_latest_of_the_rest():
    average = optim.ema((tt.asarray(1.0), tt.asarray(1)), (tt.asarray(5.0), tt.asarray(2)), 0.75)
    assert [each.item() for each in average] == [2.0, 2]
    with pytest.raises(ValueError, match="decay is 2"):
        optim.ema(average, average, 2)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (optim.LinearDecay(1.0, 6, warmup=2, end=0.2), [0, 0.5, 1, 0.8, 0.6, 0.4, 0.2, 0.2]),
        (optim.CosineDecay(2.0, 3), [2, 1.5, 0.5, 0, 0]),
        (optim.CosineDecay(1.0, 2, warmup=2, end=1.0), [0, 0.5, 1, 1]),
        (optim.ExponentialDecay(1.0, 0.25, every=2), [1, 0.5, 0.25, 0.125]),
        (optim.ExponentialDecay(1.0, 0.25, every=2, staircase=True), [1, 1, 0.25, 0.25]),
    ],
    ids=repr,
)
def test_schedules(schedule, rates):
    steps = range(len(rates))
    assert [schedule(step).item() for step in steps] == pytest.approx(rates)
    assert [tt.jit(schedule)(tt.asarray(step)).item() for step in steps] == pytest.approx(rates)


def test_bad_schedules():
    with pytest.raises(ValueError, match="warmup is 5"):
        optim.CosineDecay(1.0, 4, warmup=5)
    with pytest.raises(ValueError, match="every is 0"):
        optim.ExponentialDecay(1.0, 0.5, every=0)


def test_ema_reaches_both_of_its_ends_exactly():
    large, small = tt.asarray([1e9, 1.0]), tt.asarray([1.0, 1e9])
    assert tt.tree.equal(optim.ema(large, small, 0.0), small)
    assert tt.tree.equal(optim.ema(large, small, 1.0), large)


@pytest.mark.parametrize("kind", [optim.LinearDecay, optim.CosineDecay, optim.ExponentialDecay])
def test_a_schedule_is_made_of_numbers(kind):
    with pytest.raises(TypeError, match="is a tensor, but must be a number"):
        kind(tt.asarray(1.0), 10)
