"""The derivatives of elementwise primitives, and the transposes of the linear ones.

A complex cotangent pairs with a tangent as `real(cotangent * tangent)`, as it does in JAX.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce

from typedtensor.ir import elementwise as op
from typedtensor.ir.elementwise import Bitcast, Cast, ScalarOp
from typedtensor.ir.graph import Primitive
from typedtensor.ir.terms import Term, apply, select
from typedtensor.shapes.dtypes import Complex
from typedtensor.transforms.passes.flags import present
from typedtensor.transforms.passes.forward import TANGENT_RULES, Dual
from typedtensor.transforms.passes.transpose import TRANSPOSE_RULES
from typedtensor.transforms.primitives import GATE


def _function(primitive: ScalarOp) -> Callable[..., Term]:
    return partial(apply, primitive)


cos, sin, exp, log = map(_function, (op.COS, op.SIN, op.EXP, op.LOG))
real, imag, complex_of = map(_function, (op.REAL, op.IMAG, op.COMPLEX))


def _is_complex(x: Term) -> bool:
    return issubclass(x.dtype, Complex)


def _along(direction: Term, t: Term) -> Term:
    """The length of `t` along a complex `direction` of length 1."""
    return real(direction) * real(t) + imag(direction) * imag(t)


def _abs(t: Term, y: Term, x: Term) -> Term:
    sign = apply(op.SIGN, x)
    return select(x.equals(0), 0, _along(sign, t) if _is_complex(x) else t * sign)


def _sign(t: Term, y: Term, x: Term) -> Term | None:
    if not _is_complex(x):
        return None
    across = t - y * _along(y, t).astype(t.dtype)
    return select(x.equals(0), 0, across / apply(op.ABS, x).astype(t.dtype))


def _share(t: Term, loses: Term, ties: Term) -> Term:
    """An operand's part in the derivative of an extreme. Operands that tie take half each."""
    return select(loses, 0, t * select(ties, t.like(0.5), 1))


def _power_by_base(t: Term, y: Term, base: Term, exponent: Term) -> Term | None:
    match exponent.constant:
        case None:
            # 0 ** -1 is infinite, but the derivative of x ** 0 is 0 there too.
            lower = select(base.equals(0) & exponent.equals(0), 0, exponent - 1)
            return t * (exponent * base**lower)
        case 0:
            return None
        case 1:
            return t
        case 2:
            return t * (2 * base)
        case constant:
            return t * (constant * base ** (constant - 1))


def _power_by_exponent(t: Term, y: Term, base: Term, exponent: Term) -> Term:
    return t * (y * log(select(base.equals(0), 1, base)))


def _over_squared_length(x: Term, a: Term, b: Term) -> Term:
    """`x / (a * a + b * b)`, with squares that cannot overflow or vanish."""
    scale = apply(op.STOP_GRADIENT, apply(op.MAXIMUM, apply(op.ABS, a), apply(op.ABS, b)))
    return x / scale / (a / scale * a + b / scale * b)


_ERF_SLOPE = 2 / math.sqrt(math.pi)

