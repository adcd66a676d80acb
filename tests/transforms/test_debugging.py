import inspect

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import Float32, Spec, check, nn

X = tt.asarray([[1.0, 2.0], [-1.0, 0.0]])


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"test_debugging.py:{first + next(at for at, line in enumerate(lines) if text in line)}"


TRANSFORMS = {
    "eager": lambda f: f,
    "jit": tt.jit,
    "grad": tt.grad,
    "checkpoint": lambda f: tt.jit(tt.grad(tt.checkpoint(f))),
    "fold": lambda f: lambda x: tt.fold(lambda _, __: f(x), 0.0, length=1),
    "vmap": lambda f: lambda x: tt.vmap(f)(tt.stack((tt.ones_like(x), x))),
}
under_each_transform = pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)


@under_each_transform
def test_that(transform):
    def f(x):
        check.that(x > 0, "x must be positive")
        return x.sum()

    transform(f)(X.exp())
    with pytest.raises(check.CheckError, match=r"positive: false at index \(1, 0\)") as caught:
        transform(f)(X)
    assert line_of(f, "check.that") in str(caught.value)


@under_each_transform
def test_finite(transform):
    def f(x):
        return check.finite({"y": 1 / x, "count": tt.arange(2)})["y"].sum()

    transform(f)(X + 5)
    with pytest.raises(check.NotFiniteError, match=r"x\['y'\] is inf at index \(1, 1\)"):
        transform(f)(X)


@under_each_transform
def test_numerics_names_the_first_op_and_its_line(transform):
    def f(x):
        y = x + 1
        z = (y - 1).sqrt()
        return (z.log() * x).sum()

    transformed = transform(f)
    transformed(X)
    with check.numerics():
        transformed(X + 5)
        with pytest.raises(FloatingPointError, match=r"sqrt made nan at index") as caught:
            transformed(X)
    assert line_of(f, "sqrt") in str(caught.value)
    transformed(X)


def test_numerics_finds_what_only_the_backward_pass_makes():
    def f(x):
        y = x.sqrt()
        return y.sum()

    with check.numerics(), pytest.raises(FloatingPointError, match=line_of(f, "sqrt")):
        tt.grad(f)(X * X)


@under_each_transform
def test_numerics_accepts_infinities_that_are_meant(transform):
    def f(x):
        masked = tt.where(x > -0.5, x, -np.inf)
        large = 1e4 * x
        stable = nn.sigmoid(large) + nn.softplus(large) + nn.elu(large) + large.tanh()
        return (nn.softmax(masked) + stable).sum() + masked.logsumexp()

    with check.numerics():
        assert np.isfinite(transform(f)(X).numpy()).all()


def test_print_runs_each_time_in_order(capsys):
    @tt.jit
    def f(x):
        check.print("first", x.sum())
        tt.fold(lambda _, row: check.print("row", {"r": row[0]}, sep=": "), None, x)
        check.print("last")

    f(X)
    printed = capsys.readouterr().out
    rows = [f"row: {{'r': {row[0]!r}}}" for row in X]
    assert printed.splitlines() == [f"first {X.sum()!r}", *rows, "last"]
    f(X)
    assert capsys.readouterr().out == printed


class TestCallback:
    def test_trees_in_and_out(self):
        def f(x):
            def host(named, power):
                return {"sorted": np.sort(named["x"]) ** power, "size": named["x"].size}

            return tt.callback(host, {"sorted": x, "size": Spec((), tt.Int64)}, {"x": x}, 2)

        for result in (f(X), tt.jit(f)(X)):
            assert (result["sorted"].tolist(), result["size"].item()) == ([[1, 4], [1, 0]], 4)
        assert tt.vmap(f)(X)["size"].tolist() == [2, 2]

    def test_only_a_pure_one_is_dropped(self):
        calls = []

        @tt.jit
        def f(x):
            tt.callback(lambda _: calls.append("pure") or 0.0, Spec((), Float32), x, pure=True)
            tt.callback(lambda _: calls.append("effect"), None, x)

        f(X), f(X)
        assert calls == ["effect"] * 2

    def test_a_gradient_runs_it_once_in_each_step(self):
        seen = []

        def step(h, x):
            tt.callback(lambda h: seen.append(float(h)), None, h)
            return h * x

        assert tt.grad(lambda h: tt.fold(step, h, tt.asarray([2.0, 3.0])))(1.0).item() == 6
        assert seen == [1, 2]

    @pytest.mark.parametrize(
        ("returned", "error"),
        [(np.zeros(3, np.float32), tt.ShapeError), (np.zeros(2), tt.DTypeError), (None, TypeError)],
    )
    def test_the_result_is_checked(self, returned, error):
        with pytest.raises(error, match="its Spec"):
            tt.jit(lambda: tt.callback(lambda: returned, Spec((2,), Float32)))()

    def test_its_exception_comes_through(self):
        with pytest.raises(ZeroDivisionError):
            tt.jit(lambda: tt.callback(lambda: 1 / 0, None))()


