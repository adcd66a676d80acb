"""Moving elements between tensors and NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from typedtensor.backends.cpu.memory import size_class
from typedtensor.core.layout import Layout
from typedtensor.core.tensor import Tensor, make_tensor
from typedtensor.ir.graph import Spec


class _Exported:
    """Shows NumPy a tensor's memory, and keeps it alive as the base of the array."""

    def __init__(self, tensor: Tensor, *, read_only: bool) -> None:
        layout = tensor._layout
        itemsize = layout.spec.dtype.itemsize
        self._owner = tensor._owner
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor._address, read_only),
            "shape": layout.spec.shape,
            "strides": tuple([stride * itemsize for stride in layout.strides]),
            # Plain bytes, because the protocol has no name for BFloat16.
            "typestr": f"|V{itemsize}",
        }


def _as_array(tensor: Tensor, *, read_only: bool) -> NDArray[Any]:
    return np.asarray(_Exported(tensor, read_only=read_only)).view(tensor.dtype.type)


def read_only_array(tensor: Tensor) -> NDArray[Any]:
    """A view of the elements of a tensor that is not traced."""
    return _as_array(tensor, read_only=True)


def copied_tensor(values: ArrayLike, spec: Spec) -> Tensor:
    """A tensor with a copy of `values`, which NumPy casts and broadcasts to `spec`."""
    lease = size_class(spec.nbytes).lease()
    tensor = make_tensor(Layout.of(spec), lease.address, lease)
    _as_array(tensor, read_only=False)[...] = values
    return tensor
