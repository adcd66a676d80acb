"""The public ops, by family. Each is also a name of the top namespace."""

from typing import TYPE_CHECKING

from typedtensor._lazy import lazy_exports

if TYPE_CHECKING:
    from typedtensor.ops.arithmetic import (
        abs as abs,
        add as add,
        ceil as ceil,
        clip as clip,
        divide as divide,
        floor as floor,
        floor_divide as floor_divide,
        maximum as maximum,
        minimum as minimum,
        multiply as multiply,
        negative as negative,
        positive as positive,
        pow as pow,
        reciprocal as reciprocal,
        remainder as remainder,
        round as round,
        sign as sign,
        square as square,
        subtract as subtract,
    )
    from typedtensor.ops.comparison import (
        array_equal as array_equal,
        equal as equal,
        greater as greater,
        greater_equal as greater_equal,
        isclose as isclose,
        isfinite as isfinite,
        isinf as isinf,
        isnan as isnan,
        less as less,
        less_equal as less_equal,
        not_equal as not_equal,
        where as where,
    )
    from typedtensor.ops.conversion import (
        astype as astype,
        bitcast as bitcast,
        complex as complex,
        conj as conj,
        imag as imag,
        isdtype as isdtype,
        real as real,
        stop_gradient as stop_gradient,
    )
    from typedtensor.ops.creation import (
        arange as arange,
        asarray as asarray,
        eye as eye,
        full as full,
        full_like as full_like,
        linspace as linspace,
        one_hot as one_hot,
        ones as ones,
        ones_like as ones_like,
        zeros as zeros,
        zeros_like as zeros_like,
    )
    from typedtensor.ops.elementary import (
        atan as atan,
        atan2 as atan2,
        cos as cos,
        exp as exp,
        expm1 as expm1,
        log as log,
        log1p as log1p,
        rsqrt as rsqrt,
        sin as sin,
        sqrt as sqrt,
        tan as tan,
        tanh as tanh,
    )
    from typedtensor.ops.indexing import (
        boolean_mask as boolean_mask,
        dynamic_slice as dynamic_slice,
        take as take,
        take_along_axis as take_along_axis,
    )
    from typedtensor.ops.joining import (
        concat as concat,
        pad as pad,
        repeat as repeat,
        split as split,
        stack as stack,
        tile as tile,
        tril as tril,
        triu as triu,
        unstack as unstack,
    )
    from typedtensor.ops.logic import (
        bitwise_and as bitwise_and,
        bitwise_invert as bitwise_invert,
        bitwise_left_shift as bitwise_left_shift,
        bitwise_or as bitwise_or,
        bitwise_right_shift as bitwise_right_shift,
        bitwise_xor as bitwise_xor,
        logical_and as logical_and,
        logical_not as logical_not,
        logical_or as logical_or,
        logical_xor as logical_xor,
    )
    from typedtensor.ops.pipelines import compose as compose, pipe as pipe
    from typedtensor.ops.products import (
        einsum as einsum,
        matmul as matmul,
        outer as outer,
        tensordot as tensordot,
    )
    from typedtensor.ops.reduction import (
        all as all,
        any as any,
        argmax as argmax,
        argmin as argmin,
        cumprod as cumprod,
        cumsum as cumsum,
        logsumexp as logsumexp,
        max as max,
        mean as mean,
        min as min,
        prod as prod,
        std as std,
        sum as sum,
        var as var,
    )
    from typedtensor.ops.reshaping import (
        broadcast_to as broadcast_to,
        expand_dims as expand_dims,
        flatten as flatten,
        flip as flip,
        matrix_transpose as matrix_transpose,
        moveaxis as moveaxis,
        rearrange as rearrange,
        reshape as reshape,
        squeeze as squeeze,
        swapaxes as swapaxes,
        transpose as transpose,
    )
    from typedtensor.ops.sorting import argsort as argsort, sort as sort, top_k as top_k
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
