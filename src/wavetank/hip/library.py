"""The folder that holds the stand-in library, which is built on first use."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from wavetank.binary.toolchain import work_directory
from wavetank.engine.native.cache import cache_folder

SONAMES = ("libamdhip64.so.7", "libamdhip64.so.6")
_LINK_NAME, _SEAL = "libamdhip64.so", "seal"


@contextlib.contextmanager
def library_folder() -> Iterator[Path]:
    """The cache only ever saves time: if it cannot serve, a temporary folder does."""
    sources = sorted(path for path in Path(__file__).parent.rglob("*.*") if path.suffix in (".py", ".c", ".h", ".tsv"))
    folder = cache_folder().absolute() / "hip" / f"{os.uname().machine}-{_digest(sources)}"
    # The loader's variables have no way to quote these characters.
    is_nameable = not re.search(r"[\s:;$]", str(folder))
    if is_nameable and _is_whole(folder):
        yield folder
        return
    with work_directory() as temporary:
        if _is_whole(folder):
            shutil.copytree(folder, temporary, symlinks=True, dirs_exist_ok=True)
        else:
            _build(temporary)
            _publish(temporary, folder)
        yield folder if is_nameable and _is_whole(folder) else temporary


def _digest(paths: list[Path]) -> str:
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in paths)).hexdigest()[:24]


def _seal(folder: Path) -> bytes:
    return _digest([folder / name for name in (*SONAMES, _LINK_NAME)]).encode()


def _is_whole(folder: Path) -> bool:
    try:
        return (folder / _SEAL).read_bytes() == _seal(folder)
    except OSError:
        return False


def _build(folder: Path) -> None:
    from wavetank.hip.stubs import build_libraries

    for soname, content in build_libraries(SONAMES).items():
        (folder / soname).write_bytes(content)
    (folder / _LINK_NAME).symlink_to(SONAMES[0])
    (folder / _SEAL).write_bytes(_seal(folder))


def _publish(built: Path, folder: Path) -> None:
    """File by file, each with one rename, since other processes may be using or building the same ones."""
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as drafts:
            for name in (*SONAMES, _LINK_NAME, _SEAL):
                os.replace(shutil.copy(built / name, drafts, follow_symlinks=False), folder / name)
