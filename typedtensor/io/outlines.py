"""A tree as named tensors and a JSON outline, and back.

An outline is None, a bool, a number, a string, or an object whose first key names its kind:

    {"tensor": name}   {"tuple": [outline]}   {"list": [outline]}   {"dict": [[key, outline]]}
    {"record": class name, "fields": {name: outline}}   {"member": name of an enum's member}
    {"complex": [real, imag]}   {"bytes": hex}   {"path": text}   {"builtin": "nn.relu"}

It names no code to run. A record's class comes from the type that the reader asks for.
"""

import dataclasses
import functools
from dataclasses import dataclass
from enum import Enum
from pathlib import Path, PurePath
from types import FunctionType
from typing import Any

import numpy as np

from typedtensor import nn, ops
from typedtensor.core.containers import Entries, NamedItems, container_of
from typedtensor.core.tensor import Tensor
from typedtensor.core.trees import describe, flatten
from typedtensor.core.values import known_value
from typedtensor.core.variable import Variable
from typedtensor.io.formats import RESERVED_NAMES, SOLE_NAME, Contents
from typedtensor.shapes.dtypes import DATA_DTYPES


@dataclass(frozen=True)
class StoredRecord:
    """A dataclass or a NamedTuple whose class is yet to be chosen."""

    class_name: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class StoredMember:
    """A member of an enum that is yet to be chosen."""

    name: str


def encode(tree: object) -> Contents:
    flatten(tree)  # Refuses a tree that contains itself.
    encoder = _Encoder()
    return Contents(encoder.tensors, encoder.outline(tree, ()))


def decode(contents: Contents) -> Any:
    """The tree in a file, with stand-ins for what only a type can identify."""
    unused = dict(contents.tensors)

    def build(outline: Any) -> Any:
        match outline:
            case None | bool() | int() | float() | str():
                return outline
            case {"tensor": name} if name in unused:
                return unused.pop(name)
            case {"tuple": items}:
                return tuple(map(build, items))
            case {"list": items}:
                return list(map(build, items))
            case {"dict": pairs}:
                return {build(key): build(item) for key, item in pairs}
            case {"record": str(name), "fields": dict(fields)}:
                return StoredRecord(name, {field: build(item) for field, item in fields.items()})
            case {"member": str(name)}:
                return StoredMember(name)
            case {"complex": [real, imag]}:
                return complex(real, imag)
            case {"bytes": digits}:
                return bytes.fromhex(digits)
            case {"path": text}:
                return Path(text)
            case {"builtin": name} if name in _builtins():
                return _builtins()[name]
        raise ValueError(f"its outline holds {outline}, which matches nothing")

    tree = build(contents.outline)
    if unused:
        raise ValueError(f"its outline has no place for the tensor {next(iter(unused))!r}")
    return tree


@functools.cache
def _builtins() -> dict[str, object]:
    """The dtypes and pure functions that a model may keep in a field, by their public names."""
    found: dict[str, object] = {dtype.__name__: dtype for dtype in DATA_DTYPES}
    for prefix, module in (("", ops), ("nn.", nn)):
        members = {prefix + name: getattr(module, name) for name in dir(module) if name.islower()}
        found |= {name: each for name, each in members.items() if isinstance(each, FunctionType)}
    return found


class _Unsavable(TypeError): ...


class _Encoder:
    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}

    def outline(self, value: Any, path: tuple[object, ...]) -> Any:
        if isinstance(value, Tensor):
            return {"tensor": self._add(known_value(value, "io.save"), path)}
        container = container_of(type(value))
        if container is None:
            return _static(value, path)
        if isinstance(container, Entries):
            pairs = [
                [self._key(key, path), self.outline(value[key], (*path, key))] for key in value
            ]
            return {"dict": pairs}
        if isinstance(container, NamedItems):
            fields = {name: self.outline(x, (*path, name)) for name, x in value._asdict().items()}
        elif dataclasses.is_dataclass(value):
            fields = self._fields(value, list(container.keys(value)), path)
        else:
            items = [self.outline(item, (*path, at)) for at, item in enumerate(value)]
            return {"tuple" if isinstance(value, tuple) else "list": items}
        return {"record": type(value).__name__, "fields": fields}

    def _fields(self, record: Any, names: list[str], path: tuple[object, ...]) -> dict[str, Any]:
        defaults = {field.name: field.default for field in dataclasses.fields(record)}
        fields = {}
        for name in names:
            if name not in defaults:
                raise TypeError(
                    f"{_dotted((*path, name))} is not a field of {type(record).__name__}, so it "
                    "could not be loaded. Declare it with field(init=False)"
                )
            value = getattr(record, name)
            try:
                fields[name] = self.outline(value, (*path, name))
            except _Unsavable:
                # Loading fills in defaults, so a value that is one needs no place in the file.
                if value is not defaults[name] or flatten(value)[0]:
                    raise
        return fields

    def _key(self, key: object, path: tuple[object, ...]) -> Any:
        if type(key) is tuple:
            return {"tuple": [self._key(part, path) for part in key]}
        return _static(key, (*path, key))

    def _add(self, tensor: Tensor, path: tuple[object, ...]) -> str:
        name = _dotted(path) if path else SOLE_NAME
        # An archive cuts a name at a NUL, and neither format can spell half a surrogate pair.
        name = name.replace("\0", "?").encode(errors="replace").decode()
        while name in self.tensors or name in RESERVED_NAMES:
            name += "'"
        self.tensors[name] = tensor
        return name


def _static(value: object, path: tuple[object, ...]) -> Any:
    match value:
        case Enum():
            return {"member": value.name}
        case np.bool_() | np.number():
            return _static(value.item(), path)
        case None | bool() | int() | float() | str():
            return value
        case complex():
            return {"complex": [value.real, value.imag]}
        case bytes():
            return {"bytes": value.hex()}
        case PurePath():
            return {"path": str(value)}
    for name, builtin in _builtins().items():
        if value is builtin:
            return {"builtin": name}
    repair = "Convert it with tt.asarray" if hasattr(value, "__array__") else "Leave it out"
    repair = "Save its .value" if isinstance(value, Variable) else repair
    raise _Unsavable(
        f"{_dotted(path) or 'the tree'} is {describe(value)}, which cannot be saved without "
        f"pickling. {repair}"
    )


def _dotted(path: tuple[object, ...]) -> str:
    return ".".join(map(str, path))
