from dataclasses import dataclass

import numpy as np
import pytest

import typedtensor as tt
from tests.transforms.oracles import assert_close, assert_derivatives, normal
from typedtensor import Float32, Spec, nn


@dataclass(frozen=True)
class Model:
    weight: tt.Tensor
    steps: tt.Tensor
    scale: float = 2.0
    name: str = "model"


def test_a_gradient_has_the_structure_of_its_argument():
    model = Model(tt.asarray([1.0, 2.0]), tt.asarray(3))
    gradient = tt.grad(lambda m: (m.weight * m.weight).sum() * m.scale)(model)
    assert tt.tree.equal(gradient, Model(tt.asarray([4.0, 8.0]), tt.asarray(0)))


def test_argnums_keywords_and_aux():
    def f(x, y, *, shift):
        return x * y + shift, {"sum": x + y, "note": "kept"}

    (value, aux), (by_y, by_x) = tt.value_and_grad(f, (-1, 0), has_aux=True)(2.0, 3.0, shift=1.0)
    assert [each.item() for each in (value, aux["sum"], by_x, by_y)] == [7, 5, 3, 2]
    assert aux["note"] == "kept"


def test_numbers_are_differentiated_unless_they_stand_beside_tensors():
    gradient = tt.grad(lambda p: p["a"] * p["b"])({"a": 2.0, "b": 3.0})
    assert {name: x.item() for name, x in gradient.items()} == {"a": 3, "b": 2}


def test_an_outer_derivative_sees_through_aux_and_closures():
    def inner_aux(x):
        return tt.grad(lambda y: (y, x * x * y), has_aux=True)(x)[1]

    assert tt.grad(inner_aux)(2.0).item() == 12
    assert tt.grad(lambda x: x * tt.grad(lambda y: x + y)(x))(1.0).item() == 1


def test_any_order():
    f = tt.sin
    for _ in range(5):
        f = tt.grad(f)
    assert f(0.5).item() == pytest.approx(np.cos(0.5), rel=1e-6)


def test_python_can_branch_on_values_outside_jit():
    def f(x):
        while x < 10:
            x = x * 2
        return x if x < 15 else 0.0

    assert [tt.grad(f)(x).item() for x in (3.0, 5.0, 4.0)] == [4, 2, 0]


def test_an_op_whose_size_depends_on_data():
    gradient = tt.grad(lambda x: tt.boolean_mask(x, x > 0).square().sum())
    assert gradient(tt.asarray([1.0, -2.0, 3.0])).tolist() == [2, 0, 6]


def test_a_changed_closure_is_seen():
    def gradient(scale):
        return tt.grad(lambda x: x * scale)(1.0).item()

    assert [gradient(each) for each in (2.0, 3.0, tt.asarray(4.0), tt.asarray(5.0))] == [2, 3, 4, 5]


@pytest.mark.parametrize("dtype", [tt.Float16, tt.BFloat16])
def test_half_floats_keep_their_dtype(dtype):
    gradient = tt.grad(lambda x: (x @ x).max())(tt.ones((2, 2), dtype=dtype))
    assert gradient.dtype is dtype
    assert gradient.astype(Float32).tolist() == [[1, 1], [1, 1]]


def test_a_complex_gradient_is_the_conjugate_of_the_steepest_ascent():
    assert tt.grad(lambda z: tt.abs(z) ** 2)(3 + 4j).item() == pytest.approx(6 - 8j)


