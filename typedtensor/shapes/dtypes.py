"""Element types. Each is a class, which serves as an annotation and as a value.

The abstract ones are the constraints that ops state in their signatures.
"""

import builtins
import importlib
from functools import cache
from typing import Any


class DTypeMeta(type):
    """Gives the dtype classes their behaviour as values."""

    bits: int
    """The width of one element. It is 0 for an abstract dtype."""

    _scalar_type: str

    def __repr__(cls) -> str:
        return cls.__name__

    @property
    def is_abstract(cls) -> bool:
        return not cls.bits

    @property
    def itemsize(cls) -> int:
        """The bytes that one element takes."""
        return cls.bits // 8

    @property
    def type(cls) -> builtins.type[Any]:
        """The NumPy scalar type. It is looked up by name because this layer imports no NumPy."""
        if cls.is_abstract:
            raise AttributeError(f"{cls} is abstract, so it has no NumPy type")
        return _imported(cls._scalar_type)


@cache
def _imported(path: str) -> type[Any]:
    module, _, name = path.partition(".")
    imported: type[Any] = getattr(importlib.import_module(module), name)
    return imported


class DType(metaclass=DTypeMeta):
    """Any element type."""

    bits = 0

    def __init_subclass__(cls, bits: int = 0, stored_as: str = "") -> None:
        cls.bits = bits
        cls._scalar_type = stored_as


class Numeric(DType):
    """A dtype with arithmetic: integer, floating or complex."""


class Real(Numeric):
    """A numeric dtype with an order: integer or floating."""


class Inexact(Numeric):
    """A numeric dtype with true division: floating or complex."""


class Integer(Real):
    """A signed or unsigned integer dtype."""


class SignedInteger(Integer):
    """`Int8` to `Int64`."""


class UnsignedInteger(Integer):
    """`UInt8` to `UInt64`."""


class Floating(Real, Inexact):
    """A real floating-point dtype."""


class Complex(Inexact):
    """A pair of floating-point numbers."""


class Bool(DType, bits=8, stored_as="numpy.bool_"): ...


class Int8(SignedInteger, bits=8, stored_as="numpy.int8"): ...


class Int16(SignedInteger, bits=16, stored_as="numpy.int16"): ...


class Int32(SignedInteger, bits=32, stored_as="numpy.int32"): ...


class Int64(SignedInteger, bits=64, stored_as="numpy.int64"): ...


class UInt8(UnsignedInteger, bits=8, stored_as="numpy.uint8"): ...


class UInt16(UnsignedInteger, bits=16, stored_as="numpy.uint16"): ...


class UInt32(UnsignedInteger, bits=32, stored_as="numpy.uint32"): ...


class UInt64(UnsignedInteger, bits=64, stored_as="numpy.uint64"): ...


class Float16(Floating, bits=16, stored_as="numpy.float16"): ...


class BFloat16(Floating, bits=16, stored_as="ml_dtypes.bfloat16"): ...


class Float32(Floating, bits=32, stored_as="numpy.float32"): ...


class Float64(Floating, bits=64, stored_as="numpy.float64"): ...


class Complex64(Complex, bits=64, stored_as="numpy.complex64"): ...


class Complex128(Complex, bits=128, stored_as="numpy.complex128"): ...


class KeyBits(DType, bits=64, stored_as="numpy.uint64"):
    """The element of a random key. It is not numeric, so no arithmetic can spoil a key."""


INTEGERS: tuple[type[Integer], ...] = (Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64)
HALF_FLOATS: tuple[type[Floating], ...] = (Float16, BFloat16)
FLOATS: tuple[type[Floating], ...] = (*HALF_FLOATS, Float32, Float64)
COMPLEX_PARTS: dict[type[DType], type[Floating]] = {Complex64: Float32, Complex128: Float64}
"""The dtype of the real and the imaginary part of each complex dtype."""

DATA_DTYPES: tuple[type[DType], ...] = (Bool, *INTEGERS, *FLOATS, *COMPLEX_PARTS)
"""Every dtype that an array can be turned into."""


def computing_dtype(dtype: type[DType]) -> type[DType]:
    """The dtype in which arithmetic on `dtype` is carried out, before it is rounded back."""
    return Float32 if dtype in HALF_FLOATS else dtype
