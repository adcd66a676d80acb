import numpy as np
import pytest

import typedtensor as tt
from tests.transforms.oracles import (
    assert_close,
    assert_derivatives,
    assert_maps_like_a_loop,
    normal,
)
from typedtensor import Float32, Spec
from typedtensor.compiler.pipeline import plan_graph
from typedtensor.core.tracing import trace
from typedtensor.ir.movement import View

X, Y, XS = normal(0, 3), normal(1, 3), normal(2, 4, 3)


@tt.custom_vjp
def scaled_sine(x, y):
    return x.sin() * y


scaled_sine.defvjp(
    lambda x, y: (scaled_sine(x, y), (x, y)),
    lambda saved, ct: (ct * saved[0].cos() * saved[1], scaled_sine(saved[0], ct)),
)


@tt.custom_jvp
def exponential(x):
    return tt.stop_gradient(x).exp()


@exponential.defjvp
def _(primals, tangents):
    y = exponential(*primals)
    return y, y * tangents[0]


@pytest.mark.parametrize("f", [scaled_sine, lambda x, y: exponential(x) * y], ids=["vjp", "jvp"])
class TestRulesThatCallTheirFunction:
    def test_to_third_order(self, f):
        assert_derivatives(f, X, Y, order=3)

    def test_batched(self, f):
        assert_derivatives(tt.vmap(f, (0, None)), XS, Y)
        assert_maps_like_a_loop(tt.grad(lambda x, y: f(x, y).sum(), (0, 1)), (X, XS), (None, 0))

    def test_in_a_loop(self, f):
        assert_derivatives(lambda x, xs: tt.fold(f, x, xs / 4), X, XS)


def reversing(strength):
    @tt.custom_vjp
    def reverse(x):
        return x

    reverse.defvjp(lambda x: (x, None), lambda _, ct: (-strength * ct,))
    return reverse


def test_the_rule_is_used_under_every_transform():
    flip = reversing(2.0)
    for f in (flip, tt.jit(flip), tt.vmap(flip), tt.checkpoint(flip)):
        assert tt.grad(lambda x, f=f: f(x).sum())(X).tolist() == [-2] * 3


def test_a_rule_may_close_over_a_traced_tensor():
    gradient = tt.jit(lambda strength: tt.grad(reversing(strength))(1.0))
    assert [gradient(tt.asarray(each)).item() for each in (2.0, 3.0)] == [-2, -3]


def test_a_rule_sees_what_it_closes_over_change():
    settings = {"scale": 2.0}
    f = tt.custom_jvp(lambda x: x)
    f.defjvp(lambda primals, tangents: (primals[0], settings["scale"] * tangents[0]))
    first = tt.grad(f)(1.0).item()
    settings["scale"] = 3.0
    assert (first, tt.grad(f)(1.0).item()) == (2, 3)


def test_settings_trees_keywords_and_missing_cotangents():
    def apply(function, pair, index, scale=2.0):
        return {"y": function(pair[0])[index] * scale}

    f = tt.custom_vjp(apply, nondiff_argnums=(0,))
    f.defvjp(
        lambda *args: (f(*args), args[1]),
        lambda function, pair, ct: ((function(pair[0]), pair[1] * ct["y"]), None, None),
    )
    gradient = tt.grad(lambda pair: f(tt.cos, pair, index=tt.asarray(1))["y"])((X, Y))
    assert_close(gradient, (X.cos(), Y))


def test_a_rule_gives_a_while_loop_reverse_mode():
    @tt.custom_vjp
    def root(a):
        return tt.while_loop(lambda x: (x * x - a).abs() > 1e-5, lambda x: (x + a / x) / 2, a)

    root.defvjp(lambda a: (root(a),) * 2, lambda y, ct: (ct / (2 * y),))
    assert tt.grad(tt.grad(root))(4.0).item() == pytest.approx(-1 / 32, rel=1e-4)


def with_rules(forward, backward):
    f = tt.custom_vjp(lambda x: x.sum())
    f.defvjp(forward, backward)
    return f


def squared_tangent():
    f = tt.custom_jvp(lambda x: x.sum())
    f.defjvp(lambda xs, ts: (xs[0].sum(), (ts[0] * ts[0]).sum()))
    return f


@pytest.mark.parametrize(
    ("f", "error", "words"),
    [
        (tt.custom_vjp(tt.sum), tt.DerivativeError, "Call .defvjp"),
        (with_rules(tt.sum, tt.sum), TypeError, r"must return \(result, residuals\)"),
        (with_rules(lambda x: (x, x), lambda x, ct: (x,)), tt.ShapeError, "result of fwd"),
        (with_rules(lambda x: (x.sum(), x), lambda x, ct: x), TypeError, "tuple of length 1"),
        (with_rules(lambda x: (x.sum(), x), lambda x, ct: (ct,)), tt.ShapeError, "cotangent 0"),
        (lambda y: tt.custom_vjp(lambda x: x @ y)(X), tt.DerivativeError, "closes over"),
        (squared_tangent(), tt.DerivativeError, "linear in the tangents"),
    ],
)
def test_a_bad_rule_fails_only_when_it_is_needed(f, error, words):
    assert tt.jit(f)(X).shape == ()
    with pytest.raises(error, match=words):
        tt.grad(f)(X)