def test_empty_tensors():
    def f(x):
        return x.sum() + x.prod() + x.cumprod(axis=0).sum() + (x.T @ x).sum() + x[:0].sum()

    assert tt.grad(f)(tt.zeros((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_jacobians_of_trees(mode):
    a, x = normal(0, 2, 3), normal(1, 3)

    def f(a, x, count):
        return {"product": a @ x, "sum": x.sum()}, count + 1

    blocks, aux = tt.jacobian(f, (0, 1), has_aux=True, mode=mode)(a, x, tt.asarray(1))
    by_a = np.einsum("ij,k->ijk", np.eye(2), x)
    assert_close(blocks["product"], (tt.asarray(by_a), a))
    assert_close(blocks["sum"], (tt.zeros_like(a), tt.ones_like(x)))
    assert aux.item() == 2


def test_hessian():
    a, x = normal(0, 3, 3), normal(1, 3)
    assert_close(tt.hessian(lambda x: x @ a @ x)(x), a + a.T)
    hessian, aux = tt.hessian(lambda m: (m.weight.prod(), "aux"), has_aux=True)(
        Model(tt.asarray([0.0, 2.0]), tt.asarray(3))
    )
    assert (hessian.weight.weight.tolist(), aux) == ([[0, 1], [1, 0]], "aux")


def test_a_pullback_can_be_used_again_and_transformed():
    x = normal(0, 3)
    _, pullback = tt.vjp(tt.sin, x)
    (rows,) = tt.jit(tt.vmap(pullback))(tt.eye(3, dtype=tt.Float64))
    assert_close(rows, tt.asarray(np.diag(np.cos(x.numpy()))))
    assert_close(pullback(tt.ones_like(x)), x.cos())


def test_slices_that_touch_overlap_or_leave_gaps():
    def f(x):
        parts = x[:2], x[2:3], x[4:], x[1:5], x[:, 1:], x[::2], x[3], x[tt.asarray([1, 1])]
        return sum(part.sin().sum() for part in parts)

    assert_derivatives(f, normal(0, 6, 3))


class TestWhere:
    """The unused branch leaks no NaN."""

    @staticmethod
    def root(x):
        return tt.where(x > 0, x * x.sqrt(), x * x)

    def test_at_any_order(self):
        f, slopes = self.root, []
        for _ in range(3):
            f = tt.grad(f)
            slopes.append([f(x).item() for x in (-1.0, 0.0, 4.0)])
        assert slopes == [[-2, 0, 3], [2, 2, 0.375], [0, 0, -0.046875]]
        assert tt.hessian(self.root)(-1.0).item() == 2

    def test_the_mask_is_not_the_cotangents_value(self):
        assert tt.grad(tt.grad(lambda x: tt.where(x > -1, x.sin(), 0.0) ** 2))(0.0).item() == 2

    def test_a_value_that_two_selects_use(self):
        def f(x):
            y = x.log()
            return (tt.where(x > 1, y, 0.0) + tt.where(x > 2, 3 * y, 0.0)).sum()

        assert tt.grad(f)(tt.asarray([0.0, 2.0, 4.0])).tolist() == [0, 0.5, 1]

    def test_through_broadcasts_and_sums(self):
        def normalized(x):
            length = (x * x).sum(axis=1, keepdims=True).sqrt()
            return tt.where(length > 0, x / length, 0.0)[:, 0].sum()

        gradient = tt.grad(normalized)(tt.asarray([[0.0, 0.0], [0.0, 2.0]]))
        assert gradient.tolist() == [[0, 0], [0.5, 0]]

    def test_a_shared_parameter(self):
        x = tt.asarray([0.0, np.e])
        assert tt.grad(lambda w: tt.where(x > 0, w * x.log(), 0.0).sum())(
            1.0
        ).item() == pytest.approx(1)

    @pytest.mark.parametrize(
        "inside",
        [
            lambda f: tt.fold(lambda h, _: f(h), 1.0, length=2),
            lambda f: tt.cond(True, lambda: f(f(1.0)), lambda: 0.0),
            lambda f: tt.checkpoint(lambda: f(f(1.0)))(),
        ],
        ids=["fold", "cond", "checkpoint"],
    )
    def test_inside_loops_and_branches(self, inside):
        def f(w):
            return inside(lambda h: tt.where(w > 0, h * w.sqrt(), h * w))

        assert [tt.grad(f)(w).item() for w in (-3.0, 0.0, 4.0)] == [-6, 0, 1]
        assert [tt.grad(tt.grad(f))(w).item() for w in (-3.0, 0.0, 4.0)] == [2, 2, 0]

    def test_a_nan_that_is_used_stays(self):
        assert np.isnan(tt.grad(lambda x: tt.where(x < 0, x.sqrt(), x))(-1.0).item())


class TestGraphs:
    """Gradient graphs do no more than they must."""

    def test_products_are_relabelled_and_unneeded_ones_dropped(self):
        def loss(w, x):
            return nn.relu(x @ w).sum()

        text = str(tt.trace(tt.grad(loss), Spec((4, 5), Float32), Spec((3, 4), Float32)))
        assert (text.count("einsum"), text.count("transpose")) == (2, 0)

    def test_windows_are_undone_in_one_pass(self):
        gradient = tt.grad(lambda x: nn.max_pool(x, 2).sum())
        assert str(tt.trace(gradient, Spec((1, 4, 4, 2), Float32))).count("overlap_add") == 1

    def test_a_split_is_undone_by_one_concat(self):
        def f(x):
            a, b, c = tt.split(x, 3, axis=1)
            return (a * b * c).sum()

        text = str(tt.trace(tt.grad(f), Spec((2, 6), Float32)))
        assert (text.count("concat"), text.count("replace_slice")) == (1, 0)


ONES = tt.ones((2,))


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda: tt.grad(tt.sin)(ONES), tt.ShapeError, r"rank 0, but has shape \(2,\)"),
        (lambda: tt.grad(lambda x: x * x)(3), tt.DTypeError, "must be floating, but is Int64"),
        (lambda: tt.grad(lambda x: (x, x))(1.0), TypeError, "returns a tuple.*has_aux"),
        (lambda: tt.grad(lambda x: None)(1.0), TypeError, "returns None"),
        (lambda: tt.grad(tt.sin, has_aux=True)(1.0), TypeError, r"\(value, aux\)"),
        (lambda: tt.grad(tt.sin, 1)(1.0), TypeError, "argument 1, but the call has 1"),
        (lambda: tt.grad(tt.add, (0, -2))(1.0, 1.0), ValueError, "twice"),
        (lambda: tt.grad(tt.sum)([np.ones(2)]), TypeError, r"argument 0\[0\] is an ndarray"),
        (lambda: tt.grad(ONES), TypeError, "f must be a function"),
        (lambda: tt.grad(lambda x: x * x.item())(1.0), tt.TraceError, "derivative would be lost"),
        (lambda: tt.jvp(tt.sin, ONES, ONES), TypeError, "primals must be a tuple"),
        (lambda: tt.jvp(tt.sin, (ONES,), (ONES[:1],)), tt.ShapeError, r"tangents\[0\] has shape"),
        (lambda: tt.jvp(tt.sin, (ONES,), ()), ValueError, "jvp: tangents has a tuple of length 0"),
        (lambda: tt.vjp(tt.sin, ONES)[1](ONES > 0), tt.DTypeError, "cotangent is Bool"),
        (lambda: tt.jacobian(tt.sin)(1j), tt.DTypeError, "needs a real result"),
    ],
)
def test_errors(attempt, error, words):
    with pytest.raises(error, match=words):
        attempt()


