"""Chaining functions."""

from collections.abc import Callable
from typing import Any

from typedtensor.core.tensor import Tensor


def pipe(x: Tensor, f: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`f(x, *args, **kwargs)`, so that any function can join a chain of methods.

    >>> tt.arange(3).pipe(tt.maximum, 1).tolist()
    [1, 1, 2]
    """
    return f(x, *args, **kwargs)


def compose(*functions: Callable[..., Any]) -> Callable[..., Any]:
    """A function that calls the first of `functions`, and hands each result to the next.

    >>> tt.compose(tt.square, tt.sum)(tt.arange(3)).item()
    5
    """
    if not functions:
        raise TypeError("compose: give at least one function")
    first, *others = functions

    def composed(*args: Any, **kwargs: Any) -> Any:
        result = first(*args, **kwargs)
        for function in others:
            result = function(result)
        return result

    return composed
