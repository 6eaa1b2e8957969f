"""Compressed offload bundles, which are unpacked as a stream and only as far as they are read."""

import hashlib
import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol

from wavetank.errors import InputError, UnsupportedError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange
from wavetank.support.forks import fork_safe_lock

if TYPE_CHECKING:
    from zstandard import ZstdDecompressor

MAGIC = b"CCOB"

_PREFIX = struct.Struct("<4xHH")  # version and method
# After the prefix: the whole size (from version 2), the decompressed size, and a hash.
_SIZES = {1: struct.Struct("<I8s"), 2: struct.Struct("<II8s"), 3: struct.Struct("<QQ8s")}
ZLIB, ZSTD = 0, 1
# zstd can expand a byte 32,768 times, so small steps keep the output of each step small.
_STEP = 512
_USUAL_WINDOW = 1 << 27


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, /) -> bytes: ...


class Workspace:
    """zstd's window, which one file's bundles share: mapping fresh memory for each takes longer than filling it."""

    def __init__(self) -> None:
        self._lock = fork_safe_lock()
        self._context: ZstdDecompressor | None = None
        self._window = 0

    @contextmanager
    def zstd(self, size: int) -> Iterator["ZstdDecompressor"]:
        import zstandard  # slow to import, and most files do not need it

        with self._lock, _reported(zstandard.ZstdError):
            if self._context is None or self._window < size:
                self._window = max(size, _USUAL_WINDOW)
                self._context = zstandard.ZstdDecompressor(max_window_size=self._window)
            yield self._context


@contextmanager
def _reported(failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except failure as error:
        raise InputError(f"damaged compressed bundle: {error}") from None


@dataclass(frozen=True)
class Compressed:
    method: int
    payload: ByteRange
    size: int  # after decompression
    workspace: Workspace
    digest: bytes = b""  # the start of the contents' MD5, or zeros for none

    def check_digest(self) -> None:
        if not any(self.digest):
            return
        if not hashlib.md5(self.read(0, self.size), usedforsecurity=False).digest().startswith(self.digest):
            raise InputError("damaged compressed bundle: its contents do not match its hash")

    def in_memory(self) -> "Compressed":
        """A copy that no longer needs the file."""
        return replace(self, payload=ByteRange.of(self._payload_bytes()))

    def read(self, offset: int, size: int) -> bytes:
        data, position = (self._read_zlib if self.method == ZLIB else self._read_zstd)(offset, size)
        self._check_within_size(position)
        if position < offset + size:
            raise InputError(
                f"damaged compressed bundle: it holds {position:,} bytes, not the {self.size:,} it declares"
            )
        return data

    def _read_zstd(self, offset: int, size: int) -> tuple[bytes, int]:
        """The bytes that there are of those wanted, and how many the bundle is known to hold."""
        with self.workspace.zstd(self.size) as context, context.stream_reader(self._payload_bytes()) as reader:
            reader.seek(offset)
            data = reader.read(size)
            reader.read(1)
            return data, reader.tell()

    def _read_zlib(self, offset: int, size: int) -> tuple[bytes, int]:
        wanted = io.BytesIO()
        position = 0
        with _reported(zlib.error):
            for _, chunk in self._chunks(zlib.decompressobj()):
                wanted.write(chunk[max(offset - position, 0) : offset + size - position])
                position += len(chunk)
                if position >= offset + size:
                    break
        return wanted.getvalue(), position

    def measure_payload(self) -> int:
        if self.method == ZLIB:
            with _reported(zlib.error):
                return max(consumed for consumed, _ in self._chunks(zlib.decompressobj()))
        with self.workspace.zstd(self.size) as context:
            return max(consumed for consumed, _ in self._chunks(context.decompressobj()))

    def _payload_bytes(self) -> bytes:
        return self.payload.read(0, self.payload.size, "the compressed bundle")

    def _check_within_size(self, produced: int) -> None:
        if produced > self.size:
            raise InputError(f"damaged compressed bundle: it holds more than the {self.size:,} bytes it declares")

    def _chunks(self, decompressor: _Decompressor) -> Iterator[tuple[int, bytes]]:
        """Yield each piece of output, with the amount of input used so far."""
        consumed = produced = 0
        while not decompressor.eof:
            step = self.payload.peek(consumed, _STEP)
            if not step:
                raise InputError("truncated compressed bundle: its data ends early")
            chunk = decompressor.decompress(step)
            consumed += len(step) - len(decompressor.unused_data)
            produced += len(chunk)
            self._check_within_size(produced)
            yield consumed, chunk


def read_compressed(contents: ByteRange, workspace: Workspace) -> tuple[Compressed, int]:
    """Read the header at the start of `contents`. Return the bundle and the number of bytes that it takes up."""
    what = "the compressed bundle"
    version, method = contents.unpack(_PREFIX, 0, what)
    if version not in _SIZES:
        raise UnsupportedError(f"compressed bundle version {version} is not supported; versions 1 to 3 are")
    if method not in (ZLIB, ZSTD):
        raise InputError(f"damaged compressed bundle: method {method} is neither zlib nor zstd")
    *whole_size, size, digest = contents.unpack(_SIZES[version], _PREFIX.size, what)
    limits.check_size("the decompressed bundle", size, limits.DECOMPRESSED_BYTES)
    header_size = _PREFIX.size + _SIZES[version].size
    if whole_size:
        payload_size = whole_size[0] - header_size
    else:
        payload_size = Compressed(method, contents.rest(header_size, what), size, workspace).measure_payload()
    limits.check_size(what, payload_size, limits.DECOMPRESSED_BYTES)
    payload = contents.part(header_size, payload_size, what)
    return Compressed(method, payload, size, workspace, digest), header_size + payload_size
