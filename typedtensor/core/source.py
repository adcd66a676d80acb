"""Builds a Python function line by line.

None of the user's text enters the source. Values are passed as globals, and attribute names are
put into the compiled code. So functions that differ only in those are compiled once.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from types import CodeType, FunctionType
from typing import Any


class Source:
    def __init__(self, header: str) -> None:
        self._lines = [header]
        self._indent = 1
        self._numbers = count()
        self._constants: dict[int, str] = {}
        self._globals: dict[str, object] = {}
        self._attributes: dict[str, str] = {}

    def line(self, text: str) -> None:
        self._lines.append("    " * self._indent + text)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        self._indent += 1
        yield
        self._indent -= 1

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def local(self, expression: str) -> str:
        name = self.new_name()
        self.line(f"{name} = {expression}")
        return name

    def constant(self, value: object) -> str:
        name = self._constants.setdefault(id(value), f"c{len(self._constants)}")
        self._globals[name] = value
        return name

    def attribute(self, name: str) -> str:
        return self._attributes.setdefault(name, f"a{len(self._attributes)}")

    def function(self) -> Callable[..., Any]:
        code = _compile("\n".join(self._lines))
        real_names = {stand_in: name for name, stand_in in self._attributes.items()}
        names = tuple([real_names.get(name, name) for name in code.co_names])
        return FunctionType(code.replace(co_names=names), self._globals)


def listed(items: Iterable[str]) -> str:
    return "".join([f"{item}, " for item in items])


@lru_cache(maxsize=256)
def _compile(source: str) -> CodeType:
    module = compile(source, "<typedtensor shortcut>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))
