"""The one writer of users' files. It replaces a file whole or not at all, and never one of another kind."""

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from wavetank.errors import InputError
from wavetank.support.file_kinds import HEAD_BYTES, FileKind

DRAFTS = ".wavetank-*.tmp"
_MOST_LINKS = 40

Content = str | bytes | memoryview | Callable[[BinaryIO], object]


class Output(NamedTuple):
    path: Path
    kind: FileKind
    content: Content


def check_output(path: Path, kind: FileKind, inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuses what writing would refuse, and any of the command's `inputs`. Call it before long work."""
    with about(path):
        if _is_stream(path):
            return
        if not real(path).parent.is_dir():
            raise InputError(f"cannot be written: there is no folder {real(path).parent}")
        if not can_replace(path):
            raise InputError("cannot be written: it is not a regular file, or it or its folder is read-only")
        if not path.exists():
            return
        if any(os.path.exists(each) and path.samefile(each) for each in inputs):
            raise InputError("will not be replaced: it is an input of this command")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        if head.strip() and not kind.matches(head, real(path).suffix.lower()):
            raise InputError(f"will not be replaced: it is not {kind.name}; choose another name, or delete it first")


def write_file(path: Path, kind: FileKind, content: Content) -> None:
    write_files([Output(path, kind, content)])


def write_files(outputs: Iterable[Output]) -> None:
    """No file is replaced until all are written in full, so a full disk leaves every one as it was."""
    outputs = list(outputs)
    for path, kind, _ in outputs:
        check_output(path, kind)
    with ExitStack() as stack:
        for path, _, content in outputs:
            file = stack.enter_context(_drafted(path))
            with about(path):
                if callable(content):
                    content(file)
                else:
                    file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
                _finish(path, file)


@contextmanager
def open_output(path: Path, kind: FileKind, inputs: Iterable[str | os.PathLike[str]] = ()) -> Iterator[BinaryIO]:
    """A file to append to, bit by bit. It takes the place of `path` when the block ends without an exception."""
    check_output(path, kind, inputs)
    with _drafted(path) as file:
        yield file
        with about(path):
            _finish(path, file)


@contextmanager
def _drafted(path: Path) -> Iterator[BinaryIO]:
    draft = None if _is_stream(path) else real(path).with_name(DRAFTS.replace("*", secrets.token_hex(8)))
    with about(path):
        file = _open_stream(path) if draft is None else open(draft, "ab", opener=_create)  # noqa: SIM115
    try:
        with about(path):
            if draft and path.exists():
                for owner in ((-1, path.stat().st_gid), (path.stat().st_uid, -1)):
                    with suppress(OSError):  # only root can give a file away
                        os.chown(draft, *owner)
                shutil.copymode(path, draft)
        yield file
        if draft:
            with about(path):
                draft.replace(real(path))
    finally:
        with suppress(OSError):  # it is still open only after another error, which is the one to report
            file.close()
        if draft:
            draft.unlink(missing_ok=True)


def _create(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_EXCL, 0o666)


def _finish(path: Path, file: BinaryIO) -> None:
    file.flush()
    if not _is_stream(path):
        os.fsync(file.fileno())
    file.close()


def _is_stream(path: Path) -> bool:
    return _descriptor(path) is not None or path.is_fifo() or path.is_char_device()


def _open_stream(path: Path) -> BinaryIO:
    if (descriptor := _descriptor(path)) is None:
        return path.open("wb")
    sys.stdout.flush()
    # Opening it by name would empty a file that the shell has redirected it to.
    return os.fdopen(os.dup(descriptor), "wb")


def _descriptor(path: Path) -> int | None:
    """The open file that a name such as /dev/stdout or /dev/fd/3 stands for."""
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and real(path.parent) == real(Path("/dev/fd")):
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise InputError("cannot be written: its symbolic links form a loop")


def make_folder(folder: Path) -> None:
    with about(folder):
        folder.mkdir(parents=True, exist_ok=True)


def make_empty_folder(folder: Path, flag: str) -> None:
    """Accepts only a new or empty one, so that no user's file is replaced and none is left from another run."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{flag} needs a new or empty folder, and {folder} is not empty")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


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
        if "\0" in str(path):
            raise InputError("a file's name cannot have a null character")
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
