"""What the plugin remembers to save time, until the daemon may have changed types in place."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
Subject = TypeVar("Subject")
Answer = TypeVar("Answer")

_MOST_SUBJECTS = 4096
_erasers: list[Callable[[], None]] = []


def forget() -> None:
    for erase in _erasers:
        erase()


def on_forgetting(erase: Callable[[], None]) -> None:
    _erasers.append(erase)


def by_value(function: Callable[P, Answer]) -> Callable[P, Answer]:
    cached: Any = functools.lru_cache(_MOST_SUBJECTS)(function)
    on_forgetting(cached.cache_clear)
    remembering: Callable[P, Answer] = cached
    return remembering


def by_identity(function: Callable[[Subject], Answer]) -> Callable[[Subject], Answer]:
    """For types, since mypy calls two type variables equal even if their names differ."""
    answers: dict[int, tuple[Subject, Answer]] = {}
    on_forgetting(answers.clear)

    @functools.wraps(function)
    def remembering(subject: Subject) -> Answer:
        entry = answers.get(id(subject))
        if entry is None:
            if len(answers) >= _MOST_SUBJECTS:
                answers.clear()
            entry = answers[id(subject)] = subject, function(subject)
        return entry[1]

    return remembering
