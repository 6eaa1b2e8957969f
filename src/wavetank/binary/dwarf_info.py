"""The entries of a code object's .debug_info section, through pyelftools, which is slow to import."""

import io
from collections.abc import Iterator
from typing import Any

from wavetank.binary.elf import SHF_COMPRESSED, Elf
from wavetank.support import limits
from wavetank.support.byte_range import ByteRange


def compile_units(data: bytes) -> Iterator[Any]:
    file = Elf(ByteRange.of(data))
    info = file.sections_named(".debug_info")
    if info and info[0].size <= limits.DEBUG_INFO_BYTES and not any(s.flags & SHF_COMPRESSED for s in file.sections):
        from elftools.elf.elffile import ELFFile

        dwarf = ELFFile(io.BytesIO(data)).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        yield from dwarf.iter_CUs()


def descendants(parent: Any) -> Iterator[tuple[Any, int]]:
    """With their depths. pyelftools' own walk follows sibling links, which can go round in a circle."""
    die, depth = parent, int(parent.has_children)
    while depth:
        die = parent.cu.get_DIE_from_refaddr(die.offset + die.size)
        if not die.is_null():
            yield die, depth
        depth += -1 if die.is_null() else die.has_children


def attribute_text(die: Any, attribute: str) -> str:
    return str(die.attributes[attribute].value.decode(errors="replace")) if attribute in die.attributes else ""
