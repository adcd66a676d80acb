"""The mypy plugin. Turn it on with `plugins = ["typedtensor_mypy"]`.

`hooks` routes mypy's questions. For a call, the plugin infers the arguments (`sites`), translates
their types (`translation`), and runs the solver and the shape rules that the run time uses too
(`matching`, `ops`, `calls`). mypy then gets a signature in which nothing is left to solve.
"""

from mypy.plugin import Plugin

_OLDEST_MYPY = (2, 3)


def plugin(version: str) -> type[Plugin]:
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_MYPY:
        oldest = ".".join(map(str, _OLDEST_MYPY))
        raise SystemExit(f"typedtensor_mypy needs mypy {oldest} or later, but this is {version}")
    # Imported late, as an older mypy lacks some of the names that the hooks use.
    from typedtensor_mypy.hooks import TypedTensorPlugin

    return TypedTensorPlugin
