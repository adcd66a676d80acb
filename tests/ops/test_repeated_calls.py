"""A call that is repeated takes a shortcut, which must notice all that the long way does."""

import math
import random

import numpy as np
import pytest

import typedtensor as tt
from typedtensor.core.program import program_for
from typedtensor.core.shortcut import MOST_IN_TURN
from typedtensor.ops.basic_views import basic_view


def warmed(function, *args, **kwargs):
    """The result of a call that a shortcut has served."""
    return [function(*args, **kwargs) for _ in range(3)][-1]


def test_shapes_and_strides_may_alternate():
    x = tt.ones((2, 3))
    arrays = [
        np.arange(3.0 * n, dtype=np.float32).reshape(3, n) for n in range(1, MOST_IN_TURN + 3)
    ]
    pairs = [(tt.asarray(a), a) for a in arrays] + [(tt.asarray(arrays[2]).T, arrays[2].T)]
    for w, a in pairs * 4:
        assert (x @ w).tolist() == (np.ones((2, 3)) @ a).tolist()


def test_tensors_may_come_in_any_kind_of_sequence():
    class Pieces(tuple):
        pass

    class Listed(list):
        pass

    for step, kind in enumerate([Pieces, tuple, Listed, list] * 4):
        pieces = kind((tt.arange(2) + step, tt.arange(1)))
        assert tt.concat(pieces).tolist() == [step, step + 1, 0]


def test_plain_arguments_are_told_apart():
    a = np.arange(9).reshape(3, 3)
    x = tt.asarray(a)
    calls = [{"axis": 0}, {"axis": 1}, {"axis": (0, 1)}, {"axis": 1, "keepdims": True}, {}]
    for options in calls * 3:
        assert x.sum(**options).tolist() == a.sum(**options).tolist()
    warmed(x.sum, 1)
    for wrong in (True, 1.0):
        with pytest.raises(TypeError, match="sum: axis"):
            x.sum(wrong)
    assert [warmed(tt.full, (), each).dtype for each in (1, 1.0)] == [tt.Int64, tt.Float32]
    assert [math.copysign(1, warmed(tt.full, (), zero).item()) for zero in (0.0, -0.0)] == [1, -1]


def test_a_list_may_change_between_calls():
    shape, parts = [2, 3], [tt.ones(1), tt.ones(1)]
    warmed(tt.zeros, shape), warmed(tt.concat, parts)
    shape[0] = 4
    parts.append(tt.zeros(1))
    assert (tt.zeros(shape).shape, tt.concat(parts).tolist()) == ((4, 3), [1, 1, 0])


def test_each_new_scalar_is_checked():
    narrow, wide = tt.ones(2, dtype=tt.Int32), tt.ones(2)
    assert warmed(tt.add, narrow, 1).tolist() == warmed(tt.add, wide, 1.0).tolist() == [2, 2]
    assert ((narrow + -(2**31))[0].item(), (wide + math.inf)[0].item()) == (1 - 2**31, math.inf)
    for x, scalar in ((narrow, 2**31), (narrow, 1.0), (wide, 1e39), (wide, 10**40)):
        with pytest.raises(tt.DTypeError, match=r"add: y is .* does not fit"):
            x + scalar


def test_a_constant_exponent_keeps_its_own_program():
    x = tt.asarray([1.1, 2.3])
    warmed(tt.pow, x, 2.5)
    with tt.profile() as timings:
        x**2.0
    assert "power" not in timings.events[0].kernel
    assert (x**2.0).tolist() == (x * x).tolist()


def test_traces_profiles_and_numeric_checks_see_repeated_calls():
    x = tt.asarray([-1.0])
    warmed(tt.log, x)
    assert "log" in repr(tt.trace(lambda y: y.log(), x))
    with tt.profile() as timings:
        x.log()
    assert len(timings.events) == 1
    with pytest.raises(ArithmeticError, match="log made nan"), tt.check.numerics():
        x.log()


def test_an_escaped_tensor_is_refused():
    x, escaped = tt.ones(2), []
    warmed(tt.add, x, x)
    tt.jit(escaped.append)(x)
    with pytest.raises(tt.TraceError, match="outside its trace"):
        x + escaped[0]


