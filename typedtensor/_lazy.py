"""Lazy exports, read from the imports that a package writes for type checkers."""

import ast
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def lazy_exports(
    package_name: str,
) -> tuple[Callable[[str], object], Callable[[], list[str]], list[str]]:
    """The `__getattr__`, `__dir__` and `__all__` for each `from module import name as name`.

    A star passes on the names of another package that is lazy in this way.
    """
    package = sys.modules[package_name]
    source = Path(str(package.__file__)).read_text(encoding="utf-8")
    module_of = {
        name: statement.module
        for statement in ast.walk(ast.parse(source))
        if isinstance(statement, ast.ImportFrom) and statement.module
        for alias in statement.names
        if alias.asname == alias.name or alias.name == "*"
        for name in ([alias.name] if alias.asname else import_module(statement.module).__all__)
    }

    def load(name: str) -> object:
        if name not in module_of:
            raise AttributeError(f"module {package_name!r} has no attribute {name!r}")
        # Threads that entered NumPy's import by different submodules would see it half loaded.
        import_module("numpy")
        value: object
        if module_of[name] == package_name:
            value = import_module(f"{package_name}.{name}")
        else:
            value = getattr(import_module(module_of[name]), name)
        setattr(package, name, value)
        return value

    return load, lambda: sorted(module_of), sorted(module_of)
