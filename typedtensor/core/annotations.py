"""A function's annotations, and the checking of its arguments and its result against them."""

import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from inspect import Parameter
from types import FrameType
from typing import Any, ForwardRef

from typing_extensions import Format, get_annotations

from typedtensor.core.hints import HintReader, is_record, own_alias, type_parameters
from typedtensor.core.nested_patterns import ItemsOf, MappingOf
from typedtensor.core.patterns import ANYTHING, MISMATCHES, Check, KeyFunction, Pattern
from typedtensor.shapes.errors import DTypeError, ShapeError

_PREFIXED = re.compile(r"[\w.<>]+: ")
"""How a message for the user begins, and one from a fault of our own does not."""

_TYPING_MODULES = ("typing", "typing_extensions", "types", "typedtensor.core.tensor_alias")


class Annotations:
    """Nothing is read until the first call, by which time the names in strings are defined."""

    def __init__(
        self,
        function: Callable[..., Any],
        on_unreadable: Callable[[Exception], None] = lambda error: None,
    ) -> None:
        self._function = function
        self.name: str = function.__qualname__
        written = inspect.unwrap(function)
        self.code: object = getattr(written, "__code__", None)
        names = _local_types(written) | {each.__name__: each for each in type_parameters(written)}
        module_names = getattr(written, "__globals__", {})
        self.reader = HintReader(module_names, names, on_unreadable=on_unreadable)

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self._function)

    @cached_property
    def parameters(self) -> dict[str, Pattern]:
        """The pattern of each parameter. That of `*args` or `**kwargs` covers them all."""
        patterns = {}
        for index, (name, parameter) in enumerate(self.signature.parameters.items()):
            pattern = self._read(parameter.annotation)
            if parameter.kind is Parameter.VAR_POSITIONAL:
                pattern = ItemsOf(tuple, pattern)
            elif parameter.kind is Parameter.VAR_KEYWORD:
                pattern = MappingOf(dict, ANYTHING, pattern)
            elif index == 0 and name == "self" and parameter.annotation is Parameter.empty:
                pattern = _Receiver(self.name.rpartition(".")[0], self.reader)
            patterns[name] = pattern
        return patterns

    @cached_property
    def result(self) -> Pattern:
        if inspect.iscoroutinefunction(self._function):
            return ANYTHING
        return self._read(self.signature.return_annotation)

    def check_arguments(self, arguments: Mapping[str, object], *, for_op: bool = False) -> Check:
        """Raises unless the arguments, given by name, fit. Returns what they bind."""
        with reported_by(self.name):
            check = self.expect_arguments(arguments, for_op=for_op)
            finish(check, arguments)
        return check

    def expect_arguments(self, arguments: Mapping[str, object], *, for_op: bool = False) -> Check:
        check = Check(for_op)
        for name, pattern in self.parameters.items():
            if name in arguments:
                check.expect(name, arguments[name], pattern)
        return check

    def _read(self, hint: object) -> Pattern:
        return ANYTHING if hint is Parameter.empty else self.reader.pattern(hint)


@contextmanager
def reported_by(name: str) -> Iterator[None]:
    """Puts `name` in front of the message of a mismatch."""
    try:
        yield
    except MISMATCHES as error:
        if type(error) not in (ShapeError, DTypeError, TypeError):
            raise
        raise type(error)(f"{name}: {error}") from None


def hide_own_frames(error: BaseException) -> None:
    """Cuts the traceback of a mismatch, unless some of it lies in the user's code."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = {frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames}
    if _PREFIXED.match(str(error)) and modules <= {"typedtensor", "contextlib"}:
        error.__traceback__ = None


def finish(check: Check, arguments: Mapping[str, object]) -> None:
    """Solves a check, and then asks jaxtyping about the hints that only it understands."""
    check.solve()
    if not check.needs_jaxtyping:
        return

    def ask(**arguments: object) -> None:
        for name, value, hint in check.jaxtyped:
            if reason := hint.__instancecheck_str__(value):
                kind = DTypeError if "has dtype" in reason else ShapeError
                raise kind(f"{name} is no {hint.__name__}: {reason}")

    # jaxtyping finds the `n` of "{n}" by the signature of the function that it decorates.
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY) for name in arguments]
    vars(ask)["__signature__"] = inspect.Signature(parameters)
    # Imported by name, because mypy would follow jaxtyping into all of JAX.
    importlib.import_module("jaxtyping").jaxtyped(ask, typechecker=None)(**arguments)


@dataclass(frozen=True, eq=False)
class _Receiver(Pattern):
    """The `self` of a record's method, whose fields bind the type parameters of its class."""

    class_name: str
    reader: HintReader = field(repr=False)

    def admits(self, value: object, for_op: bool = False) -> bool:
        return True

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        self._pattern_of(type(value)).expect_parts(name, value, check)

    @property
    def key(self) -> KeyFunction:
        pattern_of = self._pattern_of
        return lambda value: pattern_of(type(value)).key(value)

    @cached_property
    def _pattern_of(self) -> Callable[[type], Pattern]:
        return lru_cache(maxsize=16)(self._read)

    def _read(self, cls: type) -> Pattern:
        owner = next((base for base in cls.__mro__ if base.__qualname__ == self.class_name), None)
        if owner is None or not is_record(owner):
            return ANYTHING
        return self.reader.pattern(own_alias(owner))


def _local_types(function: Any) -> dict[str, object]:
    """The types that the scopes around a function define, which its strings may name."""
    if "." not in function.__qualname__:
        return {}
    hints = get_annotations(function, format=Format.FORWARDREF).values()
    if not any(isinstance(hint, str | ForwardRef) or "ForwardRef" in repr(hint) for hint in hints):
        return {}
    found: dict[str, object] = {}
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        scope = frame.f_code.co_qualname.removeprefix("<generic parameters of ").removesuffix(">")
        if frame.f_globals is getattr(function, "__globals__", None) and (
            function.__qualname__.startswith(f"{scope}.")
        ):
            names = dict(frame.f_locals)
            names |= {each.__name__: each for each in names.get("__type_params__", ())}
            found = {name: value for name, value in names.items() if _is_type(value)} | found
        frame = frame.f_back
    return found


def _is_type(value: object) -> bool:
    is_hint = isinstance(value, type) or type(value).__module__ in _TYPING_MODULES
    return is_hint or inspect.ismodule(value)
