"""The state of an event that several processes record and wait for."""

import fcntl
import os
import struct
import time

from wavetank.hip.shared_files import File

_WORD = struct.Struct("Q")
_RING = 1 << 16  # records that can be unfinished at once
SIZE = _WORD.size * (1 + _RING)
_POLL_SECONDS = 0.0005


class SharedEvent:
    """The file has the number of the latest record, and then a ring in which each record puts its own once reached."""

    def __init__(self, file: File, handle: bytes) -> None:
        self.file, self.handle = file, handle

    @property
    def latest(self) -> int:
        return self._read(0)

    def begin(self) -> int:
        fcntl.flock(self.file.descriptor, fcntl.LOCK_EX)
        self._write(0, record := self.latest + 1)
        fcntl.flock(self.file.descriptor, fcntl.LOCK_UN)
        return record

    def finish(self, record: int) -> None:
        self._write(1 + record % _RING, record)

    def is_reached(self, record: int) -> bool:
        return self._read(1 + record % _RING) >= record

    def wait(self, record: int) -> None:
        while not self.is_reached(record):
            time.sleep(_POLL_SECONDS)

    def _read(self, index: int) -> int:
        return int(_WORD.unpack(os.pread(self.file.descriptor, _WORD.size, _WORD.size * index))[0])

    def _write(self, index: int, value: int) -> None:
        os.pwrite(self.file.descriptor, _WORD.pack(value), _WORD.size * index)
