"""The exception of files that cannot be read."""

from typedtensor.shapes.errors import TypedTensorError


class CorruptFileError(TypedTensorError, ValueError):
    """A file is damaged, or is not in the format that its name promises."""
