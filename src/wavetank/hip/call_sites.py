"""Where in the program a HIP call was made."""

import posixpath
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from wavetank.binary import plain_name
from wavetank.binary.dwarf_inlining import InlinedCalls
from wavetank.binary.dwarf_lines import LineTable
from wavetank.binary.elf import PT_LOAD, SHT_DYNSYM, SHT_SYMTAB, STT_FUNC, Elf, ElfSymbol, ProgramHeader
from wavetank.checks.findings import Site
from wavetank.checks.source_lines import own_line, without_folder
from wavetank.errors import InputError
from wavetank.hip.mappings import mappings
from wavetank.support import limits
from wavetank.support.byte_range import open_range, read_file

_LARGEST_FILE = 1 << 40  # only its tables are read
_C_LIBRARIES = re.compile(r"/(libc[.-]|ld-|libamdhip64|libclang_rt|lib[at]san)[^/]*$")
_COPIERS = re.compile(r"_*mem(cpy|move)")  # where they are linked into the program


class HostCall(NamedTuple):
    name: str
    return_address: int


class _Tables(NamedTuple):
    segments: list[ProgramHeader]
    functions: list[ElfSymbol]
    lines: LineTable


def call_site(process: int, call: HostCall) -> Site:
    """Its source is a line if the program has debug information, and else a function's name or a file's."""
    with suppress(OSError, InputError, StopIteration):
        mapping = next(mappings(process, call.return_address - 1, call.return_address))
        tables = _tables(path := f"/proc/{process}/root{mapping.name}")
        segment = next(each for each in tables.segments if 0 <= mapping.offset - each.offset < each.file_size)
        address = segment.address + mapping.offset - segment.offset
        if line := tables.lines.find(address):
            stack = _inlined_calls(path).stack(address, line)
            return Site(address + 1, call.name, without_folder(own_line(stack)), stack)
        for function in tables.functions:
            if 0 <= address - function.address < function.size:
                return Site(address + 1, call.name, f"{plain_name(function.name)}+{address + 1 - function.address:#x}")
        return Site(address + 1, call.name, f"{posixpath.basename(mapping.name)}+{address + 1:#x}")
    return Site(0, call.name)


def is_in_copy(process: int, site: Site, address: int) -> bool:
    """Whether the instruction that ends at an address is in memcpy or its like, which use nothing that they read."""
    with suppress(OSError):
        is_in_library = any(_C_LIBRARIES.search(each.name) for each in mappings(process, address - 1, address))
        return is_in_library or bool(_COPIERS.match(site.source or ""))
    return True


@cache
def _tables(path: str) -> _Tables:
    with open_range(path, _LARGEST_FILE) as contents:
        file = Elf(contents)
        functions = file.symbols(SHT_SYMTAB, [STT_FUNC]) or file.symbols(SHT_DYNSYM, [STT_FUNC])
        return _Tables([each for each in file.program_headers if each.type == PT_LOAD], functions, LineTable(file))


@cache
def _inlined_calls(path: str) -> InlinedCalls:
    with suppress(InputError):
        return InlinedCalls(read_file(path, limits.CODE_OBJECT_BYTES))
    return InlinedCalls(b"")