# For each operand, its part in the tangent, given its own tangent `t` and the result `y`.
_PARTIALS: dict[ScalarOp, tuple[Callable[..., Term | None], ...]] = {
    op.ADD: (lambda t, y, a, b: t, lambda t, y, a, b: t),
    op.SUBTRACT: (lambda t, y, a, b: t, lambda t, y, a, b: -t),
    op.MULTIPLY: (lambda t, y, a, b: t * b, lambda t, y, a, b: a * t),
    op.DIVIDE: (lambda t, y, a, b: t / b, lambda t, y, a, b: -(t / b * y)),
    op.REMAINDER: (lambda t, y, a, b: t, lambda t, y, a, b: -t * apply(op.FLOOR_DIVIDE, a, b)),
    op.POWER: (_power_by_base, _power_by_exponent),
    op.NEGATIVE: (lambda t, y, x: -t,),
    op.ABS: (_abs,),
    op.SIGN: (_sign,),
    op.MAXIMUM: (
        lambda t, y, a, b: _share(t, a < b, a.equals(b)),
        lambda t, y, a, b: _share(t, b < a, a.equals(b)),
    ),
    op.MINIMUM: (
        lambda t, y, a, b: _share(t, b < a, a.equals(b)),
        lambda t, y, a, b: _share(t, a < b, a.equals(b)),
    ),
    op.RELU: (lambda t, y, x: apply(GATE, y.equals(0), t),),
    op.SQRT: (lambda t, y, x: t * (0.5 / y),),
    op.EXP: (lambda t, y, x: t * y,),
    op.EXPM1: (lambda t, y, x: t * exp(x),),
    op.LOG: (lambda t, y, x: t / x,),
    op.LOG1P: (lambda t, y, x: t / (1 + x),),
    op.SIN: (lambda t, y, x: t * cos(x),),
    op.COS: (lambda t, y, x: t * -sin(x),),
    op.ATAN2: (
        lambda t, y, a, b: t * _over_squared_length(b, a, b),
        lambda t, y, a, b: t * -_over_squared_length(a, a, b),
    ),
    op.TANH: (lambda t, y, x: t * ((1 - y) * (1 + y)),),
    op.ERF: (lambda t, y, x: t * (_ERF_SLOPE * exp(-x * x)),),
    op.ERFC: (lambda t, y, x: t * (-_ERF_SLOPE * exp(-x * x)),),
    op.REAL: (lambda t, y, x: real(t) if _is_complex(x) else t,),
    op.IMAG: (lambda t, y, x: imag(t) if _is_complex(x) else None,),
}


@TANGENT_RULES.register(*_PARTIALS)
def _sum_of_partials(primitive: ScalarOp, y: Term, *operands: Dual) -> Term | None:
    primals = [operand.primal for operand in operands]
    parts = present(
        partial_of(operand.tangent, y, *primals)
        for partial_of, operand in zip(_PARTIALS[primitive], operands, strict=True)
        if operand.tangent is not None
    )
    return reduce(operator.add, parts) if parts else None


@TANGENT_RULES.register(op.FLOOR, op.CEIL, op.ROUND, op.FLOOR_DIVIDE, op.STOP_GRADIENT, Bitcast)
def _flat(primitive: Primitive, y: Term, *operands: Dual) -> None:
    return None


# The cotangent of the operand at `position`, given the result's cotangent `ct`. A select has no
# entry, because the pass itself turns its condition into masks.
_TRANSPOSES: dict[ScalarOp, Callable[..., Term]] = {
    op.ADD: lambda ct, position, a, b: ct,
    op.SUBTRACT: lambda ct, position, a, b: -ct if position else ct,
    op.MULTIPLY: lambda ct, position, a, b: ct * (a if position else b),
    op.DIVIDE: lambda ct, position, a, b: ct / b,
    op.NEGATIVE: lambda ct, position, x: -ct,
    GATE: lambda ct, position, is_shut, x: select(is_shut, 0, ct),
    op.REAL: lambda ct, position, x: ct.astype(x.dtype),
    op.IMAG: lambda ct, position, x: complex_of(ct.like(0), -ct) if _is_complex(x) else x,
    op.COMPLEX: lambda ct, position, a, b: -imag(ct) if position else real(ct),
}


@TRANSPOSE_RULES.register(*_TRANSPOSES)
def _transpose(primitive: ScalarOp, ct: Term, position: int, *operands: Term) -> Term:
    return _TRANSPOSES[primitive](ct, position, *operands)


@TRANSPOSE_RULES.register(Cast)
def _transpose_cast(cast: Cast, ct: Term, position: int, x: Term) -> Term:
    return (real(ct) if _is_complex(ct) and not _is_complex(x) else ct).astype(x.dtype)
