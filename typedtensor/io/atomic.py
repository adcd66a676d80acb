"""Replacing a file in one step."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a path to write to. If the block ends well, that file takes the place of `path`.

    A reader, or a crash, finds the old file or the new one, and never a part of either.
    """
    target = path.resolve()
    if target.exists() and not target.is_file():
        error = IsADirectoryError if target.is_dir() else OSError
        raise error(f"{path} is not a regular file, so it cannot be replaced")
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(8)}.partial")
    try:
        draft.touch(exist_ok=False)
    except OSError as cause:
        raise type(cause)(cause.errno, cause.strerror, str(path)) from None
    try:
        mode = (target if target.is_file() else draft).stat().st_mode
        draft.chmod(0o600)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
