"""Kernels' parameter types in the DWARF of a code object that was built with -g."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from wavetank.binary.dwarf_info import attribute_text, children, compile_units, descendants, type_of
from wavetank.binary.elf import Elf
from wavetank.binary.parameter_types import INCOMPLETE, DebugEntry, ParameterType, types_described
from wavetank.support.byte_range import ByteRange
from wavetank.support.forks import fork_safe_lock

_DW_AT_TYPE = b"\x49"


class DwarfTypes:
    """Reads only as far as the kernel that is asked for. Debug information is optional, so damage hides types."""

    def __init__(self, data: bytes) -> None:
        self._functions: dict[str, Any] = {}
        self._unread = _functions(data)
        self._lock = fork_safe_lock()

    def parameters(self, symbol: str) -> list[ParameterType] | None:
        # pyelftools raises errors of many kinds on damaged input.
        with self._lock, suppress(Exception):
            while symbol not in self._functions:
                self._functions.setdefault(*next(self._unread))
            parameters = [die for die in children(self._functions[symbol]) if die.tag == "DW_TAG_formal_parameter"]
            return types_described(map(type_of, parameters), _entry)
        return None


def _functions(data: bytes) -> Iterator[tuple[str, Any]]:
    file = Elf(ByteRange.of(data))
    # Most code has line tables alone, and need not wait for pyelftools.
    if not any(_DW_AT_TYPE in file.read(each, "the abbreviations") for each in file.sections_named(".debug_abbrev")):
        return
    for unit in compile_units(data):
        for die, _ in descendants(unit.get_top_DIE()):
            if die.tag == "DW_TAG_subprogram" and "DW_AT_declaration" not in die.attributes:
                external_name = attribute_text(die, "DW_AT_name") if "DW_AT_external" in die.attributes else ""
                yield attribute_text(die, "DW_AT_linkage_name") or external_name, die


def _entry(die: Any) -> DebugEntry:
    fields = [each for each in children(die) if each.tag in ("DW_TAG_member", "DW_TAG_inheritance")]
    members = [each for each in fields if "DW_AT_declaration" not in each.attributes]
    tag = INCOMPLETE if "DW_AT_declaration" in die.attributes else die.tag.removeprefix("DW_TAG_")
    size = die.attributes["DW_AT_byte_size"].value if tag == "base_type" else 0
    return DebugEntry(tag, attribute_text(die, "DW_AT_name"), 8 * size, type_of(die), members)
