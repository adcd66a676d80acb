"""Moving elements between tensors and Python's numbers, lists and arrays."""

import ctypes
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from typedtensor.backends.cpu.arrays import array_at
from typedtensor.backends.cpu.memory import SizeClass, size_class
from typedtensor.core import dlpack
from typedtensor.core.layout import Layout
from typedtensor.core.tensor import C_TYPES, Tensor, make_tensor
from typedtensor.ir.graph import Sizes, Spec
from typedtensor.shapes import dtypes
from typedtensor.shapes.dtypes import DType, DTypeMeta
from typedtensor.shapes.errors import DTypeError, ShapeError

_DTYPES = {np.dtype(dtype.type): dtype for dtype in dtypes.DATA_DTYPES}

_PYTHON_DTYPES: dict[type, type[DType]] = {
    bool: dtypes.Bool,
    int: dtypes.Int64,
    float: dtypes.Float32,
    complex: dtypes.Complex64,
}
"""What Python's numbers become. Each kind can hold those before it."""

_NUMPY_VALUES = (np.ndarray, np.generic)
_PYTHON_VALUES = (list, tuple, range, *_PYTHON_DTYPES)

_SAFE_MAGNITUDES: dict[tuple[type, type[DType]], float] = {
    (bool, dtypes.Bool): 2,
    (int, dtypes.Int32): 1 << 31,
    (int, dtypes.Int64): 1 << 63,
    (int, dtypes.Float32): 1 << 53,
    (int, dtypes.Float64): 1 << 53,
    (float, dtypes.Float32): 1e38,
    (float, dtypes.Float64): 1e308,
}
_USUAL_NUMBERS = {
    (kind, asked): (C_TYPES[dtype], Layout.of(Spec((), dtype)), limit)
    for (kind, dtype), limit in _SAFE_MAGNITUDES.items()
    for asked in ((dtype, None) if dtype is _PYTHON_DTYPES[kind] else (dtype,))
}

_MOST_AXES = 64
_SMALL_BYTES = 1 << 15
"""Up to this size, copying the elements twice is quicker than making a NumPy view."""

_SmallBlock = ctypes.c_char * _SMALL_BYTES


def read_only_array(tensor: Tensor) -> NDArray[Any]:
    """A view of the elements of a tensor that is not traced."""
    view, owner = tensor._layout.view, tensor._owner
    return array_at(tensor._address, view, tensor.dtype, owner=owner, read_only=True)


def copied_tensor(values: ArrayLike, spec: Spec) -> Tensor:
    """A tensor with a copy of `values`, which NumPy casts and broadcasts to `spec`."""
    if isinstance(values, _NUMPY_VALUES) and (values.shape, _DTYPES.get(values.dtype)) == spec:
        return _exact_copy(values)
    layout, lease = Layout.of(spec), size_class(spec.nbytes).lease()
    array_at(lease.address, layout.view, spec.dtype, owner=lease, read_only=False)[...] = values
    return make_tensor(layout, lease.address, lease)


def _exact_copy(array: NDArray[Any] | np.generic) -> Tensor:
    layout, blocks = _dense_home(array.shape, array.dtype)
    lease = blocks.lease()
    address = lease.address
    if array.nbytes <= _SMALL_BYTES:
        _SmallBlock.from_address(address).raw = array.tobytes()
    else:
        array_at(address, layout.view, layout.spec.dtype, owner=lease, read_only=False)[...] = array
    return make_tensor(layout, address, lease)


@lru_cache(maxsize=256)
def _dense_home(shape: Sizes, numpy_dtype: np.dtype[Any]) -> tuple[Layout, SizeClass]:
    spec = Spec(shape, _DTYPES[numpy_dtype])
    return Layout.of(spec), size_class(spec.nbytes)


def dtype_of(numpy_dtype: np.dtype[Any]) -> type[DType]:
    """The dtype that holds the values of a NumPy dtype, in either byte order."""
    dtype = _DTYPES.get(numpy_dtype) or _DTYPES.get(numpy_dtype.newbyteorder())
    if dtype is None:
        raise DTypeError(f"NumPy's {numpy_dtype} is no tensor dtype. Convert it with .astype")
    return dtype


def to_tensor(values: object, dtype: type[DType] | None = None) -> Tensor:
    """A tensor with a copy of a number, of nested lists, or of another library's array.

    Arrays keep their dtype, or are cast to `dtype`. Python's numbers must fit theirs.
    """
    if (tensor := usual_tensor(values, dtype)) is not None:
        return tensor
    if dtype is not None and dtype not in dtypes.DATA_DTYPES:
        raise DTypeError(f"dtype is {dtype!r}, but must be a concrete dtype, such as Float32")
    if isinstance(values, _PYTHON_VALUES) and not isinstance(values, np.generic):
        array, dtype = _from_python(values, dtype)
    else:
        array = _from_array(values)
        natural = dtype_of(array.dtype)
        dtype = dtype or natural
        if natural is dtypes.Bool:
            # A viewed array can hold any byte, and kernels count on 0 and 1.
            array = array.view(np.uint8) != 0
    return copied_tensor(array, Spec(array.shape, dtype))