def test_guards_still_raise():
    x = tt.arange(3)
    assert warmed(tt.take, x, tt.asarray([2])).tolist() == [2]
    with pytest.raises(IndexError, match="3"):
        tt.take(x, tt.asarray([3]))


def test_results_are_their_own():
    kept = [tt.asarray([value, 0]).top_k(1) for value in range(5)]
    assert [each.values.item() for each in kept] == [0, 1, 2, 3, 4]
    views = [tt.full((2, 2), value).T for value in range(5)]
    assert [each[0, 1].item() for each in views] == [0, 1, 2, 3, 4]


def random_index(rng):
    def number():
        return rng.choice([int, int, np.int64])(rng.randint(-5, 5))

    def entry():
        bounds = [rng.choice([None, number(), rng.randint(0, 4)]) for _ in range(2)]
        window = slice(*bounds, rng.choice([None, None, None, 1, 2, -1, -2, 0]))
        return rng.choice([number(), window, window, slice(None), None, ...])

    return tuple([entry() for _ in range(rng.randint(0, 4))])


def test_basic_views_agree_with_numpy_and_with_the_shape_rule():
    rng = random.Random(0)
    a = np.arange(60).reshape(5, 4, 3).T
    x = tt.arange(60).reshape((5, 4, 3)).T
    served = 0
    for index in [random_index(rng) for _ in range(1500)]:
        if (view := basic_view(x, index)) is not None:
            served += 1
            assert view.tolist() == a[index].tolist()
            assert tt.Tensor.__getitem__.__wrapped__(x, index).shape == view.shape
    assert served > 500


@pytest.mark.parametrize(
    "index",
    [
        lambda i: slice(i, i + 2),
        lambda i: (i, slice(i, i + 2)),
        lambda i: (..., slice(i, i + 2), 0),
        lambda i: (None, slice(None), slice(i, i + 2)),
    ],
)
def test_updating_a_moving_window_needs_one_program(index):
    a = np.arange(125).reshape(5, 5, 5)
    x, planned = tt.asarray(a), set()
    for i in range(4):
        expected = a.copy()
        expected[index(i)] += a[index(0)]
        assert x.at[index(i)].add(tt.asarray(a[index(0)])).tolist() == expected.tolist()
        planned.add(program_for.cache_info().misses)
    assert len(planned) == 1


def test_a_window_apart_from_an_int_keeps_its_axis():
    a = np.arange(27).reshape(3, 3, 3)
    x = tt.asarray(a)
    assert x.at[1, :, 0:2].set(x[1, :, 0:2]).tolist() == a.tolist()
    with pytest.raises(IndexError, match="min"):
        x.at[2:4].set(0)


def test_a_recorded_op_notes_each_line_that_calls_it():
    def lookups(x, first, second):
        picked = x.take(first)
        return picked + x.take(second)

    x, good, bad = tt.arange(3), tt.asarray([0]), tt.asarray([3])
    for below, indices in ((1, (bad, good)), (2, (good, bad))):
        with pytest.raises(IndexError) as caught:
            tt.jit(lookups)(x, *indices)
        assert f"line {lookups.__code__.co_firstlineno + below}." in caught.value.__notes__[0]


def test_recorded_ops_tell_scalars_and_constants_apart():
    x = tt.ones(1)
    scaled = tt.jit(lambda x: [1 / (x * factor) for factor in (2.0, 4.0, 0.0, -0.0)])
    assert [each.item() for each in scaled(x)] == [0.5, 0.25, math.inf, -math.inf]
    assert "power" in repr(tt.trace(lambda x, y: x**y, x, x))
    assert "power" not in repr(tt.trace(lambda x: x ** tt.full((1,), 2.0), x))


def test_the_first_trace_equals_the_later_ones():
    slope, x, w = tt.grad(lambda x, w: (w @ x).var(ddof=0.25)), tt.ones(7), tt.ones((11, 7))
    slope(x, w)
    planned = program_for.cache_info().misses
    warmed(slope, x, w)
    assert program_for.cache_info().misses == planned
