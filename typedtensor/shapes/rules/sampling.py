"""Rules for the ops that draw random numbers."""

import operator

from typedtensor.shapes.dtypes import Int64
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, Result
from typedtensor.shapes.rules.axes import check_sizes, replaced
from typedtensor.shapes.rules.broadcasting import check_stretches, common_shape
from typedtensor.shapes.rules.creation import given_shape
from typedtensor.shapes.symbolic import Dim, Shape


def split_key(num: Dim) -> list[Shape | Result]:
    check_sizes("num", num)
    return [()] * operator.index(num)


def stacked_keys(num: Dim) -> Shape:
    check_sizes("num", num)
    return (num,)


def uniform(shape: Dim | Shape | None, minval: object, maxval: object) -> Shape:
    return _sample_shape(shape, minval, maxval)


def truncated_normal(shape: Dim | Shape | None, lower: object, upper: object) -> Shape:
    return _sample_shape(shape, lower, upper)


def bernoulli(shape: Dim | Shape | None, p: object) -> Shape:
    return _sample_shape(shape, p)


def gamma(shape: Dim | Shape | None, a: object) -> Shape:
    return _sample_shape(shape, a)


def poisson(shape: Dim | Shape | None, lam: object) -> Shape:
    return _sample_shape(shape, lam)


def categorical(logits: Operand, axis: Dim, shape: Dim | Shape | None) -> Shape:
    if logits.size(axis) == 0:
        raise ShapeError(f"logits, axis {axis} is 0, so there is no class to draw")
    others = replaced(logits.shape, logits.position(axis))
    return _sample_shape(shape, Operand("logits without its classes", others, logits.dtype))


def permutation(x: Operand | Dim, axis: Dim) -> Result:
    if not isinstance(x, Operand):
        check_sizes("x", x)
        x = Operand("x", (x,), Int64)
    x.position(axis)
    return Result(x.shape, x.dtype)


def _sample_shape(shape: Dim | Shape | None, *parameters: object) -> Shape:
    """`shape`, which the parameters must stretch to, or else their own common shape."""
    if shape is None:
        return common_shape(parameters)
    sizes = given_shape(shape)
    for parameter in parameters:
        if isinstance(parameter, Operand):
            check_stretches(parameter, sizes, "shape")
    return sizes
