"""The tensor type."""

from __future__ import annotations

from typing import Any, Generic

from typing_extensions import TypeVar

from typedtensor.core.layout import Layout
from typedtensor.core.methods import Methods
from typedtensor.shapes.dtypes import DType

Shape = TypeVar("Shape", bound=tuple[Any, ...], default=Any)
DType_co = TypeVar("DType_co", bound=DType, covariant=True, default=Any)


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
        return self._layout.spec.size


def make_tensor(layout: Layout, address: int, owner: object) -> Tensor:
    tensor: Tensor = object.__new__(Tensor)
    tensor._layout = layout
    tensor._address = address
    tensor._owner = owner
    return tensor
