"""Each template at sizes around its vectors, tiles and blocks."""

import numpy as np
import pytest

import typedtensor as tt
from typedtensor.backends.cpu.numba_jit import kernel_address

RNG = np.random.default_rng(0)
SIZES = (0, 1, 2, 7, 15, 16, 17, 31, 33, 63, 64, 65, 127, 257, 1025)


def whole_numbers(*shape, dtype=np.float32):
    return RNG.integers(-4, 5, shape).astype(dtype)


def kernels_of(function, *arguments):
    function(*arguments)
    with tt.profile() as timings:
        function(*arguments)
    return [event.kernel for event in timings.events]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.int64])
def test_maps_and_folds_at_every_kind_of_size(dtype):
    for rows in (0, 1, 3, 70):
        for columns in SIZES:
            a, b = whole_numbers(rows, columns, dtype=dtype), whole_numbers(columns, dtype=dtype)
            x, y = tt.asarray(a), tt.asarray(b)
            np.testing.assert_array_equal(x * y, a * b, strict=True)
            np.testing.assert_array_equal(x.sum(0), a.sum(0), strict=True)
            np.testing.assert_array_equal(x.sum(1), a.sum(1), strict=True)
            np.testing.assert_array_equal(x.cumsum(1), a.cumsum(1), strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_products_at_every_kind_of_size(dtype, orders):
    def laid_out(array, order):
        return tt.asarray(array) if order == "C" else tt.asarray(array.T.copy()).T

    for rows, depth, columns in np.random.default_rng(1).choice(SIZES, (40, 3)):
        a, b = whole_numbers(rows, depth, dtype=dtype), whole_numbers(depth, columns, dtype=dtype)
        expected = (a.astype(float) @ b).astype(dtype)
        x, y = map(laid_out, (a, b), orders)
        np.testing.assert_array_equal(x @ y, expected, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_operands_in_different_orders_and_short_strides(dtype):
    for rows, columns in [(5, 5), (16, 16), (17, 300), (300, 17), (513, 259)]:
        a, b = whole_numbers(rows, columns, dtype=dtype), whole_numbers(columns, rows, dtype=dtype)
        np.testing.assert_array_equal(tt.asarray(a) - tt.asarray(b).T, a - b.T)
    line = whole_numbers(1000, dtype=dtype)
    for step in (-3, -1, 2, 3, 4, 5):
        np.testing.assert_array_equal(-tt.asarray(line)[::step], -line[::step])
        expected = line.copy()
        expected[::step] = 9
        np.testing.assert_array_equal(tt.asarray(line).at[::step].set(9), expected)
    for count in (2, 3, 4):
        parts = [whole_numbers(100, dtype=dtype) for _ in range(count)]
        np.testing.assert_array_equal(tt.stack([*map(tt.asarray, parts)], 1), np.stack(parts, 1))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((3_000_001,), 0),
        ((1_000_003, 3), 0),
        ((9, 300_007), 1),
        ((40_009, 70), 0),
        ((30_011, 2), 0),
    ],
)
def test_long_sums_are_as_accurate_as_pairwise_ones(shape, axis):
    array = np.full(shape, 0.1, np.float32)
    exact = array.astype(float).sum(axis)
    np.testing.assert_allclose(tt.asarray(array).sum(axis), exact, rtol=4 * np.finfo("f").eps)


def test_a_long_sum_keeps_infinities_and_nan():
    array = np.ones((3, 50_000), np.float32)
    array[0, 7], array[1, 7], array[2, [7, 40_000]] = np.inf, np.nan, [np.inf, -np.inf]
    np.testing.assert_array_equal(tt.asarray(array).sum(1), [np.inf, np.nan, np.nan])


def test_a_softmax_and_a_dense_layer_are_one_kernel_each():
    def softmax(x):
        weights = (x - x.max(-1, keepdims=True)).exp()
        return weights / weights.sum(-1, keepdims=True)

    x, w, b = tt.ones((40, 50)), tt.ones((50, 70)), tt.ones((70,))
    assert len(kernels_of(tt.jit(softmax), x)) == 1
    assert len(kernels_of(tt.jit(lambda x, w, b: (x @ w + b).tanh() * 2), x, w, b)) == 1


def test_updates_of_a_temporary_work_in_place():
    @tt.jit
    def updated(x):
        return (x + 1).at[0].set(5).at[1].set(6).at[2].set(7)

    assert sum("(1000,)" in kernel for kernel in kernels_of(updated, tt.zeros((1000,)))) == 1


def test_new_sizes_and_scalars_reuse_machine_code():
    def run(rows):
        x = tt.ones((rows, 96))
        return ((x * (rows / 7)) @ tt.ones((96, 128))).max(1)

    run(300)
    compiled = kernel_address.cache_info().currsize
    for rows in (312, 348, 420):
        run(rows)
    assert kernel_address.cache_info().currsize == compiled


def test_a_loop_that_reads_and_updates_its_carry_copies_it_once():
    def recurrence(xs):
        return tt.fold(lambda c, i: c.at[i].set(c[i - 1] / 2 + c[i]), xs, tt.arange(1, 500))

    def total(xs):
        return recurrence(xs).sum()

    for function in recurrence, tt.grad(total):
        kernels = kernels_of(tt.jit(function), tt.ones((500,)))
        assert sum("(500,)" in kernel for kernel in kernels) < 5


def test_a_product_that_needs_no_carry_leaves_the_loop():
    xs, w = whole_numbers(50, 3, 8), whole_numbers(9, 8)

    @tt.jit
    def running_maximum(xs, w):
        def step(best, x):
            return (tt.maximum(best, x @ w.T),) * 2

        return tt.scan(step, tt.full((3, 9), -99.0), xs, reverse=True)[1]

    arguments = tt.asarray(xs), tt.asarray(w)
    expected = np.maximum.accumulate((xs @ w.T)[::-1])[::-1]
    np.testing.assert_array_equal(running_maximum(*arguments), np.maximum(expected, -99))
    assert sum("matmul" in kernel for kernel in kernels_of(running_maximum, *arguments)) == 1
