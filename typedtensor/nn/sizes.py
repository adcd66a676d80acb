"""The check that every layer's `init` makes of its sizes."""

from numbers import Integral

from typedtensor.core.trees import describe
from typedtensor.shapes.errors import ShapeError


def check_sizes(layer: str, **sizes: object) -> None:
    for name, size in sizes.items():
        if not isinstance(size, Integral):
            raise TypeError(f"{layer}.init: {name} is {describe(size)}, but must be one int")
        if size < 0:
            raise ShapeError(f"{layer}.init: {name} is {size}, but sizes cannot be negative")
