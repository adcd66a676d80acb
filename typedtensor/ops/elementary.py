"""Roots, exponentials, logarithms and trigonometry, each within 4 ulp."""

from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import (
    FloatingT,
    InexactT,
    S,
)
from typedtensor.ops.raw import Scalar
from typedtensor.shapes import rules
from typedtensor.shapes.dtypes import Complex


@op()
def sqrt(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """The square root.

    >>> round(tt.sqrt(tt.asarray(2.0)).item(), 4)
    1.4142
    """
    return bind(ew.SQRT, x)


@op()
@rounds_once
def rsqrt(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """`1 / sqrt(x)`.

    >>> round(tt.rsqrt(tt.asarray(4.0)).item(), 4)
    0.5
    """
    return raw.apply(ew.DIVIDE, 1, bind(ew.SQRT, x))


@op()
def exp(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """e to the power of `x`.

    >>> round(tt.exp(tt.asarray(1.0)).item(), 4)
    2.7183
    """
    return bind(ew.EXP, x)


@op()
def expm1(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """`exp(x) - 1`, accurate near 0.

    >>> round(tt.expm1(tt.asarray(1.0)).item(), 4)
    1.7183
    """
    return bind(ew.EXPM1, x)


@op()
def log(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """The natural logarithm.

    >>> round(tt.log(tt.asarray(10.0)).item(), 4)
    2.3026
    """
    return bind(ew.LOG, x)


@op()
def log1p(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """`log(1 + x)`, accurate near 0.

    >>> round(tt.log1p(tt.asarray(1.0)).item(), 4)
    0.6931
    """
    return bind(ew.LOG1P, x)


@op()
def sin(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """The sine of an angle in radians.

    >>> round(tt.sin(tt.asarray(1.0)).item(), 4)
    0.8415
    """
    return bind(ew.SIN, x)


@op()
def cos(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """The cosine of an angle in radians.

    >>> round(tt.cos(tt.asarray(1.0)).item(), 4)
    0.5403
    """
    return bind(ew.COS, x)


@op()
@rounds_once
def tan(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """The tangent of an angle in radians.

    >>> round(tt.tan(tt.asarray(1.0)).item(), 4)
    1.5574
    """
    if issubclass(x.dtype, Complex):
        # The sine and cosine overflow long before their quotient does.
        turned = bind(ew.TANH, bind(ew.COMPLEX, bind(ew.IMAG, x), bind(ew.REAL, x)))
        return bind(ew.COMPLEX, bind(ew.IMAG, turned), bind(ew.REAL, turned))
    return bind(ew.DIVIDE, bind(ew.SIN, x), bind(ew.COS, x))


@op()
def atan(x: Tensor[S, FloatingT]) -> Tensor[S, FloatingT]:
    """The angle between -pi/2 and pi/2 whose tangent is `x`.

    >>> round(tt.atan(tt.asarray(1.0)).item(), 4)
    0.7854
    """
    return raw.apply(ew.ATAN2, x, 1)


@op(rules.broadcast)
def atan2(
    x: Tensor[Any, FloatingT] | Scalar, y: Tensor[Any, FloatingT] | Scalar
) -> Tensor[Any, FloatingT]:
    """The angle between -pi and pi whose sine is in proportion to `x`, and its cosine to `y`.

    >>> round(tt.atan2(tt.asarray(1.0), -1).item(), 4)
    2.3562
    """
    return raw.apply(ew.ATAN2, x, y)


@op()
def tanh(x: Tensor[S, InexactT]) -> Tensor[S, InexactT]:
    """The hyperbolic tangent.

    >>> round(tt.tanh(tt.asarray(1.0)).item(), 4)
    0.7616
    """
    return bind(ew.TANH, x)
