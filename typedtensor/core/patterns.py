"""Patterns: type hints in a form that values can be matched against.

A pattern tells a `Check` what it expects of a value. It also names what that verdict depends on,
so that a repeated call can look the verdict up.
"""

from __future__ import annotations

import copy
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from typedtensor.core.statics import static_key
from typedtensor.core.tensor import Tensor
from typedtensor.core.trees import describe
from typedtensor.shapes.binding import Bindings
from typedtensor.shapes.dtype_patterns import DTypePattern
from typedtensor.shapes.dtypes import DType, DTypeMeta, KeyBits
from typedtensor.shapes.errors import DTypeError, ShapeError
from typedtensor.shapes.symbolic import (
    UNKNOWN_AXES,
    Dim,
    Shape,
    Symbol,
    as_atom,
    format_shape,
    from_atom,
    symbols_in,
)

_Copied = TypeVar("_Copied")

KeyFunction = Callable[[Any], Hashable]

MISMATCHES = (ShapeError, TypeError)
"""What a check raises. A `DTypeError` is a `TypeError`."""


@dataclass
class Check:
    """The matching of one call against one signature."""

    for_op: bool = False
    """Ops check their plain arguments themselves, and give scalars the dtype of their tensors."""

    bindings: Bindings = field(default_factory=Bindings)
    scalars: dict[str, DTypePattern] = field(default_factory=dict)
    axes: frozenset[Symbol] = frozenset()
    """The variables that some shape has mentioned."""

    idle_sizes: dict[Symbol, tuple[str, int]] = field(default_factory=dict)
    """Ints that disagree with an earlier one, which is no mistake unless the variable is a dim."""

    choices: list[tuple[str, object, list[Pattern]]] = field(default_factory=list)
    """Values that several members of a union may match. They wait until the rest is bound."""

    jaxtyped: list[tuple[str, object, Any]] = field(default_factory=list)
    """The values with jaxtyping hints. If one hint needs jaxtyping itself, it is shown them all."""

    needs_jaxtyping: bool = False
    record: str = ""
    """The path of the record whose fields are being matched."""

    @property
    def scalar_dtypes(self) -> dict[str, type[DType]]:
        """The dtype that each scalar given to an op in the place of a tensor takes."""
        return {name: self.bindings.dtype(dtype) for name, dtype in self.scalars.items()}

    @property
    def reads_values(self) -> bool:
        """Whether some hint, such as jaxtyping's "{n}", may depend on anything in the arguments."""
        return any("{" in hint.dim_str for _, _, hint in self.jaxtyped)

    def expect(self, name: str, value: object, pattern: Pattern) -> None:
        if pattern.admits(value, self.for_op):
            pattern.expect_parts(name, value, self)
        elif isinstance(pattern, TensorOf) and pattern.dtype is KeyBits:
            raise TypeError(f"{_refusal(name, value, pattern)}. Make one with tt.random.key(seed)")
        elif pattern.is_tensor and hasattr(value, "__array__"):
            raise TypeError(f"{_refusal(name, value, pattern)}. Convert it with tt.asarray")
        elif not self.for_op or pattern.is_tensor:
            raise TypeError(_refusal(name, value, pattern))

    def expect_shape(self, name: str, actual: Shape, declared: Shape) -> None:
        self.axes = self.axes.union(*map(symbols_in, declared))
        self.bindings.expect_shape(name, actual, declared)

    def expect_size(self, name: str, actual: int, declared: Dim) -> None:
        """Two `UserId`s may differ, although a NewType of `int` could also be a dim."""
        variable = as_atom(declared)
        if not isinstance(variable, Symbol) or variable not in self.bindings.dims:
            self.bindings.expect_size(name, actual, declared)
        elif self.bindings.dims[variable] != actual:
            self.idle_sizes.setdefault(variable, (name, actual))

    def solve(self) -> None:
        for variable in [each for each in self.idle_sizes if each in self.axes]:
            self.bindings.expect_size(*self.idle_sizes.pop(variable), from_atom(variable))
        self.bindings.solve()
        while self.choices:
            self._choose(*self.choices.pop(0))

    def copy(self) -> Check:
        """A check that goes on from here, without the choices that are waiting."""
        return replace(_with_own_parts(self), bindings=_with_own_parts(self.bindings), choices=[])

    def _choose(self, name: str, value: object, members: list[Pattern]) -> None:
        errors = []
        for member in members:
            trial = self.copy()
            try:
                trial.expect(name, value, member)
                trial.solve()
            except MISMATCHES as error:
                errors.append(error)
            else:
                vars(self).update(vars(trial), choices=self.choices)
                return
        reasons = "".join(f"\n  {error}" for error in errors)
        raise type(errors[0])(f"{name} fits no member of its union:{reasons}")


