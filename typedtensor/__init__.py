"""Typed, functional tensors: shapes checked by mypy, kernels compiled by Numba.

The imports below are the list of public names. Type checkers read them, and the run time
carries each out when its name is first used, so `import typedtensor` loads nothing.
"""

from typing import TYPE_CHECKING

from typedtensor._lazy import lazy_exports

if TYPE_CHECKING:
    from typedtensor import (
        check as check,
        dims as dims,
        io as io,
        nn as nn,
        optim as optim,
        random as random,
        special as special,
        tree as tree,
    )
    from typedtensor.core.checked import checked as checked, ensure as ensure
    from typedtensor.core.host import from_dlpack as from_dlpack
    from typedtensor.core.profiling import profile as profile
    from typedtensor.core.tensor import DeviceError as DeviceError, Tensor as Tensor
    from typedtensor.core.trees import TreeError as TreeError
    from typedtensor.core.variable import Variable as Variable
    from typedtensor.ir.graph import Spec as Spec
    from typedtensor.ops import *  # noqa: F403
    from typedtensor.shapes.arithmetic import (
        Add as Add,
        Dim as Dim,
        Div as Div,
        Mul as Mul,
        Rank0 as Rank0,
        Rank1 as Rank1,
        Rank2 as Rank2,
        Rank3 as Rank3,
        Rank4 as Rank4,
        Rank5 as Rank5,
        Rank6 as Rank6,
        Sub as Sub,
    )
    from typedtensor.shapes.dtypes import (
        BFloat16 as BFloat16,
        Bool as Bool,
        Complex as Complex,
        Complex64 as Complex64,
        Complex128 as Complex128,
        DType as DType,
        Float16 as Float16,
        Float32 as Float32,
        Float64 as Float64,
        Floating as Floating,
        Inexact as Inexact,
        Int8 as Int8,
        Int16 as Int16,
        Int32 as Int32,
        Int64 as Int64,
        Integer as Integer,
        Numeric as Numeric,
        Real as Real,
        SignedInteger as SignedInteger,
        UInt8 as UInt8,
        UInt16 as UInt16,
        UInt32 as UInt32,
        UInt64 as UInt64,
        UnsignedInteger as UnsignedInteger,
    )
    from typedtensor.shapes.errors import (
        DTypeError as DTypeError,
        ShapeError as ShapeError,
        TraceError as TraceError,
        TypedTensorError as TypedTensorError,
    )
    from typedtensor.transforms.control import (
        cond as cond,
        fold as fold,
        scan as scan,
        switch as switch,
        while_loop as while_loop,
    )
    from typedtensor.transforms.custom import (
        checkpoint as checkpoint,
        custom_jvp as custom_jvp,
        custom_vjp as custom_vjp,
        prevent_gradient as prevent_gradient,
    )
    from typedtensor.transforms.derivatives import (
        grad as grad,
        hessian as hessian,
        jacobian as jacobian,
        jvp as jvp,
        value_and_grad as value_and_grad,
        vjp as vjp,
    )
    from typedtensor.transforms.host_calls import callback as callback, primitive as primitive
    from typedtensor.transforms.jit import jit as jit
    from typedtensor.transforms.jit_arguments import RetraceWarning as RetraceWarning
    from typedtensor.transforms.primitives import DerivativeError as DerivativeError
    from typedtensor.transforms.staging import (
        Graph as Graph,
        name_scope as name_scope,
        trace as trace,
    )
    from typedtensor.transforms.vectorize import vmap as vmap
else:
    __getattr__, __dir__, __all__ = lazy_exports(__name__)
