"""Gives what a file holds the classes that a type asks for. Sizes and dtypes are checked later."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from enum import Enum
from typing import Any

from typedtensor.core.containers import container_of
from typedtensor.core.hints import is_record, read_hint
from typedtensor.core.nested_patterns import (
    Deferred,
    ItemsOf,
    MappingOf,
    RecordOf,
    TupleOf,
    TypedDictOf,
)
from typedtensor.core.patterns import ANYTHING, InstanceOf, LiteralOf, OneOf, Pattern, SizeOf
from typedtensor.core.trees import TreeError
from typedtensor.io.outlines import StoredMember, StoredRecord


def untyped(stored: Any) -> Any:
    """`stored` with a dict for each record, and the name for each member of an enum."""
    match stored:
        case StoredMember(name):
            return name
        case StoredRecord(_, fields) | dict(fields):
            return {untyped(key): untyped(item) for key, item in fields.items()}
        case tuple() | list():
            return type(stored)(map(untyped, stored))
    return stored


def typed(stored: Any, pattern: Pattern, path: str = "") -> Any:
    """`stored` with the records and enums that `pattern` names."""
    match pattern, stored:
        case Deferred(), _:
            return typed(stored, pattern.pattern, path)
        case OneOf(members), _:
            return _first_that_fits(stored, members, path)
        case TypedDictOf(), dict():
            fields = pattern.fields
            return {
                k: typed(x, fields.get(k, ANYTHING), f"{path}[{k!r}]") for k, x in stored.items()
            }
        case RecordOf(cls) | InstanceOf(cls), StoredRecord(name, fields):
            chosen = _class_named(name, cls)
            if chosen is not None and chosen is not cls:
                return typed(stored, read_hint(chosen), path)
            if isinstance(pattern, RecordOf):
                return _record(fields, pattern, path)
        case RecordOf(), dict():
            return _record(_by_first_name(stored), pattern, path)
        case InstanceOf(cls), StoredMember(name) if issubclass(cls, Enum):
            return _member(name, dict(cls.__members__), path)
        case LiteralOf(values), StoredMember(name):
            return _member(name, {x.name: x for x in values if isinstance(x, Enum)}, path)
        case MappingOf(cls, keys, values), StoredRecord(_, entries) | dict(entries):
            if isinstance(values, RecordOf) and not _has_records(entries):
                entries = _by_first_name(entries)
            built = {
                typed(key, keys, path): typed(item, values, f"{path}[{key!r}]")
                for key, item in entries.items()
            }
            return OrderedDict(built) if cls is OrderedDict else built
        case ItemsOf() | TupleOf(), dict() if (items := _by_position(stored)) is not None:
            is_list = isinstance(pattern, ItemsOf) and pattern.cls is list
            return typed(items if is_list else tuple(items), pattern, path)
        case ItemsOf(_, item), tuple() | list():
            return type(stored)([typed(x, item, f"{path}[{at}]") for at, x in enumerate(stored)])
        case TupleOf(patterns), tuple() if len(patterns) == len(stored):
            pairs = enumerate(zip(stored, patterns, strict=True))
            return tuple([typed(x, each, f"{path}[{at}]") for at, (x, each) in pairs])
    return _unannotated(stored, pattern, path)


def _unannotated(stored: Any, pattern: Pattern, path: str) -> Any:
    """What the pattern says no more about. A record there would silently turn into a dict."""
    match stored:
        case StoredRecord(name) | StoredMember(name) if pattern == ANYTHING:
            raise TreeError(
                f"{_at(path)}the file has {name}, but the type does not name its class. "
                "Name it, or load without a type to get dicts"
            )
        case StoredRecord(name) | StoredMember(name):
            raise TreeError(f"{_at(path)}the file has {name}, but the type has {pattern}")
        case dict() if pattern.admits(stored):
            return typed(stored, MappingOf(dict, ANYTHING, ANYTHING), path)
        case tuple() | list() if pattern.admits(stored):
            return typed(stored, ItemsOf(type(stored), ANYTHING), path)
    return stored


def _record(found: dict[str, Any], pattern: RecordOf, path: str) -> Any:
    cls, wanted = pattern.cls, pattern.fields
    values = {}
    for name, field in wanted.items():
        if name in found:
            values[name] = typed(found[name], field, f"{path}.{name}")
        elif (default := _default(cls, name, field)) is not dataclasses.MISSING:
            values[name] = default
        else:
            others = [each for each in found if each not in wanted]
            instead = f" It has {', '.join(map(repr, others))} there" * bool(others)
            raise TreeError(
                f"the file has no {_named(f'{path}.{name}')}, a field of {pattern}.{instead}"
            )
    for name in found:
        if name not in wanted:
            raise TreeError(
                f"the file has {_named(f'{path}.{name}')}, but {pattern} has no such field"
            )
    container = container_of(cls)
    assert container is not None
    return container.build(tuple(values), list(values.values()), None)


def _default(cls: Any, name: str, pattern: Pattern) -> object:
    """The value of a field that a file lacks: the only one its type allows, or else its default."""
    match pattern:
        case SizeOf(int(value)) | LiteralOf((value,)):
            return value
    if not dataclasses.is_dataclass(cls):
        return getattr(cls, "_field_defaults", {}).get(name, dataclasses.MISSING)
    field = cls.__dataclass_fields__[name]
    return (
        field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    )


def _member(name: str, members: dict[str, Enum], path: str) -> Enum:
    if name not in members:
        raise TreeError(f"{_at(path)}the file has {name}, but the type has {' or '.join(members)}")
    return members[name]


def _first_that_fits(stored: Any, members: tuple[Pattern, ...], path: str) -> Any:
    if isinstance(stored, StoredRecord):
        members = tuple(sorted(members, key=lambda member: str(member) != stored.class_name))
    errors = []
    for member in members:
        try:
            if member.admits(value := typed(stored, member, path)):
                return value
        except TreeError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return stored


def _class_named(name: str, base: type) -> type | None:
    """The record of that name among `base` and the subclasses that the program has defined."""

    def family(cls: type) -> Iterator[type]:
        yield cls
        children: list[type] = type.__subclasses__(cls)
        for child in reversed(children):
            yield from family(child)

    if base is object:
        return None
    return next((cls for cls in family(base) if cls.__name__ == name and is_record(cls)), None)


def _by_first_name(entries: dict[Any, Any]) -> dict[Any, Any]:
    """Nests a flat checkpoint by one level: `"a.b"` goes into the dict at `"a"`, as `"b"`."""
    groups: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    direct = {}
    for key, item in entries.items():
        first, dot, rest = str(key).partition(".")
        if dot and first not in entries:
            groups[first][rest] = item
        else:
            direct[key] = item
    return direct | groups


def _by_position(entries: dict[Any, Any]) -> list[Any] | None:
    """The items of a flat checkpoint whose names start with `0`, `1` and so on."""
    groups = _by_first_name(entries)
    names = [str(at) for at in range(len(groups))]
    return [groups[name] for name in names] if groups.keys() == set(names) else None


def _has_records(entries: dict[Any, Any]) -> bool:
    return any(isinstance(item, StoredRecord | dict) for item in entries.values())


def _named(path: str) -> str:
    return path.removeprefix(".")


def _at(path: str) -> str:
    return f"at {_named(path)}, " if path else ""
