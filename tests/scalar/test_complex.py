"""Every primitive on complex numbers, against NumPy and mpmath."""

import mpmath
import numpy as np
import pytest

from tests.scalar.harness import DTYPE_OF, all_pairs
from typedtensor.core.host import copied_tensor, read_only_array
from typedtensor.core.tracing import bind, bind_all, trace
from typedtensor.ir import elementwise as ew
from typedtensor.ir.control import Barrier, HostCall, Switch, While
from typedtensor.ir.graph import Spec
from typedtensor.ir.movement import Slice, Transpose, Window
from typedtensor.ir.structural import (
    Accumulate,
    Concat,
    Constant,
    Contract,
    Gather,
    OverlapAdd,
    Reduce,
    ReplaceSlice,
    Scatter,
)
from typedtensor.shapes.dtypes import COMPLEX_PARTS, DATA_DTYPES, Complex64, Complex128, UInt64

pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::numpy.exceptions.ComplexWarning"
)
each_dtype = pytest.mark.parametrize("dtype", COMPLEX_PARTS)


def tensor(array):
    return copied_tensor(array, Spec(array.shape, DTYPE_OF[array.dtype]))


def run(primitive, *arrays):
    return read_only_array(bind(primitive, *map(tensor, arrays)))


def compiled(function, *tensors):
    closure = trace(function, [Spec(x.shape, x.dtype) for x in tensors])
    return [read_only_array(result) for result in closure(*tensors)]


def joined(real, imag, dtype):
    z = np.empty(np.shape(real), dtype.type)
    z.real, z.imag = real, imag
    return z


def normal(*shape, seed=0, dtype=Complex128):
    return joined(*np.random.default_rng(seed).standard_normal((2, *shape)), dtype)


def of_all_sizes(dtype, seed):
    """Ordinary numbers, small ones, the ends of the range, and those at which `exp` overflows."""
    rng, limits = np.random.default_rng(seed), np.finfo(dtype.type)
    ends = np.array([limits.minexp - limits.nmant, limits.maxexp])
    exponents = [(-3, 3), (-40, 0), ends, ends[0] + [0, 40], ends[1] - [2, 0]]
    sizes = [2.0 ** rng.uniform(*bounds, (2, 80)) for bounds in exponents]
    sizes.append(np.log(limits.max) + rng.uniform(-2, 2, (2, 80)))
    parts = np.concatenate(sizes, axis=1) * rng.choice([-1, 1], (2, 480))
    return joined(*parts, dtype)


ACCURATE = {
    ew.MULTIPLY: lambda z, w: z * w,
    ew.DIVIDE: lambda z, w: z / w,
    ew.ABS: abs,
    ew.SIGN: mpmath.sign,
    ew.SQRT: mpmath.sqrt,
    ew.EXP: mpmath.exp,
    ew.EXPM1: mpmath.expm1,
    ew.LOG: mpmath.log,
    ew.LOG1P: mpmath.log1p,
    ew.SIN: mpmath.sin,
    ew.COS: mpmath.cos,
    ew.TANH: lambda z: mpmath.tanh(z) if abs(z.real) < 1e3 else mpmath.sign(z.real),
}


@each_dtype
@pytest.mark.parametrize("op", ACCURATE, ids=str)
def test_error_is_small_beside_the_result_over_the_whole_range(op, dtype):
    limits = np.finfo(dtype.type)
    operands = [of_all_sizes(dtype, seed) for seed in range(1 + (op in (ew.MULTIPLY, ew.DIVIDE)))]
    with mpmath.workprec(120):
        for actual, *row in zip(run(op, *operands), *operands, strict=True):
            exact = ACCURATE[op](*[mpmath.mpc(complex(z)) for z in row])
            if abs(exact) < float(limits.max):
                scale = max(abs(exact), float(limits.smallest_normal))
                assert abs(complex(actual) - exact) <= 4 * float(limits.eps) * scale, row


@each_dtype
@pytest.mark.parametrize(
    ("op", "oracle"), [(ew.SQRT, np.sqrt), (ew.LOG, np.log), (ew.ABS, np.abs), (ew.SIGN, np.sign)]
)
def test_branch_cuts_zeros_and_infinities(op, oracle, dtype):
    z = joined(*all_pairs(np.array([0.0, -0.0, 1, -1, 4, -4, np.inf, -np.inf])), dtype)
    z = z[~(np.isinf(z.real) & np.isinf(z.imag))] if op is ew.SIGN else z
    for part in (np.real, np.imag):
        np.testing.assert_allclose(part(run(op, z)), part(oracle(z)), rtol=1e-6)


def test_division_by_zero_and_infinity():
    z = np.array([1 + 2j, 1j, 0, 1 - 2j, 6 + 3j])
    w = np.array([0, 0, 0, np.inf, 3], complex)
    for part in (np.real, np.imag):
        np.testing.assert_array_equal(part(run(ew.DIVIDE, z, w)), part(z / w))


def test_power():
    z = np.append(normal(50), [0, 0, 0, 2j])
    w = np.append(normal(50, seed=1), [0, 2, -1, 0])
    np.testing.assert_allclose(run(ew.POWER, z, w), z**w, rtol=1e-14)


