"""The tensor type: what it says of itself, and how it turns into Python's values.

The modules that build on `Tensor` are imported where they are used, since they import this one.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from typing_extensions import TypeVar

from typedtensor.backends.cpu.arrays import array_at
from typedtensor.core import dlpack
from typedtensor.core.layout import Layout
from typedtensor.core.printing import format_elements, format_tensor
from typedtensor.ir.graph import Spec
from typedtensor.ir.movement import Reshape, Slice
from typedtensor.shapes import dtypes
from typedtensor.shapes.dtypes import DType, Integer
from typedtensor.shapes.errors import DTypeError, ShapeError, TraceError, TypedTensorError

if TYPE_CHECKING:
    from typedtensor.core.methods import Methods
else:
    from typedtensor.core.lazy_methods import Methods

Shape = TypeVar("Shape", bound=tuple[Any, ...], default=Any)
DType_co = TypeVar("DType_co", bound=DType, covariant=True, default=Any)

C_TYPES: dict[type[DType], Any] = {
    dtypes.Bool: ctypes.c_bool,
    dtypes.Int32: ctypes.c_int32,
    dtypes.Int64: ctypes.c_int64,
    dtypes.Float32: ctypes.c_float,
    dtypes.Float64: ctypes.c_double,
}
"""For the usual scalars. By way of NumPy, one would take as long as a small training step."""

_SCALAR_CELLS = {Layout.of(Spec((), dtype)): cell.from_address for dtype, cell in C_TYPES.items()}


class DeviceError(TypedTensorError):
    """A device is unknown or not available."""


class Tensor(Methods, Generic[Shape, DType_co]):
    """An immutable array whose type states its shape and its dtype.

    Make one with `asarray`, `zeros` or another creation op.
    """

    __slots__ = ("_address", "_layout", "_owner")

    _layout: Layout
    _address: int
    """Where the first element lies. A traced tensor has no data, and holds 0."""
    _owner: object
    """What keeps that memory alive, or the `Traced` record of a traced tensor."""

    __array_ufunc__ = None

    # Hidden from type checkers, which then refuse these calls too.
    if not TYPE_CHECKING:

        def __init__(self, *args: object, **kwargs: object) -> None:
            raise TypeError(
                "Tensor is a type, not a constructor. Use tt.asarray(values) or tt.zeros(shape)"
            )

        def __setitem__(self, index: object, value: object) -> NoReturn:
            raise TypeError("a tensor never changes. Make a new one with x.at[index].set(value)")

        def __class_getitem__(cls, arguments: object) -> object:
            from typedtensor.core.tensor_alias import tensor_alias

            return tensor_alias(arguments)

    @property
    def shape(self) -> Shape:
        shape: Any = self._layout.spec.shape
        return shape  # type: ignore[no-any-return]

    @property
    def dtype(self) -> type[DType_co]:
        dtype: Any = self._layout.spec.dtype
        return dtype  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        return len(self._layout.spec.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._layout.spec.size

    @property
    def nbytes(self) -> int:
        return self._layout.spec.nbytes

    @property
    def strides(self) -> tuple[int, ...]:
        """How many elements apart in memory the neighbours along each axis lie."""
        spec, strides = self._layout.spec, list(self._layout.strides)
        # Layouts give an axis of size 1 the stride 0. Users expect the row-major one.
        span = 1
        for axis in reversed(range(len(strides))):
            if spec.shape[axis] == 1:
                strides[axis] = span
            span = strides[axis] * spec.shape[axis]
        return tuple(strides)

    @property
    def device(self) -> str:
        return "cpu"

    def to_device(self, device: str, /, *, stream: None = None) -> Self:
        if device != self.device:
            raise DeviceError(f"to_device: {device!r} is not available. The only device is 'cpu'")
        return self

    def numpy(self) -> NDArray[Any]:
        """A read-only NumPy view of the elements."""
        return self._elements("numpy")

    def item(self) -> Any:
        """The one element, as a Python number."""
        if self._address and (cell_at := _SCALAR_CELLS.get(self._layout)):
            return cell_at(self._address).value
        return self._element("item")

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return self._elements("tolist").tolist()

    def tobytes(self) -> bytes:
        """The elements in row-major order, and in this machine's byte order."""
        return self._elements("tobytes").tobytes()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._elements("np.asarray"), dtype, copy=copy)

    @property
    def __numpy_dtype__(self) -> np.dtype[Any]:
        """From NumPy 2.4 on, `np.result_type` reads this, and so does `jax.numpy.asarray`."""
        return np.dtype(self._layout.spec.dtype.type)

    def __bool__(self) -> bool:
        return bool(self._element("bool", is_discrete=True))

    def __int__(self) -> int:
        return int(self._element("int", is_discrete=True))

    def __float__(self) -> float:
        return float(self._element("float"))

    def __complex__(self) -> complex:
        return complex(self._element("complex"))

    def __index__(self) -> int:
        if self.ndim or not issubclass(self.dtype, Integer):
            raise DTypeError(
                "only an integer tensor with no axes can stand for an int, "
                f"but this is {self.dtype} of shape {self.shape}"
            )
        return int(self._element("index", is_discrete=True))

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor with no axes has no length and no rows. Use .item()")
        return self._layout.spec.shape[0]

    def __iter__(self) -> Iterator[Tensor[Any, DType_co]]:
        from typedtensor.core.tracing import bind

        shape = self._layout.spec.shape
        rows = (bind(Slice.along(shape, 0, at, 1), self) for at in range(len(self)))
        return (bind(Reshape(shape[1:]), row) for row in rows)

    def __hash__(self) -> int:
        raise TypeError("unhashable type: 'Tensor', because == compares its elements one by one")

    def __repr__(self) -> str:
        try:
            elements = self._elements("repr", is_discrete=True)
        except TraceError:
            elements = None
        return format_tensor(self._layout.spec, elements, is_traced=not self._address)

    def __format__(self, format_spec: str) -> str:
        """With a format, as in `f"{loss:.3f}"`, the elements alone."""
        if not format_spec:
            return repr(self)
        return format_elements(self._elements("format", is_discrete=True), format_spec)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Callable[..., Tensor], tuple[object, ...]]:
        from typedtensor.core.host import restore

        return restore, (self._elements("pickle"), self.dtype)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Exports a copy unless `copy=False`, because the receiver may write to what it gets."""
        elements = self._elements("DLPack")
        return dlpack.export_array(
            elements if copy is False else elements.copy(),
            stream=stream,
            max_version=max_version,
            dl_device=dl_device,
        )

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU

    def _elements(self, asker: str, *, is_discrete: bool = False) -> NDArray[Any]:
        """A view of the data. A discrete use has no derivative to lose, so `grad` allows it."""
        tensor: Tensor = self
        if not tensor._address:
            from typedtensor.core.values import constant_value, known_value

            tensor = (known_value if is_discrete else constant_value)(tensor, asker)
        view, owner = tensor._layout.view, tensor._owner
        return array_at(tensor._address, view, tensor.dtype, owner=owner, read_only=True)

    def _element(self, asker: str, *, is_discrete: bool = False) -> Any:
        if self._address and self._layout in _SCALAR_CELLS:
            return self.item()
        if self.size != 1:
            repair = ".any() or .all()" if asker == "bool" else ".tolist(), or reduce it first"
            raise ShapeError(
                f"{asker}: needs one element, but the tensor has shape {self.shape}. Use {repair}"
            )
        return self._elements(asker, is_discrete=is_discrete).item()


_new = object.__new__


def make_tensor(layout: Layout, address: int, owner: object) -> Tensor:
    tensor: Tensor = _new(Tensor)
    tensor._layout = layout
    tensor._address = address
    tensor._owner = owner
    return tensor
