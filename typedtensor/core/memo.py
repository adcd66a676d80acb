"""Bounded memos of the values that have passed a check."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

_Entry = TypeVar("_Entry")

UNKEYABLE = (AttributeError, KeyError, TypeError)
"""What taking a key, or looking it up, raises for a value that is new or is about to fail."""

_MOST_ENTRIES = 1024


def remember(memo: dict[object, _Entry], key: Callable[[], object], entry: _Entry) -> None:
    """Files an entry, unless it has no key that hashes. A memo that is full starts over."""
    if len(memo) >= _MOST_ENTRIES:
        memo.clear()
    with suppress(*UNKEYABLE):
        memo[key()] = entry
