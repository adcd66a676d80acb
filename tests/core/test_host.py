"""Making tensors of host data, and getting it back."""

import array
import copy
import enum
import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as hnp

import typedtensor as tt
from typedtensor.shapes.dtypes import DATA_DTYPES


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.data())
def test_arrays_keep_dtype_and_values_in_any_order_of_bytes_and_axes(data):
    kinds = hnp.boolean_dtypes() | hnp.integer_dtypes() | hnp.unsigned_integer_dtypes()
    kinds |= hnp.floating_dtypes() | hnp.complex_number_dtypes()
    source = data.draw(hnp.arrays(kinds, hnp.array_shapes(min_dims=0, min_side=0)))
    source = np.asarray(source.T[data.draw(hnp.basic_indices(source.T.shape))])
    x = tt.asarray(source)
    assert x.dtype.type == source.dtype.type
    np.testing.assert_array_equal(x.numpy(), source)
    assert x.shape == source.shape


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (True, tt.Bool),
        (3, tt.Int64),
        (0.5, tt.Float32),
        (float("inf"), tt.Float32),
        (1j, tt.Complex64),
        ([], tt.Float32),
        ([[True, 2], [3, 4]], tt.Int64),
        ([1, 2.5], tt.Float32),
        ([2**70, 0.5], tt.Float32),
        (range(3), tt.Int64),
        (enum.IntEnum("Level", "LOW").LOW, tt.Int64),
        (np.float64(0.1), tt.Float64),
        ([np.float64(0.1), 0.1], tt.Float64),
        ([np.zeros(2, np.int8), [1, 2]], tt.Int8),
        (array.array("h", [1, 2]), tt.Int16),
        (bytearray(b"ab"), tt.UInt8),
    ],
)
def test_dtype_of_host_values(values, dtype):
    x = tt.asarray(values)
    assert x.dtype is dtype
    assert x.tolist() == np.asarray(values).tolist()


def test_other_sources():
    class HasArray:
        def __array__(self, dtype=None, copy=None):
            return np.arange(2.0)

    class HasDLPack:
        def __dlpack__(self, **options):
            return np.arange(2.0).__dlpack__(**options)

    for source in (HasArray(), HasDLPack(), memoryview(np.arange(2.0))):
        assert tt.tree.equal(tt.asarray(source), tt.asarray([0, 1], dtype=tt.Float64))
    assert tt.asarray(b"ab").tolist() == [97, 98]
    assert tt.asarray(np.array([0, 2], np.uint8).view(bool)).tobytes() == b"\0\1"


def test_a_chosen_dtype_loses_no_digits_on_the_way():
    assert tt.asarray(0.1, dtype=tt.Float64).item() == 0.1
    assert tt.asarray([2**64 - 1, 0], dtype=tt.UInt64).tolist() == [2**64 - 1, 0]
    assert tt.asarray([0, 1], dtype=tt.Bool).tolist() == [False, True]
    assert tt.asarray([2.0], dtype=tt.Int8).tolist() == [2]
    assert tt.asarray(np.array([1.9]), dtype=tt.Int8).tolist() == [1]


@pytest.mark.parametrize(
    ("values", "dtype", "message"),
    [
        (300, tt.UInt8, "does not fit UInt8"),
        (2**31, tt.Int32, "does not fit Int32"),
        ([-1], tt.UInt64, "does not fit UInt64"),
        (2**63, None, "does not fit Int64"),
        ([2**63, -1], None, "does not fit Int64"),
        (1e300, None, "does not fit Float32"),
        ([-1e9], tt.Float16, "does not fit Float16"),
        ([1.5], tt.Int32, "1.5 does not fit Int32"),
        (1j, tt.Float32, "complex number does not fit"),
        ([np.float32(1), np.float64(1)], None, "Dtypes never mix"),
        ("text", None, "cannot make a tensor of str"),
        ([1, None], None, "cannot make a tensor of NoneType"),
        ((n for n in range(2)), None, "cannot make a tensor of generator"),
        (np.array(["2020"], "datetime64[Y]"), None, "no tensor dtype"),
        (np.ma.array([1, 2], mask=[0, 1]), None, "lose its mask"),
        (1, tt.Floating, "concrete dtype"),
        (1, np.float32, "concrete dtype"),
    ],
)
def test_values_that_do_not_fit_are_refused(values, dtype, message):
    with pytest.raises(tt.DTypeError, match=message):
        tt.asarray(values, dtype=dtype)


@pytest.mark.parametrize("values", [[[1, 2], [3]], [1.0, [2.0]]])
def test_ragged_lists_are_refused(values):
    with pytest.raises(tt.ShapeError, match="asarray: values"):
        tt.asarray(values)


@pytest.mark.parametrize("size", [3, 100_000])
def test_nobody_can_write_to_a_tensor(size):
    source = np.zeros(size)
    x = tt.asarray(source)
    source[0] = 1
    np.array(x)[0] = 2
    np.from_dlpack(x)[0] = 3
    for view in (x.numpy(), np.asarray(x), np.from_dlpack(x, copy=False)):
        assert np.shares_memory(view, x.numpy())
        with pytest.raises(ValueError, match="WRITEABLE"):
            view.flags.writeable = True
    with pytest.raises(TypeError, match=r"x\.at\[index\]\.set"):
        x[0] = 4
    for name in ("shape", "dtype", "label"):
        with pytest.raises(AttributeError):
            setattr(x, name, None)
    assert not x.numpy().any()


def test_a_view_keeps_its_memory():
    view = tt.asarray(np.ones(8)).numpy()
    others = [tt.asarray(np.zeros(8)) for _ in range(4)]
    assert view.all() and not any(other.numpy().any() for other in others)


@pytest.mark.parametrize("dtype", DATA_DTYPES)
def test_every_dtype_pickles_and_crosses_dlpack(dtype):
    x = tt.asarray(np.arange(6).reshape(2, 3), dtype=dtype).T
    for protocol in (2, pickle.HIGHEST_PROTOCOL):
        assert tt.tree.equal(pickle.loads(pickle.dumps(x, protocol)), x)

    class Foreign:
        __dlpack__ = staticmethod(x.__dlpack__)

    for copy_flag in (None, True, False):
        back = tt.from_dlpack(Foreign(), copy=copy_flag)
        assert tt.tree.equal(back, x)
        assert np.shares_memory(back.numpy(), x.numpy()) == (copy_flag is False)
    assert x[1, 0].item() == 1
    assert copy.copy(x) is x and copy.deepcopy([x])[0] is x


def test_keys_pickle_as_keys():
    key = tt.random.key(7)
    assert tt.tree.equal(pickle.loads(pickle.dumps(key)), key)


def test_from_dlpack_shares_only_when_told_to():
    source = np.arange(12.0).reshape(3, 4)[::-1, 1::2]
    copied, shared = tt.from_dlpack(source), tt.from_dlpack(source, copy=False)
    np.testing.assert_array_equal((shared + shared).numpy(), source * 2)
    assert np.shares_memory(shared.numpy(), source)
    assert not np.shares_memory(copied.numpy(), source)
    assert tt.from_dlpack(np.ones(2, ml_dtypes.bfloat16)).dtype is tt.BFloat16
    with pytest.raises(BufferError, match="must be copied"):
        tt.from_dlpack(source.astype(source.dtype.newbyteorder()), copy=False)
    with pytest.raises(TypeError, match="list has no __dlpack__"):
        tt.from_dlpack([1])
