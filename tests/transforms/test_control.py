from dataclasses import dataclass, replace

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
from typedtensor import Float32, Spec


def python_scan(f, carry, xs, reverse=False):
    ys = {}
    for at in range(len(xs))[:: -1 if reverse else 1]:
        carry, ys[at] = f(carry, xs[at])
    return carry, stacked([ys[at] for at in sorted(ys)])


def recurrence(scan, reverse=False):
    """Has a counter, a constant in the carry, invariant work, and outputs that repeat inputs."""

    def run(w, h, xs):
        def step(carry, x):
            h, count, scale = carry
            new = (h @ w.exp() * scale + x @ w).tanh()
            return (new, count + 1, scale), (new, new, x, w.sum(), h[count % 2])

        return scan(step, (h, tt.asarray(0), w.mean()), xs, reverse=reverse)

    return run


W, H, XS = normal(0, 2, 2), normal(1, 2), normal(2, 4, 2)


class TestScan:
    @pytest.mark.parametrize("reverse", [False, True])
    def test_values_and_derivatives(self, reverse):
        run = recurrence(tt.scan, reverse)
        assert_close(run(W, H, XS), recurrence(python_scan, reverse)(W, H, XS))
        assert_derivatives(run, W, H, XS)

    @pytest.mark.parametrize("in_axes", [(0, None, None), (None, 0, None), (None, None, 1)])
    def test_batching(self, in_axes):
        args = [
            x if axis is None else tt.stack((x, -x, 2 * x), axis=axis)
            for x, axis in zip((W, H, XS), in_axes, strict=True)
        ]
        run = recurrence(tt.scan)
        assert_maps_like_a_loop(run, args, in_axes)
        assert_maps_like_a_loop(tt.grad(lambda *a: run(*a)[0][0].sum()), args, in_axes)

    def test_a_derivative_that_reaches_the_carry_in_steps(self):
        def rotate(x):
            start = (x, tt.zeros_like(x), tt.ones_like(x))
            return tt.fold(lambda c, _: (c[2] + 1, c[0].sin(), c[1] * 2), start, length=4)

        assert_derivatives(rotate, H)

    def test_nested_loops_and_branches(self):
        def f(w, xs):
            def inner(h, x):
                return tt.cond(x > 0, lambda: (h @ w).sin(), lambda: h * x)

            return tt.fold(lambda h, row: tt.fold(inner, h, row), H, xs)

        assert_derivatives(f, W, XS)
        assert_maps_like_a_loop(tt.jacobian(f), (W, normal(3, 3, 4, 2)), (None, 0))

    def test_indexing_a_fixed_tensor(self):
        def f(xs):
            return tt.fold(lambda h, i: h * xs[i], H, tt.asarray([3, 0, 3]))

        assert_derivatives(f, XS)

    def test_no_steps(self):
        assert_close(tt.scan(lambda h, x: (h + x, h), H, XS[:0]), (H, XS[:0]))
        assert tt.grad(lambda h: tt.fold(tt.multiply, h, XS[:0]).sum())(H).tolist() == [1, 1]

    def test_numbers_in_a_record_stay_settings_unless_they_change(self):
        @dataclass(frozen=True)
        class State:
            x: tt.Tensor
            width: int
            step: int

        def step(state, _):
            return replace(state, x=state.x + tt.ones((state.width,)), step=state.step + 1)

        last = tt.fold(step, State(tt.zeros((2,)), 2, 0), length=3)
        assert (last.x.tolist(), last.width, last.step.item()) == ([3, 3], 2, 3)

    def test_the_gradient_is_one_graph_for_any_length_and_stacks_no_invariant(self):
        def loss(w, xs):
            return tt.fold(lambda h, x: (h @ w.exp() + x).tanh(), tt.zeros((7,)), xs).sum()

        def text(length):
            graph = tt.trace(tt.grad(loss), Spec((7, 7), Float32), Spec((length, 7), Float32))
            return str(graph).replace(str(length), "T")

        assert text(1000) == text(1_000_000)
        assert "[T, 7, 7]" not in text(1000)

    def test_a_carry_that_the_loss_ignores_spoils_no_gradient(self):
        def f(x):
            return tt.fold(lambda c, _: (c[0] * 2, c[1] + c[0].sqrt()), (x, 0.0), length=2)[0]

        assert tt.grad(f)(0.0).item() == 4


