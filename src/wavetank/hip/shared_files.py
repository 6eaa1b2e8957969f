"""Files with no name, through which a program and the runtimes under one command share memory."""

import ctypes
import mmap
import os
import weakref
from typing import NamedTuple

import numpy as np

from wavetank.runtime.memory import Bytes

_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000
READABLE_AND_WRITABLE = mmap.PROT_READ | mmap.PROT_WRITE
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_long


class File:
    """A descriptor that is closed when nothing refers to it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)

    @staticmethod
    def new(name: str, size: int) -> "File":
        file = File(os.memfd_create(name))
        os.ftruncate(file.descriptor, size)
        return file

    @staticmethod
    def held_by(process: int, descriptor: int, prefix: str) -> "tuple[File, str] | None":
        """One that another process has open, and the rest of its name, if it is ours and its name begins so."""
        path, start = f"/proc/{process}/fd/{descriptor}", f"/memfd:{prefix}"
        try:
            name = os.readlink(path).removesuffix(" (deleted)")
            return (File(os.open(path, os.O_RDWR)), name.removeprefix(start)) if name.startswith(start) else None
        except (FileNotFoundError, ProcessLookupError, PermissionError):
            return None

    def bytes_at(self, offset: int, size: int) -> Bytes:
        """Unlike the mmap module's, this mapping holds no descriptor."""
        pages = blank(size)
        map_over(pages, Place(self, offset))
        return pages


class Place(NamedTuple):
    file: File
    offset: int


def map_over(pages: Bytes, place: Place | None) -> None:
    """With a part of a file, or else with zeros."""
    flags = mmap.MAP_SHARED if place else mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    source = (place.file.descriptor, place.offset) if place else (-1, 0)
    operands = (pages.ctypes.data, pages.size, READABLE_AND_WRITABLE, flags | _MAP_FIXED | _MAP_NORESERVE, *source)
    if _libc.mmap(*map(ctypes.c_long, operands)) == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def blank(size: int) -> Bytes:
    """Zeros to map files over. There may be far more of them than the host has memory."""
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE), np.uint8)
