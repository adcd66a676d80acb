"""What the rewritten modules call."""

import dataclasses
import functools
import sys
from collections.abc import Callable
from typing import Any

from typedtensor.core.checked import checked, ensure_at
from typedtensor.core.hints import own_alias

function = checked


def record(cls: Any) -> Any:
    """Has a dataclass check its fields whenever it is constructed."""
    if not (isinstance(cls, type) and dataclasses.is_dataclass(cls) and "__init__" in vars(cls)):
        return cls
    initialise, hint, name = vars(cls)["__init__"], own_alias(cls), cls.__qualname__

    @functools.wraps(initialise)
    def __init__(self: object, /, *args: object, **kwargs: object) -> None:
        initialise(self, *args, **kwargs)
        ensure_at(sys._getframe(), self, hint, checker=name, name="self")

    type.__setattr__(cls, "__init__", __init__)
    return cls


def assigned(value: object, read_hint: Callable[[], object], name: str) -> object:
    """Checks the value of an annotated assignment."""
    caller = sys._getframe(1)
    try:
        hint = read_hint()
    except (NameError, AttributeError, TypeError):  # Python itself never evaluates this hint
        return value
    if not isinstance(hint, str):
        ensure_at(caller, value, hint, checker=caller.f_code.co_qualname, name=name)
    return value
