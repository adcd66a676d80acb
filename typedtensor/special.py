"""Special functions."""

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import (
    FloatingT,
    S,
)


@op()
def erf(x: Tensor[S, FloatingT]) -> Tensor[S, FloatingT]:
    """The error function.

    >>> round(tt.special.erf(tt.asarray(1.0)).item(), 4)
    0.8427
    """
    return bind(ew.ERF, x)


@op()
def erfc(x: Tensor[S, FloatingT]) -> Tensor[S, FloatingT]:
    """`1 - erf(x)`, accurate for large `x`.

    >>> round(tt.special.erfc(tt.asarray(1.0)).item(), 4)
    0.1573
    """
    return bind(ew.ERFC, x)
