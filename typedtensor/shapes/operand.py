"""The contract between ops, their shape rules, and the two callers: the run time and mypy.

An op names its rule in a decorator, and states its dtypes in its annotations:

    @op(rules.reduction)
    def mean(x: Tensor[Any, F], axis: Axes = None, keepdims: bool = False) -> Tensor[Any, F]: ...

    @op()  # the signature says it all
    def exp(x: Tensor[S, F]) -> Tensor[S, F]: ...

The plugin reads the decorator from the source, so it is spelt `op(rules.<name>)`, where the name is
an attribute of `typedtensor.shapes.rules`. It also reads defaults there, so those that a rule sees
are literals or dtype names.

**Annotations** are checked first, by `binding.Bindings`: each dtype variable binds once and within
its bound, as do dims that are written out. A scalar given for `Tensor[Any, F] | float` must fit F.
A method states its first operand's constraint as a TypeVar, or mypy adds an error of its own.

**A rule** is a plain function. Its parameters are some of the op's, matched by name, and it is
given all of them. A tensor or array arrives as an `Operand`, a list as a tuple, `*args` as one
tuple, and anything else as its value. From mypy a value may be less definite:

- an int, in a shape, a slice or alone, may be any `symbolic.Dim`;
- a shape, and a parameter whose name ends in `shape`, may hold one `symbolic.Rest`;
- a float or complex number may be `UNKNOWN_FLOAT` or `UNKNOWN_COMPLEX`;
- a dtype may be abstract, a variable (an abstract subclass of its bound), or `UnknownDType`.

Where a bool, a union or the length of a list is open, the plugin tries several values and keeps
what the results share. Where it knows still less, it does not call the rule.

A rule **returns** a `Shape`; a `Result` where it has more to say; a list of these for an op with
several results; or None if it only checks. It **raises** `ShapeError`, `DTypeError` or
`IndexError`, naming the argument, the axis, both sizes and the likely repair, and the caller puts
`"<op>: "` in front. It raises `symbolic.Undecidable` where it cannot tell even the rank, which
`bool`, `<` and `operator.index` of a symbolic dim do for it. `UNKNOWN` stands for one lost size.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from typedtensor.shapes.dtypes import DType
from typedtensor.shapes.errors import ShapeError
from typedtensor.shapes.symbolic import (
    UNKNOWN,
    UNKNOWN_AXES,
    Dim,
    Shape,
    Undecidable,
    format_shape,
    may_equal,
    rest_index,
)


class Operand(NamedTuple):
    """What a rule sees of a tensor. `name` is the parameter's, as in `x` or `tensors[1]`."""

    name: str
    shape: Shape
    dtype: type[DType]

    def __str__(self) -> str:
        return f"{self.name} of shape {format_shape(self.shape)}"

    @property
    def rank(self) -> int:
        if rest_index(self.shape) is not None:
            raise Undecidable
        return len(self.shape)

    def position(self, axis: Dim) -> int:
        """The index in `shape` of an axis, which may be negative and may lie beside a `*Batch`."""
        if not isinstance(axis, int):
            raise Undecidable
        length, rest = len(self.shape), rest_index(self.shape)
        if rest is None and not -length <= axis < length:
            raise ShapeError(f"axis {axis} is out of range for {self}")
        if rest is not None and not rest - length < axis < rest:
            raise Undecidable
        return axis % length

    def size(self, axis: Dim) -> Dim:
        return self.shape[self.position(axis)]

    def with_rank(self, rank: int, axes: str = "") -> Shape:
        """The shape, which must have `rank` axes. `axes` names them in the message."""
        rest = rest_index(self.shape)
        missing = rank - len(self.shape) + (rest is not None)
        if missing < 0 or (missing and rest is None):
            wanted = f"{count_axes(rank)} ({axes})" if axes else count_axes(rank)
            raise ShapeError(
                f"{self.name} has shape {format_shape(self.shape)}, but needs {wanted}"
            )
        if rest is None:
            return self.shape
        if self.shape[rest] != UNKNOWN_AXES:
            raise Undecidable
        return self.shape[:rest] + (UNKNOWN,) * missing + self.shape[rest + 1 :]


@dataclass(frozen=True, slots=True)
class Result:
    """A result whose annotation does not say it all."""

    shape: Shape
    dtype: type[DType] | None = None
    """None leaves the dtype to the annotation."""

    axis_order: str | None = None
    """A message that mypy reports as `tensor-axis-order`. The run time ignores it."""

    is_repeated: bool = False
    """In a list of its own, stands for any number of such results. Only mypy meets this."""


Outcome: TypeAlias = Shape | Result | list[Shape | Result] | None


class UnknownDType(DType):
    """The dtype of a tensor annotated with `Any`. It meets every constraint."""


class _UnknownFloat(float): ...


class _UnknownComplex(complex): ...


UNKNOWN_FLOAT: float = _UnknownFloat(1)
UNKNOWN_COMPLEX: complex = _UnknownComplex(1)
"""Numbers whose value mypy cannot see. Tell them by `is`; otherwise they act as 1."""


def count_axes(count: int) -> str:
    return "1 axis" if count == 1 else f"{count} axes"


def same_size(a: Operand, a_axis: int, b: Operand, b_axis: int, repair: str = "") -> Dim:
    """The size that two axes must share."""
    first, second = a.size(a_axis), b.size(b_axis)
    if not may_equal(first, second):
        raise ShapeError(
            f"{a.name}, axis {a_axis} is {first}, but {b.name}, axis {b_axis} is {second}. "
            f"The shapes are {format_shape(a.shape)} and {format_shape(b.shape)}"
            + (f". {repair}" if repair else "")
        )
    return second if first is UNKNOWN else first
