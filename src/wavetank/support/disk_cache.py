"""Compiled code on disk. The cache only ever saves time: whatever is wrong with it counts as a miss.

What it holds is run, so nothing is taken from a folder or file that another user owns or could have written.
"""

import contextlib
import hashlib
import os
import stat
import sys
from functools import cache
from pathlib import Path

import platformdirs

_DIGEST_SIZE = hashlib.sha256().digest_size
_ENTRIES = "handlers"
_LARGEST = 1 << 30  # bytes of entries
_BLOCK = 4096  # what the smallest file takes
OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH


def cache_folder() -> Path:
    return _folder(os.environ.get("WAVETANK_CACHE"))


@cache
def _folder(choice: str | None) -> Path:
    return Path(os.path.expanduser(choice or platformdirs.user_cache_dir("wavetank")))


def is_private(status: os.stat_result) -> bool:
    """Whether only this user can write it. On Windows, owners and modes do not tell."""
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & OTHERS_WRITE)


def private_folder(*names: str) -> Path:
    """A folder in the cache, made if need be. Raises OSError unless it and the cache are, or can be made, private."""
    folder = cache_folder()
    _claim(folder)
    for name in names:
        folder /= name
        _claim(folder)
    return folder


def _entries() -> str:
    """As `private_folder`, but quicker when all is well: a first launch asks hundreds of times."""
    folder = os.fspath(cache_folder())
    entries = f"{folder}/{_ENTRIES}"
    with contextlib.suppress(FileNotFoundError):
        if is_private(os.stat(folder)) and is_private(os.stat(entries)):
            return entries
    return os.fspath(private_folder(_ENTRIES))


def _claim(folder: Path) -> None:
    try:
        status = folder.stat()
    except FileNotFoundError:
        for each in (*reversed(folder.parents), folder):
            if not each.exists():
                each.mkdir(0o700, exist_ok=True)
        status = folder.stat()
    if is_private(status):
        return
    # A sticky folder, such as /tmp, is meant to be shared.
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & stat.S_ISVTX:
        if folder in (cache_folder(), cache_folder() / _ENTRIES):  # an entry vouches for whatever is kept elsewhere
            _discard_entries(keep=0)
        folder.chmod(0o700)
    if not is_private(folder.stat()):
        raise PermissionError(f"{folder} is not private")


def _discard_entries(keep: int) -> None:
    """Remove all but the `keep` bytes that were used last. A file is an entry only if its digest shows it to be."""
    folder, files = cache_folder() / _ENTRIES, []
    with contextlib.suppress(OSError), os.scandir(folder) as listing:  # there can be a quarter of a million
        for file in listing:
            try:
                status = file.stat()
            except OSError:
                continue
            files.append((max(status.st_atime, status.st_mtime), max(status.st_size, _BLOCK), file.name))
    for _, size, name in sorted(files, reverse=True):
        if (keep := keep - size) < 0:
            with contextlib.suppress(OSError):
                if (path := folder / name).is_file() and _content(name, path.read_bytes()) is not None:
                    path.unlink()


def _digest(key: str, content: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(key) + content).digest()


def _content(key: str, entry: bytes) -> bytes | None:
    digest, content = entry[:_DIGEST_SIZE], entry[_DIGEST_SIZE:]
    return content if digest == _digest(key, content) else None


def read(key: str) -> bytes | None:
    try:
        with open(f"{_entries()}/{key}", "rb", buffering=0) as file:
            return _content(key, file.read()) if is_private(os.fstat(file.fileno())) else None
    except OSError:
        return None


def write(key: str, content: bytes) -> None:
    old = read(key) if os.path.exists(f"{cache_folder()}/{_ENTRIES}/{key}") else None
    if old == content:
        return
    digest = _digest(key, content)
    with contextlib.suppress(OSError):
        replace_file(f"{_entries()}/{key}", digest + content)
        # Listing the folder is slow, so the digest picks about one write for each 64th of the limit that is added.
        if int.from_bytes(digest) % (_LARGEST // 64) < max(len(content) - len(old or b""), _BLOCK):
            _discard_entries(keep=_LARGEST)


def replace_file(path: Path | str, content: bytes) -> None:
    """Renaming a finished file means that other processes see all of it or none."""
    draft = f"{path}.{os.urandom(8).hex()}"
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        os.replace(draft, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
