"""NumPy arrays over raw memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from typedtensor.ir.movement import View
from typedtensor.shapes.dtypes import DType


class _Memory:
    """The base of such an array, which keeps the memory's owner alive."""

    def __init__(self, interface: dict[str, object], owner: object) -> None:
        self.__array_interface__ = interface
        self._owner = owner


def array_at(
    address: int, view: View, dtype: type[DType], *, owner: object, read_only: bool
) -> NDArray[Any]:
    interface = {
        "version": 3,
        "data": (address + view.offset * dtype.itemsize, read_only),
        "shape": view.shape,
        "strides": tuple([stride * dtype.itemsize for stride in view.strides]),
        # Plain bytes, because the protocol has no name for BFloat16.
        "typestr": f"|V{dtype.itemsize}",
    }
    array: NDArray[Any] = np.asarray(_Memory(interface, owner)).view(dtype.type)
    return array