class TestTrace:
    def test_a_graph_prints_as_a_typed_program(self):
        def predict(layer, x):
            with tt.name_scope("model"), tt.name_scope("dense"):
                y = x @ layer["w"]
            return y * (tt.asarray([1.0, 2.0]).sum() + 1)

        assert str(tt.trace(predict, {"w": Spec((3, 2), Float32)}, Spec((8, 3), Float32))) == (
            "def predict(layer['w']: Float32[3, 2], x: Float32[8, 3]) -> Float32[8, 2]:\n"
            "    v0: Float32[8, 2] = einsum(x, layer['w'], \"ab,bc->ac\")  # model/dense\n"
            "    v1: Float32[8, 2] = multiply(v0, 4.0)\n"
            "    return v1"
        )

    def test_a_graph_is_a_function_like_any_other(self):
        def f(x, scale=2.0):
            return {"y": (x * X[0].exp() * scale).sum(), "constant": tt.arange(3) + 1}

        graph = tt.trace(f, Spec((2,), Float32))
        assert "exp" not in str(graph)
        assert tt.tree.equal(graph(x=X[1]), f(X[1]))
        assert tt.tree.equal(tt.jit(tt.vmap(graph))(X), tt.vmap(f)(X))
        np.testing.assert_allclose(tt.grad(lambda x: graph(x)["y"])(X[1]), 2 * X[0].exp())

    def test_variables_and_effects_are_not_folded(self, capsys):
        count = tt.Variable(tt.asarray(1))
        graph = tt.trace(lambda: check.print("ran") or count.value + 1)
        count.assign(tt.asarray(5))
        assert capsys.readouterr().out == ""
        assert (graph().item(), capsys.readouterr().out) == (6, "ran\n")

    def test_calls_and_specs_are_checked(self):
        graph = tt.trace(lambda x, power: x**power, Spec((2,), Float32), 2)
        with pytest.raises(
            tt.ShapeError, match=r"x has shape \(2, 2\), but the graph's has \(2,\)"
        ):
            graph(X, 2)
        with pytest.raises(ValueError, match="the call has 3, but the graph has 2"):
            graph(X[0], 3)
        with pytest.raises(tt.DTypeError, match="needs one such as"):
            tt.trace(tt.sin, Spec((2,), tt.Floating))
        with pytest.raises(tt.ShapeError, match="no tuple of sizes"):
            tt.trace(tt.sin, Spec((-1,), Float32))


def test_scopes_appear_in_errors_and_profiles():
    @tt.jit
    @tt.name_scope("lookup")
    def f(x, i):
        return x[i].exp()

    with tt.profile() as timings:
        f(X, tt.asarray(0))
    assert "lookup test_debugging.py" in str(timings)
    with pytest.raises(IndexError) as caught:
        f(X, tt.asarray(2))
    assert caught.value.__notes__[0].endswith(", in lookup.")
    with pytest.raises(tt.ShapeError) as caught, tt.name_scope("outer"), tt.name_scope("inner"):
        X + tt.ones((3,))
    assert caught.value.__notes__ == ["In the scope outer/inner."]


def test_a_python_branch_under_grad_repeats_no_effect(capsys):
    seen = []

    def step(total, x):
        check.print("step")
        tt.callback(seen.append, None, x)
        return total + x

    def f(xs):
        total = tt.fold(step, 0.0, xs)
        return total if total > 0 else -total

    assert tt.grad(f)(tt.asarray([1.0, -3.0])).tolist() == [-1, -1]
    assert (seen, capsys.readouterr().out) == ([1, -3], "step\nstep\n")


@pytest.mark.parametrize("transform", [tt.grad, tt.jit])
def test_only_a_pure_callback_runs_for_python_to_see_its_result(transform):
    calls = []

    def draw():
        calls.append(None)
        return 1.0

    def f(x, pure, branches):
        noise = tt.callback(draw, Spec((), Float32), pure=pure)
        repr(noise)
        return -x if branches and noise < 0 else x * noise

    one = tt.asarray(1.0)
    with pytest.raises(tt.TraceError, match="a callback without pure=True"):
        transform(f)(one, False, True)
    assert transform(f)(one, False, False).item() == len(calls) == 1
    assert transform(f)(one, True, True).item() == 1
