"""The full names by which mypy knows typedtensor's types, and the plugin's error codes."""

import sys

from mypy.errorcodes import ErrorCode

LIBRARY = "typedtensor."
CORE = "typedtensor.core."
TENSOR = "typedtensor.core.tensor.Tensor"
METHODS = "typedtensor.core.methods.Methods"
DTYPES = "typedtensor.shapes.dtypes."
DTYPE = DTYPES + "DType"
ARITHMETIC = "typedtensor.shapes.arithmetic."
STATIC = "typedtensor.shapes.static."
TRANSFORMED = STATIC + "Transformed"
STACKED = STATIC + "Stacked"
INT = "builtins.int"
TUPLE = "builtins.tuple"

JAXTYPING_NAMESPACE = "jaxtyping:"
"""Starts the namespace of the type variable that stands for an axis name of jaxtyping."""

FOREIGN = sys.stdlib_module_names | {"_typeshed", "typing_extensions", "numpy"}
"""Packages that know nothing of tensors."""

SHAPE_CODE = ErrorCode("tensor-shape", "Check that tensor shapes fit", "typedtensor")
DTYPE_CODE = ErrorCode("tensor-dtype", "Check that tensor dtypes fit", "typedtensor")
AXIS_ORDER_CODE = ErrorCode("tensor-axis-order", "Check for scrambled axes", "typedtensor")
UNKNOWN_CODE = ErrorCode(
    "tensor-unknown", "Report where a known shape is lost", "typedtensor", default_enabled=False
)


def is_foreign(fullname: str) -> bool:
    return fullname.partition(".")[0] in FOREIGN
