"""Rules for results whose dtype follows from the operands' in a way no annotation can state."""

from typedtensor.shapes import dtypes
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import DTypeError
from typedtensor.shapes.operand import Operand, Result, UnknownDType


def real_valued(x: Operand) -> Result:
    """The dtype of a complex number's parts. Any other dtype stays."""
    if x.dtype in dtypes.COMPLEX_PARTS:
        return Result(x.shape, dtypes.COMPLEX_PARTS[x.dtype])
    return Result(x.shape, x.dtype if issubclass(x.dtype, dtypes.Real) else UnknownDType)


def bitcast(x: Operand, dtype: type[DType]) -> None:
    if not x.dtype.is_abstract and not dtype.is_abstract and x.dtype.bits != dtype.bits:
        raise DTypeError(
            f"x is {x.dtype}, of {x.dtype.bits} bits, but dtype is {dtype}, of {dtype.bits}. "
            "Choose a dtype of the same width, or convert the values with .astype"
        )


def dtype_of_scalars(*values: object) -> type[DType]:
    """The dtype that Python scalars take when no tensor stands beside them."""
    for kind, dtype in ((complex, dtypes.Complex64), (float, dtypes.Float32)):
        if any(isinstance(value, kind) for value in values):
            return dtype
    return dtypes.Bool if all(isinstance(value, bool) for value in values) else dtypes.Int64


def dtype_of_sums(dtype: type[DType]) -> type[DType]:
    """Sums and products of `Bool` and of integers are 64 bits wide."""
    if issubclass(dtype, dtypes.Inexact):
        return dtype
    if issubclass(dtype, dtypes.UnsignedInteger):
        return dtypes.UInt64
    return dtypes.Int64 if issubclass(dtype, dtypes.Bool | dtypes.SignedInteger) else UnknownDType
