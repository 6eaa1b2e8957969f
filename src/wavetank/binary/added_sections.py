"""The sections that compiling adds to an object, for what symbols and DWARF do not say. They are not loaded."""

import json
import struct
from contextlib import suppress
from typing import NamedTuple

from wavetank.binary.elf import Elf
from wavetank.errors import InputError
from wavetank.support.byte_range import ByteRange

_ORIGIN = ".wavetank.origin"
_HEADER = struct.Struct("<IIQQQQIIQQ")  # of a section
_TABLE_OFFSET_AT, _COUNT_AT = 0x28, 0x3C  # in the ELF header
_SHT_PROGBITS = 1
_LONGEST_NAME = 4096


class Origin(NamedTuple):
    """Whose headers and device libraries some code was compiled with. None where that is not known."""

    headers: str | None = None
    device_libraries: str | None = None


def read_origin(data: bytes) -> Origin:
    with suppress(InputError, ValueError, TypeError, RecursionError):
        file = Elf(ByteRange.of(data))
        (section,) = file.sections_named(_ORIGIN)
        return Origin(*(str(each)[:_LONGEST_NAME] for each in json.loads(file.read(section, "the code's origin"))))
    return Origin()


def with_origin(data: bytes, origin: Origin) -> bytes:
    return with_section(data, _ORIGIN, origin)


def with_section(data: bytes, name: str, value: object) -> bytes:
    """An object with one more section, of JSON. New tables of sections and their names go at its end."""
    (table,), (count, names_index) = (
        struct.unpack_from("<Q", data, _TABLE_OFFSET_AT),
        struct.unpack_from("<HH", data, _COUNT_AT),
    )
    if not 0 < count < 0xFEFF:  # more are counted in another way
        return data
    headers = [list(each) for each in _HEADER.iter_unpack(data[table : table + count * _HEADER.size])]
    names_at, names_size = headers[names_index][4:6]
    names = data[names_at : names_at + names_size] + name.encode() + b"\0"
    contents = json.dumps(value, separators=(",", ":")).encode()
    headers[names_index][4:6] = len(data), len(names)
    headers.append([names_size, _SHT_PROGBITS, 0, 0, len(data) + len(names), len(contents), 0, 0, 1, 0])
    result = bytearray(data + names + contents)
    result += bytes(-len(result) % 8)
    struct.pack_into("<Q", result, _TABLE_OFFSET_AT, len(result))
    struct.pack_into("<H", result, _COUNT_AT, count + 1)
    return bytes(result) + b"".join(_HEADER.pack(*each) for each in headers)
