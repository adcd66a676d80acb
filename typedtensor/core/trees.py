"""Trees: nests of dataclasses, NamedTuples, tuples, lists and dicts, with tensors as leaves."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from typedtensor.core.containers import Container, Entries, Items, Keys, container_of
from typedtensor.core.statics import Static, static_key
from typedtensor.core.tensor import Tensor
from typedtensor.shapes.errors import TypedTensorError


class TreeError(TypedTensorError, ValueError):
    """Two trees that must have one structure differ."""


class Branch(NamedTuple):
    """A container, with an outline in the place of each child."""

    cls: type[Any]
    keys: Keys
    traits: Hashable
    children: tuple[Outline, ...]

    @property
    def container(self) -> Container:
        container = container_of(self.cls)
        assert container is not None
        return container


Outline: TypeAlias = Branch | Static | None
"""A tree without its leaves. None marks where one was."""


@dataclass(frozen=True, slots=True, repr=False)
class Structure:
    """All of a tree but its leaves. It hashes, and the order of a dict's keys is part of it."""

    outline: Outline
    size: int
    """The number of leaves."""

    def unflatten(self, leaves: Iterable[object]) -> Any:
        """The tree that has these leaves."""
        leaves = list(leaves)
        if len(leaves) != self.size:
            raise TreeError(f"got {len(leaves)} leaves, but {self} has {self.size}")
        return leaves[0] if self.outline is None else _build(self.outline, iter(leaves))

    def paths(self, root: str = "") -> list[str]:
        """The way to each leaf, as in `model.layers[0].weight`."""
        return [path for path, end in ends(self.outline, root) if end is None]

    def leaves_of(
        self, tree: object, name: str = "the tree", like: str = "the other", root: str = ""
    ) -> list[Any]:
        """What `tree` holds where this structure has leaves. Dicts are matched by key.

        If the two differ elsewhere, the error calls the tree `name` and this structure `like`.
        """
        leaves: list[object] = []
        try:
            _collect(self.outline, tree, leaves)
        except _Difference as difference:
            raise difference.error(name, like, root) from None
        return leaves

    def spread(self, prefix: object, name: str = "the prefix", like: str = "the tree") -> list[Any]:
        """One value for each leaf, from a tree that may end early and so cover a whole branch."""
        values: list[object] = []
        try:
            _spread(self.outline, prefix, values)
        except _Difference as difference:
            raise difference.error(name, like, "") from None
        return values

    def __repr__(self) -> str:
        return f"Structure({_format(self.outline)})"


_LEAF = Structure(None, 1)


def flatten(
    tree: object, is_leaf: Callable[[Any], bool] | None = None
) -> tuple[list[Any], Structure]:
    """The leaves of a tree, in order, and its structure. `is_leaf` can name more than tensors."""
    if type(tree) is Tensor:
        return [tree], _LEAF
    leaves: list[object] = []
    try:
        outline = _outline(tree, leaves, is_leaf)
    except RecursionError:
        raise TreeError("the tree contains itself, or is nested too deeply") from None
    return leaves, Structure(outline, len(leaves))


def ends(outline: Outline, path: str = "") -> Iterator[tuple[str, Static | None]]:
    """Each leaf and static value, with its path."""
    if isinstance(outline, Branch):
        step = outline.container.step
        for key, child in zip(outline.keys, outline.children, strict=True):
            yield from ends(child, path + step(key))
    else:
        yield path.removeprefix("."), outline


def _outline(tree: object, leaves: list[object], is_leaf: Callable[[Any], bool] | None) -> Outline:
    cls = type(tree)
    if cls is Tensor or (is_leaf is not None and is_leaf(tree)):
        leaves.append(tree)
        return None
    container = container_of(cls)
    if container is None:
        return Static(tree)
    keys = container.keys(tree)
    children = [_outline(child, leaves, is_leaf) for child in container.children(tree, keys)]
    return Branch(cls, keys, container.traits(tree), tuple(children))


