"""Finds the global and closure variables that a trace may have read.

The search starts at the function and its arguments, and follows names: to the functions, classes
and objects that the variables hold, and on to those of their attributes that some code mentions.
"""

from __future__ import annotations

import dis
import os
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from typedtensor.core.annotations import Annotations
from typedtensor.core.containers import container_of, is_generated
from typedtensor.core.tensor import Tensor
from typedtensor.ir.graph import Graph

_ENDS = frozenset({bool, int, float, complex, str, bytes, type(None), Tensor, Graph, Annotations})
"""Classes whose instances lead nowhere."""

_INNER_FUNCTIONS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget",),
    cached_property: ("func",),
}

_LOADS_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_LOADS_CELL = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_LOADS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")


class Guard(NamedTuple):
    """A variable, and the value that it had when the function was traced."""

    home: dict[str, Any] | CellType
    name: str
    value: object

    def holds(self) -> bool:
        try:
            home = self.home
            now = home.cell_contents if isinstance(home, CellType) else home[self.name]
        except (KeyError, ValueError):
            return False
        return now is self.value


def find_guards(function: Callable[..., Any], arguments: object) -> tuple[Guard, ...]:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return _Search(package).run([arguments, function])


class _Search:
    def __init__(self, package: str) -> None:
        self._package = package
        """That of the traced function. It is the user's own even where it is installed."""
        self._guards: dict[tuple[int, str], Guard] = {}
        self._mentioned = {"__wrapped__"}
        self._unmentioned: dict[str, list[object]] = {}
        """Attributes, and guards on modules' variables, that wait for code to name them."""

    def run(self, pending: list[object]) -> tuple[Guard, ...]:
        seen: dict[int, object] = {}
        while pending:
            value = pending.pop()
            if type(value) not in _ENDS and id(value) not in seen:
                seen[id(value)] = value
                pending += self._neighbours(value)
        return tuple(self._guards.values())

    def _neighbours(self, value: Any) -> Iterable[object]:
        cls = type(value)
        if cls is Guard:
            self._guards[id(value.home), value.name] = value
            return [value.value]
        if cls is FunctionType:
            return self._of_function(value)
        if cls in _INNER_FUNCTIONS:
            return [getattr(value, name) for name in _INNER_FUNCTIONS[cls]]
        if issubclass(cls, ModuleType):
            names = vars(value) if self._is_users(vars(value)) else {}
            return self._if_mentioned({name: Guard(names, name, names[name]) for name in [*names]})
        if issubclass(cls, type):
            return self._of_class(value)
        if (container := container_of(cls)) is not None:
            return [cls, *container.children(value, container.keys(value))]
        attributes = _attributes(value)
        is_ours = _is_ours(cls.__module__)  # as a transform that keeps the user's function
        return [cls, *(attributes.values() if is_ours else self._if_mentioned(attributes))]

    def _of_function(self, function: FunctionType) -> Iterator[object]:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        yield from vars(function).values()
        if not self._is_users(function.__globals__):
            # A decorator holds the user's function in a cell. An op holds only its plans there.
            if not (_is_ours(function.__module__) and hasattr(function, "__wrapped__")):
                yield from [guard.value for guard in _cell_guards(cells, cells)]
            return
        reads = _reads_of(function.__code__)
        yield from _cell_guards(cells, reads.cells & cells.keys())
        for name in reads.globals & function.__globals__.keys():
            yield Guard(function.__globals__, name, function.__globals__[name])
        yield from [sys.modules.get(name) for name in reads.modules]
        yield from (function.__defaults__, function.__kwdefaults__)
        self._mentioned |= reads.attributes
        for name in reads.attributes:
            yield from self._unmentioned.pop(name, ())

    def _of_class(self, cls: type) -> Iterator[object]:
        module = sys.modules.get(cls.__module__)
        if module is None or self._is_users(vars(module)):
            members = {name: each for name, each in vars(cls).items() if not is_generated(each)}
            special = [each for name, each in members.items() if name.startswith("__")]
            yield from filter(callable, special)  # which syntax calls without naming them
            yield from self._if_mentioned(members)
            yield from cls.__bases__

    def _if_mentioned(self, attributes: Mapping[str, object]) -> Iterator[object]:
        for name, value in attributes.items():
            if name in self._mentioned:
                yield value
            else:
                self._unmentioned.setdefault(name, []).append(value)

    def _is_users(self, module_names: Mapping[str, Any]) -> bool:
        package = str(module_names.get("__name__")).partition(".")[0]
        if _is_ours(package) or package in (self._package, "__main__"):
            return not _is_ours(package)
        file = module_names.get("__file__")
        return not _is_installed(file) if file else package not in sys.stdlib_module_names


def _is_ours(module_name: object) -> bool:
    return str(module_name).partition(".")[0] == "typedtensor"


@lru_cache(maxsize=1024)
def _is_installed(file: str) -> bool:
    is_standard = file.startswith(sysconfig.get_path("stdlib") + os.sep)
    return is_standard or not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))


def _attributes(value: object) -> dict[str, object]:
    """An object's own attributes, read without running its `__getattr__`."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}


def _cell_guards(cells: Mapping[str, CellType], names: Iterable[str]) -> Iterator[Guard]:
    for name in names:
        with suppress(ValueError):  # the cell is empty
            yield Guard(cells[name], name, cells[name].cell_contents)


class _Reads(NamedTuple):
    """The names that a function's code reads, with those of the functions inside it."""

    globals: set[str]
    cells: set[str]
    attributes: set[str]
    modules: set[str]


@lru_cache(maxsize=1024)
def _reads_of(code: CodeType) -> _Reads:
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]

    def named_by(*opnames: str) -> Counter[str]:
        return Counter(each.argval for each in instructions if each.opname in opnames)

    # A variable that is only counted up, as in `traces += 1`, cannot affect the graph.
    updates = Counter(
        store.argval
        for operation, store in pairwise(instructions)
        if operation.opname == "BINARY_OP" and operation.argrepr.endswith("=")
        if store.opname in ("STORE_GLOBAL", "STORE_DEREF")
    )
    strings = {each for each in code.co_consts if isinstance(each, str)}  # for `getattr`
    reads = _Reads(
        set(named_by(*_LOADS_GLOBAL) - updates),
        set(named_by(*_LOADS_CELL) - updates),
        set(named_by(*_LOADS_ATTRIBUTE)) | strings,
        set(named_by("IMPORT_NAME")),
    )
    for inner in [_reads_of(each) for each in code.co_consts if isinstance(each, CodeType)]:
        for names, more in zip(reads, inner, strict=True):
            names |= more
    return reads