def test_prevent_gradient():
    def f(x):
        return tt.prevent_gradient(x, "frozen").sum()

    assert_close(tt.jit(f)(X), X.sum())
    for derivative in (tt.grad(f), tt.jacobian(tt.vmap(f), mode="forward")):
        with pytest.raises(tt.DerivativeError, match="prevent_gradient: frozen") as caught:
            derivative(XS)
        assert "test_custom.py" in caught.value.__notes__[0]
    gradient, _ = tt.grad(lambda x: (x.sum() * tt.stop_gradient(f(x)), f(x)), has_aux=True)(X)
    assert_close(gradient, tt.ones_like(X) * X.sum())


class TestCheckpoint:
    @staticmethod
    def network(wrap):
        def loss(weights, x):
            for w in weights:
                x = wrap(lambda x, w=w: (((x @ w).tanh() @ w).tanh() @ w).tanh() @ w)(x)
            return (x * x).sum()

        return loss

    def test_derivatives_are_the_same(self):
        weights = [normal(seed, 3, 3) / 2 for seed in range(2)]
        plain, saving = self.network(lambda f: f), self.network(tt.checkpoint)
        assert_close(tt.grad(saving)(weights, XS), tt.grad(plain)(weights, XS))
        assert_derivatives(tt.checkpoint(saving), weights, XS)
        assert_maps_like_a_loop(tt.grad(saving), (weights, XS), (None, 0))

    def test_with_loops_inside_and_outside(self):
        def block(h, rows):
            return tt.fold(lambda h, x: (h * x).sin() + 1, h, rows)

        assert_derivatives(
            lambda h, xs: tt.fold(tt.checkpoint(block), h, xs), X, normal(3, 2, 2, 3)
        )

    @staticmethod
    def working_bytes(f, *specs):
        graph = trace(lambda *inputs: tt.tree.leaves(f(*inputs)), specs).graph
        return plan_graph(graph, [View.dense(spec.shape) for spec in specs]).arena_bytes

    def test_it_lowers_peak_memory(self):
        def peak(wrap):
            specs = Spec((4096, 32), Float32), *[Spec((32, 32), Float32)] * 12
            return self.working_bytes(lambda x, *ws: tt.grad(self.network(wrap))(ws, x), *specs)

        assert peak(tt.checkpoint) < 0.45 * peak(lambda f: f)

    def test_effects_happen_once(self):
        calls = []

        def noisy(x):
            noise = tt.callback(lambda: calls.append(1) or 3.0, Spec((), Float32))
            tt.callback(lambda: calls.append(2), None)
            return (x * noise).sin()

        assert tt.grad(tt.checkpoint(noisy))(0.0).item() == 3
        assert calls == [1, 2]


def leaky_sum_derivative(primals, tangents):
    (x, decay), (tangent, _) = primals, tangents
    return leaky_sum(x, decay), tt.scan(lambda s, t: (decay * s + t,) * 2, 0 * x[0], tangent)[1]


@tt.primitive(lambda x, decay: x, leaky_sum_derivative)
def leaky_sum(x, decay, out):
    level = 0.0
    for step in range(len(x)):
        level = decay * level + x[step]
        out[step] = level


class TestPrimitive:
    def test_it_runs_under_every_transform(self):
        def f(x):
            return leaky_sum(x.sin(), 0.5)

        assert leaky_sum(tt.asarray(np.ones(3)), 0.5).tolist() == [1, 1.5, 1.75]
        assert_derivatives(f, X)
        assert_maps_like_a_loop(f, [XS], (0,))

    def test_several_results_and_no_derivative(self):
        @tt.primitive(lambda x: {"twice": x, "count": Spec((1,), tt.Int64)})
        def both(x, twice, count):
            count[0] = x.size
            for at in range(x.size):
                twice[at] = 2 * x[at]

        assert_close(tt.jit(both)(X), {"twice": 2 * X, "count": tt.asarray([3])})
        with pytest.raises(tt.DerivativeError, match="no derivative"):
            tt.grad(lambda x: both(x)["twice"].sum())(X)

    def test_a_kernel_cannot_write_out_of_bounds(self):
        @tt.primitive(lambda x: x)
        def overrun(x, out):
            out[x.size] = 1

        with pytest.raises(IndexError):
            overrun(X)


def test_nondiff_argnums_count_from_either_end_and_must_exist():
    scaled = tt.custom_vjp(lambda x, factor: x * factor, nondiff_argnums=(-1,))
    scaled.defvjp(lambda x, factor: (x * factor, None), lambda factor, _, ct: (-factor * ct,))
    assert tt.grad(scaled)(1.0, 3).item() == -3
    with pytest.raises(TypeError, match="nondiff_argnums asks for argument 1"):
        tt.grad(tt.custom_jvp(tt.sin, nondiff_argnums=(1,)))(1.0)