class Plain:
    def __init__(self):
        self.weight = tt.ones((2,))


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        (tt.Variable(tt.ones((2,))), "is a Variable"),
        ({"w": tt.Variable(tt.ones((2,)))}, r"\['w'\] is a Variable"),
        (Plain(), "no tree of tensors"),
        ([Plain()], "no tree of tensors"),
        ({1.0}, "no tree of tensors"),
    ],
)
def test_what_has_no_leaves_is_not_passed_by_in_silence(argument, cause):
    gradient = tt.grad(lambda _: tt.ones(()))
    for function in (gradient, tt.stop_gradient, tt.prevent_gradient, tt.check.finite):
        with pytest.raises(TypeError, match=cause):
            function(argument)


class ForeignArray:
    """Hashes by identity, as PyTorch's tensors do."""

    def __dlpack__(self): ...


@pytest.mark.parametrize("transform", [tt.grad, tt.vmap, tt.jit])
def test_an_array_of_another_library_is_no_plain_value(transform):
    with pytest.raises(TypeError, match=r"another library's array|unhashable"):
        transform(lambda pair: pair[0].sum())((tt.ones((2,)), ForeignArray()))


def test_stop_gradient_takes_a_tree():
    def loss(model):
        frozen = tt.stop_gradient(model)
        return (model.weight * frozen.weight).sum() * frozen.scale

    model = Model(tt.asarray([1.0, 2.0]), tt.asarray(3))
    assert tt.grad(loss)(model).weight.tolist() == [2, 4]
    assert tt.tree.equal(tt.stop_gradient(model), model)


def test_numpy_integers_name_arguments_and_axes():
    slope = tt.grad(tt.multiply, argnums=np.int64(1))
    xs = tt.asarray([2.0, 3.0])
    assert tt.vmap(slope, np.int64(-1), np.int32(0))(xs, xs * 0).tolist() == [2, 3]


def test_an_op_names_a_record_that_stands_for_a_tensor():
    with pytest.raises(TypeError, match="sum: x is Model"):
        tt.sum(Model(tt.ones((2,)), tt.asarray(3)))


def test_where_takes_a_python_bool():
    def f(x, is_plain):
        return tt.where(is_plain, x, x.log()).sum()

    assert tt.grad(f)(tt.zeros((2,)), True).tolist() == [1, 1]
    assert f(tt.ones((2,)), False).item() == 0
