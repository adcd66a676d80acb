"""The type variables that the signatures of `nn` share."""

from typing import Any

from typing_extensions import TypeVar

from typedtensor.shapes.dtypes import Float32, Floating, Real

R = TypeVar("R", bound=Real)
In = TypeVar("In", bound=int)
Out = TypeVar("Out", bound=int)
F = TypeVar("F", bound=Floating, default=Float32)

Chosen = TypeVar("Chosen", bound=Floating, default=Float32)
"""The dtype given to a layer's `init`. The layer's own `F` would be fixed at its default there."""

FLOAT32: Any = Float32
"""The default of a parameter annotated with a variable, for which mypy admits nothing but `Any`."""
