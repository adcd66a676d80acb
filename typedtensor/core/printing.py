"""How a tensor prints. NumPy's print options apply, so a large tensor shows only its edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from typedtensor.ir.graph import Spec
from typedtensor.shapes.dtypes import BFloat16

_OPENING = "Tensor("


def format_tensor(spec: Spec, elements: NDArray[Any] | None, *, is_traced: bool) -> str:
    """The text for a tensor. `elements` is None where a trace does not know them."""
    facts = f"shape={spec.shape}, dtype={spec.dtype}"
    if elements is None:
        return f"{_OPENING}<traced>, {facts})"
    values = np.array2string(
        elements,
        separator=", ",
        prefix=_OPENING,
        formatter={"all": str} if spec.dtype is BFloat16 else None,
    )
    return f"{_OPENING}{values}, {facts}{', traced=True' * is_traced})"


def format_elements(elements: NDArray[Any], format_spec: str) -> str:
    def format_one(element: Any) -> str:
        return format(element.item(), format_spec)

    return np.array2string(elements, separator=", ", formatter={"all": format_one})
