"""`jit` keeps a pure function's meaning. Calls come twice, as the second skips the cache."""

import functools
import gc
import sys
import types
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import Float32, Tensor
from typedtensor.dims import D

X = tt.asarray([1.0, 2.0])
SCALE = 2.0
UNREAD = 0


def counted(function):
    traces = []

    @tt.jit
    @functools.wraps(function)
    def counting(*args, **kwargs):
        traces.append(None)
        return function(*args, **kwargs)

    return counting, traces


def twice(function, *args, **kwargs):
    first, second = function(*args, **kwargs), function(*args, **kwargs)
    assert tt.tree.equal(first, second)
    return second


def test_it_traces_once_for_each_shape_and_dtype_whatever_the_strides():
    f, traces = counted(lambda x: x + x)
    square = tt.asarray(np.arange(4.0).reshape(2, 2))
    for x in [square, square.T, square[::-1], X, square, X.astype(tt.Int32), X]:
        np.testing.assert_array_equal(twice(f, x).numpy(), x.numpy() * 2)
    assert len(traces) == 3


def test_plain_arguments_are_keyed_by_type_and_value():
    f, traces = counted(lambda value: repr(value))
    for _ in range(2):
        values = [1, 1.0, True, 0.0, -0.0, float("nan"), (1,), (True,), {1: 2}, {True: 2}]
        assert [f(value) for value in values] == [repr(value) for value in values]
    assert len(traces) == len(values)


def test_keywords_defaults_and_the_order_of_keys():
    @tt.jit
    def f(x, *rest, power=1, **named):
        return tt.concat([x**power, *rest, *named.values()])

    assert twice(f, X).tolist() == [1, 2]
    assert twice(f, x=X, power=2).tolist() == [1, 4]
    assert twice(f, X, a=-X, b=X).tolist() == [1, 2, -1, -2, 1, 2]
    assert twice(f, X, b=X, a=-X).tolist() == [1, 2, 1, 2, -1, -2]
    assert twice(f, X, -X).tolist() == [1, 2, -1, -2]


def test_an_unhashable_argument_is_refused_by_name():
    f = tt.jit(lambda x, options: x)
    with pytest.raises(TypeError, match=r"options\['skip'\] is a set, which is unhashable"):
        f(X, {"skip": {1}})
    with pytest.raises(TypeError, match=r"x is an ndarray.*tt\.asarray"):
        f(np.ones(2), None)


def scaled(x):
    return x * SCALE


@dataclass(frozen=True)
class Layer(Generic[D]):
    bias: Tensor[tuple[D], Float32]

    def __call__(self, x: Tensor[tuple[D], Float32]):
        return x * self.scale + self.bias

    @property
    def scale(self):
        return SCALE

    def unused(self):
        return UNREAD

    @tt.jit
    def compiled(self, x: Tensor[tuple[D], Float32]):
        return self(x)


class Plain:
    def __init__(self):
        self.steps = [scaled]

    def run(self, x):
        return self.steps[0](x)


LAYER, PLAIN, TABLE = Layer(X * 0), Plain(), {"f": functools.partial(scaled)}
THIS_MODULE = sys.modules[__name__]
JITTED, CHECKED, SLOPE = tt.jit(scaled), tt.checked(scaled), tt.vmap(scaled)


@pytest.mark.parametrize(
    ("function", "extra"),
    [
        (scaled, ()),
        (lambda x: scaled(x), ()),
        (lambda x: [x * SCALE for _ in "a"].pop(), ()),
        (lambda x, f: f(x), (scaled,)),
        (lambda x, f=scaled: f(x), ()),
        (lambda x, layer: x.pipe(layer), (LAYER,)),
        (LAYER, ()),
        (lambda x: LAYER.compiled(x), ()),
        (lambda x: PLAIN.run(x), ()),
        (lambda x: TABLE["f"](x), ()),
        (lambda x: x * THIS_MODULE.SCALE, ()),
        (lambda x: JITTED(x), ()),
        (lambda x: CHECKED(x), ()),
        (lambda x: SLOPE(x), ()),
        (tt.compose(scaled, tt.positive), ()),
    ],
)
def test_rebinding_a_global_that_is_read_retraces(function, extra, monkeypatch):
    f, traces = counted(function)
    assert twice(f, X, *extra).tolist() == [2, 4]
    monkeypatch.setitem(globals(), "UNREAD", 1)
    f(X, *extra)
    assert len(traces) == 1
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert twice(f, X, *extra).tolist() == [3, 6]


def test_rebinding_a_closure_variable_retraces_every_signature():
    offset = tt.asarray(1.0)
    f = tt.jit(lambda x: x + offset)
    assert twice(f, X).tolist() == [2, 3] and twice(f, X[0]).item() == 2
    offset = tt.asarray(5.0)
    assert twice(f, X).tolist() == [6, 7] and twice(f, X[0]).item() == 6


def test_a_deleted_global_is_missed():
    names = {}
    exec("scale = 2\ndef f(x): return x * scale", names)
    f = tt.jit(names["f"])
    twice(f, X)
    del names["scale"]
    with pytest.raises(NameError):
        f(X)