@each_dtype
def test_exact_primitives(dtype):
    z, w = normal(3, 5, dtype=dtype), normal(3, 5, seed=1, dtype=dtype)
    w[0], w[1].real = z[0], z[1].real
    for op, operands, expected in [
        (ew.ADD, (z, w), z + w),
        (ew.SUBTRACT, (z, w), z - w),
        (ew.NEGATIVE, (z,), -z),
        (ew.ROUND, (z,), np.round(z)),
        (ew.EQUAL, (z, w), z == w),
        (ew.NOT_EQUAL, (z, w), z != w),
        (ew.SELECT, (z.real > 0, z, w), np.where(z.real > 0, z, w)),
        (ew.REAL, (z,), z.real),
        (ew.IMAG, (z,), z.imag),
        (ew.COMPLEX, (z.real, z.imag), z),
        (Constant(1 - 2j, Spec((2,), dtype)), (), np.full(2, 1 - 2j, dtype.type)),
    ]:
        np.testing.assert_array_equal(run(op, *operands), expected, strict=True)


@pytest.mark.parametrize("other", DATA_DTYPES)
def test_casts(other):
    z = np.array([0, 1j, 2.5 + 3j, 100])
    x = z.astype(other.type)
    np.testing.assert_array_equal(run(ew.Cast(other), z), x, strict=True)
    np.testing.assert_array_equal(run(ew.Cast(Complex64), x), x.astype(np.complex64), strict=True)


def test_bitcasts():
    z = normal(5, dtype=Complex64)
    np.testing.assert_array_equal(run(ew.Bitcast(UInt64), z), z.view(np.uint64))
    np.testing.assert_array_equal(run(ew.Bitcast(Complex64), z.view(np.uint64)), z)


@pytest.mark.parametrize("shape", [(4, 3, 5), (4, 0, 5), (1, 1, 1)])
@pytest.mark.parametrize(("combine", "ufunc"), [(ew.ADD, np.add), (ew.MULTIPLY, np.multiply)])
def test_folds(shape, combine, ufunc):
    z = normal(*shape)
    for axes in [(1,), (0, 2), (0, 1, 2)]:
        expected = ufunc.reduce(z, axes, keepdims=True)
        np.testing.assert_allclose(run(Reduce(combine, axes), z), expected, strict=True)
    np.testing.assert_allclose(run(Accumulate(combine, 1), z), ufunc.accumulate(z, 1))
    backwards = ufunc.accumulate(z[..., ::-1], 2)[..., ::-1]
    np.testing.assert_allclose(run(Accumulate(combine, 2, reverse=True), z), backwards)


def test_contraction():
    a, b = normal(7, 9), normal(9, 5, seed=1)
    np.testing.assert_allclose(run(Contract((0, 2), (2, 1), (0, 1)), a, b), a @ b)


@pytest.mark.parametrize("is_packed", [True, False])
def test_indexing_and_joining(is_packed):
    z, updates, index = normal(4, 3), normal(2, 2, 3, seed=1), np.array([[2, 0], [2, 3]])

    def function(z, updates, index):
        z = z if is_packed else bind(ew.COMPLEX, bind(ew.REAL, z), bind(ew.IMAG, z))
        first, second = Slice.along((4, 3), 0, 0, 1), Slice.along((4, 3), 0, 1, 1)
        window = Window(0, 2, 2, 1)
        return [
            bind(Gather(), z, index),
            bind(Concat(1), z, z),
            bind(ReplaceSlice(first), z, bind(second, z)),
            bind(OverlapAdd((window,), (4, 3)), bind(window, z)),
            *[bind(Scatter(op), z, updates, index) for op in (None, ew.ADD, ew.MULTIPLY)],
        ]

    replaced, added, multiplied = z.copy(), z.copy(), z.copy()
    replaced[index] = updates
    np.add.at(added, index, updates)
    np.multiply.at(multiplied, index, updates)
    expected = [z[index], np.hstack([z, z]), z[[1, 1, 2, 3]], z, replaced, added, multiplied]
    actual = compiled(function, *map(tensor, (z, updates, index)))
    for pair in zip(actual, expected, strict=True):
        np.testing.assert_allclose(*pair)


def test_strided_inputs_pass_through():
    z = normal(4, 6)
    view = bind(Transpose((1, 0)), bind(Slice((2, 3), (3, 1), (-2, 2)), tensor(z)))
    same, imag, square = compiled(lambda z: [z, bind(ew.IMAG, z), bind(ew.MULTIPLY, z, z)], view)
    expected = z[3::-2, 1::2].T
    np.testing.assert_array_equal(same, expected)
    np.testing.assert_array_equal(imag, expected.imag)
    np.testing.assert_allclose(square, expected**2)


def test_control_flow():
    def graph(function):
        return trace(lambda z: [function(z)], [Spec((), Complex128)]).graph

    def is_small(z):
        size = bind(ew.ABS, z)
        return bind(ew.LESS, size, bind(Constant(100, Spec((), size.dtype))))

    def function(z, index):
        square = graph(lambda z: bind(ew.MULTIPLY, z, z))
        (z,) = bind_all(While(graph(is_small), square), *bind_all(Barrier(), z))
        return bind_all(Switch((square, graph(lambda z: bind(ew.NEGATIVE, z)))), index, z)

    assert compiled(function, tensor(np.array(2 + 1j)), tensor(np.array(1))) == [-((2 + 1j) ** 8)]


def test_host_calls_see_complex_arrays():
    x, spectrum = normal(3, 4).real, Spec((3, 4), Complex128)

    def function(x):
        (z,) = bind_all(HostCall(lambda x: [np.fft.fft(x)], (spectrum,), is_pure=True), x)
        square = bind(ew.MULTIPLY, z, z)
        call = HostCall(lambda z: [z.T, z.sum()], (Spec((4, 3), z.dtype), Spec((), z.dtype)))
        return bind_all(call, square)

    transposed, total = compiled(function, tensor(x))
    np.testing.assert_allclose(transposed, np.fft.fft(x).T ** 2)
    np.testing.assert_allclose(total, transposed.sum())
