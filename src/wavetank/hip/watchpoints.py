"""Hardware watchpoints on a thread of the program, through Linux's perf events. They send it no signal."""

import ctypes
import fcntl
import mmap
import os
import struct
from collections.abc import Iterator

_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_BREAKPOINT, _SAMPLE_IP, _CLOSE_ON_EXEC, _REFRESH = 5, 1, 8, 0x2402
_WRITES, _ANY_ACCESS = 2, 3
_DISABLED, _USER_ONLY, _NEW_MAPPINGS = 1, 1 << 5 | 1 << 6, 1 << 17
_ATTRIBUTES = struct.Struct("IIQQQQQIIQQ")  # perf_event_attr, as far as the breakpoint's length
_RECORD, _HEAD_OFFSET, _MAPPING, _SAMPLE = struct.Struct("IHH"), 1024, 1, 9
_libc = ctypes.CDLL(None, use_errno=True)


class Watchpoint:
    """It fires once, so a byte that is used again and again costs nothing more. Raises OSError if none can be had."""

    def __init__(self, thread: int, address: int, kind: int = _ANY_ACCESS, flags: int = 0) -> None:
        self.address = address
        flags |= _DISABLED | _USER_ONLY
        attributes = _ATTRIBUTES.pack(_BREAKPOINT, _ATTRIBUTES.size, 0, 1, _SAMPLE_IP, 0, flags, 0, kind, address, 1)
        number = ctypes.c_long(_PERF_EVENT_OPEN.get(os.uname().machine, -1))
        descriptor = _libc.syscall(number, attributes, *map(ctypes.c_long, (thread, -1, -1, _CLOSE_ON_EXEC)))
        if descriptor < 0:
            raise OSError(ctypes.get_errno(), "no hardware watchpoint can be had")
        try:
            self._ring = mmap.mmap(descriptor, 5 * mmap.PAGESIZE)  # never emptied, so it never wraps
            fcntl.ioctl(descriptor, _REFRESH, 1)
        finally:
            os.close(descriptor)

    def records(self) -> Iterator[tuple[int, int, int]]:
        """The type of each, with an instruction's address and 0, or with a new mapping's address and size."""
        at, (end,) = mmap.PAGESIZE, struct.unpack_from("Q", self._ring, _HEAD_OFFSET)
        while at < mmap.PAGESIZE + end:
            kind, _, size = _RECORD.unpack_from(self._ring, at)
            if kind == _SAMPLE:
                yield kind, struct.unpack_from("Q", self._ring, at + _RECORD.size)[0], 0
            elif kind == _MAPPING:
                start, length = struct.unpack_from("8x2Q", self._ring, at + _RECORD.size)
                yield kind, start, length
            at += size

    @property
    def hit(self) -> int | None:
        """An address just after the instruction that fired it."""
        return next((first for kind, first, _ in self.records() if kind == _SAMPLE), None)

    def close(self) -> None:
        self._ring.close()


class FirstRead:
    """Tells whether a thread reads a byte before it writes it."""

    def __init__(self, thread: int, address: int) -> None:
        self.address, self._accesses = address, Watchpoint(thread, address, _ANY_ACCESS, _NEW_MAPPINGS)
        self._writes = Watchpoint(thread, address, _WRITES)

    @property
    def is_written(self) -> bool:
        return self._writes.hit is not None

    def reader(self) -> int | None:
        """An address just after the instruction that read it; 0 if none ever will; None while that is open."""
        for kind, first, size in self._accesses.records():
            if kind == _SAMPLE:
                return 0 if first == self._writes.hit else first
            if first <= self.address < first + size:
                return 0
        return None

    def close(self) -> None:
        self._accesses.close()
        self._writes.close()
