"""Python and NumPy scalars that stand where a tensor could."""

from typing import Any

import numpy as np

from typedtensor.core.host import copied_tensor, usual_tensor
from typedtensor.core.tensor import Tensor
from typedtensor.ir.graph import Spec
from typedtensor.ops import raw
from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import DTypeError
from typedtensor.shapes.scalars import check_scalar

SCALAR_TYPES = (float, int, complex, np.number, np.bool_)


class ScalarOperand:
    """Turns the scalars that one kind of call gives for one parameter into tensors of rank 0."""

    def __init__(self, op_name: str, name: str, dtype: type[DType]) -> None:
        self._op_name = op_name
        self._name = name
        self._dtype = dtype
        self._last: tuple[object, Any] = (None, None)

    def constant(self, value: Any) -> Tensor:
        return raw.full((), self._checked(value), self._dtype)

    def stored(self, value: Any) -> Tensor:
        # A literal in a loop is the same object every time, and identity tells -0.0 from 0.0.
        last_value, tensor = self._last
        if value is not last_value:
            tensor = usual_tensor(value, self._dtype)
            if tensor is None:
                tensor = copied_tensor(
                    self._dtype.type(self._checked(value)), Spec((), self._dtype)
                )
            self._last = value, tensor
        stored: Tensor = tensor
        return stored

    def _checked(self, value: Any) -> complex:
        number: complex = value.item() if isinstance(value, np.generic) else value
        try:
            check_scalar(self._name, number, self._dtype)
        except DTypeError as error:
            raise DTypeError(f"{self._op_name}: {error}") from None
        return number
