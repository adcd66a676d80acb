"""Ops that change a dtype, and those on the parts of complex numbers."""

from typing import Any, TypeVar

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind, open_trace
from typedtensor.core.trees import flatten
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import Bitcast
from typedtensor.ops import raw
from typedtensor.ops.decorator import op
from typedtensor.ops.generics import D, NumericT, S
from typedtensor.ops.raw import Scalar
from typedtensor.ops.tree_checks import expect_tree
from typedtensor.shapes import dtypes, rules
from typedtensor.shapes.dtypes import Complex, DType, DTypeMeta, Float32, Float64, Numeric
from typedtensor.shapes.errors import DTypeError

PartT = TypeVar("PartT", bound=Float32 | Float64)

_KINDS: dict[str, type[DType]] = {
    "bool": dtypes.Bool,
    "signed integer": dtypes.SignedInteger,
    "unsigned integer": dtypes.UnsignedInteger,
    "integral": dtypes.Integer,
    "real floating": dtypes.Floating,
    "complex floating": dtypes.Complex,
    "numeric": dtypes.Numeric,
}
"""The array API standard's names for the abstract dtypes."""

_Tree = TypeVar("_Tree")


@op()
def astype(x: Tensor[S, DType], dtype: type[D]) -> Tensor[S, D]:
    """The nearest values in another dtype. Floats go to integers by dropping the fraction.

    >>> tt.asarray([1.9, -1.9]).astype(tt.Int32).tolist()
    [1, -1]
    """
    return raw.cast(x, dtype)


@op(rules.bitcast)
def bitcast(x: Tensor[S, Numeric], dtype: type[NumericT]) -> Tensor[S, NumericT]:
    """The same bits, read as another dtype of the same width.

    >>> hex(tt.asarray(1.0).bitcast(tt.UInt32).item())
    '0x3f800000'
    """
    same: Tensor = x
    return same if x.dtype is dtype else bind(Bitcast(dtype), x)


def isdtype(
    x: Tensor | type[DType], kind: type[DType] | str | tuple[type[DType] | str, ...]
) -> bool:
    """Whether a dtype, or that of a tensor, is of `kind` or of one of several kinds.

    A kind is a dtype, abstract or not, or a name from the array API standard.

    >>> tt.isdtype(tt.zeros(3), tt.Floating), tt.isdtype(tt.Int8, ("bool", "unsigned integer"))
    (True, False)
    """
    if isinstance(kind, tuple):
        return any(isdtype(x, each) for each in kind)
    family = _KINDS.get(kind) if isinstance(kind, str) else kind
    if not isinstance(family, DTypeMeta):
        raise DTypeError(f"isdtype: kind is {kind!r}, but must be a dtype or one of {list(_KINDS)}")
    dtype = x.dtype if isinstance(x, Tensor) else x
    if not isinstance(dtype, DTypeMeta):
        raise DTypeError(f"isdtype: x is {x!r}, but must be a tensor or a dtype")
    return issubclass(dtype, family)


def stop_gradient(x: _Tree) -> _Tree:
    """`x`, a tensor or a tree, which derivatives treat as a constant.

    >>> tt.grad(lambda x: x * tt.stop_gradient(x))(3.0).item()
    3.0
    """
    leaves, structure = flatten(x)
    expect_tree("stop_gradient", structure, "x")
    if open_trace.get() is None:
        return x
    stopped: _Tree = structure.unflatten([bind(ew.STOP_GRADIENT, leaf) for leaf in leaves])
    return stopped


@op(rules.complex_of_parts)
def complex(real: Tensor[Any, PartT], imag: Tensor[Any, PartT] | Scalar) -> Tensor[Any, Any]:
    """`real + 1j * imag`. `Float32` parts give `Complex64`, and `Float64` ones `Complex128`.

    >>> tt.complex(tt.asarray([1.0, 2.0]), -1).tolist()
    [(1-1j), (2-1j)]
    """
    return raw.apply(ew.COMPLEX, real, imag)


@op(rules.real_valued)
def real(x: Tensor[S, Numeric]) -> Tensor[S, Any]:
    """The real part. It is also the property `x.real`.

    >>> tt.real(tt.asarray([1 + 2j])).tolist()
    [1.0]
    """
    return bind(ew.REAL, x) if issubclass(x.dtype, Complex) else x


@op(rules.real_valued)
def imag(x: Tensor[S, Numeric]) -> Tensor[S, Any]:
    """The imaginary part, which is zero for a real dtype. It is also the property `x.imag`.

    >>> tt.imag(tt.asarray([1 + 2j])).tolist()
    [2.0]
    """
    return bind(ew.IMAG, x) if issubclass(x.dtype, Complex) else raw.full_like(x, 0)


@op()
def conj(x: Tensor[S, NumericT]) -> Tensor[S, NumericT]:
    """The complex conjugate.

    >>> tt.conj(tt.asarray([1 + 2j])).tolist()
    [(1-2j)]
    """
    if not issubclass(x.dtype, Complex):
        return x
    return bind(ew.COMPLEX, bind(ew.REAL, x), bind(ew.NEGATIVE, bind(ew.IMAG, x)))
