"""Functions on trees: nests of dataclasses, NamedTuples, tuples, lists and dicts.

A tree's tensors are its leaves. Everything else in it is static, and is carried along unchanged.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from typedtensor.core import trees
from typedtensor.core.tensor import Tensor
from typedtensor.core.trees import Structure, TreeError
from typedtensor.core.values import known_value

__all__ = [
    "Structure",
    "TreeError",
    "equal",
    "flatten",
    "leaves",
    "map",
    "map_with_path",
    "paths",
    "structure",
    "unflatten",
]

_Tree = TypeVar("_Tree")
_IsLeaf = Callable[[Any], bool] | None


def map(f: Callable[..., Any], tree: _Tree, *rest: Any, is_leaf: _IsLeaf = None) -> _Tree:
    """`tree` with `f(leaf, *others)` in the place of each leaf.

    The others are what the trees in `rest` hold at the same place. Dicts are matched by key.
    """
    columns, shared = _columns(tree, rest, is_leaf)
    mapped: _Tree = shared.unflatten([f(*row) for row in zip(*columns, strict=True)])
    return mapped


def map_with_path(f: Callable[..., Any], tree: _Tree, *rest: Any, is_leaf: _IsLeaf = None) -> _Tree:
    """Like `map`, but `f` first takes the leaf's path, such as `"layers[0].bias"`."""
    columns, shared = _columns(tree, rest, is_leaf)
    rows = zip(shared.paths(), *columns, strict=True)
    mapped: _Tree = shared.unflatten([f(*row) for row in rows])
    return mapped


def leaves(tree: object, *, is_leaf: _IsLeaf = None) -> list[Tensor]:
    """The tensors of a tree, in the order of its fields, items and keys."""
    return trees.flatten(tree, is_leaf)[0]


def paths(tree: object, *, is_leaf: _IsLeaf = None) -> list[str]:
    """The path of each leaf, such as `"layers[0].bias"`."""
    return structure(tree, is_leaf=is_leaf).paths()


def structure(tree: object, *, is_leaf: _IsLeaf = None) -> Structure:
    """All of a tree but its leaves."""
    return trees.flatten(tree, is_leaf)[1]


def flatten(tree: object, *, is_leaf: _IsLeaf = None) -> tuple[list[Tensor], Structure]:
    """The leaves and the structure of a tree."""
    return trees.flatten(tree, is_leaf)


def unflatten(structure: Structure, leaves: Iterable[object]) -> Any:
    """The tree with this structure and these leaves."""
    return structure.unflatten(leaves)


def equal(a: object, b: object) -> bool:
    """Whether two trees agree in structure, static values, shapes, dtypes and elements.

    The order of a dict's keys does not matter. As everywhere, NaN differs from itself.
    """
    ours, shared = trees.flatten(a)
    try:
        theirs = shared.leaves_of(b)
    except TreeError:
        return False
    return all(_same_tensor(x, y) for x, y in zip(ours, theirs, strict=True))


def _same_tensor(x: Tensor, y: object) -> bool:
    if not isinstance(y, Tensor) or x.shape != y.shape or x.dtype is not y.dtype:
        return False
    ours, theirs = known_value(x, "tree.equal"), known_value(y, "tree.equal")
    return np.array_equal(ours.numpy(), theirs.numpy())


def _columns(
    tree: object, rest: Iterable[object], is_leaf: _IsLeaf
) -> tuple[list[list[Any]], Structure]:
    first, shared = trees.flatten(tree, is_leaf)
    try:
        others = [
            shared.leaves_of(other, f"tree {number}", "tree 1")
            for number, other in enumerate(rest, start=2)
        ]
    except TreeError as error:
        raise TreeError(f"tree.map: {error}") from None
    return [first, *others], shared
