"""The shape rules that ops name in `@op(rules.<name>)`. `shapes.operand` gives their contract."""

from typedtensor.shapes.rules.broadcasting import (
    broadcast as broadcast,
    broadcast_to as broadcast_to,
    clip as clip,
    complex_of_parts as complex_of_parts,
    where as where,
)
from typedtensor.shapes.rules.contracting import (
    einsum as einsum,
    matmul as matmul,
    outer as outer,
    tensordot as tensordot,
)
from typedtensor.shapes.rules.creation import (
    arange as arange,
    asarray as asarray,
    eye as eye,
    full as full,
    full_like as full_like,
    given_shape as given_shape,
    like as like,
    linspace as linspace,
    one_hot as one_hot,
)
from typedtensor.shapes.rules.joining import (
    concat as concat,
    matrices as matrices,
    pad as pad,
    repeat as repeat,
    split as split,
    stack as stack,
    tile as tile,
    unstack as unstack,
)
from typedtensor.shapes.rules.networks import attention as attention, batch_norm as batch_norm
from typedtensor.shapes.rules.rearranging import rearrange as rearrange
from typedtensor.shapes.rules.reducing import (
    accumulation as accumulation,
    along_axis as along_axis,
    nonempty_reduction as nonempty_reduction,
    real_reduction as real_reduction,
    reduction as reduction,
    top_k as top_k,
    widening_reduction as widening_reduction,
)
from typedtensor.shapes.rules.reshaping import (
    expand_dims as expand_dims,
    flatten as flatten,
    matrix_transpose as matrix_transpose,
    moveaxis as moveaxis,
    reshape as reshape,
    squeeze as squeeze,
    swapaxes as swapaxes,
    transpose as transpose,
)
from typedtensor.shapes.rules.result_dtypes import bitcast as bitcast, real_valued as real_valued
from typedtensor.shapes.rules.sampling import (
    bernoulli as bernoulli,
    categorical as categorical,
    gamma as gamma,
    permutation as permutation,
    poisson as poisson,
    split_key as split_key,
    stacked_keys as stacked_keys,
    truncated_normal as truncated_normal,
    uniform as uniform,
)
from typedtensor.shapes.rules.selecting import (
    boolean_mask as boolean_mask,
    dynamic_slice as dynamic_slice,
    index as index,
    take as take,
    take_along_axis as take_along_axis,
    update as update,
)
from typedtensor.shapes.rules.windows import conv2d as conv2d, pool as pool
