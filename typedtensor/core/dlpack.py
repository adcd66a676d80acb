"""DLPack, by way of NumPy. BFloat16, which NumPy does not know, crosses it disguised as uint16."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

from typedtensor.shapes.dtypes import BFloat16

CPU = (1, 0)
"""DLPack's device type and number for host memory."""

_UINT, _BFLOAT = 1, 4


class _DLTensor(ctypes.Structure):
    """The fields of `DLTensor` in dlpack.h, as far as its dtype."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("dl_tensor", _DLTensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def export_array(array: NDArray[Any], **options: Any) -> object:
    """The capsule for an array, given the keywords of `__dlpack__`."""
    if any(stride < 0 for stride in array.strides):  # on which PyTorch aborts the process
        raise BufferError("a reversed view can be exported only as a copy")
    if array.dtype != BFloat16.type:
        return array.__dlpack__(**options)
    capsule = array.view(np.uint16).__dlpack__(**options)
    _described_by(capsule).code = _BFLOAT
    return capsule


def import_array(source: Any, *, copy: bool | None) -> NDArray[Any]:
    """An array over the memory that `source` exports. Only `copy=False` is passed on to it."""
    if not hasattr(source, "__dlpack__"):
        raise TypeError(f"{type(source).__name__} has no __dlpack__. Convert it with tt.asarray")
    if getattr(source, "is_neg", bool)():  # PyTorch would export it without its pending sign
        raise BufferError("this PyTorch tensor is a negated view. Call .resolve_neg() on it first")
    disguised = _Disguised(source)
    array = np.from_dlpack(disguised, copy=False if copy is False else None)
    return array.view(BFloat16.type) if disguised.was_bfloat else array


class _Disguised:
    def __init__(self, source: Any) -> None:
        self._source = source
        self.was_bfloat = False

    def __dlpack__(self, /, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        described = _described_by(capsule)
        if (described.code, described.bits) == (_BFLOAT, 16):
            described.code, self.was_bfloat = _UINT, True
        return capsule


def _described_by(capsule: object) -> _DLTensor:
    name = _capsule_name(capsule)
    is_versioned = name == b"dltensor_versioned"
    offset = _DLManagedTensorVersioned.dl_tensor.offset if is_versioned else 0
    return _DLTensor.from_address(_capsule_pointer(capsule, name) + offset)
