"""The primitives that tell transforms what to do, and their error.

To the compiler, those that derive from `Call` are plain calls. It never sees the others.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from typedtensor.ir.control import Call
from typedtensor.ir.elementwise import ScalarOp
from typedtensor.ir.graph import Compound, Graph, Origin, Spec
from typedtensor.shapes.errors import TypedTensorError


class DerivativeError(TypedTensorError, TypeError):
    """A derivative was asked of something that has none."""

    __module__ = "typedtensor"

    @staticmethod
    def at(origin: Origin | None, message: str) -> DerivativeError:
        error = DerivativeError(message)
        if origin is not None:
            error.add_note(origin.note)
        return error


GATE = ScalarOp("gate")
"""Of `(is_shut, tangent)`: zero or the tangent. Unlike a select it starts no mask, which would cost
a normalisation before it a pass over its input."""


@dataclass(frozen=True)
class Checkpoint(Call):
    """A call whose intermediate values reverse mode computes again, and does not keep."""


@dataclass(frozen=True)
class CustomDerivative(Call):
    """Of `(*arguments, *captured)`: a call with a derivative of its own.

    `derivative` gives a graph from `(*arguments, *captured, *tangents)` to `(*results, *tangents)`.
    It is a function because that graph may hold this very call.
    """

    name: str
    arguments: int
    derivative: Callable[[], Graph]


@dataclass(frozen=True)
class Pullback(Compound):
    """Of `(*residuals, *tangents)`: a linear map that is given by its transpose.

    `transpose` takes `(*residuals, *cotangents)` to a cotangent for each of the tangents.
    """

    transpose: Graph
    residuals: int

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        return tuple([node.spec for node in self.transpose.inputs[self.residuals :]])


@dataclass(frozen=True)
class NoDerivative(Compound):
    """Of tangents: stands for tangents that cannot be had. Needing one of them is an error."""

    message: str
    results: tuple[Spec, ...]
    origin: Origin | None

    def infer_all(self, *operands: Spec) -> tuple[Spec, ...]:
        return self.results

    def error(self) -> DerivativeError:
        return DerivativeError.at(self.origin, self.message)
