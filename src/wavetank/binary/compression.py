"""Compressed offload bundles, which are unpacked as a stream and only as far as they are read."""

import io
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from wavetank.binary import limits
from wavetank.binary.region import Region
from wavetank.errors import InputError, UnsupportedError

MAGIC = b"CCOB"

_PREFIX = struct.Struct("<4xHH")  # version and method
# After the prefix: the whole size (from version 2), the decompressed size, and a hash.
_SIZES = {1: struct.Struct("<I8x"), 2: struct.Struct("<II8x"), 3: struct.Struct("<QQ8x")}
_ZLIB, _ZSTD = 0, 1
# zstd can expand a byte 32,768 times, so small steps keep the output of each step small.
_STEP = 512
_USUAL_WINDOW = 1 << 27


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, /) -> bytes: ...


@dataclass(frozen=True)
class Compressed:
    method: int
    payload: Region
    size: int  # after decompression

    def in_memory(self) -> "Compressed":
        """A copy that no longer needs the file."""
        return replace(self, payload=Region.of(self.payload.read(0, self.payload.size, "the compressed bundle")))

    def read(self, offset: int, size: int) -> bytes:
        wanted = io.BytesIO()
        position = 0
        for _, chunk in self._chunks():
            wanted.write(chunk[max(offset - position, 0) : offset + size - position])
            position += len(chunk)
            if position >= offset + size:
                return wanted.getvalue()
        raise InputError(f"damaged compressed bundle: it holds {position:,} bytes, not the {self.size:,} it declares")

    def measure_payload(self) -> int:
        return max(consumed for consumed, _ in self._chunks())

    def _chunks(self) -> Iterator[tuple[int, bytes]]:
        """Yield each piece of output, with the amount of input used so far."""
        decompressor, failure = self._decompressor()
        consumed = produced = 0
        while not decompressor.eof:
            step = self.payload.peek(consumed, _STEP)
            if not step:
                raise InputError("truncated compressed bundle: its data ends early")
            try:
                chunk = decompressor.decompress(step)
            except failure as error:
                raise InputError(f"damaged compressed bundle: {error}") from None
            consumed += len(step) - len(decompressor.unused_data)
            produced += len(chunk)
            if produced > self.size:
                raise InputError(f"damaged compressed bundle: it holds more than the {self.size:,} bytes it declares")
            yield consumed, chunk

    def _decompressor(self) -> tuple[_Decompressor, type[Exception]]:
        if self.method == _ZLIB:
            return zlib.decompressobj(), zlib.error
        import zstandard  # slow to import, and most files do not need it

        window = max(self.size, _USUAL_WINDOW)
        return zstandard.ZstdDecompressor(max_window_size=window).decompressobj(), zstandard.ZstdError


def read_compressed(region: Region) -> tuple[Compressed, int]:
    """Read the header at the start of `region`. Return the bundle and the number of bytes that it takes up."""
    what = "the compressed bundle"
    version, method = region.unpack(_PREFIX, 0, what)
    if version not in _SIZES:
        raise UnsupportedError(f"compressed bundle version {version} is not supported; versions 1 to 3 are")
    if method not in (_ZLIB, _ZSTD):
        raise InputError(f"damaged compressed bundle: method {method} is neither zlib nor zstd")
    *whole_size, size = region.unpack(_SIZES[version], _PREFIX.size, what)
    limits.check_size("the decompressed bundle", size, limits.DECOMPRESSED_BYTES)
    header_size = _PREFIX.size + _SIZES[version].size
    if whole_size:
        payload_size = whole_size[0] - header_size
    else:
        payload_size = Compressed(method, region.rest(header_size, what), size).measure_payload()
    limits.check_size(what, payload_size, limits.DECOMPRESSED_BYTES)
    return Compressed(method, region.part(header_size, payload_size, what), size), header_size + payload_size
