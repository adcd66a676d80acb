"""Enforcing annotations at run time: `checked` for a function, and `ensure` for one value."""

import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from operator import call
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, NewType, NoReturn, TypeVar, cast

from typing_extensions import TypeForm

from typedtensor.core.annotations import Annotations, finish, hide_own_frames, reported_by
from typedtensor.core.hints import HintReader
from typedtensor.core.memo import UNKEYABLE, remember
from typedtensor.core.patterns import MISMATCHES, Check, Pattern
from typedtensor.core.verdicts import Judge, Verdict
from typedtensor.shapes.symbolic import from_atom

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")

_CALLERS_ON_BEHALF = ("typedtensor.core", "typedtensor.ops")
"""Where `pipe` and `compose` live."""

_NO_CALL = Verdict(None, Check())

_current: ContextVar[Verdict] = ContextVar("current_call", default=_NO_CALL)
"""The verdict on the innermost checked call. `ensure` replaces it when it binds a NewType."""

_enter, _leave, _latest = _current.set, _current.reset, _current.get


def checked(function: _Function) -> _Function:
    """Enforces a function's annotations, with dims bound across arguments, fields and result.

    A call like an earlier one only looks its verdict up.
    """
    given: object = function
    wrapper: object
    if isinstance(given, staticmethod | classmethod):
        wrapper = type(given)(checked(given.__func__))
    elif isinstance(given, FunctionType):
        wrapper = _checking(given, Annotations(given, functools.partial(_warn_of, given)))
    elif callable(given) and not isinstance(given, type):
        wrapper = checking_own_annotations(given)
    else:
        raise TypeError(f"checked takes a function or a method, but got {given!r}")
    return cast(_Function, wrapper)


def checking_own_annotations(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `checked`, for a callable whose author has not asked for it.

    What cannot be checked is left alone. That includes a wrapper, whose borrowed annotations may
    be wrong for it, as they are for `vmap(f)`.
    """
    if isinstance(function, functools.partial):
        inner = checking_own_annotations(function.func)
        return functools.partial(inner, *function.args, **function.keywords)
    if isinstance(function, MethodType):
        return MethodType(checking_own_annotations(function.__func__), function.__self__)
    if isinstance(function, FunctionType):
        is_borrowed = hasattr(function, "__wrapped__")
        return function if is_borrowed else _checking(function, Annotations(function))
    method = inspect.getattr_static(type(function), "__call__")
    if isinstance(method, FunctionType):
        return MethodType(checking_own_annotations(method), function)
    return function


def _checking(function: Callable[..., Any], annotations: Annotations) -> Callable[..., Any]:
    judge: Judge | None = None

    @functools.wraps(function)
    def checked_function(*args: Any, **kwargs: Any) -> Any:
        nonlocal judge
        if judge is None:
            judge = Judge(annotations)
        keys = judge.positional
        try:
            if kwargs or len(args) > len(keys):
                verdict = judge.by_call.get(judge.call_key(args, kwargs))
            else:
                verdict = judge.by_position.get((*map(call, keys, args),))
        except UNKEYABLE:
            verdict = None
        token = _enter(verdict or _briefly(judge.arguments, args, kwargs))
        try:
            result = function(*args, **kwargs) if kwargs else function(*args)
            verdict = _latest()
        finally:
            _leave(token)
        try:
            if judge.result_key(result) in verdict.results:
                return result
        except UNKEYABLE:
            pass
        _briefly(judge.result, verdict, args, kwargs, result)
        return result

    if inspect.iscoroutinefunction(function):

        @functools.wraps(function)
        async def checked_coroutine(*args: Any, **kwargs: Any) -> Any:
            return await checked_function(*args, **kwargs)

        return checked_coroutine
    return checked_function


def _briefly(judgement: Callable[..., _Value], *arguments: object) -> _Value:
    try:
        return judgement(*arguments)
    except MISMATCHES as error:
        hide_own_frames(error)
        raise


def _warn_of(function: FunctionType, error: Exception) -> None:
    code = inspect.unwrap(function).__code__
    message = f"an annotation of {function.__qualname__} is not checked: at run time, {error}"
    warnings.warn_explicit(message, UserWarning, code.co_filename, code.co_firstlineno)


def ensure(value: object, hint: TypeForm[_Value], /) -> _Value:
    """The checked cast: raises unless `value` has the type `hint`, and returns it as that type.

    In a checked function, a TypeVar means what the signature bound, and a NewType binds once.
    """
    caller = sys._getframe(1)
    while caller.f_back and caller.f_globals.get("__package__") in _CALLERS_ON_BEHALF:
        caller = caller.f_back
    try:
        ensure_at(caller, value, hint, checker="ensure", name="the value")
    except MISMATCHES as error:
        hide_own_frames(error)
        raise
    return cast(_Value, value)


def ensure_at(caller: FrameType, value: object, hint: object, *, checker: str, name: str) -> None:
    """`ensure`, for a hint written in `caller`. Its messages begin "<checker>: <name>"."""
    verdict, site = _latest(), (hint, caller.f_code, id(caller.f_globals))
    try:
        pattern, outcomes = verdict.casts[site]
    except UNKEYABLE:
        with reported_by(checker):
            pattern, outcomes = _reader_at(caller, verdict).pattern(hint), {}
        remember(verdict.casts, lambda: site, (pattern, outcomes))
    try:
        outcome = outcomes[pattern.key(value)]
    except UNKEYABLE:
        outcome = None
    if outcome is None:
        with reported_by(checker):
            outcome = _cast(verdict, name, value, pattern)
        remember(outcomes, lambda: pattern.key(value), outcome)
    if outcome is not verdict:
        _enter(outcome)


def _reader_at(caller: FrameType, verdict: Verdict) -> HintReader:
    annotations = verdict.annotations
    if annotations is not None and _encloses(annotations.code, caller.f_code):
        return replace(annotations.reader, on_unreadable=_raise)
    # In a function that the checked one merely calls, the same TypeVar is another variable.
    return HintReader(caller.f_globals, prefix="~", on_unreadable=_raise)


def _encloses(outer: object, inner: CodeType) -> bool:
    return isinstance(outer, CodeType) and (
        outer is inner or any(_encloses(constant, inner) for constant in outer.co_consts)
    )


def _raise(error: Exception) -> NoReturn:
    raise error


def _cast(verdict: Verdict, name: str, value: object, pattern: Pattern) -> Verdict:
    """Checks a value. Returns the verdict that follows, in which its NewTypes are bound."""
    check = verdict.check.copy()
    check.expect(name, value, pattern)
    finish(check, {})
    for dim, size in check.bindings.dims.items():
        is_new = isinstance(dim.origin, NewType) and dim not in verdict.check.bindings.dims
        if is_new and verdict is not _NO_CALL:
            verdict = Verdict(verdict.annotations, verdict.check.copy())
            verdict.check.bindings.expect_size("an earlier ensure", size, from_atom(dim))
    return verdict
