"""Primitives that make tensors, or combine the elements of different positions."""

import math
from dataclasses import dataclass, field

from typedtensor.ir.elementwise import AND, MAXIMUM, MINIMUM, MULTIPLY, ScalarOp
from typedtensor.ir.graph import Axes, Primitive, Sizes, Spec
from typedtensor.ir.movement import Slice, Window
from typedtensor.shapes.dtypes import Bool, DType, Floating, SignedInteger

Number = bool | int | float | complex


@dataclass(frozen=True)
class Constant(Primitive):
    """One value at every position. It is rounded to the dtype when the program is compiled."""

    value: Number = field(compare=False)
    spec: Spec
    # Compared in the value's place, because NaN differs from itself and -0.0 equals 0.0.
    _spelling: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_spelling", repr(self.value))

    def infer(self, *operands: Spec) -> Spec:
        return self.spec


@dataclass(frozen=True)
class Iota(Primitive):
    """Each element's position along `axis`. The dtype is an integer one."""

    axis: int
    spec: Spec

    def infer(self, *operands: Spec) -> Spec:
        return self.spec


@dataclass(frozen=True)
class Reduce(Primitive):
    """Folds `axes`, which ascend and stay with size 1, in any order.

    `combine` is ADD, MULTIPLY, MAXIMUM or MINIMUM, or on `Bool` AND or OR. Elements that tie for
    an extreme share its derivative, unless `first_wins`.
    """

    combine: ScalarOp
    axes: Axes
    first_wins: bool = False

    def infer(self, *operands: Spec) -> Spec:
        (x,) = operands
        shape = tuple([1 if axis in self.axes else size for axis, size in enumerate(x.shape)])
        return Spec(shape, x.dtype)


@dataclass(frozen=True)
class Accumulate(Primitive):
    """Each element folded with those before it along `axis`, or after it if `reverse`.

    `combine` is ADD, MULTIPLY, MAXIMUM or MINIMUM.
    """

    combine: ScalarOp
    axis: int
    reverse: bool = False

    def infer(self, *operands: Spec) -> Spec:
        return operands[0]


def identity_of(combine: ScalarOp, dtype: type[DType]) -> Number:
    """The value that `combine` ignores, which is also the fold of no elements."""
    if combine not in (MAXIMUM, MINIMUM):
        return int(combine in (MULTIPLY, AND))
    if issubclass(dtype, Floating):
        return -math.inf if combine is MAXIMUM else math.inf
    lowest = -(1 << dtype.bits - 1) if issubclass(dtype, SignedInteger) else 0
    highest = 1 if dtype is Bool else lowest + (1 << dtype.bits) - 1
    return lowest if combine is MAXIMUM else highest


@dataclass(frozen=True)
class Contract(Primitive):
    """A sum of products, as in `einsum`, with integers to label the axes.

    Each label stands in two or three of the tuples, and once in each. Nothing is broadcast.
    """

    left: Axes
    right: Axes
    result: Axes

    @property
    def summed(self) -> Axes:
        return tuple([label for label in self.left if label not in self.result])

    @property
    def unused_label(self) -> int:
        return max(self.left + self.right, default=0) + 1

    def sizes(self, left: Sizes, right: Sizes) -> dict[int, int]:
        """The size of each label, for operands of these shapes."""
        return dict(zip(self.left + self.right, left + right, strict=True))

    def infer(self, *operands: Spec) -> Spec:
        left, right = operands
        sizes = self.sizes(left.shape, right.shape)
        return Spec(tuple([sizes[label] for label in self.result]), left.dtype)


@dataclass(frozen=True)
class Concat(Primitive):
    """Joins the operands along `axis`."""

    axis: int

    def infer(self, *operands: Spec) -> Spec:
        shape = list(operands[0].shape)
        shape[self.axis] = sum(operand.shape[self.axis] for operand in operands)
        return Spec(tuple(shape), operands[0].dtype)


@dataclass(frozen=True)
class ReplaceSlice(Primitive):
    """Of `(x, update)`: `x`, with `update` in the place of `region`. On a constant, it pads."""

    region: Slice

    def infer(self, *operands: Spec) -> Spec:
        x, update = operands
        assert update.shape == self.region.shape, (self, operands)
        return x


@dataclass(frozen=True)
class OverlapAdd(Primitive):
    """The transpose of applying `windows` in turn to a tensor of `shape`."""

    windows: tuple[Window, ...]
    shape: Sizes

    def infer(self, *operands: Spec) -> Spec:
        return Spec(self.shape, operands[0].dtype)


@dataclass(frozen=True)
class Gather(Primitive):
    """Of `(x, *indices)`: `x[indices]`, as in NumPy.

    The indices are `Int64`, have one shape, and address the leading axes of `x`. They are in
    range or come from a `Guard`, and none of those axes is empty unless the indices are.
    """

    def infer(self, *operands: Spec) -> Spec:
        x, *indices = operands
        return Spec(indices[0].shape + x.shape[len(indices) :], x.dtype)


@dataclass(frozen=True)
class Scatter(Primitive):
    """Of `(x, updates, *indices)`: `x`, with `updates` combined into `x[indices]`.

    The indices are as for `Gather`, and are visited in row-major order. If `combine` is None,
    an update replaces the element, so the last one wins.
    """

    combine: ScalarOp | None

    def infer(self, *operands: Spec) -> Spec:
        x, updates, *indices = operands
        assert updates.shape == Gather().infer(x, *indices).shape, operands
        return x
