"""The three file formats. Each holds named tensors, and two also hold the outline of a tree."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.lib import format as npy
from numpy.typing import NDArray

from typedtensor.core.host import copied_tensor, read_only_array, to_tensor
from typedtensor.core.tensor import Tensor
from typedtensor.io.errors import CorruptFileError
from typedtensor.ir.graph import Spec
from typedtensor.shapes.dtypes import BFloat16, Complex128, DType, KeyBits
from typedtensor.shapes.errors import DTypeError, TypedTensorError

VERSION = 1
HEADER = "__typedtensor__"
"""The name under which a file keeps the version and the outline, as JSON."""

RESERVED_NAMES = frozenset({HEADER, "__metadata__"})

SOLE_NAME = "tensor"
"""The name of a tensor that is the whole tree."""


class Contents(NamedTuple):
    tensors: dict[str, Tensor]
    outline: Any
    """As `io.outlines` makes it."""


class Format(NamedTuple):
    name: str
    read: Callable[[Path], Contents]
    write: Callable[[Path, Contents], None]


DAMAGE = (
    safetensors.SafetensorError,
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    LookupError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)
"""What the readers and their libraries raise for bytes that they cannot make sense of."""


def format_of(path: Path) -> Format:
    return _BY_SUFFIX.get(path.suffix.lower(), _SAFETENSORS)


def _plain(names: Iterable[str]) -> Any:
    """The outline of a file that is no more than its named tensors."""
    return {"dict": [[name, {"tensor": name}] for name in names]}


def _header(contents: Contents, **more: object) -> str:
    return json.dumps({"version": VERSION, "tree": contents.outline, **more})


def _parse_header(text: str) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(text)
    if header["version"] > VERSION:
        raise CorruptFileError(
            f"it has format version {header['version']}, but this typedtensor reads only up to "
            f"{VERSION}. Upgrade typedtensor"
        )
    return header


# Safetensors has no name for these. They are stored as plain numbers, and noted in the header.
_DISGUISED: dict[str, type[DType]] = {"Complex128": Complex128, "KeyBits": KeyBits}


def _write_safetensors(path: Path, contents: Contents) -> None:
    arrays, dtypes = {}, {}
    for name, tensor in contents.tensors.items():
        # The library reads the bytes that follow the first element, whatever the strides.
        array = np.asarray(read_only_array(tensor), order="C")
        arrays[name] = array[..., None].view(np.float64) if tensor.dtype is Complex128 else array
        if tensor.dtype in _DISGUISED.values():
            dtypes[name] = tensor.dtype.__name__
    try:
        safetensors.numpy.save_file(arrays, path, {HEADER: _header(contents, dtypes=dtypes)})
    except safetensors.SafetensorError as error:
        raise OSError(str(error)) from None


def _read_safetensors(path: Path) -> Contents:
    opened: Any = safetensors.safe_open
    with opened(path, framework="numpy", backend="pread") as file:
        text = (file.metadata() or {}).get(HEADER)
        names = file.offset_keys()
        header = {"tree": _plain(names), "dtypes": {}} if text is None else _parse_header(text)
        tensors = {name: _read_tensor(file, name, header["dtypes"]) for name in names}
    return Contents(tensors, header["tree"])


def _read_tensor(file: Any, name: str, disguises: Any) -> Tensor:
    code = file.get_slice(name).get_dtype()
    if code.startswith(("F8_", "F6_", "F4")):
        raise DTypeError(f"{name} is {code}, which is no tensor dtype")
    array = file.get_tensor(name)
    if name not in disguises:
        return to_tensor(array)
    dtype = _DISGUISED[disguises[name]]
    array = array.view(np.complex128).squeeze(-1) if dtype is Complex128 else array
    return copied_tensor(array, Spec(array.shape, dtype))


# NumPy's files have no name for these. They are stored as records whose one field is named so.
_WRAPPED: dict[type[DType], np.dtype[Any]] = {
    dtype: np.dtype([(dtype.__name__, f"u{dtype.itemsize}")]) for dtype in (BFloat16, KeyBits)
}


def _as_array(tensor: Tensor) -> NDArray[Any]:
    array = read_only_array(tensor)
    return array.view(_WRAPPED.get(tensor.dtype, array.dtype))


def _as_tensor(array: NDArray[Any]) -> Tensor:
    for dtype, wrapper in _WRAPPED.items():
        if array.dtype == wrapper:
            return copied_tensor(array.view(dtype.type), Spec(array.shape, dtype))
    return to_tensor(array)


def _write_npy(path: Path, contents: Contents) -> None:
    if contents.outline != {"tensor": SOLE_NAME}:
        raise TypeError("a .npy file holds one tensor. Save a tree as .safetensors or .npz")
    with path.open("wb") as file:
        npy.write_array(file, _as_array(contents.tensors[SOLE_NAME]), allow_pickle=False)


def _read_npy(path: Path) -> Contents:
    # Mapping compares the header with the file's length before any memory is set aside.
    tensor = _as_tensor(npy.open_memmap(path, mode="r"))
    return Contents({SOLE_NAME: tensor}, {"tensor": SOLE_NAME})


def _write_npz(path: Path, contents: Contents) -> None:
    arrays = {name: _as_array(tensor) for name, tensor in contents.tensors.items()}
    if contents.outline != _plain(arrays):
        arrays[HEADER] = np.array(_header(contents))
    # Unlike np.savez, this lets a tensor be called "file".
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)


def _read_npz(path: Path) -> Contents:
    tensors, header = {}, None
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            name = entry.filename.removesuffix(".npy")
            if entry.header_offset < 0:
                raise zipfile.BadZipFile(f"{name} lies before the start of the file")
            with archive.open(entry) as member:
                array = npy.read_array(member, allow_pickle=False)
            if name == HEADER:
                header = _parse_header(array.item())
            else:
                tensors[name] = _named(name, array)
    return Contents(tensors, _plain(tensors) if header is None else header["tree"])


def _named(name: str, array: NDArray[Any]) -> Tensor:
    try:
        return _as_tensor(array)
    except TypedTensorError as error:
        raise type(error)(f"at {name}, {error}") from None


_SAFETENSORS = Format("safetensors", _read_safetensors, _write_safetensors)
_BY_SUFFIX = {
    ".npy": Format(".npy", _read_npy, _write_npy),
    ".npz": Format(".npz", _read_npz, _write_npz),
}
