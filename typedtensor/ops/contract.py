"""Checks the arguments of one call against an op's annotations and its shape rule."""

import inspect
import reprlib
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from typedtensor.core.annotations import Annotations
from typedtensor.core.nested_patterns import ItemsOf, MappingOf, TupleOf
from typedtensor.core.patterns import InstanceOf, OneOf, Pattern, TensorOf, TensorOrScalar
from typedtensor.core.tensor import Tensor
from typedtensor.ops.arguments import seen_by_rule
from typedtensor.ops.scalar_operands import SCALAR_TYPES, ScalarOperand
from typedtensor.shapes.dtype_patterns import DTypePattern, satisfies
from typedtensor.shapes.dtypes import DATA_DTYPES, DType, DTypeMeta, Float32, Int64, KeyBits
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.operand import Outcome, Result
from typedtensor.shapes.rules.result_dtypes import dtype_of_scalars

Rule: TypeAlias = Callable[..., Outcome]

Slot: TypeAlias = int | str
"""Where an argument stands in a call: its position, or its keyword."""


class Contract:
    """Nothing is read from the function until its first call."""

    def __init__(self, function: Callable[..., Any], rule: Rule | None) -> None:
        self.name: str = function.__name__
        self._annotations = Annotations(function)
        self._annotations.name = self.name
        self._rule = rule

    @cached_property
    def scalar_slots(self) -> dict[Slot, str]:
        """The name of each parameter that takes a scalar for a tensor, by each of its slots."""
        parameters = enumerate(self._annotations.parameters.items())
        return {
            slot: name
            for position, (name, pattern) in parameters
            if isinstance(pattern, TensorOrScalar)
            for slot in (position, name)
        }

    def check(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> dict[Slot, ScalarOperand]:
        """Raises unless the plain arguments fit. Returns how to convert each scalar operand."""
        try:
            named = self._named(arguments, keywords)
            for name, value in named.items():
                _check_plain(name, value, self._annotations.parameters[name])
        except TypeError as error:
            raise type(error)(f"{self.name}: {error}") from None
        check = self._annotations.check_arguments(named, for_op=True)
        dtypes = check.scalar_dtypes
        outcome = self._apply_rule(named)

        scalars = {}
        for slot in (*range(len(arguments)), *keywords):
            name = self.scalar_slots.get(slot, "")
            if name in dtypes:
                dtype = dtypes[name]
                if dtype.is_abstract:
                    dtype = _dtype_by_default(named[name], check.scalars[name], outcome)
                scalars[slot] = ScalarOperand(self.name, name, dtype)
        return scalars

    @cached_property
    def _rule_parameters(self) -> list[str]:
        return [] if self._rule is None else list(inspect.signature(self._rule).parameters)

    def _named(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
        signature = self._annotations.signature
        try:
            bound = signature.bind(*arguments, **keywords)
        except TypeError as error:
            names = [each.name for each in signature.parameters.values()]
            raise TypeError(f"{error}. The parameters are {', '.join(names)}") from None
        bound.apply_defaults()
        return bound.arguments

    def _apply_rule(self, named: dict[str, Any]) -> Outcome:
        if self._rule is None:
            return None
        try:
            return self._rule(**{n: seen_by_rule(named[n], n) for n in self._rule_parameters})
        except (ShapeError, DTypeError, IndexError) as error:
            raise type(error)(f"{self.name}: {error}") from None


def _dtype_by_default(value: object, declared: DTypePattern, outcome: Outcome) -> type[DType]:
    """The dtype of a scalar that no tensor gives one: the result's, or the first allowed."""
    allowed = getattr(declared, "allowed", declared)
    of_result = outcome.dtype if isinstance(outcome, Result) else None
    candidates = (of_result, dtype_of_scalars(value), Int64, Float32, *DATA_DTYPES)
    return next(each for each in candidates if each and satisfies(each, allowed))


def _check_plain(name: str, value: object, pattern: Pattern) -> None:
    """Checks what is not a tensor, so that rules and bodies meet only the types they declare."""
    if isinstance(value, DTypeMeta) and value.is_abstract:
        raise DTypeError(f"{name} is {value}, which is abstract. Choose one such as Float32")
    if _fits(value, pattern):
        return
    found = "a tensor" if isinstance(value, Tensor) else reprlib.repr(value)
    found = "an ndarray" if isinstance(value, np.ndarray) else found
    is_data = hasattr(value, "__array__") or isinstance(value, tuple | float | int)
    repair = ". Convert it with tt.asarray" if pattern.is_tensor and is_data else ""
    raise TypeError(f"{name} is {found}, but must be {_described(pattern)}{repair}")


def _fits(value: Any, pattern: Pattern) -> bool:
    match pattern:
        case TensorOf(dtype=dtype) if dtype is KeyBits:
            return True  # The check of tensors has better words for a missing key.
        case TensorOrScalar() if isinstance(value, SCALAR_TYPES):
            return True
        case InstanceOf(cls) if cls is int and isinstance(value, bool):
            return False
        case ItemsOf(_, item) if item.is_tensor:
            return isinstance(value, tuple)
        case OneOf(members):
            return any(_fits(value, member) for member in members)
        case ItemsOf(_, item):
            return isinstance(value, tuple) and all(_fits(each, item) for each in value)
        case TupleOf(items):
            return pattern.admits(value) and all(map(_fits, value, items))
        case MappingOf(_, _, item):
            return pattern.admits(value) and all(_fits(each, item) for each in value.values())
    return pattern.admits(value, for_op=True)


def _described(pattern: Pattern) -> str:
    match pattern:
        case TensorOf():
            return "a tensor"
        case TensorOrScalar():
            return "a tensor or a number"
        case OneOf(members):
            return " or ".join(dict.fromkeys(map(_described, members)))
        case ItemsOf(_, item):
            return f"a tuple of which each item is {_described(item)}"
        case MappingOf(_, _, item):
            return f"keywords of which each is {_described(item)}"
    return str(pattern)
