"""Brings trees and settings into the flat form in which one op can take them all."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, TypeAlias

from typedtensor.core.host import copied_tensor
from typedtensor.core.tensor import Tensor
from typedtensor.core.tracing import open_trace
from typedtensor.core.trees import TreeError, describe, flatten
from typedtensor.ir.graph import Spec
from typedtensor.ops import raw
from typedtensor.ops.tree_checks import expect_tree
from typedtensor.shapes.arithmetic import Rank0
from typedtensor.shapes.dtypes import Complex, Float64, Floating, computing_dtype
from typedtensor.shapes.errors import DTypeError, ShapeError

Setting: TypeAlias = float | Tensor[Rank0, Floating]
"""A number that may differ from call to call."""

Rows: TypeAlias = tuple[tuple[Tensor, ...], ...]


class FloatingLeaves:
    """The floating leaves of trees that have one structure. Other leaves are the first tree's."""

    def __init__(self, caller: str, **trees: object) -> None:
        self._caller = caller
        (self._first, tree), *others = trees.items()
        self._leaves, self._structure = flatten(tree)
        expect_tree(caller, self._structure, self._first)
        self._positions = [at for at, leaf in enumerate(self._leaves) if self._is_floating(at)]
        columns = [self._column(name, other) for name, other in others]
        own = [self._leaves[at] for at in self._positions]
        self.rows: Rows = tuple(zip(own, *columns, strict=True))
        """For each floating leaf of the first tree, that leaf of every tree."""

    def tree(self, floating: Sequence[Tensor]) -> Any:
        """The first tree, with these floating leaves."""
        leaves = list(self._leaves)
        for at, leaf in zip(self._positions, floating, strict=True):
            leaves[at] = leaf
        return self._structure.unflatten(leaves)

    def _is_floating(self, at: int) -> bool:
        dtype = self._leaves[at].dtype
        if issubclass(dtype, Complex):
            raise DTypeError(
                f"{self._caller}: {self._path(self._first, at)} is {dtype}, but must be real. "
                "Keep its real and imaginary parts as two leaves"
            )
        return issubclass(dtype, Floating)

    def _column(self, name: str, tree: object) -> list[Tensor]:
        try:
            found = self._structure.leaves_of(tree, name, self._first)
        except TreeError as error:
            raise TreeError(f"{self._caller}: {error}") from None
        for at in self._positions:
            if (
                type(found[at]) is not Tensor
                or found[at]._layout.spec != self._leaves[at]._layout.spec
            ):
                raise self._mismatch(name, at, found[at])
        return [found[at] for at in self._positions]

    def _mismatch(self, name: str, at: int, found: object) -> Exception:
        wanted = self._leaves[at]
        theirs, ours = f"{self._caller}: {self._path(name, at)}", self._path(self._first, at)
        if not isinstance(found, Tensor):
            return TreeError(f"{theirs} is {describe(found)}, but {ours} is a tensor")
        if found.shape != wanted.shape:
            return ShapeError(f"{theirs} has shape {found.shape}, but {ours} has {wanted.shape}")
        return DTypeError(f"{theirs} is {found.dtype}, but {ours} is {wanted.dtype}")

    def _path(self, root: str, at: int) -> str:
        return self._structure.paths(root)[at]


def setting(name: str, value: object) -> Tensor:
    """`value` as a tensor, so that outside `jit` a new value needs no new program."""
    if isinstance(value, Tensor):
        if value.shape:
            raise ShapeError(f"{name} has shape {value.shape}, but must be one number")
        return value
    if not isinstance(value, Real):
        raise TypeError(f"{name} is {describe(value)}, but must be a number or a tensor of rank 0")
    if not float(value) >= 0:
        raise ValueError(f"{name} is {value}, but must be 0 or more")
    if open_trace.get() is None:
        return copied_tensor(float(value), Spec((), Float64))
    return raw.full((), float(value), Float64)


def widened(x: Tensor) -> Tensor:
    """`x` in the dtype in which its arithmetic is done."""
    return raw.cast(x, computing_dtype(x.dtype))
