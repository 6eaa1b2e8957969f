"""The LDS array that each access in the source is to. Symbols and DWARF do not say, so compiling adds a section."""

import json
import struct
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from wavetank.binary.elf import Elf
from wavetank.errors import InputError
from wavetank.support.byte_range import ByteRange

ANY_CALLS = "*"
_SECTION = ".wavetank.lds"
_HEADER = struct.Struct("<IIQQQQIIQQ")  # of a section
_TABLE_OFFSET_AT, _COUNT_AT = 0x28, 0x3C  # in the ELF header
_SHT_PROGBITS = 1


class LdsArray(NamedTuple):
    """Or several, and all that lies between them, where a pointer may be to any."""

    name: str
    start: int
    end: int
    margin: int  # bytes on each side that the compiler may have merged into this access
    all_stores_have_lines: bool  # in its function; one that has none inherits that of the instruction before it


class SourceAccess(NamedTuple):
    function: str
    line: int
    column: int
    calls: str  # the lines of the calls that it was inlined through, innermost first, or ANY_CALLS


def read_lds_arrays(data: bytes) -> dict[SourceAccess, LdsArray]:
    """They are optional, so a damaged section holds none."""
    with suppress(InputError, ValueError, TypeError, OverflowError, RecursionError):
        file = Elf(ByteRange.of(data))
        rows = (row for each in file.sections_named(_SECTION) for row in json.loads(file.read(each, "the LDS arrays")))
        return {
            SourceAccess(*access): LdsArray(str(name), int(start), int(end), int(margin), bool(have_lines))
            for *access, name, start, end, margin, have_lines in rows
            if 0 <= start < end < 1 << 30 and 0 <= margin < 1 << 30
        }
    return {}


def with_lds_arrays(data: bytes, arrays: Iterable[tuple[SourceAccess, LdsArray]]) -> bytes:
    """An object with one more section, which is not loaded. New tables of sections and their names go at its end."""
    rows = [(*access, *array) for access, array in arrays]
    if not rows:
        return data
    (table,), (count, names_index) = (
        struct.unpack_from("<Q", data, _TABLE_OFFSET_AT),
        struct.unpack_from("<HH", data, _COUNT_AT),
    )
    if not 0 < count < 0xFEFF:  # more are counted in another way
        return data
    headers = [list(each) for each in _HEADER.iter_unpack(data[table : table + count * _HEADER.size])]
    names_at, names_size = headers[names_index][4:6]
    names = data[names_at : names_at + names_size] + _SECTION.encode() + b"\0"
    contents = json.dumps(rows, separators=(",", ":")).encode()
    headers[names_index][4:6] = len(data), len(names)
    headers.append([names_size, _SHT_PROGBITS, 0, 0, len(data) + len(names), len(contents), 0, 0, 1, 0])
    result = bytearray(data + names + contents)
    result += bytes(-len(result) % 8)
    struct.pack_into("<Q", result, _TABLE_OFFSET_AT, len(result))
    struct.pack_into("<H", result, _COUNT_AT, count + 1)
    return bytes(result) + b"".join(_HEADER.pack(*each) for each in headers)
