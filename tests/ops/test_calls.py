"""How ops are called: as methods and operators, with scalars, and again and again."""

import inspect
import math
import operator
import pickle

import numpy as np
import pytest

import typedtensor as tt
from typedtensor import ops
from typedtensor.core.program import program_for

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
OTHER_OPERATORS = ("and_", "or_", "xor", "lshift", "rshift", "eq", "ne", "lt", "le", "gt", "ge")


@pytest.mark.parametrize("name", ARITHMETIC + OTHER_OPERATORS)
def test_operators_agree_with_numpy_on_either_side(name):
    apply = getattr(operator, name)
    a = np.array([1, 2, 4], np.float32 if name == "truediv" else np.int32)
    x = tt.asarray(a)
    assert apply(x, x.flip()).tolist() == apply(a, a[::-1]).tolist()
    for scalar in (2, np.int64(2)):
        assert apply(x, scalar).tolist() == apply(a, 2).tolist()
        assert apply(scalar, x).tolist() == apply(2, a).tolist()
        assert apply(scalar, x).dtype in (x.dtype, tt.Bool)


def test_unary_operators_and_properties():
    x = tt.asarray([[1, -2]])
    assert [y.tolist() for y in (-x, +x, abs(x), ~x)] == [[[-1, 2]], [[1, -2]], [[1, 2]], [[-2, 1]]]
    assert x.T.tolist() == x.mT.tolist() == [[1], [-2]]
    z = tt.asarray(1 + 2j)
    assert (z.real.item(), z.imag.item()) == (1, 2)


def test_each_op_of_one_tensor_is_a_method():
    for name in set(ops.__all__) - {"real", "imag"}:
        op = getattr(tt, name)
        first = next(iter(inspect.signature(op).parameters))
        if first in ("x", "condition", "labels", "real"):
            assert getattr(tt.Tensor, name) is op


def test_a_tensor_differs_from_what_is_no_number():
    x = tt.ones(2)
    assert operator.eq(x, None) is False
    assert x != "x"


def test_augmented_assignment_rebinds():
    x = y = tt.ones(2)
    y += 1
    assert (x.tolist(), y.tolist()) == ([1, 1], [2, 2])


def test_ops_pickle_by_name():
    assert pickle.loads(pickle.dumps(tt.sum)) is tt.sum


@pytest.mark.parametrize(
    "step",
    [
        lambda x, i: x * (i + 0.5),
        lambda x, i: tt.where(x > i, x, i),
        lambda x, i: x ** (i + 5),
        lambda x, i: x[i] + x[:, i].sum() + x[i : i + 2].sum(),
        lambda x, i: x[i, tt.arange(2)],
        lambda x, i: x.at[i].set(i).at[:, np.int64(i)].add(1),
        lambda x, i: x.take(i, axis=1) + x.dynamic_slice(i, 2).sum(),
    ],
)
def test_new_numbers_need_no_new_program(step):
    x = tt.ones((9, 9))
    step(x, 1)
    planned = program_for.cache_info().misses
    for i in range(2, 8):
        step(x, i)
    assert program_for.cache_info().misses == planned


def test_arguments_that_python_calls_equal_are_told_apart():
    x = tt.ones(1)
    assert [(1 / (x * zero)).item() for zero in (0.0, -0.0, 0.0)] == [math.inf, -math.inf, math.inf]
    assert [tt.full((), value).dtype for value in (1, 1.0, True)] == [tt.Int64, tt.Float32, tt.Bool]
    assert [math.copysign(1, tt.full((), zero).item()) for zero in (0.0, -0.0)] == [1, -1]
    assert [tt.arange(stop).dtype for stop in (2, 2.0)] == [tt.Int64, tt.Float32]


def test_keywords_may_come_in_any_order():
    a, b = tt.asarray(5), tt.asarray(3)
    assert tt.subtract(x=a, y=b).item() == tt.subtract(y=b, x=a).item() == 2
    assert tt.subtract(y=1, x=a).item() == tt.clip(a, max=4).item() == 4


def test_lists_and_numpy_numbers_serve_as_sizes():
    assert tt.zeros([2, np.int64(3)]).sum(axis=np.int32(0)).shape == (3,)


def test_lists_ranges_and_arrays_serve_as_indices():
    a = np.arange(12).reshape(3, 4)
    x = tt.asarray(a)
    for index in ([0, 2], (0, 2), range(2), [], (..., [1, 1]), np.array([2]), [True, False, True]):
        assert x[index].tolist() == a[index].tolist()


def test_a_remembered_view_is_of_the_tensor_given():
    first, second = tt.arange(6).reshape((2, 3)), tt.arange(6, 12).reshape((2, 3))
    assert (first[:, 1].tolist(), second[:, 1].tolist()) == ([1, 4], [7, 10])
    assert np.shares_memory(second[:, 1].numpy(), second.numpy())


def test_scalars_alone_take_the_default_dtypes():
    condition = tt.asarray([True, False])
    assert tt.where(condition, 1, 0).dtype is tt.Int64
    assert tt.where(condition, 1, 0.5).tolist() == [1.0, 0.5]
    assert tt.where(condition, 1, 0.5).dtype is tt.Float32


def test_filled_tensors_are_dense():
    assert tt.full((2, 3), 1.5).strides == tt.zeros((2, 3)).strides == (3, 1)


def test_asarray_takes_lists_of_traced_tensors():
    rotation = tt.jit(lambda t: tt.asarray([[t.cos(), 0], [1, t.sin()]]))
    assert rotation(tt.asarray(0.0)).tolist() == [[1, 0], [1, 0]]


def test_half_floats_are_rounded_after_each_op_and_not_within_one():
    x = tt.full((4096,), 60000.0, dtype=tt.Float16)
    assert x.mean().item() == 60000
    one = tt.ones((), dtype=tt.Float16)
    assert tt.jit(lambda x: (x + 2048) - 2048)(one).item() == 0


@pytest.mark.parametrize("shape", [(1 << 22,), (1 << 20, 3)])
def test_long_sums_are_accurate(shape):
    values = np.full(shape, 0.1, np.float32)
    exact = values.astype(np.float64).sum(axis=0)
    np.testing.assert_allclose(tt.asarray(values).sum(axis=0).numpy(), exact, rtol=2e-6)


@pytest.mark.parametrize("dtype", [tt.Float32, tt.Float16, tt.UInt32, tt.Int8, tt.Bool, tt.Int64])
@pytest.mark.parametrize("length", [640, 1001])
def test_top_k_of_long_rows_keeps_ties_in_order(dtype, length):
    values = np.random.default_rng(0).integers(0, 120, (3, length))
    values[0] = 0
    x = tt.asarray(values).astype(dtype)
    expected = np.argsort(-x.numpy().astype(np.int64), kind="stable")[:, :5]
    assert x.top_k(5).indices.tolist() == expected.tolist()


def test_numbers_beyond_32_bits():
    assert tt.ones((2, 2)).tril(2**40).sum().item() == 4
    assert tt.eye(2, k=-(2**40)).sum().item() == 0
    assert tt.arange(2**63 + 1, 2**63 - 1, -1, dtype=tt.UInt64).tolist() == [2**63 + 1, 2**63]
