"""What `Tensor[Shape, DType]` is at run time.

It is a real generic alias, so `typing` can substitute into it. beartype tests only an alias's
origin, so each subscription gets an origin of its own, whose metaclass checks shape and dtype.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, cached_property
from types import GenericAlias
from typing import Any

from typedtensor.core.memo import remember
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


class TensorOrigin(type):
    checker: _Checker

    def __getitem__(cls, arguments: object) -> TensorAlias:
        """`typing.get_type_hints` rebuilds an alias by subscripting its origin."""
        return tensor_alias(arguments)

    def __call__(cls, *args: object, **kwargs: object) -> Tensor:
        return Tensor()

    def __instancecheck__(cls, value: object) -> bool:
        return not cls.__instancecheck_str__(value)

    def __instancecheck_str__(cls, value: object) -> str:
        """Why `value` does not match, or nothing if it does. beartype quotes it."""
        return cls.checker.objection(value)


class _Checker:
    def __init__(self, arguments: tuple[object, ...]) -> None:
        self._arguments = arguments
        self._passed: dict[object, None] = {}

    def objection(self, value: object) -> str:
        if not (isinstance(value, Tensor) and value._layout in self._passed):
            check = Check()
            pattern = self._pattern
            try:
                check.expect("the value", value, pattern)
                check.solve()
            except MISMATCHES as error:
                return str(error)
            remember(self._passed, lambda: pattern.key(value), None)
        return self._bind_in_jaxtyping(value) if "jaxtyping" in sys.modules else ""

    @cached_property
    def _pattern(self) -> TensorOf:
        from typedtensor.core.hints import HintReader

        return HintReader().tensor(*self._arguments)

    def _bind_in_jaxtyping(self, value: object) -> str:
        """Binds the named dims in the `jaxtyped` call that is under way, if there is one."""
        whole, names_only = self._jaxtyping_hints
        try:
            return str(whole.__instancecheck_str__(value))
        except sys.modules["jaxtyping"].AnnotationError:  # a formula came before its names
            return str(names_only.__instancecheck_str__(value))

    @cached_property
    def _jaxtyping_hints(self) -> tuple[Any, Any]:
        shaped = sys.modules["jaxtyping"].Shaped
        whole = [_axis(dim) for dim in self._pattern.shape]
        names_only = ["_" if axis.startswith("(") else axis for axis in whole]
        return shaped[Tensor, " ".join(whole)], shaped[Tensor, " ".join(names_only)]


@cache
def _origin(arguments: tuple[object, ...]) -> TensorOrigin:
    return TensorOrigin("Tensor", (), {"checker": _Checker(arguments), "__module__": "typedtensor"})


def _axis(dim: Dim) -> str:
    if isinstance(dim, Rest):
        return "..." if dim == UNKNOWN_AXES else f"*{_bindable(dim.name)}"
    if isinstance(atom := as_atom(dim), Symbol):
        return _bindable(atom.name)
    return f"({dim})".replace(" ", "") if is_known(dim) else "_"


def _bindable(name: str) -> str:
    """jaxtyping ignores an axis whose name starts with an underscore."""
    return f"private{name}" if name.startswith("_") else name