def from_dlpack(source: object, *, copy: bool | None = None) -> Tensor:
    """A tensor with the elements of another library's array. They are copied unless `copy=False`.

    With `copy=False` the caller promises that nothing writes to them while the tensor lives.
    """
    if isinstance(source, Tensor):
        return source
    array = source if isinstance(source, np.ndarray) else dlpack.import_array(source, copy=copy)
    if copy is not False or array.size == 0:
        return to_tensor(array)
    spec = Spec(array.shape, dtype_of(array.dtype))
    is_aligned = array.flags.aligned and not any(step % array.itemsize for step in array.strides)
    if not (is_aligned and array.dtype.isnative):
        raise BufferError("from_dlpack: misaligned or byte-swapped elements must be copied")
    strides = tuple([stride // array.itemsize for stride in array.strides])
    return make_tensor(Layout.of(spec, strides), array.ctypes.data, array)


def restore(array: NDArray[Any], dtype: type[DType]) -> Tensor:
    """Unpickles a tensor. Stored pickles name this function, so it must stay where it is."""
    return copied_tensor(array, Spec(array.shape, dtype))


def usual_tensor(values: Any, dtype: Any) -> Tensor | None:
    """`to_tensor` of a number, a flat list or an array that plainly needs no conversion."""
    kind = type(values)
    if kind is np.ndarray:
        natural = _DTYPES.get(values.dtype, dtypes.Bool)
        is_usual = natural is not dtypes.Bool and (dtype is None or dtype is natural)
        return _exact_copy(values) if is_usual else None
    is_list = kind is list and len(kinds := set(map(type, values))) == 1
    if type(dtype) not in (NoneType, DTypeMeta):
        return None
    if (usual := _USUAL_NUMBERS.get((kinds.pop() if is_list else kind, dtype))) is None:
        return None
    c_type, layout, limit = usual
    if is_list:
        fits = max(map(abs, values)) < limit
        return _exact_copy(np.array(values, layout.spec.dtype.type)) if fits else None
    if not -limit < values < limit:
        return None
    cell = c_type(values)
    return make_tensor(layout, ctypes.addressof(cell), cell)


def _from_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray | np.generic):
        if hasattr(values, "mask") and np.ma.is_masked(values):
            raise DTypeError("a masked array would lose its mask. Fill it first, with .filled")
        return np.asarray(values)
    if hasattr(values, "__dlpack__"):
        try:
            if hasattr(values, "__array__"):
                return np.asarray(values)
        except TypeError:
            pass  # PyTorch hands over bfloat16 by DLPack alone.
        return dlpack.import_array(values, copy=None)
    array = np.asarray(memoryview(values) if isinstance(values, bytes) else values)
    if array.dtype.kind in "OU" and array.ndim == 0:
        raise DTypeError(
            f"cannot make a tensor of {type(values).__name__}. "
            "Pass a number, nested lists of numbers, or an array"
        )
    return array


def _from_python(values: object, dtype: type[DType] | None) -> tuple[NDArray[Any], type[DType]]:
    kinds, array_dtypes = _survey(values)
    if dtype is None and len(array_dtypes) > 1:
        names = " and ".join(sorted(map(str, array_dtypes)))
        raise DTypeError(f"the values hold {names}. Dtypes never mix: pass dtype= to choose one")
    widest = max(kinds, key=list(_PYTHON_DTYPES).index, default=float)
    dtype = dtype or next(iter(array_dtypes), _PYTHON_DTYPES[widest])
    is_integer = issubclass(dtype, dtypes.Integer) and not kinds & {float, complex}
    try:
        exact = np.array(values, dtype.type if is_integer else None)
        if exact.dtype == object:  # ints beyond 64 bits
            exact = exact.astype(complex if complex in kinds else float)
    except OverflowError as error:
        raise DTypeError(f"an int does not fit {dtype}: {error}") from None
    except ValueError as error:
        raise ShapeError(f"the nested lists differ in length or depth: {error}") from None
    return _narrowed(exact, dtype) if kinds and not is_integer else exact, dtype


def _survey(values: object) -> tuple[set[type], set[type[DType]]]:
    """The kinds of Python number in nested lists, and the dtypes of the arrays among them."""
    kinds: set[type] = set()
    array_dtypes: set[type[DType]] = set()
    level: Sequence[Any] = [values]
    for _ in range(_MOST_AXES + 1):
        kind_of = {cls: _python_kind(cls) for cls in set(map(type, level))}
        kinds.update(kind for kind in kind_of.values() if kind is not None)
        if None not in kind_of.values():
            return kinds, array_dtypes
        rows = []
        for item in level:
            if isinstance(item, list | tuple | range):
                rows.append(item)
            elif kind_of[type(item)] is None:
                array_dtypes.add(dtype_of(_from_array(item).dtype))
        level = rows[0] if len(rows) == 1 else list(chain.from_iterable(rows))
    raise ShapeError(f"the lists are nested more than {_MOST_AXES} deep")


@lru_cache(maxsize=256)
def _python_kind(cls: type) -> type | None:
    if issubclass(cls, np.generic):
        return None
    return next((kind for kind in _PYTHON_DTYPES if issubclass(cls, kind)), None)


def _narrowed(exact: NDArray[Any], dtype: type[DType]) -> NDArray[Any]:
    """Casts, but refuses to lose more than the last digits of an inexact number."""
    if exact.dtype.kind == "c" and not issubclass(dtype, dtypes.Complex):
        raise DTypeError(f"a complex number does not fit {dtype}")
    with np.errstate(over="ignore", invalid="ignore"):
        narrow = exact.astype(dtype.type)
        if issubclass(dtype, dtypes.Inexact):
            spoiled = np.isfinite(exact) != np.isfinite(narrow)
        else:
            spoiled = narrow != exact
    if spoiled.any():
        raise DTypeError(
            f"{exact[spoiled][0]} does not fit {dtype}. "
            "Choose a dtype that holds it, and convert with .astype if you mean to"
        )
    return narrow
