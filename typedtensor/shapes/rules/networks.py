"""Rules for attention and normalisation."""

from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.operand import Operand, same_size
from typedtensor.shapes.rules.axes import exposed
from typedtensor.shapes.rules.broadcasting import check_stretches
from typedtensor.shapes.symbolic import Dim, Shape, format_shape, rest_index

_AXES = "Each is (..., heads, time, width)"


def attention(q: Operand, k: Operand, v: Operand, mask: Operand | None) -> Shape:
    q, k, v = (exposed(each, trailing=2) for each in (q, k, v))
    same_size(q, -1, k, -1, _AXES)
    keys = same_size(k, -2, v, -2, _AXES)
    leading = q.shape[:-2]
    for each in (k, v):
        if rest_index(q.shape) is None and rest_index(each.shape) is None and each.rank != q.rank:
            raise ShapeError(
                f"{each.name} has shape {format_shape(each.shape)}, "
                f"but q has shape {format_shape(q.shape)}. {_AXES}, with as many axes"
            )
        check_stretches(each, (*leading, *each.shape[-2:]), "q")
    if mask is not None:
        check_stretches(mask, (*q.shape[:-1], keys), "the scores")
    return (*q.shape[:-1], v.shape[-1])


def batch_norm(
    x: Operand, mean: Operand, variance: Operand, scale: Operand, bias: Operand, axis: Dim
) -> Shape:
    x = exposed(x, trailing=1) if axis == -1 else x
    for each in (mean, variance, scale, bias):
        vector = each._replace(shape=each.with_rank(1, "channels"))
        position = x.position(axis)
        same_size(x, position - len(x.shape), vector, 0, "Pass the axis of the channels as axis=")
    return x.shape
