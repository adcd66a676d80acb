"""The ops behind `x.at[index]`. Each gives a new tensor, and applies duplicate indices in order."""

from collections.abc import Callable
from typing import Any

from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import bind
from typedtensor.ir import elementwise as ew
from typedtensor.ir.elementwise import ScalarOp
from typedtensor.ir.structural import Gather, ReplaceSlice, Scatter
from typedtensor.ops import raw
from typedtensor.ops.addressing import Addresses, entries_of, is_mask, without_masks
from typedtensor.ops.decorator import op, rounds_once
from typedtensor.ops.generics import D, InexactT, NumericT, RealT, S
from typedtensor.ops.raw import Scalar
from typedtensor.shapes import rules


def _needs_no_data(x: Tensor, index: object, values: Tensor) -> bool:
    return not any(map(is_mask, entries_of(index))) or _lone_mask(x, index, values) is not None


@op(rules.update, fuses=_needs_no_data)
def set(x: Tensor[S, D], index: object, values: Tensor[Any, D] | Scalar) -> Tensor[S, D]:
    return _updated(set, None, x, index, values)


@op(rules.update, fuses=_needs_no_data)
def add(
    x: Tensor[S, NumericT], index: object, values: Tensor[Any, NumericT] | Scalar
) -> Tensor[S, NumericT]:
    return _updated(add, ew.ADD, x, index, values)


@op(rules.update, fuses=_needs_no_data)
def subtract(
    x: Tensor[S, NumericT], index: object, values: Tensor[Any, NumericT] | Scalar
) -> Tensor[S, NumericT]:
    return _updated(subtract, ew.SUBTRACT, x, index, values)


@op(rules.update, fuses=_needs_no_data)
def multiply(
    x: Tensor[S, NumericT], index: object, values: Tensor[Any, NumericT] | Scalar
) -> Tensor[S, NumericT]:
    return _updated(multiply, ew.MULTIPLY, x, index, values)


@op(rules.update, fuses=_needs_no_data)
def divide(
    x: Tensor[S, InexactT], index: object, values: Tensor[Any, InexactT] | Scalar
) -> Tensor[S, InexactT]:
    return _updated(divide, ew.DIVIDE, x, index, values)


@op(rules.update, fuses=_needs_no_data)
def min(
    x: Tensor[S, RealT], index: object, values: Tensor[Any, RealT] | Scalar
) -> Tensor[S, RealT]:
    return _updated(min, ew.MINIMUM, x, index, values)


@op(rules.update, fuses=_needs_no_data)
def max(
    x: Tensor[S, RealT], index: object, values: Tensor[Any, RealT] | Scalar
) -> Tensor[S, RealT]:
    return _updated(max, ew.MAXIMUM, x, index, values)


def _updated(
    public: Callable[..., Tensor],
    combine: ScalarOp | None,
    x: Tensor,
    index: object,
    values: Tensor | Scalar,
) -> Tensor:
    new = raw.tensor(values, x.dtype)
    if (mask := _lone_mask(x, index, new)) is not None:
        return raw.apply(ew.SELECT, mask, raw.apply(combine, x, new) if combine else new, x)
    if any(map(is_mask, entries_of(index))):
        return public(x, without_masks(index, public.__name__), new)

    addresses = Addresses(x, index)
    new = raw.broadcast_to(new, addresses.shape)
    if not addresses.has_tensors:
        region = addresses.region
        new = raw.reshape(new, region.shape)
        return bind(
            ReplaceSlice(region), x, bind(combine, bind(region, x), new) if combine else new
        )
    indices = addresses.indices(public.__name__)
    new = raw.reshape(new, indices[0].shape + x.shape[len(indices) :])
    if combine is ew.SUBTRACT:
        return bind(Scatter(ew.ADD), x, bind(ew.NEGATIVE, new), *indices)
    if combine is ew.DIVIDE:
        return _divided(x, new, *indices)
    return bind(Scatter(combine), x, new, *indices)


@rounds_once
def _divided(x: Tensor, divisors: Tensor, *indices: Tensor) -> Tensor:
    products = bind(Scatter(ew.MULTIPLY), raw.full_like(x, 1), divisors, *indices)
    quotients = bind(ew.DIVIDE, bind(Gather(), x, *indices), bind(Gather(), products, *indices))
    return bind(Scatter(None), x, quotients, *indices)


def _lone_mask(x: Tensor, index: object, values: Tensor) -> Tensor | None:
    """The mask, lined up with `x`, if it is the whole index and all it picks gets the same values.

    The update then needs no count of the true elements, so it works under `jit`.
    """
    entries = entries_of(index)
    chosen = [
        each for each in entries if isinstance(each, Tensor) or each not in (..., slice(None))
    ]
    if len(chosen) != 1 or not is_mask(chosen[0]):
        return None
    mask: Tensor = chosen[0]
    trailing = x.ndim - Addresses(x, index).place - mask.ndim
    return raw.reshape(mask, mask.shape + (1,) * trailing) if values.ndim <= trailing else None
