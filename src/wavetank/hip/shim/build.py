"""The folder that holds the shim's libraries, which are built on first use."""

import contextlib
import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from wavetank.errors import InputError
from wavetank.support import disk_cache
from wavetank.support.ulimits import explained
from wavetank.toolchain.headers import HIP_ERRORS

SONAMES = ("libamdhip64.so.7", "libamdhip64.so.6")
DRIVER_LIBRARY, AUDIT_LIBRARY = "libwavetank-driver.so", "libwavetank-audit.so"
# The loader's hooks cannot be added to a running process, where only a soname can answer for the plain name.
UNVERSIONED_LIBRARY = "libwavetank-unversioned.so"
_BUILT = (*SONAMES, UNVERSIONED_LIBRARY, DRIVER_LIBRARY, AUDIT_LIBRARY)
_NAMES = (*_BUILT, "libamdhip64.so")  # the last is the linker's name for the first
_PART = "hip"
_WEEK = 7 * 24 * 3600
_MOST_FOLDERS = 32  # of about 1 MB, one for each version of the sources


@contextlib.contextmanager
def library_folder() -> Iterator[Path]:
    """The cache only ever saves time: if it cannot serve, a temporary folder does."""
    sources = [path for path in Path(__file__).parents[1].rglob("*.*") if path.suffix in (".py", ".c", ".h", ".tsv")]
    version = f"{os.uname().machine}-{_digest([path.read_bytes() for path in (*sorted(sources), HIP_ERRORS)])}"
    files, kept = None, None
    with contextlib.suppress(OSError):
        folder = disk_cache.private_folder(_PART, version).resolve()
        if (files := _sealed_files(folder)) is None:
            files = _build()
            _write(files, folder)
            disk_cache.write(f"{_PART}-{version}", _digest(files).encode())
            _discard_old_folders(folder.parent)
        kept = folder
        os.utime(folder)
    if kept and _is_loadable(kept) and _cannot_be_renamed(kept):
        yield kept
        return
    with executable_folder(is_for_libraries=True) as temporary:
        try:
            _write(files or _build(), temporary)
        except OSError as error:
            raise InputError(f"cannot write to {temporary}: {explained(error)}") from None
        yield temporary


@contextlib.contextmanager
def executable_folder(*, is_for_libraries: bool = False) -> Iterator[Path]:
    """A temporary folder from which code can be run. It is in the cache if the usual folder does not allow that."""
    parents = [Path(tempfile.gettempdir()).absolute()]
    with contextlib.suppress(OSError):
        parents.append(disk_cache.private_folder(_PART).resolve())
    parent = next(filter(_is_loadable if is_for_libraries else _is_executable, parents), None)
    if parent is None:
        raise InputError(
            f"code cannot be run from {' or '.join(map(str, parents))}: set TMPDIR to a folder that is not on a noexec "
            "mount, and has no space, colon, semicolon or dollar sign in its path"
        )
    with tempfile.TemporaryDirectory(prefix="wavetank-", dir=parent) as folder:
        yield Path(folder)


def _discard_old_folders(parent: Path) -> None:
    """Those that were used last stay, and so does any that a command may still be running from."""
    with contextlib.suppress(OSError):
        for folder in sorted(parent.glob(f"{os.uname().machine}-*"), key=os.path.getmtime)[:-_MOST_FOLDERS]:
            if folder.stat().st_mtime < time.time() - _WEEK:
                shutil.rmtree(folder)


def _is_executable(folder: Path) -> bool:
    return not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _is_loadable(folder: Path) -> bool:
    # The loader's variables have no way to quote these characters.
    return _is_executable(folder) and not re.search(r"[\s:;$]", str(folder))


def _cannot_be_renamed(folder: Path) -> bool:
    """The loader goes by name, long after our checks, so no other user may be able to rename a folder on the way."""
    return all(
        each.st_uid in (0, os.geteuid()) and (each.st_mode & stat.S_ISVTX or not each.st_mode & disk_cache.OTHERS_WRITE)
        for each in map(os.stat, folder.parents)
    )


def _digest(contents: list[bytes]) -> str:
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:24]


def _sealed_files(folder: Path) -> list[bytes] | None:
    try:
        if not all(disk_cache.is_private((folder / name).lstat()) for name in _NAMES):
            return None
        files = [(folder / name).read_bytes() for name in _NAMES]
    except OSError:
        return None
    return files if disk_cache.read(f"{_PART}-{folder.name}") == _digest(files).encode() else None


def _build() -> list[bytes]:
    from wavetank.hip.shim.stubs import build_libraries

    libraries = build_libraries(_BUILT)
    return [libraries[name] for name in (*_BUILT, SONAMES[0])]


def _write(files: list[bytes], folder: Path) -> None:
    for name, content in zip(_NAMES, files, strict=True):
        disk_cache.replace_file(folder / name, content)