def _with_own_parts(original: _Copied) -> _Copied:
    duplicate = copy.copy(original)
    vars(duplicate).update({name: copy.copy(part) for name, part in vars(original).items()})
    return duplicate


def _refusal(name: str, value: object, pattern: Pattern) -> str:
    return f"{name} is {describe(value)}, but must be {pattern}"


class Pattern(ABC):
    @abstractmethod
    def admits(self, value: object, for_op: bool = False) -> bool:
        """Whether the value is of the right kind, leaving aside its parts and its sizes."""

    def expect_parts(self, name: str, value: Any, check: Check) -> None:
        """Passes on what is expected of the inside of an admitted value."""
        return

    @property
    def is_tensor(self) -> bool:
        return False

    @property
    def key(self) -> KeyFunction:
        """Values with equal keys match alike and bind alike. It may raise for one that fails."""
        return type


@dataclass(frozen=True)
class InstanceOf(Pattern):
    cls: type

    def admits(self, value: object, for_op: bool = False) -> bool:
        return isinstance(value, _NUMBERS.get(self.cls, self.cls))

    def __str__(self) -> str:
        return "None" if self.cls is type(None) else self.cls.__name__


_NUMBERS: dict[type, type] = {int: numbers.Integral, float: numbers.Real, complex: numbers.Complex}

ANYTHING = InstanceOf(object)


@dataclass(frozen=True)
class LiteralOf(Pattern):
    values: tuple[object, ...]

    def admits(self, value: object, for_op: bool = False) -> bool:
        return static_key(value) in map(static_key, self.values)

    @property
    def key(self) -> KeyFunction:
        return static_key

    def __str__(self) -> str:
        return " or ".join(map(repr, self.values))


@dataclass(frozen=True)
class TensorOf(Pattern):
    shape: Shape
    dtype: DTypePattern

    def admits(self, value: object, for_op: bool = False) -> bool:
        return isinstance(value, Tensor)

    def expect_parts(self, name: str, value: Tensor, check: Check) -> None:
        check.expect_shape(name, value.shape, self.shape)
        check.bindings.expect_dtype(name, value.dtype, self.dtype)

    @property
    def is_tensor(self) -> bool:
        return True

    @property
    def key(self) -> KeyFunction:
        return attrgetter("_layout")

    def __str__(self) -> str:
        if self.dtype is KeyBits:
            return "a random key"
        has_shape = self.shape != (UNKNOWN_AXES,)
        return "a tensor" + f" of shape {format_shape(self.shape)}" * has_shape


@dataclass(frozen=True)
class JaxtypedTensor(TensorOf):
    hint: Any
    needs_jaxtyping: bool
    """Whether the hint says more than a `TensorOf` can, as `#b` and `{n}` do."""

    shape_within: Callable[[str], Shape]
    """The shape as a field of the record at a path, since each record binds its own names."""

    def expect_parts(self, name: str, value: Tensor, check: Check) -> None:
        shape = self.shape_within(check.record) if check.record else self.shape
        TensorOf(shape, self.dtype).expect_parts(name, value, check)
        if not check.record:
            check.jaxtyped.append((name, value, self.hint))
            check.needs_jaxtyping |= self.needs_jaxtyping


@dataclass(frozen=True)
class JaxtypedArray(Pattern):
    """A jaxtyping hint for another library's array."""

    hint: Any

    def admits(self, value: object, for_op: bool = False) -> bool:
        if self.hint.array_type is Any:
            return hasattr(value, "shape") and hasattr(value, "dtype")
        return isinstance(value, self.hint.array_type)

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        if not check.record:
            check.jaxtyped.append((name, value, self.hint))
            check.needs_jaxtyping = True

    @property
    def key(self) -> KeyFunction:
        return attrgetter("__class__", "shape", "dtype")

    def __str__(self) -> str:
        return str(self.hint.__name__)


