"""The text of a device printf, from the message that the device library sends."""

import ctypes
import re
import struct
from collections.abc import Callable
from functools import cache

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0]*)(?P<width>\*|\d{1,9})?(?:\.(?P<precision>\*|\d{0,9}))?"
    rb"(?P<length>hh|h|ll|l|j|z|t)?(?P<letter>[diouxXfFeEgGaAcsp%])"
)
_WIDEST = 4096  # a width or precision past this is cut to it
_BITS = {b"hh": 8, b"h": 16, None: 32}


class _Words:
    """Numbers take eight bytes. A string is there in full, with its NUL, padded to eight."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def integer(self, bits: int, *, signed: bool) -> int:
        return int.from_bytes(self._take(8)[: bits // 8], "little", signed=signed)

    def double(self) -> float:
        return float(struct.unpack("<d", self._take(8))[0])

    def string(self) -> bytes:
        text = self._data[self._at :].partition(b"\0")[0]
        self._take(len(text) // 8 * 8 + 8)
        return text

    def _take(self, size: int) -> bytes:
        if self._at + size > len(self._data):
            raise EOFError
        self._at += size
        return self._data[self._at - size : self._at]


def format_message(data: bytes) -> bytes:
    """`data` is a format and then its arguments. A conversion that has no argument stays as it is written."""
    words = _Words(data)

    def replace(conversion: re.Match[bytes]) -> bytes:
        try:
            return _convert(conversion, words)
        except EOFError:
            return conversion[0]

    try:
        return _CONVERSION.sub(replace, words.string())
    except EOFError:
        return data


def _convert(conversion: re.Match[bytes], words: _Words) -> bytes:
    letter = conversion["letter"]
    if letter == b"%":
        return letter
    width, precision = _size(conversion["width"], words, 0), _size(conversion["precision"], words, -1)
    value: object
    length = b""
    if letter in b"diouxX":
        bits = _BITS.get(conversion["length"], 64)
        value, length = ctypes.c_uint64(words.integer(bits, signed=letter in b"di")), b"ll"
    elif letter == b"c":
        value = ctypes.c_int(words.integer(8, signed=False))
    elif letter == b"p":
        value = ctypes.c_void_p(words.integer(64, signed=False))
    elif letter == b"s":
        value = words.string()
    else:
        value = ctypes.c_double(words.double())
    # The host's C library does the rest. A negative precision counts as none.
    request = (b"%" + conversion["flags"] + b"*.*" + length + letter, width, precision, value)
    text = ctypes.create_string_buffer(_snprintf()(None, 0, *request) + 1)
    _snprintf()(text, len(text), *request)
    return text.raw[:-1]


def _size(written: bytes | None, words: _Words, absent: int) -> int:
    if written is None:
        return absent
    size = words.integer(32, signed=True) if written == b"*" else int(written or 0)
    return max(min(size, _WIDEST), -_WIDEST)


@cache
def _snprintf() -> Callable[..., int]:
    function = ctypes.CDLL(None).snprintf
    function.argtypes = (ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p)
    return function
