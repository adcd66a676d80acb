"""The parts of a tree that are not tensors, and when two of them count as the same."""

from collections.abc import Hashable
from decimal import Decimal

import numpy as np

EQUAL_ONLY_IF_ALIKE = frozenset({bool, int, str, bytes, type(None)})


class Static:
    """A plain value that compares by type and value: 1, 1.0 and True differ, as do 0.0 and -0.0."""

    __slots__ = ("key", "value")

    def __init__(self, value: object) -> None:
        self.value = value
        self.key = static_key(value)

    @property
    def is_hashable(self) -> bool:
        return not isinstance(self.key, _Unhashable)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Static) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class _Unhashable:
    """Lets a tree carry an array or a set along, and still have a structure that hashes."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, _Unhashable) or type(self.value) is not type(other.value):
            return False
        return self.value is other.value or bool(np.all(self._compare(other.value)))

    def _compare(self, other: object) -> bool:
        if isinstance(self.value, np.ndarray) and isinstance(other, np.ndarray):
            return self.value.dtype == other.dtype and np.array_equal(self.value, other)
        return not hasattr(other, "__dlpack__") and self.value == other

    def __hash__(self) -> int:
        return hash(type(self.value))


def static_key(value: object) -> Hashable:
    """Something that is equal for two values only if no program could tell them apart."""
    cls: type = type(value)
    if cls in EQUAL_ONLY_IF_ALIKE:
        return cls, value
    if isinstance(value, float):
        return cls, float.hex(value)
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if isinstance(value, complex | Decimal | range):
        return cls, repr(value)
    if isinstance(value, slice):
        parts = static_key((value.start, value.stop, value.step))
        return _Unhashable(value) if isinstance(parts, _Unhashable) else (cls, parts)
    if hasattr(cls, "__dlpack__"):  # PyTorch's tensors hash by identity, though they can change.
        return _Unhashable(value)
    try:
        hash(value)
    except TypeError:
        return _Unhashable(value)
    if isinstance(value, tuple):
        return cls, tuple(map(static_key, value))
    if isinstance(value, frozenset):
        return cls, frozenset(map(static_key, value))
    return cls, value
