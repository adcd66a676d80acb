"""Lazy exports, read from the imports that a package writes for type checkers."""

import ast
import importlib
import sys
from collections.abc import Callable
from pathlib import Path


def lazy_exports(
    package_name: str,
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """The `__getattr__`, `__dir__` and `__all__` for each `from module import name as name`."""
    package = sys.modules[package_name]
    source = Path(str(package.__file__)).read_text(encoding="utf-8")
    module_of = {
        alias.name: statement.module
        for statement in ast.walk(ast.parse(source))
        if isinstance(statement, ast.ImportFrom) and statement.module
        for alias in statement.names
        if alias.asname == alias.name
    }

    def load(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        value: object
        if module_of[name] == package_name:
            value = importlib.import_module(f"{package_name}.{name}")
        else:
            value = getattr(importlib.import_module(module_of[name]), name)
        setattr(package, name, value)
        return value

    return load, lambda: sorted(module_of), sorted(module_of)
