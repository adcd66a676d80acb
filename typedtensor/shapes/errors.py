"""The exceptions that typedtensor raises where Python has none of its own."""


class TypedTensorError(Exception):
    """The base of typedtensor's own exceptions."""


class ShapeError(TypedTensorError, ValueError):
    """Shapes do not fit. mypy reports the same mistake as `tensor-shape`."""


class DTypeError(TypedTensorError, TypeError):
    """Dtypes do not fit. mypy reports the same mistake as `tensor-dtype`."""


class TraceError(TypedTensorError):
    """A traced tensor was asked for its values, or was used after its trace had ended."""
