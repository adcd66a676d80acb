"""What `Tensor[Shape, DType]` is at run time.

It is a real generic alias, so `typing` can substitute into it. beartype tests only an alias's
origin, so each subscription gets an origin of its own, whose metaclass checks shape and dtype.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from functools import cache
from types import GenericAlias
from typing import Any

from typedtensor.core.patterns import MISMATCHES, Check, TensorOf
from typedtensor.core.tensor import Tensor
from typedtensor.shapes.symbolic import UNKNOWN_AXES, Dim, Rest, Symbol, as_atom, is_known


class TensorAlias(GenericAlias):
    def __getitem__(self, arguments: Any) -> TensorAlias:
        return tensor_alias(GenericAlias(Tensor, self.__args__)[arguments].__args__)

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, _origin(self.__args__))

    def __reduce__(self) -> tuple[Callable[..., TensorAlias], tuple[object, ...]]:
        return tensor_alias, (self.__args__,)


def tensor_alias(arguments: object) -> TensorAlias:
    given = arguments if isinstance(arguments, tuple) else (arguments,)
    if not 1 <= len(given) <= 2 or any(isinstance(each, int | tuple | list) for each in given):
        raise TypeError(
            f"Tensor takes a shape and a dtype, as in Tensor[tuple[B, Literal[3]], Float32], "
            f"but got {', '.join(map(repr, given))}"
        )
    both = (*given, Any)[:2]
    return TensorAlias(_origin(both), both)


class _Origin(type):
    arguments: tuple[object, ...]

    def __getitem__(cls, arguments: object) -> TensorAlias:
        """`typing.get_type_hints` rebuilds an alias by subscripting its origin."""
        return tensor_alias(arguments)

    def __call__(cls, *args: object, **kwargs: object) -> Tensor:
        return Tensor()

    def __instancecheck__(cls, value: object) -> bool:
        return not cls.__instancecheck_str__(value)

    def __instancecheck_str__(cls, value: object) -> str:
        """Why `value` does not match, or nothing if it does. beartype quotes it."""
        pattern, check = _pattern(cls.arguments), Check()
        try:
            check.expect("the value", value, pattern)
            check.solve()
        except MISMATCHES as error:
            return str(error)
        return _share_with_jaxtyping(pattern, value) if "jaxtyping" in sys.modules else ""


@cache
def _origin(arguments: tuple[object, ...]) -> _Origin:
    return _Origin("Tensor", (), {"arguments": arguments, "__module__": "typedtensor"})


@cache
def _pattern(arguments: tuple[object, ...]) -> TensorOf:
    from typedtensor.core.hints import HintReader

    return HintReader().tensor(*arguments)


def _share_with_jaxtyping(pattern: TensorOf, value: object) -> str:
    """Binds the named dims in the `jaxtyped` call that is under way, if there is one."""
    whole, names_only = _jaxtyping_hints(pattern)
    try:
        return str(whole.__instancecheck_str__(value))
    except sys.modules["jaxtyping"].AnnotationError:  # a formula came before its names
        return str(names_only.__instancecheck_str__(value))


@cache
def _jaxtyping_hints(pattern: TensorOf) -> tuple[Any, Any]:
    # Imported by name, because mypy would follow jaxtyping into all of JAX.
    shaped = importlib.import_module("jaxtyping").Shaped
    whole = [_axis(dim) for dim in pattern.shape]
    names_only = ["_" if axis.startswith("(") else axis for axis in whole]
    return shaped[Tensor, " ".join(whole)], shaped[Tensor, " ".join(names_only)]


def _axis(dim: Dim) -> str:
    if isinstance(dim, Rest):
        return "..." if dim == UNKNOWN_AXES else f"*{_bindable(dim.name)}"
    if isinstance(atom := as_atom(dim), Symbol):
        return _bindable(atom.name)
    return f"({dim})".replace(" ", "") if is_known(dim) else "_"


def _bindable(name: str) -> str:
    """jaxtyping ignores an axis whose name starts with an underscore."""
    return f"private{name}" if name.startswith("_") else name
