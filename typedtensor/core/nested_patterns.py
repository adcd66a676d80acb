"""The patterns of containers and records, which pass each part on to a pattern of its own."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter, call
from typing import Any

from typedtensor.core.patterns import Check, KeyFunction, Pattern

_COLLECTIONS = (list, tuple, set, frozenset, deque)
"""The iterables that can be looked through without using them up."""


@dataclass(frozen=True)
class TupleOf(Pattern):
    items: tuple[Pattern, ...]

    def admits(self, value: object, for_op: bool = False) -> bool:
        if isinstance(value, tuple) or (for_op and isinstance(value, list)):
            return len(value) == len(self.items)
        return False

    def expect_parts(self, name: str, value: tuple[object, ...], check: Check) -> None:
        for index, (item, pattern) in enumerate(zip(value, self.items, strict=True)):
            check.expect(f"{name}[{index}]", item, pattern)

    @cached_property
    def key(self) -> KeyFunction:
        keys = [item.key for item in self.items]

        def key(value: object) -> Hashable:
            return isinstance(value, tuple) and (len(value), *map(call, keys, value))

        return key

    def __str__(self) -> str:
        return f"a tuple of length {len(self.items)}"


@dataclass(frozen=True)
class ItemsOf(Pattern):
    """Any number of items of one kind, as in `list[T]`, `Sequence[T]` or `tuple[T, ...]`."""

    cls: type
    item: Pattern

    def admits(self, value: object, for_op: bool = False) -> bool:
        return isinstance(value, self.cls) or (for_op and isinstance(value, tuple | list))

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        if isinstance(value, _COLLECTIONS):
            for index, item in enumerate(value):
                check.expect(f"{name}[{index}]", item, self.item)

    @cached_property
    def key(self) -> KeyFunction:
        item_key = self.item.key

        def key(value: object) -> Hashable:
            items = value if isinstance(value, _COLLECTIONS) else ()
            return _class_of(value), _distinct(item_key, items)

        return key

    def __str__(self) -> str:
        return self.cls.__name__


@dataclass(frozen=True)
class MappingOf(Pattern):
    cls: type
    keys: Pattern
    values: Pattern

    def admits(self, value: object, for_op: bool = False) -> bool:
        return isinstance(value, self.cls)

    def expect_parts(self, name: str, value: Mapping[object, object], check: Check) -> None:
        for key, item in value.items():
            check.expect(f"a key of {name}", key, self.keys)
            check.expect(f"{name}[{key!r}]", item, self.values)

    @cached_property
    def key(self) -> KeyFunction:
        of_key, of_item = self.keys.key, self.values.key
        return lambda value: (
            _class_of(value),
            _distinct(of_key, value.keys()),
            _distinct(of_item, value.values()),
        )

    def __str__(self) -> str:
        return self.cls.__name__


@dataclass(frozen=True)
class RecordOf(Pattern):
    """A dataclass or a NamedTuple, with its type parameters filled in."""

    cls: type
    read_fields: Callable[[], Mapping[str, Pattern]]
    """Called only once a value arrives, since a record may contain its own type."""

    @cached_property
    def fields(self) -> Mapping[str, Pattern]:
        return self.read_fields()

    def admits(self, value: object, for_op: bool = False) -> bool:
        return isinstance(value, self.cls)

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        outer, check.record = check.record, name
        for field, pattern in self.fields.items():
            if hasattr(value, field):  # not yet so in `__post_init__`
                check.expect(f"{name}.{field}", getattr(value, field), pattern)
        check.record = outer

    @cached_property
    def _parts(self) -> tuple[list[KeyFunction], Callable[[object], Any]]:
        keys = [pattern.key for pattern in self.fields.values()]
        # The padding makes the getter give a tuple, however few the fields.
        return keys, attrgetter(*self.fields, "__class__", "__class__")

    @property
    def key(self) -> KeyFunction:
        return self._key

    def _key(self, value: object) -> Hashable:
        keys, parts = self._parts
        return type(value), *map(call, keys, parts(value))

    def __str__(self) -> str:
        return self.cls.__name__


@dataclass(frozen=True)
class TypedDictOf(RecordOf):
    required: frozenset[str]

    def admits(self, value: object, for_op: bool = False) -> bool:
        return isinstance(value, dict) and value.keys() >= self.required

    def expect_parts(self, name: str, value: Any, check: Check) -> None:
        for field, pattern in self.fields.items():
            if field in value:
                check.expect(f"{name}[{field!r}]", value[field], pattern)

    def _key(self, value: Any) -> Hashable:
        present = [
            (name, each.key(value[name])) for name, each in self.fields.items() if name in value
        ]
        return type(value), *present

    def __str__(self) -> str:
        return f"a dict with the keys {sorted(self.required)}"


@dataclass(frozen=True)
class Deferred(Pattern):
    """A pattern that is read when it is first needed, since an alias may refer to itself."""

    read: Callable[[], Pattern]

    @cached_property
    def pattern(self) -> Pattern:
        return self.read()

    def admits(self, value: object, for_op: bool = False) -> bool:
        return self.pattern.admits(value, for_op)

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        self.pattern.expect_parts(name, value, check)

    @property
    def key(self) -> KeyFunction:
        return lambda value: self.pattern.key(value)

    def __str__(self) -> str:
        return str(self.pattern)


_class_of: KeyFunction = type


def _distinct(key: KeyFunction, values: Iterable[object]) -> Hashable:
    return tuple(dict.fromkeys(map(key, values)))
