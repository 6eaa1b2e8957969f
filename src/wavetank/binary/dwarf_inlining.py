"""The inlined calls that an instruction belongs to, and its files' whole paths, from DWARF."""

import posixpath
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from wavetank.binary.dwarf_info import address_ranges, attribute_text, compile_units, descendants
from wavetank.binary.dwarf_lines import SourceLine
from wavetank.support.forks import fork_safe_lock


class _Call(NamedTuple):
    ranges: list[range]
    file_number: int
    line: int


class _Unit:
    def __init__(self, unit: Any) -> None:
        self._unit, self.ranges = unit, list(address_ranges(unit.get_top_DIE()))

    @cached_property
    def calls(self) -> list[_Call]:
        """A caller comes before what it calls."""
        return [
            _Call(
                list(address_ranges(die)),
                die.attributes["DW_AT_call_file"].value,
                die.attributes["DW_AT_call_line"].value,
            )
            for die, _ in descendants(self._unit.get_top_DIE())
            if die.tag == "DW_TAG_inlined_subroutine" and "DW_AT_call_line" in die.attributes
        ]

    @cached_property
    def paths(self) -> list[str]:
        header = self._unit.dwarfinfo.line_program_for_CU(self._unit).header
        first = [""] * (header.version < 5)  # until then, files and folders counted from 1
        folders = first + [each.decode(errors="replace") for each in header.include_directory]
        base = attribute_text(self._unit.get_top_DIE(), "DW_AT_comp_dir")
        named = [(folders[each.dir_index], each.name.decode(errors="replace")) for each in header.file_entry]
        return first + [posixpath.normpath(posixpath.join(base, *each)) for each in named]


class InlinedCalls:
    """Reads only the compile units that are asked about. Debug information is optional, so damage hides callers."""

    def __init__(self, data: bytes) -> None:
        self._data, self._lock = data, fork_safe_lock()

    @cached_property
    def _units(self) -> list[_Unit]:
        return [_Unit(each) for each in compile_units(self._data)]

    def stack(self, address: int, line: SourceLine) -> tuple[str, ...]:
        """`path:line` of the instruction, and then of each call that it was inlined through."""
        # pyelftools raises errors of many kinds on damaged input.
        with self._lock, suppress(Exception):
            unit = next(each for each in self._units if any(address in span for span in each.ranges))
            calls = [each for each in unit.calls if each.line and any(address in span for span in each.ranges)]
            places = [(line.file_number, line.line), *((each.file_number, each.line) for each in reversed(calls))]
            return tuple(f"{unit.paths[file]}:{number}" for file, number in places)
        return (str(line),)
