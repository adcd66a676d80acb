"""Bounded memos. One that is full starts over, which needs no lock."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

_Key = TypeVar("_Key")
_Entry = TypeVar("_Entry")

UNKEYABLE = (AttributeError, KeyError, TypeError)
"""What taking a key, or looking it up, raises for a value that is new or is about to fail."""

_MOST_ENTRIES = 2048


def store(memo: dict[_Key, _Entry], key: _Key, entry: _Entry) -> None:
    if len(memo) >= _MOST_ENTRIES:
        memo.clear()
    memo[key] = entry


def remember(memo: dict[object, _Entry], key: Callable[[], object], entry: _Entry) -> None:
    """Stores an entry, unless it has no key that hashes."""
    with suppress(*UNKEYABLE):
        store(memo, key(), entry)
