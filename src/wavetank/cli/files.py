"""Writing files so that nothing is lost."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from wavetank.errors import InputError

DRAFTS = ".wavetank-*.tmp"


def write_file(path: Path, data: bytes) -> None:
    with about(path):
        if path.exists() and not (path.is_file() or path.is_dir()):  # a device or a pipe
            path.write_bytes(data)
            return
        if not can_replace(path):
            raise InputError("cannot be written: it is a folder or read-only, or its folder is missing or read-only")
    replace_all({path: lambda file: file.write(data)})


def replace_all(results: Mapping[Path, Callable[[BinaryIO], object]]) -> None:
    """No file is replaced until all are written in full, so a full disk leaves every one as it was."""
    drafts = {place: real(place).with_name(DRAFTS.replace("*", secrets.token_hex(8))) for place in results}
    try:
        for place, draft in drafts.items():
            with about(place), draft.open("xb") as file:
                if place.exists():
                    shutil.copymode(place, draft)
                results[place](file)
                file.flush()
                os.fsync(file.fileno())
        for place, draft in drafts.items():
            with about(place):
                draft.replace(real(place))
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def can_replace(path: Path) -> bool:
    # Renaming would get past a read-only file, and so would root; neither is what its owner meant.
    if path.exists() and not (path.is_file() and path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        return False
    folder = real(path).parent
    return folder.is_dir() and os.access(folder, os.W_OK)


@contextmanager
def about(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
