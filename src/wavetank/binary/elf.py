"""The parts of 64-bit little-endian ELF that code objects and host binaries use.

pyelftools is not used, here or for line tables. Its symbol tables take 10 to 120 times as long, which doubles the time
to load JAX's ROCm plugin and multiplies a Tensile library's by 17. Its line tables take 6 times as long, and a damaged
count in one can keep it busy for ever.
"""

import struct
from collections.abc import Container, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from wavetank.errors import InputError
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange

MAGIC = b"\x7fELF"
EM_AMDGPU = 224
ET_REL, ET_DYN = 1, 3
PT_LOAD = 1
PF_X, PF_W = 1, 2
SHT_SYMTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM = 2, 4, 7, 8, 11
SHF_ALLOC, SHF_EXECINSTR, SHF_COMPRESSED = 2, 4, 0x800
SHN_UNDEF, SHN_ABS, SHN_XINDEX = 0, 0xFFF1, 0xFFFF
STT_OBJECT, STT_FUNC = 1, 2
STB_WEAK = 2

_HEADER = struct.Struct("<4xBBxBB7xHH4x8xQQI2xHHHHH")
_SECTION = struct.Struct("<IIQQQQI4xQ8x")
_PROGRAM_HEADER = struct.Struct("<IIQQ8xQQ8x")
_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<QIIq")
_NOTE = struct.Struct("<III")
_MAX_SECTIONS = 1 << 20


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    alignment: int


class ProgramHeader(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int


class ElfSymbol(NamedTuple):
    name: str
    type: int
    binding: int
    section: int
    address: int
    size: int


class Relocation(NamedTuple):
    address: int
    type: int
    symbol_index: int
    addend: int


class Elf:
    """An ELF file, of which only the parts asked for are read."""

    def __init__(self, contents: ByteRange) -> None:
        if contents.peek(0, len(MAGIC)) != MAGIC:
            raise InputError("not an ELF file")
        header = contents.unpack(_HEADER, 0, "the ELF header")
        if header[:2] != (2, 1):
            raise InputError("not a 64-bit little-endian ELF file")
        self._contents = contents
        self.os_abi: int = header[2]
        self.abi_version: int = header[3]
        self.type: int = header[4]
        self.machine: int = header[5]
        self._program_offset, self._section_offset = header[6:8]
        self.flags: int = header[8]
        self._program_size, self._program_count, self._section_size, self._section_count = header[9:13]
        self._names_index = header[13]

    @cached_property
    def program_headers(self) -> list[ProgramHeader]:
        if self._program_count and self._program_size != _PROGRAM_HEADER.size:
            raise InputError(f"damaged ELF header: program headers of {self._program_size} bytes")
        size = self._program_count * _PROGRAM_HEADER.size
        table = self._contents.read(self._program_offset, size, "the program header table")
        return [ProgramHeader(*row) for row in _PROGRAM_HEADER.iter_unpack(table)]

    @cached_property
    def sections(self) -> list[Section]:
        if not self._section_offset:
            raise InputError("the ELF file has no section table")
        what = "the section table"
        # A count too large for the ELF header is kept in the first section.
        count = self._section_count or Section(*self._contents.unpack(_SECTION, self._section_offset, what)).size
        if self._section_size != _SECTION.size or not 0 < count <= _MAX_SECTIONS:
            raise InputError(f"damaged ELF header: {count} section headers of {self._section_size} bytes")
        table = self._contents.read(self._section_offset, count * _SECTION.size, what)
        return [Section(*row) for row in _SECTION.iter_unpack(table)]

    @property
    def extent(self) -> int:
        """How many bytes the file takes."""
        ends = [section.offset + section.size for section in self.sections if section.type != SHT_NOBITS]
        return max([self._section_offset + len(self.sections) * _SECTION.size, *ends])

    def section_at(self, index: int) -> Section:
        if index >= len(self.sections):
            raise InputError(f"damaged ELF file: it refers to section {index} of {len(self.sections)}")
        return self.sections[index]

    def sections_named(self, name: str) -> list[Section]:
        names_index = self.sections[0].link if self._names_index == SHN_XINDEX else self._names_index
        names = self.read(self.section_at(names_index), "the section names")
        wanted = name.encode() + b"\0"
        return [section for section in self.sections if names.startswith(wanted, section.name_offset)]

    def sections_of_type(self, section_type: int) -> list[Section]:
        found = [section for section in self.sections if section.type == section_type]
        if sum(section.size for section in found) > self._contents.size:
            raise InputError("truncated or damaged: the sections are larger than the file")
        return found

    def range_of(self, section: Section, what: str) -> ByteRange:
        return self._contents.part(section.offset, 0 if section.type == SHT_NOBITS else section.size, what)

    def read(self, section: Section, what: str) -> bytes:
        contents = self.range_of(section, what)
        limits.check_size(what, contents.size, limits.CODE_OBJECT_BYTES)
        return contents.read(0, contents.size, what)

    def symbols(self, table_type: int, types: Container[int] = range(16)) -> list[ElfSymbol]:
        """The static or dynamic symbols of the given types; none if the file lacks that table."""
        tables = self.sections_of_type(table_type)
        if not tables:
            return []
        names = self.read(self.section_at(tables[0].link), "the symbol names")
        # Names may share their tails, but a table whose names all overlap would expand without bound.
        budget = 16 * len(names) + 16 * tables[0].size
        symbols = []
        for name_offset, info, section, address, size in self._rows(tables[0], _SYMBOL, "the symbol table"):
            if info & 15 not in types:
                continue
            name = string_at(names, name_offset)
            budget -= len(name)
            if budget < 0:
                raise InputError("damaged symbol table: its names overlap")
            symbols.append(ElfSymbol(name, info & 15, info >> 4, section, address, size))
        return symbols

    def dynamic_relocations(self) -> Iterator[Relocation]:
        for section in self.sections_of_type(SHT_RELA):
            if section.flags & SHF_ALLOC:
                yield from map(Relocation._make, self._rows(section, _RELOCATION, "the relocation table"))

    def notes(self, owner: bytes, note_type: int) -> Iterator[bytes]:
        for section in self.sections_of_type(SHT_NOTE):
            contents = self.range_of(section, "the note section")
            offset = 0
            while offset + _NOTE.size <= contents.size:
                name_size, size, found_type = contents.unpack(_NOTE, offset, "a note")
                name = contents.read(offset + _NOTE.size, name_size, "a note's name")
                offset += _NOTE.size + _padded(name_size)
                if found_type == note_type and name.rstrip(b"\0") == owner:
                    yield contents.read(offset, size, "a note")
                offset += _padded(size)

    def _rows(self, section: Section, layout: struct.Struct, what: str) -> Iterator[tuple[Any, ...]]:
        if section.size % layout.size:
            raise InputError(f"{what} is damaged: {section.size} bytes is not a whole number of entries")
        return layout.iter_unpack(self.read(section, what))


def string_at(table: bytes, offset: int) -> str:
    end = table.find(b"\0", offset, offset + limits.NAME_BYTES) if offset < len(table) else -1
    if end < 0:
        raise InputError(f"damaged string table: no name ends after offset {offset}")
    return table[offset:end].decode(errors="replace")


def _padded(size: int) -> int:
    return (size + 3) & ~3
