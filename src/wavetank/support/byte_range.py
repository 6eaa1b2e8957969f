"""Bounds-checked reads from a file or from bytes.

Files are read rather than mapped, since truncating a mapped file kills the process that next touches it.
"""

import codecs
import io
import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

from wavetank.errors import InputError, UnsupportedError
from wavetank.support import limits


@dataclass(frozen=True)
class ByteRange:
    """A range of bytes in a stream. Each `what` names the thing being read, for the error if it is not there."""

    stream: BinaryIO
    start: int
    size: int

    @staticmethod
    def of(data: bytes) -> "ByteRange":
        return ByteRange(io.BytesIO(data), 0, len(data))

    def part(self, offset: int, size: int, what: str) -> "ByteRange":
        if offset < 0 or size < 0 or offset + size > self.size:
            raise InputError(
                f"truncated or damaged: {what} needs bytes {offset:,} to {offset + size:,} of only {self.size:,}"
            )
        return ByteRange(self.stream, self.start + offset, size)

    def rest(self, offset: int, what: str) -> "ByteRange":
        return self.part(offset, max(self.size - offset, 0), what)

    def read(self, offset: int, size: int, what: str) -> bytes:
        self.stream.seek(self.part(offset, size, what).start)
        data = self.stream.read(size)
        if len(data) != size:
            raise InputError(f"the file shrank while {what} was being read")
        return data

    def peek(self, offset: int, size: int) -> bytes:
        """Read up to `size` bytes; fewer at the end."""
        return self.read(offset, min(size, self.size - offset), "the data")

    def unpack(self, layout: struct.Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))


@contextmanager
def open_range(path: str | os.PathLike[str], limit: int) -> Iterator[ByteRange]:
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if not stat.S_ISREG(status.st_mode):  # opening a pipe could block for ever
        raise InputError("not a regular file")
    limits.check_size("the file", status.st_size, limit)
    try:
        with open(path, "rb") as stream:
            yield ByteRange(stream, 0, status.st_size)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None


def read_file(path: str | os.PathLike[str], limit: int) -> bytes:
    with open_range(path, limit) as contents:
        return contents.read(0, contents.size, "it")


def is_utf16(data: bytes) -> bool:
    return data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def decode_text(data: bytes) -> str:
    """By its byte order mark. A comment in some other encoding should not cost the user the file."""
    return data.decode("utf-16" if is_utf16(data) else "utf-8-sig", "replace")


@contextmanager
def errors_about(subject: str) -> Iterator[None]:
    """Put the name of a file or kernel in front of the errors raised inside."""
    try:
        yield
    except (InputError, UnsupportedError) as error:
        raise type(error)(f"{subject}: {error}") from None
