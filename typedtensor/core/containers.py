"""The kinds of container that trees are made of: how to take each apart, and put it together."""

import dataclasses
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any

from typedtensor.core.statics import static_key

Keys = Sequence[Any]
"""What names a container's children, in order: a range, or a tuple of names or dict keys."""


class Container(ABC):
    """The handling of one class."""

    def __init__(self, cls: type[Any]) -> None:
        self.cls = cls

    @abstractmethod
    def keys(self, container: Any) -> Keys: ...

    @abstractmethod
    def children(self, container: Any, keys: Keys) -> Iterable[object]: ...

    @abstractmethod
    def build(self, keys: Keys, children: list[object], traits: Any) -> object: ...

    def traits(self, container: Any) -> Hashable:
        """Whatever else tells two containers with equal keys apart."""
        return None

    def step(self, key: object) -> str:
        """What a path gains on the way to a child."""
        return f"[{key!r}]"


class Items(Container):
    """A tuple or a list."""

    def keys(self, container: Sequence[object]) -> Keys:
        return range(len(container))

    def children(self, container: Sequence[object], keys: Keys) -> Iterable[object]:
        return container

    def build(self, keys: Keys, children: list[object], traits: None) -> object:
        if self.cls is list:
            return children
        if issubclass(self.cls, tuple):
            return tuple.__new__(self.cls, children)
        built = list.__new__(self.cls)
        list.extend(built, children)
        return built


class NamedItems(Items):
    """A NamedTuple."""

    def step(self, key: Any) -> str:
        return f".{self.cls._fields[key]}"


class Entries(Container):
    """A dict, which keeps its order."""

    def keys(self, container: dict[Any, object]) -> Keys:
        return tuple(container)

    def children(self, container: dict[Any, object], keys: Keys) -> Iterable[object]:
        return [container[key] for key in keys]

    def traits(self, container: dict[Any, object]) -> Hashable:
        factory = container.default_factory if isinstance(container, defaultdict) else None
        # Equal keys can still differ, as 1 and True do.
        return factory, tuple([static_key(key) for key in container if type(key) is not str])

    def build(self, keys: Keys, children: list[object], traits: Any) -> object:
        cls: Any = self.cls
        built = cls.__new__(cls)
        if isinstance(built, defaultdict):
            built.default_factory = traits[0]
        for at, key in enumerate(keys):
            built[key] = children[at]
        return built


class Fields(Container):
    """A dataclass. It is rebuilt without `__init__`, so `__post_init__` does not run again."""

    def __init__(self, cls: type[Any]) -> None:
        super().__init__(cls)
        self._names = tuple([field.name for field in dataclasses.fields(cls)])
        self._name_set = frozenset(self._names)
        options = vars(cls).get("__dataclass_params__")
        self.is_fixed = (
            options is not None
            and options.frozen
            and not hasattr(cls, "__post_init__")
            and all(field.init for field in dataclasses.fields(cls))
            and is_generated(cls.__init__)
        )
        """Whether each instance has its fields and nothing else."""

    def keys(self, container: object) -> Keys:
        if self.is_fixed:
            return self._names
        stored = getattr(container, "__dict__", {})
        if stored.keys() == self._name_set:
            return self._names
        # Attributes that were never declared are kept too, since nothing would make them again.
        fields = [name for name in self._names if hasattr(container, name)]
        return (*fields, *[name for name in stored if self._is_undeclared(name)])

    def _is_undeclared(self, name: str) -> bool:
        is_cache = isinstance(getattr(self.cls, name, None), cached_property)
        return name not in self._name_set and name != "__orig_class__" and not is_cache

    def children(self, container: object, keys: Keys) -> Iterable[object]:
        return [getattr(container, name) for name in keys]

    def build(self, keys: Keys, children: list[object], traits: None) -> object:
        built = object.__new__(self.cls)
        for at, name in enumerate(keys):
            object.__setattr__(built, name, children[at])
        return built

    def step(self, key: object) -> str:
        return f".{key}"


def _container_of(cls: type[Any]) -> Container | None:
    if issubclass(cls, Enum):
        return None
    if dataclasses.is_dataclass(cls):
        return Fields(cls)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        return NamedItems(cls)
    if cls is tuple or issubclass(cls, list):
        return Items(cls)
    return Entries(cls) if issubclass(cls, dict) else None


container_of: Callable[[type], Container | None] = lru_cache(maxsize=1024)(_container_of)
"""How to handle instances of a class, or None if a tree does not look inside them."""


def is_generated(method: object) -> bool:
    """Whether `dataclass` wrote this method."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_qualname.startswith("__create_fn__")
