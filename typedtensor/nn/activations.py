"""Nonlinear functions of each element.

Those in two pieces choose the piece with `where`, not with `abs` or `maximum`. Each piece is then
smooth, so derivatives of every order are right where the pieces meet.
"""

import math

from typedtensor import ops
from typedtensor.core.tensor import Tensor
from typedtensor.ir.elementwise import ERF, RELU
from typedtensor.nn.generics import F, R
from typedtensor.ops import raw
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import S


@op()
def relu(x: Tensor[S, R]) -> Tensor[S, R]:
    """`max(x, 0)`, with a derivative of 0 at 0."""
    return raw.apply(RELU, x)


@op()
def relu6(x: Tensor[S, R]) -> Tensor[S, R]:
    """`x` clipped to the range from 0 to 6, with a derivative of 0 at both ends."""
    return ops.where(x >= 6, 6, relu(x))


@op()
@rounds_once
def leaky_relu(x: Tensor[S, F], alpha: float = 0.2) -> Tensor[S, F]:
    """`x` where it is positive, and `alpha * x` elsewhere."""
    return ops.where(x > 0, x, x * alpha)


@op()
@rounds_once
def elu(x: Tensor[S, F], alpha: float = 1.0) -> Tensor[S, F]:
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    return ops.where(x > 0, x, ops.expm1(x) * alpha)


@op()
@rounds_once
def sigmoid(x: Tensor[S, F]) -> Tensor[S, F]:
    """`1 / (1 + exp(-x))`."""
    tail = _exp_of_minus_magnitude(x)
    return ops.where(x < 0, tail, 1) / (1 + tail)


@op()
@rounds_once
def log_sigmoid(x: Tensor[S, F]) -> Tensor[S, F]:
    """`log(sigmoid(x))`, which stays finite for every finite `x`."""
    return ops.where(x < 0, x, 0) - softplus_correction(x)


@op()
@rounds_once
def softplus(x: Tensor[S, F]) -> Tensor[S, F]:
    """`log(1 + exp(x))`, which stays finite for every finite `x`."""
    return ops.where(x < 0, 0, x) + softplus_correction(x)


@op()
@rounds_once
def silu(x: Tensor[S, F]) -> Tensor[S, F]:
    """`x * sigmoid(x)`, also known as swish."""
    return x * sigmoid(x)


@op()
@rounds_once
def gelu(x: Tensor[S, F], approximate: bool = False) -> Tensor[S, F]:
    """`x` times the normal distribution function of `x`, or if `approximate`, its tanh form."""
    if approximate:
        slope = math.sqrt(2 / math.pi)
        odd_part: Tensor = ops.tanh(x * (x * x * (0.044715 * slope) + slope))
    else:
        odd_part = raw.apply(ERF, x * math.sqrt(0.5))
    return x * (odd_part * 0.5 + 0.5)


def softplus_correction(x: Tensor) -> Tensor:
    """What `softplus(x)` adds to `where(x < 0, 0, x)`."""
    return ops.log1p(_exp_of_minus_magnitude(x))


def _exp_of_minus_magnitude(x: Tensor) -> Tensor:
    return ops.exp(ops.where(x < 0, x, -x))
