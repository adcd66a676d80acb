"""The ops that are also methods of `Tensor`: the same functions, bound in the class.

Type checkers take `Methods` for the base of `Tensor`, and `lazy_methods` copies it at run time.
Import each op's own module here: mypy then checks it first, and knows the op's type in time.
"""

from typing import Any

from typedtensor import special
from typedtensor.core.tensor import Tensor
from typedtensor.nn import activations, normalization, probabilities, windows
from typedtensor.ops import (
    arithmetic,
    comparison,
    conversion,
    creation,
    elementary,
    indexing,
    joining,
    logic,
    pipelines,
    products,
    reduction,
    reflected,
    reshaping,
    sorting,
    updates,
)
from typedtensor.ops.generics import D, S
from typedtensor.shapes.dtypes import Bool


class _AtProperty:
    """Unlike a `property` of this class, it can pass on the tensor's type parameters."""

    def __get__(self, tensor: Tensor[S, D], owner: type) -> updates.At[S, D]:
        return updates.At(tensor)


class Methods:
    __slots__ = ()

    at = _AtProperty()
    """`x.at[index].set(values)` is a copy of `x` that is changed there."""

    @property
    def T(self: Any) -> Tensor:
        return reshaping.transpose(self)

    @property
    def mT(self: Any) -> Tensor:
        return reshaping.matrix_transpose(self)

    @property
    def real(self: Any) -> Tensor:
        return conversion.real(self)

    @property
    def imag(self: Any) -> Tensor:
        return conversion.imag(self)

    # Written out, since Pyright would give an alias the result type of `object.__eq__`.
    def __eq__(self: Any, y: Any, /) -> Tensor[Any, Bool]:  # type: ignore[override]
        return reflected.equal(self, y)

    def __ne__(self: Any, y: Any, /) -> Tensor[Any, Bool]:  # type: ignore[override]
        return reflected.not_equal(self, y)

    __add__ = arithmetic.add
    __radd__ = arithmetic.add
    __sub__ = arithmetic.subtract
    __rsub__ = reflected.subtract
    __mul__ = arithmetic.multiply
    __rmul__ = arithmetic.multiply
    __truediv__ = arithmetic.divide
    __rtruediv__ = reflected.divide
    __floordiv__ = arithmetic.floor_divide
    __rfloordiv__ = reflected.floor_divide
    __mod__ = arithmetic.remainder
    __rmod__ = reflected.remainder
    __pow__ = arithmetic.pow
    __rpow__ = reflected.pow
    __and__ = logic.bitwise_and
    __rand__ = logic.bitwise_and
    __or__ = logic.bitwise_or
    __ror__ = logic.bitwise_or
    __xor__ = logic.bitwise_xor
    __rxor__ = logic.bitwise_xor
    __lshift__ = logic.bitwise_left_shift
    __rlshift__ = reflected.bitwise_left_shift
    __rshift__ = logic.bitwise_right_shift
    __rrshift__ = reflected.bitwise_right_shift
    __matmul__ = products.matmul
    __neg__ = arithmetic.negative
    __pos__ = arithmetic.positive
    __abs__ = arithmetic.abs
    __invert__ = logic.bitwise_invert
    __lt__ = comparison.less
    __le__ = comparison.less_equal
    __gt__ = comparison.greater
    __ge__ = comparison.greater_equal
    __getitem__ = indexing.getitem

    add = arithmetic.add
    subtract = arithmetic.subtract
    multiply = arithmetic.multiply
    divide = arithmetic.divide
    floor_divide = arithmetic.floor_divide
    remainder = arithmetic.remainder
    pow = arithmetic.pow
    negative = arithmetic.negative
    positive = arithmetic.positive
    abs = arithmetic.abs
    sign = arithmetic.sign
    square = arithmetic.square
    reciprocal = arithmetic.reciprocal
    maximum = arithmetic.maximum
    minimum = arithmetic.minimum
    clip = arithmetic.clip
    floor = arithmetic.floor
    ceil = arithmetic.ceil
    round = arithmetic.round

    equal = comparison.equal
    not_equal = comparison.not_equal
    less = comparison.less
    less_equal = comparison.less_equal
    greater = comparison.greater
    greater_equal = comparison.greater_equal
    isnan = comparison.isnan
    isinf = comparison.isinf
    isfinite = comparison.isfinite
    isclose = comparison.isclose
    array_equal = comparison.array_equal
    where = comparison.where

    astype = conversion.astype
    bitcast = conversion.bitcast
    isdtype = conversion.isdtype
    stop_gradient = conversion.stop_gradient
    complex = conversion.complex
    conj = conversion.conj

    zeros_like = creation.zeros_like
    ones_like = creation.ones_like
    full_like = creation.full_like
    one_hot = creation.one_hot

    sqrt = elementary.sqrt
    rsqrt = elementary.rsqrt
    exp = elementary.exp
    expm1 = elementary.expm1
    log = elementary.log
    log1p = elementary.log1p
    sin = elementary.sin
    cos = elementary.cos
    tan = elementary.tan
    atan = elementary.atan
    atan2 = elementary.atan2
    tanh = elementary.tanh

    take = indexing.take
    take_along_axis = indexing.take_along_axis
    dynamic_slice = indexing.dynamic_slice
    boolean_mask = indexing.boolean_mask

    unstack = joining.unstack
    split = joining.split
    tile = joining.tile
    repeat = joining.repeat
    pad = joining.pad
    tril = joining.tril
    triu = joining.triu

    logical_and = logic.logical_and
    logical_or = logic.logical_or
    logical_xor = logic.logical_xor
    logical_not = logic.logical_not
    bitwise_and = logic.bitwise_and
    bitwise_or = logic.bitwise_or
    bitwise_xor = logic.bitwise_xor
    bitwise_invert = logic.bitwise_invert
    bitwise_left_shift = logic.bitwise_left_shift
    bitwise_right_shift = logic.bitwise_right_shift

    pipe = pipelines.pipe

    matmul = products.matmul
    outer = products.outer
    tensordot = products.tensordot

    sum = reduction.sum
    prod = reduction.prod
    mean = reduction.mean
    var = reduction.var
    std = reduction.std
    max = reduction.max
    min = reduction.min
    all = reduction.all
    any = reduction.any
    logsumexp = reduction.logsumexp
    argmax = reduction.argmax
    argmin = reduction.argmin
    cumsum = reduction.cumsum
    cumprod = reduction.cumprod

    reshape = reshaping.reshape
    flatten = reshaping.flatten
    expand_dims = reshaping.expand_dims
    squeeze = reshaping.squeeze
    transpose = reshaping.transpose
    matrix_transpose = reshaping.matrix_transpose
    swapaxes = reshaping.swapaxes
    moveaxis = reshaping.moveaxis
    broadcast_to = reshaping.broadcast_to
    flip = reshaping.flip
    rearrange = reshaping.rearrange

    sort = sorting.sort
    argsort = sorting.argsort
    top_k = sorting.top_k

    erf = special.erf

    relu = activations.relu
    relu6 = activations.relu6
    leaky_relu = activations.leaky_relu
    elu = activations.elu
    sigmoid = activations.sigmoid
    log_sigmoid = activations.log_sigmoid
    softplus = activations.softplus
    softmax = probabilities.softmax
    log_softmax = probabilities.log_softmax
    batch_norm = normalization.batch_norm
    conv2d = windows.conv2d
    max_pool = windows.max_pool
    avg_pool = windows.avg_pool
