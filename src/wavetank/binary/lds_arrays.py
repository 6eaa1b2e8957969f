"""The LDS array that each access in the source is to. Symbols and DWARF do not say, so compiling adds a section."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from wavetank.binary.added_sections import with_section
from wavetank.binary.elf import Elf
from wavetank.errors import InputError
from wavetank.support.byte_range import ByteRange

ANY_CALLS = "*"
_SECTION = ".wavetank.lds"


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
    rows = [(*access, *array) for access, array in arrays]
    return with_section(data, _SECTION, rows) if rows else data
