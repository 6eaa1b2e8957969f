"""The program's process, as the runtime reaches it: its memory, its callbacks and its standard output."""

import io
import os
import socket
import struct
import threading
from typing import Any, BinaryIO, cast

import numpy as np

from wavetank.hip.protocol import LONGEST_TEXT, REPLY, Action
from wavetank.hip.status import HipError, Status, require
from wavetank.runtime.memory import Bytes
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange

_MOST_AT_ONCE = 1 << 30


class ProgramMemory:
    """A pointer to nothing gives hipErrorInvalidValue."""

    def __init__(self, process: int, descriptor: int) -> None:
        self.process, self._descriptor = process, descriptor

    def peek(self, address: int, size: int) -> bytes:
        """As many of the bytes as exist."""
        try:
            return os.pread(self._descriptor, size, address)
        except (OSError, OverflowError):
            return b""

    def read(self, address: int, size: int) -> bytes:
        data = self.peek(address, size)
        require(len(data) == size)
        return data

    def read_array(self, address: int, size: int) -> Bytes:
        pieces = [self.read(address + at, min(size - at, _MOST_AT_ONCE)) for at in range(0, size, _MOST_AT_ONCE)]
        return np.frombuffer(b"".join(pieces), np.uint8)

    def write(self, address: int, data: bytes | memoryview) -> None:
        try:
            while (written := os.pwrite(self._descriptor, data, address)) < len(data):
                address, data = address + written, data[written:]
        except (OSError, OverflowError):
            raise HipError(Status.InvalidValue) from None

    def unpack(self, address: int, layout: str) -> tuple[Any, ...]:
        """`layout` is in the struct module's notation, with the host's alignment."""
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def words(self, address: int, count: int) -> tuple[int, ...]:
        require(count < _MOST_AT_ONCE // 8)
        return self.unpack(address, f"{count}Q")

    def put(self, address: int, layout: str, *values: object) -> None:
        self.write(address, struct.pack(layout, *values))

    def put_if_wanted(self, address: int, layout: str, *values: object) -> None:
        if address:
            self.put(address, layout, *values)

    def text(self, address: int) -> str:
        for size in (512, limits.NAME_BYTES):
            text, end, _ = self.peek(address, size).partition(b"\0")
            if end:
                return os.fsdecode(text)
        raise HipError(Status.InvalidValue)

    def region(self, address: int) -> ByteRange:
        """Everything from an address on, for data that gives its own size."""
        require(self.peek(address, 1))
        return ByteRange(cast(BinaryIO, _Reader(self)), address, limits.FILE_BYTES)


class _Reader:
    """Parsers look ahead, so what lies past the end of a mapping reads as zeros."""

    def __init__(self, memory: ProgramMemory) -> None:
        self._memory, self._position = memory, 0

    def seek(self, position: int) -> None:
        self._position = position

    def read(self, size: int) -> bytes:
        return self._memory.peek(self._position, size).ljust(size, b"\0")


class Service(io.TextIOBase):
    """A thread in the program that takes orders. Text written here goes to the program's standard output."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel, self.lock = channel, threading.Lock()

    def call(self, function: int, *arguments: int) -> None:
        self.order(Action.CALL, function, *arguments)

    def order(self, action: Action, *operands: int) -> int:
        """Returns 0, or an errno."""
        return self._send(REPLY.pack(action, *(*operands, 0, 0, 0)[:4]))

    def write(self, text: str) -> int:
        data = text.encode()
        pieces = (data[start : start + LONGEST_TEXT] for start in range(0, len(data), LONGEST_TEXT))
        self._send(*(REPLY.pack(Action.PRINT, 0, 0, 0, 0) + piece for piece in pieces))
        return len(text)

    def _send(self, *messages: bytes) -> int:
        answer = b"\0"
        with self.lock:
            for message in messages:
                self._channel.send(message)
                if not (answer := self._channel.recv(1)):
                    raise ConnectionResetError
        return answer[0]
