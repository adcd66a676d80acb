"""What `jit` says of an argument, by name: that it cannot be hashed, or that it keeps changing."""

import inspect
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from typedtensor.core.statics import Static
from typedtensor.core.trees import describe, ends, flatten
from typedtensor.ir.graph import Spec

_CHANGES_OF_VALUE = 8
_CHANGES_OF_SHAPE = 32
"""How often something may cause a retrace before the warning. A few shapes are quite usual."""

Parts = dict[str, Static | Spec]
"""Each tensor and plain value in a call, by its path from the parameter."""


class RetraceWarning(UserWarning):
    """A function under `jit` keeps being traced again."""


def qualified_name(function: Callable[..., Any]) -> str:
    named = getattr(function, "func", function)
    return str(getattr(named, "__qualname__", type(named).__qualname__))


def parts_of(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Parts:
    """The parts of a call. Raises for one that cannot be part of a cache key."""
    parts: Parts = {}
    for name, value in _by_name(function, args, kwargs).items():
        leaves, structure = flatten(value)
        specs = (leaf._layout.spec for leaf in leaves)
        for path, end in ends(structure.outline, name):
            parts[path] = next(specs) if end is None else end
            if end is not None and not end.is_hashable:
                raise _unhashable(qualified_name(function), path, end.value)
    return parts


def _by_name(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Mapping[str, object]:
    try:
        return inspect.signature(function).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):  # the call itself will say what is wrong, if anything is
        return {"args": args, **kwargs}


def _unhashable(function_name: str, path: str, value: object) -> TypeError:
    repair = (
        "Convert it with tt.asarray"
        if hasattr(value, "__array__")
        else "Pass a hashable value, such as a frozenset, or a dataclass"
    )
    return TypeError(
        f"{function_name}: {path} is {describe(value)}, which is unhashable. "
        f"jit traces tensors, and keys its cache on every other argument. {repair}"
    )


class RetraceWatch:
    """Counts the causes of one function's retraces, and warns once."""

    def __init__(self, function_name: str) -> None:
        self._function_name = function_name
        self._previous: Parts | None = None
        self._counts: Counter[tuple[str, int]] = Counter()
        self._has_warned = False

    def note(self, parts: Parts, rebound: list[str]) -> None:
        """Hears of a trace, and of the variables whose rebinding has caused it, if any have."""
        previous, self._previous = self._previous, parts
        if previous is None or self._has_warned:
            return
        causes = [_rebinding(name) for name in rebound] or [
            _change(path, part) for path, part in parts.items() if previous.get(path, part) != part
        ]
        for cause, limit in causes or [_RESTRUCTURING]:
            self._counts[cause, limit] += 1
            if self._counts[cause, limit] >= limit:
                self._has_warned = True
                message = f"{self._function_name} keeps being traced again, because {cause}"
                warnings.warn(message, RetraceWarning, stacklevel=5)
                return


_RESTRUCTURING = "the structure of its arguments keeps changing", _CHANGES_OF_SHAPE


def _rebinding(name: str) -> tuple[str, int]:
    repair = "Pass it as an argument, a number as a Rank0 tensor, or keep it in a tt.Variable"
    return f"the variable {name} keeps being rebound. {repair}", _CHANGES_OF_VALUE


def _change(path: str, part: Static | Spec) -> tuple[str, int]:
    if isinstance(part, Spec):
        repair = "Pad it to one of a few sizes"
        return f"{path} keeps changing its shape or dtype. {repair}", _CHANGES_OF_SHAPE
    repair = (
        "Make that function once, and pass what varies in it as a Rank0 tensor"
        if callable(part.value)
        else f"Pass a number as a Rank0 tensor, as in tt.asarray({path})"
    )
    return f"{path} keeps changing its value. {repair}", _CHANGES_OF_VALUE
