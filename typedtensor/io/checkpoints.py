"""`save` and `load`."""

import os
from pathlib import Path
from typing import Any

from typing_extensions import TypeForm, TypeVar

from typedtensor.core.hints import read_hint
from typedtensor.core.nested_patterns import RecordOf
from typedtensor.core.patterns import MISMATCHES, Check
from typedtensor.core.trees import TreeError, describe, flatten
from typedtensor.io.atomic import replacing
from typedtensor.io.errors import CorruptFileError
from typedtensor.io.formats import DAMAGE, format_of
from typedtensor.io.outlines import decode, encode
from typedtensor.io.records import typed, untyped
from typedtensor.shapes.errors import DTypeError

T = TypeVar("T", default=Any)


def save(path: str | os.PathLike[str], tree: object) -> None:
    """Writes a tree of tensors and plain values. The file appears whole or not at all.

    The suffix `.npy` (one tensor) or `.npz` chooses NumPy's format, and any other safetensors.
    """
    file = _as_path("io.save", path)
    try:
        contents = encode(tree)
        with replacing(file) as draft:
            format_of(file).write(draft, contents)
    except TypeError as error:
        raise TypeError(f"io.save: {error}") from None


def load(path: str | os.PathLike[str], expected: TypeForm[T] | None = None) -> T:
    """Reads a tree and checks it against `expected`, such as `MLP[L[64], L[32]]`.

    The type supplies the classes of records. Without it, they come back as dicts. A checkpoint
    from another library is a dict from names to tensors. Nothing is ever unpickled.
    """
    file = _as_path("io.load", path)
    if flatten(expected)[0]:
        raise TypeError(
            f"io.load: expected is {describe(expected)}, but must be a type, "
            "such as MLP[Literal[64], Literal[32]]"
        )
    stored = _read(file)
    tree: T
    if expected is None:
        tree = untyped(stored)
        return tree
    pattern = read_hint(expected)
    try:
        tree = typed(stored, pattern)
        check = Check()
        check.expect(str(pattern) if isinstance(pattern, RecordOf) else "contents", tree, pattern)
        check.solve()
    except (TreeError, *MISMATCHES) as error:
        raise type(error)(f"io.load: {file} does not fit the type: {error}") from None
    return tree


def _read(file: Path) -> Any:
    # Python's own errors for a missing file or a folder are clearer than the libraries'.
    with file.open("rb"):
        pass
    form = format_of(file)
    try:
        return decode(form.read(file))
    except (CorruptFileError, DTypeError) as error:
        raise type(error)(f"io.load: {file}: {error}") from None
    except DAMAGE as error:
        raise CorruptFileError(
            f"io.load: {file} is no valid {form.name} file ({error}). It is damaged or in "
            "another format. The suffix chooses the format, and pickles are never read"
        ) from None


def _as_path(caller: str, path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"{caller}: path is {describe(path)}, but must be a str or a Path")
    return Path(path)
