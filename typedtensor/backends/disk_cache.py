"""Keeps machine code between runs, in a private folder of bounded size.

The cache only saves time: an entry that is damaged, or cannot be written, is made again.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

PREFIX = "typedtensor_"
"""How the name of each entry begins. Other files in the folder are left alone."""

SIZE_LIMIT = 256 << 20
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SWEEP_ONE_IN = 256


def fetch(name: str, make: Callable[[], bytes]) -> bytes:
    """The entry `name`, from `make` if it is not there. The name must determine the content."""
    folder = _folder()
    if folder is None:
        return make()
    with suppress(OSError):
        entry = (folder / name).read_bytes()
        content = entry[_CHECKSUM_BYTES:]
        if entry[:_CHECKSUM_BYTES] == _checksum(name, content):
            return content
    content = make()
    checksum = _checksum(name, content)
    with suppress(OSError):
        _write(folder / name, checksum + content)
        if int.from_bytes(checksum) % _SWEEP_ONE_IN == 0:
            drop_oldest(folder, SIZE_LIMIT)
    return content


def drop_oldest(folder: Path, limit: int) -> None:
    """Removes entries until the rest take at most `limit` bytes."""
    entries = [(path.stat(), path) for path in folder.glob(f"{PREFIX}*")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > limit:
            path.unlink(missing_ok=True)


@cache
def _folder() -> Path | None:
    root = os.environ.get("TYPEDTENSOR_CACHE_DIR") or platformdirs.user_cache_dir("typedtensor")
    try:
        folder = Path(root, "kernels").absolute()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    # Entries are run as code, so nobody else may be able to write them.
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
        return None
    return folder


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _write(path: Path, entry: bytes) -> None:
    descriptor, draft = tempfile.mkstemp(prefix=PREFIX, dir=path.parent)
    try:
        with open(descriptor, "wb") as file:
            file.write(entry)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
