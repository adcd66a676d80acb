"""The optimisers follow their papers, written out here in NumPy."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import Tensor, optim
from typedtensor.core.program import program_for


@dataclass(frozen=True)
class Model:
    weight: Tensor
    bias: Tensor
    counts: Tensor
    key: tt.random.Key
    name: str = "static"


def model_of(weight, bias):
    return Model(tt.asarray(weight), tt.asarray(bias), tt.arange(3), tt.random.key(1))


def reference_sgd(p, gradients, rates, momentum=0, nesterov=False, weight_decay=0):
    velocity = 0
    for g, rate in zip(gradients, rates, strict=True):
        g = g + weight_decay * p
        velocity = momentum * velocity + g
        p = p - rate * (g + momentum * velocity if nesterov else velocity)
    return p


def reference_adam(
    p, gradients, rates, beta1=0.9, beta2=0.999, eps=1e-8, weight_decay=0, decay_vectors=True
):
    m = v = 0
    for t, (g, rate) in enumerate(zip(gradients, rates, strict=True), start=1):
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
        decay = weight_decay * p if decay_vectors or p.ndim > 1 else 0
        p = p - rate * (m / (1 - beta1**t) / (np.sqrt(v / (1 - beta2**t)) + eps) + decay)
    return p


@pytest.mark.parametrize("transform", [lambda f: f, tt.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(
    ("update", "options"),
    [
        (optim.sgd, {}),
        (optim.sgd, {"momentum": 0.9}),
        (optim.sgd, {"momentum": 0.5, "nesterov": True, "weight_decay": 0.1}),
        (optim.adam, {}),
        (optim.adam, {"beta1": 0.0, "beta2": 0.5, "eps": 0.1}),
        (optim.adamw, {"weight_decay": 0.3}),
        (optim.adamw, {"weight_decay": 0.3, "decay_vectors": False}),
    ],
)
def test_against_the_formulas(transform, update, options):
    rng = np.random.default_rng(0)
    weights, biases = rng.normal(size=(6, 3, 5)), rng.normal(size=(6, 5))
    rates = [0.1, 0.05, 0.2, 0.0, 0.01]
    model = model_of(weights[0], biases[0])
    is_sgd = update is optim.sgd
    state = (optim.SGDState if is_sgd else optim.AdamState).init(model)
    for *gradient, rate in zip(weights[1:], biases[1:], rates, strict=True):
        model, state = transform(update)(model, model_of(*gradient), state, rate, **options)
    reference = reference_sgd if is_sgd else reference_adam
    for found, arrays in ((model.weight, weights), (model.bias, biases)):
        np.testing.assert_allclose(found, reference(arrays[0], arrays[1:], rates, **options), 1e-12)
    assert state.step.item() == 5
    assert tt.tree.equal((model.counts, model.key), (tt.arange(3), tt.random.key(1)))


def test_a_schedule_is_read_at_the_number_of_updates_so_far():
    x = tt.zeros(())
    state = optim.SGDState.init(x)
    for _ in range(3):
        x, state = optim.sgd(x, tt.ones(()), state, lambda step: 10 ** step.astype(tt.Float32))
    assert x.item() == -111


@pytest.mark.parametrize("make_rate", [float, np.float32, tt.asarray, lambda r: lambda step: r])
def test_a_changing_rate_compiles_one_program(make_rate):
    model = model_of(np.ones((2, 7), np.float32), np.ones(7, np.float16))
    grads, state = model, optim.AdamState.init(model)
    model, state = optim.adam(model, grads, state, make_rate(0.5))
    compiled = program_for.cache_info().misses
    for rate in (0.1, 0.2, 0.3):
        model, state = optim.adam(model, grads, state, make_rate(rate))
    assert program_for.cache_info().misses == compiled
    assert (model.weight.dtype, model.bias.dtype) == (tt.Float32, tt.Float16)
    np.testing.assert_allclose(model.weight, -0.1, atol=1e-5)


def test_under_jit_a_tensor_or_a_schedule_is_traced_once():
    traces = []

    @tt.jit
    def step(x, state, rate):
        traces.append(rate)
        return optim.adam(x, x, state, rate)

    x = tt.ones((3,))
    state = optim.AdamState.init(x)
    for rate in (0.1, 0.2, 0.3):
        x, state = step(x, state, tt.asarray(rate))
        x, state = step(x, state, optim.CosineDecay(0.1, 10))
    assert len(traces) == 2


def test_small_half_float_gradients_take_steps_of_the_usual_size():
    x, grad = tt.zeros((3,), dtype=tt.Float16), tt.full((3,), 1e-3, dtype=tt.Float16)
    state = optim.AdamState.init(x)
    for _ in range(10):
        x, state = optim.adam(x, grad, state, 0.01)
    np.testing.assert_allclose(x, -0.1, rtol=0.01)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"bias": tt.ones((1,))}, tt.ShapeError, r"grads\.bias has shape \(1,\), but params\.bias"),
        ({"bias": tt.arange(2)}, tt.DTypeError, r"grads\.bias is Int64, but params\.bias"),
        ({"bias": None}, tt.TreeError, r"grads\.bias is None"),
        ({"name": "other"}, tt.TreeError, "at name, grads has 'other'"),
    ],
)
def test_gradients_that_do_not_match_are_named(change, error, words):
    model = model_of([[1.0]], [1.0, 2.0])
    with pytest.raises(error, match=f"adam: {words}"):
        optim.adam(model, replace(model, **change), optim.AdamState.init(model))


def test_bad_settings():
    x = tt.ones((2,))
    state = optim.AdamState.init(x)
    with pytest.raises(ValueError, match="learning_rate is -1"):
        optim.adam(x, x, state, -1)
    with pytest.raises(tt.ShapeError, match="learning_rate has shape"):
        optim.adam(x, x, state, x)
    with pytest.raises(ValueError, match="beta2 is 1"):
        optim.adam(x, x, state, beta2=1)
    with pytest.raises(TypeError, match=r"SGDState\.init"):
        optim.sgd(x, x, state, 0.1)
    with pytest.raises(tt.DTypeError, match=r"params\['z'\] is Complex64"):
        optim.AdamState.init({"z": tt.asarray(1j)})


@pytest.mark.parametrize(
    "params", [np.ones(2), {"a": tt.ones((2,)), "b": np.ones(2)}, [tt.Variable(tt.ones((2,)))]]
)
def test_parameters_that_would_never_change_are_refused(params):
    for function in (optim.AdamState.init, optim.SGDState.init, optim.global_norm):
        with pytest.raises(TypeError, match=r"is an ndarray|is a Variable"):
            function(params)


@pytest.mark.parametrize("option", ["beta1", "beta2", "eps", "weight_decay"])
def test_options_are_numbers_that_are_not_negative(option):
    x = tt.ones((2,))
    for value, error in ((tt.asarray(0.5), TypeError), (-0.5, ValueError)):
        with pytest.raises(error, match=f"adamw: {option} is "):
            optim.adamw(x, x, optim.AdamState.init(x), **{option: value})


def test_a_step_of_adam_has_a_derivative_at_a_zero_gradient():
    x = tt.ones((2,))
    step = tt.grad(lambda grads: optim.adam(x, grads, optim.AdamState.init(x), eps=0.5)[0].sum())
    # The step is rate * g / (|g| + eps).
    np.testing.assert_allclose(step(tt.asarray([0.0, 0.5])), [-2e-3, -5e-4], rtol=1e-5)