@dataclass(frozen=True)
class SizeOf(Pattern):
    """An int that is annotated as a dim."""

    dim: Dim

    def admits(self, value: object, for_op: bool = False) -> bool:
        return isinstance(value, numbers.Integral)

    def expect_parts(self, name: str, value: int, check: Check) -> None:
        check.expect_size(name, int(value), self.dim)

    @property
    def key(self) -> KeyFunction:
        return static_key

    def __str__(self) -> str:
        return "int"


@dataclass(frozen=True)
class ShapeOf(Pattern):
    """A tuple of ints that is annotated as a shape."""

    shape: Shape

    def admits(self, value: object, for_op: bool = False) -> bool:
        if not isinstance(value, tuple) and not (for_op and isinstance(value, list)):
            return False
        return all(isinstance(size, numbers.Integral) for size in value)

    def expect_parts(self, name: str, value: tuple[int, ...], check: Check) -> None:
        check.expect_shape(name, tuple(map(int, value)), self.shape)

    @property
    def key(self) -> KeyFunction:
        return static_key

    def __str__(self) -> str:
        return "a tuple of ints"


@dataclass(frozen=True)
class DTypeOf(Pattern):
    """A dtype that is passed as a value, as for `type[F]`."""

    dtype: DTypePattern

    def admits(self, value: object, for_op: bool = False) -> bool:
        if for_op and value is not None and not isinstance(value, DTypeMeta):
            raise DTypeError(f"dtype is {value!r}, but must be {self}")
        return isinstance(value, DTypeMeta)

    def expect_parts(self, name: str, value: type[DType], check: Check) -> None:
        check.bindings.expect_dtype(name, value, self.dtype)

    @property
    def key(self) -> KeyFunction:
        return static_key

    def __str__(self) -> str:
        return "a dtype, such as tt.Float32"


@dataclass(frozen=True)
class OneOf(Pattern):
    members: tuple[Pattern, ...]

    def admits(self, value: object, for_op: bool = False) -> bool:
        return any(member.admits(value, for_op) for member in self.members)

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        members = [member for member in self.members if member.admits(value, check.for_op)]
        if len(members) > 1:
            check.choices.append((name, value, members))
        else:
            members[0].expect_parts(name, value, check)

    @property
    def is_tensor(self) -> bool:
        return any(member.is_tensor for member in self.members)

    @cached_property
    def key(self) -> KeyFunction:
        members = [(member.admits, member.key) for member in self.members]
        return lambda value: tuple([admits(value) and (key(value),) for admits, key in members])

    def __str__(self) -> str:
        return " or ".join(dict.fromkeys(map(str, self.members)))


@dataclass(frozen=True)
class TensorOrScalar(OneOf):
    """A union of one tensor type with numbers. An op gives such a number the tensor's dtype."""

    dtype: DTypePattern

    def admits(self, value: object, for_op: bool = False) -> bool:
        return (for_op and _as_number(value) is not None) or super().admits(value, for_op)

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        number = _as_number(value) if check.for_op else None
        if number is None:
            super().expect_parts(name, value, check)
        else:
            check.bindings.expect_scalar(name, number, self.dtype)
            check.scalars[name] = self.dtype


def _as_number(value: Any) -> complex | None:
    number = value.item() if isinstance(value, np.generic) else value
    return number if isinstance(number, int | float | complex) else None


@dataclass(frozen=True)
class Beartyped(Pattern):
    """A hint that relates no sizes, and that beartype therefore checks alone."""

    hint: Any
    inner: Pattern = ANYTHING
    """What `Annotated` wraps, where it carries beartype's validators."""

    def admits(self, value: object, for_op: bool = False) -> bool:
        return for_op or self._is_bearable(value)

    def _is_bearable(self, value: object) -> bool:
        from beartype.door import is_bearable

        return is_bearable(value, self.hint)

    def expect_parts(self, name: str, value: object, check: Check) -> None:
        check.expect(name, value, self.inner)

    @cached_property
    def key(self) -> KeyFunction:
        inner_key = self.inner.key
        return lambda value: self._is_bearable(value) and (inner_key(value),)

    def __str__(self) -> str:
        return repr(self.hint).replace("typing.", "")
