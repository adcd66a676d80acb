"""The three ways in which an op's arguments are read: as a key, by the body and by the rule."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from typedtensor.core.statics import static_key
from typedtensor.core.tensor import Tensor
from typedtensor.shapes.dtypes import DTypeMeta
from typedtensor.shapes.operand import Operand

_OWN_KEYS = frozenset({int, str, type(None), type(...), DTypeMeta})
"""The types whose values equal nothing of another type, now that bools and floats are wrapped."""


def key_of(value: Any, tensors: list[Any]) -> Hashable:
    """All of `value` that a plan may depend on. Its tensors are appended to `tensors`."""
    kind: Any = type(value)
    if kind is Tensor:
        tensors.append(value)
        layout: Hashable = value._layout
        return layout
    if kind in _OWN_KEYS:
        own: Hashable = value
        return own
    if isinstance(value, (tuple, list)):
        return kind, *[key_of(item, tensors) for item in value]
    if kind is slice:
        return slice, key_of((value.start, value.stop, value.step), tensors)
    if isinstance(value, (float, complex, np.generic)):
        return static_key(value)
    try:
        hash(value)
    except TypeError:
        return object()  # It is about to be refused, with a better message than this.
    return kind, value


def rebuilt(value: Any, replace: Callable[[Tensor], Tensor]) -> Any:
    """`value` with its tensors replaced, tuples for lists, and Python's numbers for NumPy's."""
    kind = type(value)
    if kind is Tensor:
        return replace(value)
    if kind in _OWN_KEYS:
        return value
    if isinstance(value, (tuple, list, range)):
        items = [rebuilt(item, replace) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if kind is slice:
        return slice(*rebuilt((value.start, value.stop, value.step), replace))
    return value.item() if isinstance(value, np.generic) else value


def plain(value: Any) -> Any:
    """`value` as `rebuilt` gives it, with its own tensors."""
    return value if type(value) is Tensor else rebuilt(value, lambda tensor: tensor)


def operand(x: Tensor, name: str = "x") -> Operand:
    return Operand(name, *x._layout.spec)


def seen_by_rule(value: Any, name: str) -> Any:
    """A plain value, with an `Operand` for each of its tensors."""
    if type(value) is Tensor:
        return operand(value, name)
    if isinstance(value, tuple):
        return tuple([seen_by_rule(item, f"{name}[{at}]") for at, item in enumerate(value)])
    if type(value) is slice:
        return slice(*seen_by_rule((value.start, value.stop, value.step), name))
    return value