def _build(outline: Branch | Static, leaves: Iterator[object]) -> object:
    if isinstance(outline, Static):
        return outline.value
    children = [next(leaves) if each is None else _build(each, leaves) for each in outline.children]
    return outline.container.build(outline.keys, children, outline.traits)


class _Difference(Exception):
    """Gathers its path on the way out, so that trees which agree pay for none."""

    def __init__(self, found: str, wanted: str) -> None:
        self.found, self.wanted, self.path = found, wanted, ""

    def error(self, name: str, like: str, root: str) -> TreeError:
        path = (root + self.path).removeprefix(".")
        place = f"at {path}, " if path else ""
        return TreeError(f"{place}{name} has {self.found}, but {like} has {self.wanted}")


def _collect(outline: Outline, tree: object, leaves: list[object]) -> None:
    if outline is None:
        leaves.append(tree)
    elif isinstance(outline, Branch):
        _descend(outline, tree, _collect, leaves)
    elif tree is not outline.value and static_key(tree) != outline.key:
        raise _Difference(describe(tree), describe(outline.value))


def _spread(outline: Outline, prefix: object, values: list[object]) -> None:
    if container_of(type(prefix)) is None:
        values += [prefix] * _leaf_count(outline)
    elif isinstance(outline, Branch):
        _descend(outline, prefix, _spread, values)
    else:
        wanted = "a tensor" if outline is None else describe(outline.value)
        raise _Difference(describe(prefix), wanted)


def _leaf_count(outline: Outline) -> int:
    if isinstance(outline, Branch):
        return sum(map(_leaf_count, outline.children))
    return int(outline is None)


def _descend(
    branch: Branch,
    tree: object,
    visit: Callable[[Outline, object, list[object]], None],
    found: list[object],
) -> None:
    container = branch.container
    if type(tree) is not branch.cls:
        raise _Difference(describe(tree), _an_instance(branch.cls))
    keys = container.keys(tree)
    if keys != branch.keys and set(keys) != set(branch.keys):
        raise _Difference(*_describe_keys(container, keys, branch.keys))
    children = container.children(tree, branch.keys)
    for at, child in enumerate(children):
        try:
            visit(branch.children[at], child, found)
        except _Difference as difference:
            difference.path = container.step(branch.keys[at]) + difference.path
            raise


def _describe_keys(container: Container, found: Keys, wanted: Keys) -> tuple[str, str]:
    if isinstance(container, Items):
        return f"{_an_instance(container.cls)} of length {len(found)}", f"length {len(wanted)}"
    noun = "key" if isinstance(container, Entries) else "field"
    odd = next(key for key in (*found, *wanted) if (key in found) != (key in wanted))
    if odd in found:
        return f"the {noun} {odd!r}", f"no such {noun}"
    return f"no {noun} {odd!r}", "one"


def describe(value: object) -> str:
    """A few words for a value in a message."""
    if isinstance(value, Tensor):
        return "a tensor"
    if value is None or isinstance(value, int | float | complex | str | type):
        return reprlib.repr(value)
    return _an_instance(type(value))


def _an_instance(cls: type) -> str:
    starts_with_vowel = cls.__name__[0].lower() in "aeiou" or cls.__name__ == "ndarray"
    return f"{'an' if starts_with_vowel else 'a'} {cls.__name__}"


def _format(outline: Outline) -> str:
    if not isinstance(outline, Branch):
        return "*" if outline is None else reprlib.repr(outline.value)
    container, children = outline.container, [_format(child) for child in outline.children]
    if outline.cls is list:
        return f"[{', '.join(children)}]"
    if outline.cls is tuple:
        return f"({', '.join(children)}{',' * (len(children) == 1)})"
    pairs = zip(outline.keys, children, strict=True)
    if isinstance(container, Entries):
        return "{" + ", ".join(f"{key!r}: {child}" for key, child in pairs) + "}"
    fields = ", ".join(f"{container.step(key).removeprefix('.')}={child}" for key, child in pairs)
    return f"{outline.cls.__name__}({fields})"
