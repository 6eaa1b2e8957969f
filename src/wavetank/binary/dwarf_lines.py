"""Source lines from the .debug_line section of DWARF 2 to 5.

Every loop here consumes input, so a damaged table takes no longer to reject than a sound one takes to read.
"""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from wavetank.binary.elf import SHF_COMPRESSED, Elf, string_at
from wavetank.errors import InputError

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 1, 2, 3, 4, 5, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_CONTENT_PATH = 1
_FORM_STRING, _FORM_UDATA = 0x08, 0x0F
_FORM_SECTIONS = {0x0E: ".debug_str", 0x1F: ".debug_line_str"}
_FORM_SIZES = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}


@dataclass(frozen=True)
class SourceLine:
    file: str  # without its directory
    line: int
    file_number: int = field(default=0, compare=False)  # in its compile unit
    column: int = field(default=0, compare=False)
    start: int = field(default=0, compare=False)  # the address of the table's row

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class LineTable:
    """Maps addresses to lines. Debug information is optional, so a damaged table is an empty one."""

    def __init__(self, file: Elf) -> None:
        self._spans: list[tuple[int, int, str, int, int, int]] = []
        with suppress(InputError):
            self._spans = sorted(_read_spans(file))

    def find(self, address: int) -> SourceLine | None:
        position = bisect_right(self._spans, address, key=lambda span: span[0]) - 1
        if position < 0:
            return None
        start, end, file, line, number, column = self._spans[position]
        return SourceLine(file, line, number, column, start) if address < end else None


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def at_end(self) -> bool:
        return self._position >= len(self._data)

    def take(self, size: int) -> bytes:
        self._position += size
        if self._position > len(self._data):
            raise InputError("the line table is truncated")
        return self._data[self._position - size : self._position]

    def integer(self, size: int = 1, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), "little", signed=signed)

    def leb128(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.integer()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift) if signed and byte & 0x40 else value
        raise InputError("a number in the line table is too long")

    def string(self) -> str:
        text = string_at(self._data, self._position)
        self._position = self._data.index(b"\0", self._position) + 1
        return text


@dataclass(frozen=True)
class _Header:
    address_step: int
    line_base: int
    line_range: int
    operand_counts: bytes  # of the standard opcodes, from 1 up; the opcodes after them are the special ones
    files: list[str]


def _section(file: Elf, name: str) -> bytes:
    sections = [section for section in file.sections_named(name) if not section.flags & SHF_COMPRESSED]
    return file.read(sections[0], name) if sections else b""


def _read_spans(file: Elf) -> Iterator[tuple[int, int, str, int, int, int]]:
    """Yield the start, end, file, line, file's number and column of each run of code that has a line."""
    strings = {form: _section(file, name) for form, name in _FORM_SECTIONS.items()}
    units = _Cursor(_section(file, ".debug_line"))
    while not units.at_end():
        unit = _Cursor(units.take(units.integer(4)))
        header = _read_header(unit, strings)
        names = [path.replace("\\", "/").rpartition("/")[2] for path in header.files]
        start, file_index, line, column = 0, 0, 0, 0
        for row in _run_program(unit, header):
            if line > 0 and start < row[0] and file_index < len(names):
                yield start, row[0], names[file_index], line, file_index, column
            start, file_index, line, column = row


def _read_header(unit: _Cursor, strings: dict[int, bytes]) -> _Header:
    version = unit.integer(2)
    if not 2 <= version <= 5:
        raise InputError(f"the line table has version {version}")
    unit.take(2 if version == 5 else 0)  # address and segment selector sizes
    header = _Cursor(unit.take(unit.integer(4)))
    address_step = header.integer()
    header.take(2 if version >= 4 else 1)  # operations per instruction, and the default of is_stmt
    line_base, line_range, opcode_base = header.integer(signed=True), header.integer(), header.integer()
    if not line_range or not opcode_base:
        raise InputError("the line table's header is damaged")
    operand_counts = header.take(opcode_base - 1)
    if version == 5:
        _read_paths(header, strings)  # the directories
        files = _read_paths(header, strings)
    else:
        files = _read_files_before_version_5(header)
    return _Header(address_step, line_base, line_range, operand_counts, files)


def _read_files_before_version_5(header: _Cursor) -> list[str]:
    while header.string():  # the directories
        pass
    files = [""]  # they count from 1
    while name := header.string():
        files.append(name)
        for _ in ("directory", "time", "size"):
            header.leb128()
    return files


def _read_paths(header: _Cursor, strings: dict[int, bytes]) -> list[str]:
    columns = [(header.leb128(), header.leb128()) for _ in range(header.integer())]
    paths = []
    for _ in range(header.leb128()):
        entry = {content: _read_field(header, form, strings) for content, form in columns}
        path = entry.get(_CONTENT_PATH)
        if not isinstance(path, str):
            raise InputError("a file in the line table has no name")
        paths.append(path)
    return paths


def _read_field(header: _Cursor, form: int, strings: dict[int, bytes]) -> str | int:
    if form == _FORM_STRING:
        return header.string()
    if form == _FORM_UDATA:
        return header.leb128()
    if form in _FORM_SIZES:
        return header.integer(_FORM_SIZES[form])
    if form in strings:
        # Embedded source text can be any length, and only the start of a name matters.
        offset = header.integer(4)
        return strings[form][offset : offset + 1024].partition(b"\0")[0].decode(errors="replace")
    raise InputError(f"the line table uses form {form:#x}")


def _run_program(program: _Cursor, header: _Header) -> Iterator[tuple[int, int, int, int]]:
    """Yield each row's address, file, line and column. The row that ends a sequence has line 0, for none."""
    first_special = len(header.operand_counts) + 1
    address, file, line, column = 0, 1, 1, 0
    while not program.at_end():
        opcode = program.integer()
        if opcode >= first_special:
            steps, line_offset = divmod(opcode - first_special, header.line_range)
            address += steps * header.address_step
            line += header.line_base + line_offset
            yield address, file, line, column
        elif opcode == 0:
            extended = program.take(program.leb128())
            if extended[:1] == bytes([_SET_ADDRESS]):
                address = int.from_bytes(extended[1:9], "little")
            elif extended[:1] == bytes([_END_SEQUENCE]):
                yield address, file, 0, 0
                address, file, line, column = 0, 1, 1, 0
        elif opcode == _COPY:
            yield address, file, line, column
        elif opcode == _ADVANCE_PC:
            address += program.leb128() * header.address_step
        elif opcode == _ADVANCE_LINE:
            line += program.leb128(signed=True)
        elif opcode == _SET_FILE:
            file = program.leb128()
        elif opcode == _SET_COLUMN:
            column = program.leb128()
        elif opcode == _CONST_ADD_PC:
            address += (255 - first_special) // header.line_range * header.address_step
        elif opcode == _FIXED_ADVANCE_PC:
            address += program.integer(2)
        else:
            for _ in range(header.operand_counts[opcode - 1]):
                program.leb128()
