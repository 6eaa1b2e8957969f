"""Compiled code on disk. The cache only ever saves time: whatever is wrong with it counts as a miss."""

import contextlib
import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

_DIGEST_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return _folder(os.environ.get("WAVETANK_CACHE"))


@cache
def _folder(choice: str | None) -> Path:
    return Path(choice or platformdirs.user_cache_dir("wavetank"))


def _digest(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    try:
        with open(f"{cache_folder()}/handlers/{key}", "rb", buffering=0) as file:
            entry = file.read()
    except OSError:
        return None
    digest, content = entry[:_DIGEST_SIZE], entry[_DIGEST_SIZE:]
    return content if digest == _digest(key, content) else None


def write(key: str, content: bytes) -> None:
    path = cache_folder() / "handlers" / key
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renaming a finished file means that other processes see all of it or none.
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, key)
            draft.write_bytes(_digest(key, content) + content)
            draft.replace(path)