def three_ways(index, x, w):
    branches = [lambda x: (x @ w, x.sum()), lambda x: (x.exp(), w.prod()), lambda x: (H, H[0])]
    return tt.switch(index, branches, x)


class TestBranches:
    @pytest.mark.parametrize("index", range(3))
    def test_derivatives(self, index):
        assert_derivatives(three_ways, tt.asarray(index), H, W)

    @pytest.mark.parametrize("in_axes", [(0, 0, None), (0, None, None), (None, 0, None)])
    def test_batching(self, in_axes):
        batches = tt.asarray([1, 0, 2, 0]), XS
        args = [x[0] if axis is None else x for x, axis in zip(batches, in_axes, strict=False)]
        assert_maps_like_a_loop(three_ways, (*args, W), in_axes)
        assert_derivatives(tt.vmap(three_ways, in_axes), *args, W, order=1)

    def test_numbers_become_tensors(self):
        assert [tt.cond(flag, lambda: 1.0, lambda: 2.0).item() for flag in (True, False)] == [1, 2]

    def test_only_the_taken_branch_runs(self):
        lookup = tt.jit(lambda i: tt.cond(i < 4, lambda: XS[i], lambda: H))
        assert_close(lookup(tt.asarray(9)), H)

    @pytest.mark.parametrize("indices", [[9, 1, -7, 3], [9, 9]])
    def test_untaken_branches_never_raise_under_vmap(self, indices):
        def lookup(i):
            def inside():
                tt.check.that(i < 4)
                return XS[i]

            is_inside = (i >= 0) & (i < 4)
            return (
                tt.cond(is_inside, inside, lambda: H),
                tt.cond(is_inside, lambda: XS[i], lambda: H),
                tt.cond(i != 9, lambda: 1 // (i - 9), lambda: i),
            )

        assert_maps_like_a_loop(lookup, [tt.asarray(indices)], (0,))
        assert_maps_like_a_loop(tt.vmap(lookup), [tt.asarray([indices, [9] * len(indices)])], (0,))

    def test_a_taken_branch_raises_under_vmap(self):
        with pytest.raises(IndexError, match="5"):
            tt.vmap(lambda i: tt.cond(i < 6, lambda: XS[i], lambda: H))(tt.asarray([9, 1, 5]))

    @pytest.mark.parametrize("mix", [tt.multiply, tt.matmul])
    def test_untaken_branches_spoil_no_gradient_under_vmap(self, mix):
        def one(w, x):
            return tt.cond(x[0] > 0, lambda: mix(x.log(), w).sum(), lambda: x.sum())

        xs = tt.asarray(np.array([[-1.0, 0.0], [2.0, 3.0]]))
        gradients = tt.grad(lambda w, xs: tt.vmap(one, (None, 0))(w, xs).sum(), (0, 1))(H, xs)
        assert_close(gradients, (xs[1].log(), tt.stack((tt.ones_like(H), H / xs[1]))))

    @pytest.mark.parametrize("index", [-1, 3])
    def test_an_index_is_not_clamped(self, index):
        with pytest.raises(IndexError, match=f"index {index} is out of range for 3 branches"):
            tt.jit(three_ways)(tt.asarray(index), H, W)


def newton_root(a):
    def improve(state):
        x, steps = state
        return (x + a / x) / 2, steps + 1

    return tt.while_loop(lambda s: (s[0] * s[0] - a).abs() > 1e-13, improve, (tt.ones_like(a), 0))


class TestWhile:
    def test_forward_mode(self):
        assert_derivatives(newton_root, tt.asarray(np.array(2.0)), reverse=False)

    def test_batching(self):
        values = tt.asarray(np.array([1.5, 2.0, 90.0]))
        assert_maps_like_a_loop(newton_root, [values], (0,))
        slopes = tt.vmap(tt.jacobian(lambda a: newton_root(a)[0], mode="forward"))(values)
        assert_close(slopes, 0.5 / values.sqrt())

    def test_batching_with_one_test_for_all(self):
        def f(x):
            return tt.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * x), (0, H))

        assert_maps_like_a_loop(f, [XS], (0,))

    def test_finished_examples_neither_raise_nor_have_effects(self):
        seen = []

        def walk(start, observe):
            def step(state):
                at, total = state
                if observe:
                    tt.callback(lambda at: seen.append(int(at)), None, at)
                return at + 1, total + XS[at]

            return tt.while_loop(lambda state: state[0] < 4, step, (start, H))

        starts = tt.asarray([3, 9, 1])
        assert_maps_like_a_loop(lambda start: walk(start, False), [starts], (0,))
        tt.vmap(lambda start: walk(start, True))(starts)
        assert sorted(seen) == [1, 2, 3, 3]

    def test_reverse_mode_is_refused_with_the_loops_line(self):
        with pytest.raises(tt.DerivativeError, match="while_loop has no reverse-mode") as caught:
            tt.grad(lambda a: newton_root(a)[0])(tt.asarray(np.array(2.0)))
        assert "test_control.py" in caught.value.__notes__[0]

    def test_reverse_mode_may_use_what_has_no_derivative(self):
        def f(a):
            root, steps = newton_root(a)
            return a * tt.stop_gradient(root) * (steps > 0).astype(a.dtype)

        assert tt.grad(f)(tt.asarray(np.array(4.0))).item() == pytest.approx(2)


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (
            lambda: tt.fold(lambda c, x: {"h": c["h"][:1]}, {"h": H}, XS),
            tt.ShapeError,
            r"fold: the new carry\['h'\] has shape \(1,\), but init\['h'\] has \(2,\)",
        ),
        (
            lambda: tt.fold(lambda c, x: x[0], 0.0, XS),
            tt.DTypeError,
            "Float64, but init is Float32",
        ),
        (lambda: tt.fold(lambda c, x: (c, c), H, XS), TypeError, "a tuple, but init is a tensor"),
        (lambda: tt.fold(lambda c, x: c[0], (H, H), XS), ValueError, "but init has a tuple"),
        (lambda: tt.scan(lambda c, x: c, H, XS), TypeError, r"must return \(carry, y\)"),
        (lambda: tt.fold(tt.add, H, (XS, H)), tt.ShapeError, r"xs\[1\] is 2, but .*xs\[0\] is 4"),
        (lambda: tt.fold(tt.add, H, XS, length=3), tt.ShapeError, "but length is 3"),
        (lambda: tt.fold(tt.add, H), ValueError, "give length"),
        (lambda: tt.fold(tt.add, H, [1.0, 2.0]), TypeError, "tt.asarray"),
        (lambda: tt.fold(tt.add, H, H[0]), tt.ShapeError, "xs has rank 0"),
        (lambda: tt.while_loop(lambda h: h > 0, tt.sin, H), tt.ShapeError, "rank 0"),
        (lambda: tt.cond(H[0], tt.sin, tt.cos, H), tt.DTypeError, "pred must be Bool"),
        (lambda: tt.cond(True, tt.sin, tt.sum, H), tt.ShapeError, "false_fn has shape"),
        (lambda: tt.cond(True, H, H), TypeError, "true_fn must be a function"),
        (lambda: tt.switch(0, []), ValueError, "no branches"),
    ],
)
def test_errors(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt()


def test_a_number_that_does_not_fit_the_carry_is_named():
    with pytest.raises(tt.DTypeError, match=r"fold: the new carry is 0\.5, but init is Int64"):
        tt.fold(lambda carry, _: 0.5, 0, length=2)
