"""Which Python scalars may stand beside a tensor of which dtype."""

import math

from typedtensor.shapes import dtypes
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import DTypeError
from typedtensor.shapes.operand import UnknownDType
from typedtensor.shapes.symbolic import Symbolic

# The least magnitude that rounds to infinity: half a step above the largest finite value.
_OVERFLOW: dict[type[DType], float] = {
    dtypes.Float16: 2.0**16 - 2.0**4,
    dtypes.BFloat16: 2.0**128 - 2.0**119,
    dtypes.Float32: 2.0**128 - 2.0**103,
    dtypes.Float64: 2**1024 - 2**970,
}


def check_scalar(name: str, value: complex | Symbolic, dtype: type[DType]) -> None:
    """Raises `DTypeError` unless the scalar argument `name` can take `dtype`."""
    if dtype is UnknownDType or dtype is DType:
        return
    if isinstance(value, bool) and issubclass(dtype, dtypes.Bool | dtypes.Numeric):
        return
    if isinstance(value, complex):
        kind, holder, wider = "a complex number", issubclass(dtype, dtypes.Complex), "Complex64"
    elif isinstance(value, float):
        kind, holder, wider = "a float", issubclass(dtype, dtypes.Inexact), "Float32"
    else:
        kind, holder, wider = "an int", issubclass(dtype, dtypes.Numeric), "Int64"
    if not holder:
        raise DTypeError(
            f"{name} is {kind}, which does not fit {dtype}. "
            f"Convert the tensor first, as with .astype({wider})"
        )
    if not dtype.is_abstract and not isinstance(value, Symbolic) and not _in_range(value, dtype):
        raise DTypeError(
            f"{name} is {value}, which does not fit {dtype}. "
            "Use a value in its range, or convert the tensor to a wider dtype with .astype"
        )


def _in_range(value: complex, dtype: type[DType]) -> bool:
    if issubclass(dtype, dtypes.Integer):
        lowest = -(1 << (dtype.bits - 1)) if issubclass(dtype, dtypes.SignedInteger) else 0
        return lowest <= value.real < lowest + (1 << dtype.bits)
    limit = _OVERFLOW[dtypes.COMPLEX_PARTS.get(dtype, dtype)]
    return not (limit <= abs(value.real) < math.inf or limit <= abs(value.imag) < math.inf)
