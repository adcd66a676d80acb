"""`op`, which makes a function of tensors a checked public op that runs as one program."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from typedtensor.core.shortcut import MISS
from typedtensor.core.tensor import Tensor
from typedtensor.ir.structural import Number
from typedtensor.ops import raw
from typedtensor.ops.arguments import rebuilt
from typedtensor.ops.calls import Calls
from typedtensor.ops.contract import Contract, Rule
from typedtensor.shapes.dtypes import HALF_FLOATS, Float32

C = TypeVar("C", bound=Callable[..., Any])


def op(
    rule: Rule | None = None,
    *,
    fuses: Callable[..., bool] | None = None,
    is_constant: Callable[[Number], bool] | None = None,
    checks: bool = True,
) -> Callable[[C], C]:
    """Makes an op of a function. `shapes.operand` says how its annotations and `rule` are checked.

    The body is traced once for each set of layouts and plain arguments. In a trace its graph joins
    the caller's, and otherwise it is compiled. A scalar that stands for a tensor reaches the body
    as one of rank 0, so that an eager call needs no plan for its value.

    Args:
        rule: The shape rule, unless the signature says it all.
        fuses: Given the arguments, whether the call can be one graph. If not, the body runs on
            the tensors themselves, which suits one that reads data.
        is_constant: Whether the body gains from seeing this scalar as a constant in eager calls.
        checks: False leaves the function as it is, and the rule to mypy.
    """

    def decorate(body: C) -> C:
        if not checks:
            return body
        calls = Calls(body, Contract(body, rule), fuses, is_constant)
        shortcuts_for = calls.shortcuts.get

        @functools.wraps(body)
        def public(*arguments: Any, **keywords: Any) -> Any:
            try:
                first = getattr(arguments[0], "_layout", None) if arguments else None
                for shortcut in shortcuts_for(first, ()):
                    result = shortcut(arguments, keywords)
                    if result is not MISS:
                        return result
                return calls.call(first, arguments, keywords)
            except Exception as error:
                if calls.is_users_mistake(error):
                    error.__traceback__ = None
                raise

        return cast(C, public)

    return decorate


def rounds_once(body: C) -> C:
    """Has a composite compute half floats in `Float32`, and round only its results."""

    @functools.wraps(body)
    def widened(*arguments: Any, **keywords: Any) -> Any:
        halves = []

        def widen(x: Tensor) -> Tensor:
            if x.dtype not in HALF_FLOATS:
                return x
            halves.append(x.dtype)
            return raw.cast(x, Float32)

        result = body(
            *rebuilt(arguments, widen),
            **{name: rebuilt(value, widen) for name, value in keywords.items()},
        )
        if not halves:
            return result
        return rebuilt(result, lambda x: raw.cast(x, halves[0]) if x.dtype is Float32 else x)

    return cast(C, widened)
