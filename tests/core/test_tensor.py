"""How a tensor behaves as a Python object, with data and in traces."""

import math
import pickle

import numpy as np
import pytest

import typedtensor as tt


def test_facts():
    x = tt.asarray(np.zeros((2, 1, 3), np.float32))
    assert (x.ndim, x.size, x.nbytes, len(x), x.device) == (3, 6, 24, 2, "cpu")
    assert x.strides == (3, 3, 1)
    assert x[:, 0].T.strides == (1, 3)


def test_python_numbers():
    assert tt.asarray([[2.5]]).item() == float(tt.asarray(2.5)) == 2.5
    assert int(tt.asarray(-2.5)) == -2
    assert complex(tt.asarray(1j)) == 1j
    assert tt.asarray(3) and not tt.asarray([False])
    assert "abc"[tt.asarray(1, dtype=tt.UInt8)] == "b"
    assert type(tt.asarray(True).item()) is bool
    for not_an_index in (tt.asarray(1.0), tt.asarray([1]), tt.asarray(True)):
        with pytest.raises(TypeError, match="can stand for an int"):
            range(not_an_index)


@pytest.mark.parametrize("values", [[], [1, 2]])
def test_truth_needs_one_element(values):
    with pytest.raises(tt.ShapeError, match=r"needs one element.*\.any\(\)"):
        bool(tt.asarray(values))


def test_iteration_gives_rows():
    values = np.arange(6).reshape(2, 3)
    assert [row.tolist() for row in tt.asarray(values).T] == values.T.tolist()
    assert tt.jit(lambda x: sum(x))(tt.asarray(values)).tolist() == [3, 5, 7]
    with pytest.raises(TypeError, match="no axes"):
        iter(tt.asarray(1))


def test_refusals():
    x = tt.asarray([1.0])
    with pytest.raises(TypeError, match="unhashable"):
        hash(x)
    with pytest.raises(TypeError):
        np.ones(1) + x
    for constructor in (tt.Tensor, tt.Tensor[tt.Rank1, tt.Float32]):
        with pytest.raises(TypeError, match=r"tt\.asarray"):
            constructor([1.0])
    with pytest.raises(tt.DeviceError, match="'cuda' is not available"):
        x.to_device("cuda")
    assert x.to_device("cpu") is x


def test_printing():
    x = tt.asarray([[1.0, 2.5], [3.0, 4.0]])
    assert str(x) == f"{x}" == repr(x)
    assert repr(x) == "Tensor([[1. , 2.5],\n        [3. , 4. ]], shape=(2, 2), dtype=Float32)"
    assert f"{tt.asarray(2 / 3):.3f} {x[0]:.2f}" == "0.667 [1.00, 2.50]"
    assert "[1.5, 2]" in repr(tt.asarray([1.5, 2], dtype=tt.BFloat16))
    assert len(repr(tt.broadcast_to(x[0, 0], (10**6, 10**6)))) < 400


@pytest.mark.parametrize(
    "ask", [bool, int, float, np.asarray, pickle.dumps, tt.Tensor.item, tt.Tensor.tolist]
)
def test_an_argument_under_jit_has_no_value(ask):
    with pytest.raises(tt.TraceError, match="not known while tracing"):
        tt.jit(lambda x: ask(x + 1))(tt.asarray(1.0))


def test_a_constant_under_jit_has_its_value():
    f = tt.jit(lambda x: x * float(tt.sqrt(tt.asarray(4.0))))
    assert f(tt.asarray(3.0)).item() == 6


def test_a_traced_tensor_prints_and_cannot_escape():
    kept = []
    tt.jit(lambda x: kept.extend([x, repr(x)]))(tt.asarray([1.0]))
    assert repr(kept[0]) == kept[1] == "Tensor(<traced>, shape=(1,), dtype=Float32)"
    double = tt.jit(lambda x: x * 2)
    double(tt.asarray([1.0]))
    for use in (double, tt.Tensor.numpy):
        with pytest.raises(tt.TraceError, match="outside its trace"):
            use(kept[0])


def test_grad_allows_what_has_no_derivative():
    def f(x):
        assert f"{x:.1f}" == "3.0" and "3." in repr(x)
        scale = float(tt.stop_gradient(x)) * (x > 0).item() * int(x)
        return x * x * scale if x > 0 else -x

    assert tt.grad(f)(3.0).item() == 54


@pytest.mark.parametrize("ask", [float, math.sin, tt.Tensor.item, np.asarray, tt.Tensor.tolist])
def test_grad_refuses_to_drop_a_derivative(ask):
    with pytest.raises(tt.TraceError, match="stop_gradient"):
        tt.grad(lambda x: x * ask(x * x))(3.0)
    with pytest.raises(tt.TraceError, match="stop_gradient"):
        tt.grad(lambda x: tt.grad(lambda y: y * ask(x * x))(1.0))(3.0)