def test_counting_traces_causes_none():
    traces = 0

    @tt.jit
    def f(x):
        nonlocal traces
        traces += 1
        return x

    for x in [X, X[0], X, X[0]]:
        f(x)
    assert traces == 2


def test_a_function_that_keeps_retracing_warns_once_at_the_call():
    f = tt.jit(lambda x, options: x * options["rate"])
    with pytest.warns(tt.RetraceWarning, match=r"options\['rate'\].*Rank0") as caught:
        for step in range(20):
            f(X, {"rate": 0.5**step})
    assert [warning.filename for warning in caught] == [__file__]

    g = tt.jit(lambda x: x * rate)
    with pytest.warns(tt.RetraceWarning, match="the variable rate"):
        for rate in range(10):
            assert g(X)[0].item() == rate


def test_annotations_are_checked_when_it_traces():
    message = r"x, axis 0 is 1, but D is 2 \(from self\)"
    for f in (LAYER.compiled, tt.jit(LAYER), tt.jit(functools.partial(Layer.__call__, LAYER))):
        twice(f, X)
        with pytest.raises(tt.ShapeError, match=message):
            f(X[:1])
    assert tt.jit(tt.vmap(LAYER.__call__))(tt.stack([X, X])).shape == (2, 2)


def test_it_nests_in_other_traces():
    square = tt.jit(lambda x: x * x)
    twice(square, tt.asarray(3.0))
    assert tt.grad(square)(3.0).item() == 6
    assert twice(tt.jit(lambda x: square(square(x))), X).tolist() == [1, 16]

    holder = types.SimpleNamespace()
    inner = tt.jit(lambda: holder.x * holder.x)

    def outer(x):
        holder.x = x
        return inner()

    assert [tt.grad(outer)(x).item() for x in (1.0, 2.0)] == [2, 4]


def test_results_stay_intact_while_later_calls_reuse_memory():
    f = tt.jit(lambda x: {"same": x, "view": (x + 1)[::-1], "both": [x * 2] * 2, "sum": x.sum()})
    inputs = [np.full(n, float(i)) for i in range(6) for n in (3, 5000)]
    kept = [f(tt.asarray(x))[name] for x in inputs for name in ("same", "view", "sum")]
    expected = [value for x in inputs for value in (x, x + 1, x.sum())]
    for result, value in zip(kept, expected, strict=True):
        np.testing.assert_array_equal(result.numpy(), value)


def test_a_kept_loss_does_not_keep_the_model():
    model, loss = twice(tt.jit(lambda x: ([x + 1, x + 2], x.sum())), X)
    assert model[0]._owner is model[1]._owner is not loss._owner


def test_it_keeps_no_tensor_that_is_no_longer_needed():
    def watched():
        memory = np.ones(2, np.float32)
        return tt.from_dlpack(memory, copy=False), weakref.ref(memory)

    (argument, argument_memory), (captured, old_memory) = watched(), watched()
    f = tt.jit(lambda x: x + captured)
    gc.disable()
    try:
        twice(f, argument)
        del argument
        assert argument_memory() is None
        captured, new_memory = watched()
        f(X)
        assert old_memory() is None
        f = captured = None
        assert new_memory() is None
    finally:
        gc.enable()


def test_the_cache_is_bounded():
    class Token: ...

    f, token = tt.jit(lambda token: None), Token()
    first = weakref.ref(token)
    with warnings.catch_warnings(action="ignore", category=tt.RetraceWarning):
        for _ in range(300):
            f(token)
            token = Token()
    gc.collect()
    assert first() is None


def test_calls_from_many_threads():
    f = tt.jit(lambda x, n: x * n + 1)

    def work(seed):
        x = tt.asarray(np.full(seed % 3 + 1, float(seed)))
        return all((f(x, n % 2).numpy() == seed * (n % 2) + 1).all() for n in range(300))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(12)))


def test_a_variable_is_read_at_its_current_value():
    start = tt.asarray(2.0)
    v = tt.Variable(start)
    f, traces = counted(lambda x: x * v.value + start)
    outer, by_argument = tt.jit(lambda x: f(x) + v.value), tt.jit(lambda v: v.value)
    for value in (start, tt.asarray(5.0), X[0]):
        v.assign(value)
        n = value.item()
        assert twice(f, X).tolist() == [n + 2, 2 * n + 2]
        assert twice(outer, X).tolist() == [2 * n + 2, 3 * n + 2]
        assert twice(by_argument, v).item() == n
        assert tt.grad(lambda x: f(x).sum())(X).tolist() == [n, n]
    assert len(traces) == 1


def test_a_variable_keeps_its_type_and_is_not_assigned_in_a_trace():
    v = tt.Variable(X)
    with pytest.raises(tt.ShapeError, match=r"value has \(1,\) .* is \(2,\) \(from self\)"):
        v.assign(X[:1])
    with pytest.raises(tt.DTypeError, match="Float64"):
        v.assign(X.astype(tt.Float64))
    for misuse in (lambda x: v.assign(X), tt.Variable, lambda x: v.value.tolist()):
        with pytest.raises(tt.TraceError):
            tt.jit(misuse)(X)
    assert v.value is X
