"""Tables that hold one transform's rule for each primitive."""

from collections.abc import Callable
from typing import Generic, TypeVar

from typedtensor.ir.graph import Primitive

Rule = TypeVar("Rule")


class RuleTable(Generic[Rule]):
    """Finds a rule by the primitive itself, or else by the nearest of its classes."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._rules: dict[Primitive | type, Rule] = {}

    def register(self, *keys: Primitive | type[Primitive]) -> Callable[[Rule], Rule]:
        def add(rule: Rule) -> Rule:
            self._rules.update(dict.fromkeys(keys, rule))
            return rule

        return add

    def get(self, primitive: Primitive) -> Rule | None:
        for key in (primitive, *type(primitive).__mro__):
            if key in self._rules:
                return self._rules[key]
        return None

    def __getitem__(self, primitive: Primitive) -> Rule:
        rule = self.get(primitive)
        if rule is None:
            raise NotImplementedError(f"{primitive} has no {self._kind}")
        return rule
