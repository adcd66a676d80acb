"""The dtypes that an annotation can ask for: one, a family, a choice, or a variable."""

import functools
import types
from typing import ClassVar, TypeAlias

from typedtensor.shapes.dtypes import DATA_DTYPES, DType
from typedtensor.shapes.operand import UnknownDType

DTypePattern: TypeAlias = type[DType] | tuple[type[DType], ...]
"""A tuple is a union."""


class DTypeVariable(DType):
    """The base of the classes that stand for dtype TypeVars."""

    key: ClassVar[str]
    allowed: ClassVar[tuple[type[DType], ...]]


@functools.cache
def dtype_variable(name: str, bound: DTypePattern = DType, key: str = "") -> type[DTypeVariable]:
    """The class for a dtype TypeVar. It derives from its bound, so rules can use `issubclass`."""
    allowed = choices(bound)
    families = [
        family
        for family in allowed[0].__mro__
        if issubclass(family, DType) and all(issubclass(dtype, family) for dtype in allowed)
    ]
    variable: type[DTypeVariable] = types.new_class(name, (DTypeVariable, *families))
    variable.key, variable.allowed = key or name, allowed
    return variable


def choices(pattern: DTypePattern) -> tuple[type[DType], ...]:
    return pattern if isinstance(pattern, tuple) else (pattern,)


def satisfies(dtype: type[DType], pattern: DTypePattern) -> bool:
    """Whether every dtype that `dtype` may be is one that `pattern` allows."""
    if dtype is UnknownDType or pattern is UnknownDType or issubclass(dtype, pattern):
        return True
    return issubclass(dtype, DTypeVariable) and all(issubclass(d, pattern) for d in dtype.allowed)


def common_dtype(a: type[DType], b: type[DType]) -> type[DType] | None:
    """The more definite of two dtypes that must be the same, or None if they cannot be."""
    if a is b or b is UnknownDType:
        return a
    if a is UnknownDType:
        return b
    for narrow, wide in ((a, b), (b, a)):
        if _is_family(wide) and issubclass(narrow, wide):
            return narrow
    overlap = any(issubclass(dtype, a) and issubclass(dtype, b) for dtype in DATA_DTYPES)
    return a if overlap else None


def _is_family(dtype: type[DType]) -> bool:
    return dtype.is_abstract and not issubclass(dtype, DTypeVariable)
