"""Flags say which items of a list are active, mapped or late. These helpers sort lists by them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, compress, pairwise
from typing import TypeVar

T = TypeVar("T")

Flags = tuple[bool, ...]


def chosen(items: Iterable[T], flags: Flags) -> list[T]:
    return list(compress(items, flags))


def others(items: Iterable[T], flags: Flags) -> list[T]:
    return chosen(items, negated(flags))


def merged(flags: Flags, if_set: Iterable[T], if_clear: Iterable[T]) -> list[T]:
    """The inverse of `chosen` and `others`."""
    sources = iter(if_clear), iter(if_set)
    return [next(sources[flag]) for flag in flags]


def spread(flags: Flags, items: Iterable[T]) -> list[T | None]:
    """`items` where the flags are set, and None elsewhere."""
    remaining = iter(items)
    return [next(remaining) if flag else None for flag in flags]


def presence(items: Iterable[object]) -> Flags:
    return tuple([item is not None for item in items])


def present(items: Iterable[T | None]) -> list[T]:
    return [item for item in items if item is not None]


def negated(flags: Flags) -> Flags:
    return tuple([not flag for flag in flags])


def either(*all_flags: Flags) -> Flags:
    return tuple(map(any, zip(*all_flags, strict=True)))


def padded(flags: Flags, length: int) -> Flags:
    """`flags`, followed by as many clear ones as make up `length`."""
    return flags + (False,) * (length - len(flags))


def cut(items: Sequence[T], *lengths: int) -> list[list[T]]:
    """Runs of the given lengths, and then the rest."""
    ends = [0, *accumulate(lengths), len(items)]
    return [list(items[start:end]) for start, end in pairwise(ends)]


def settled(flags: Flags, step: Callable[[Flags], Flags]) -> Flags:
    """The flags of a loop's carry, after `step` has passed them on as far as they go."""
    while (wider := either(flags, step(flags)[: len(flags)])) != flags:
        flags = wider
    return flags
