"""Remembered verdicts: which calls of a function have passed its annotations, and what they bound.

A verdict is filed under the keys of the patterns, which hold all that it depends on and no data.
Failures are not remembered.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from inspect import Parameter
from operator import call
from typing import Any

from typedtensor.core.annotations import Annotations, finish, reported_by
from typedtensor.core.memo import remember
from typedtensor.core.patterns import Check, KeyFunction, Pattern


@dataclass(eq=False, slots=True)
class Verdict:
    """What one kind of call has bound so far."""

    annotations: Annotations | None
    check: Check
    results: dict[object, None] = field(default_factory=dict)
    """The keys of the results that have passed."""
    casts: dict[object, tuple[Pattern, dict[object, Verdict]]] = field(default_factory=dict)
    """For each `ensure`, its pattern, and for each key that has passed, the verdict after it."""


class Judge:
    """Checks the calls of one function that have no verdict yet, and files the verdicts."""

    __slots__ = (
        "_named",
        "_rest",
        "_rest_named",
        "annotations",
        "by_call",
        "by_position",
        "positional",
        "result_key",
    )

    def __init__(self, annotations: Annotations) -> None:
        self.annotations = annotations
        self.by_position: dict[object, Verdict] = {}
        """The verdicts on the usual kind of call, whose key is the cheapest to take."""
        self.by_call: dict[object, Verdict] = {}
        """The verdicts on calls that have keywords, or that reach `*args`."""
        self.positional: list[KeyFunction] = []
        self._named: dict[str, KeyFunction] = {}
        self._rest: KeyFunction = len
        self._rest_named: KeyFunction = len
        with reported_by(annotations.name):
            self.result_key = annotations.result.key
            for name, parameter in annotations.signature.parameters.items():
                self._add_key(parameter, annotations.parameters[name].key)

    def _add_key(self, parameter: Parameter, key: KeyFunction) -> None:
        if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            self.positional.append(key)
        if parameter.kind in (Parameter.KEYWORD_ONLY, Parameter.POSITIONAL_OR_KEYWORD):
            self._named[parameter.name] = key
        if parameter.kind is Parameter.VAR_POSITIONAL:
            self._rest = key
        if parameter.kind is Parameter.VAR_KEYWORD:
            self._rest_named = key

    def call_key(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> object:
        key: list[object] = [len(args), *map(call, self.positional, args)]
        if len(args) > len(self.positional):
            key.append(self._rest(args[len(self.positional) :]))
        for name, value in kwargs.items():
            named = self._named.get(name)
            key += name, named(value) if named else self._rest_named({name: value})
        return tuple(key)

    def arguments(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Verdict:
        check = self.annotations.check_arguments(self._by_name(args, kwargs))
        verdict = Verdict(self.annotations, check)
        if not check.reads_values:
            if kwargs or len(args) > len(self.positional):
                remember(self.by_call, lambda: self.call_key(args, kwargs), verdict)
            else:
                remember(self.by_position, lambda: tuple(map(call, self.positional, args)), verdict)
        check.jaxtyped.clear()  # it holds the arguments, which a verdict must not keep alive
        return verdict

    def result(
        self, verdict: Verdict, args: tuple[object, ...], kwargs: Mapping[str, object], result: Any
    ) -> None:
        if result is NotImplemented:  # which an operator may return whatever it declares
            return
        check, arguments = verdict.check.copy(), self._by_name(args, kwargs)
        with reported_by(self.annotations.name):
            check.expect("the result", result, self.annotations.result)
            check.solve()
            if check.jaxtyped and check.needs_jaxtyping:
                check.jaxtyped[:0] = self.annotations.expect_arguments(arguments).jaxtyped
                finish(check, arguments)
        if not check.reads_values:
            remember(verdict.results, lambda: self.result_key(result), None)

    def _by_name(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> dict[str, object]:
        with reported_by(self.annotations.name):
            return self.annotations.signature.bind(*args, **kwargs).arguments
