"""A code object's segments, and how they are laid out and relocated in device memory."""

from dataclasses import dataclass
from itertools import pairwise

from wavetank.binary import elf
from wavetank.binary.elf import Elf
from wavetank.errors import InputError
from wavetank.support import limits

_R_NONE, _R_ABS32_LO, _R_ABS32_HI, _R_ABS64, _R_ABS32, _R_RELATIVE64 = 0, 1, 2, 3, 6, 13
# For each dynamic relocation: the bytes that it writes, and how far the value is shifted down first.
_FIELDS = {_R_ABS32_LO: (4, 0), _R_ABS32_HI: (4, 32), _R_ABS64: (8, 0), _R_ABS32: (4, 0), _R_RELATIVE64: (8, 0)}


@dataclass(frozen=True)
class Segment:
    address: int
    size: int
    writable: bool
    executable: bool
    file_offset: int
    file_size: int  # the rest is zero

    def holds(self, address: int, size: int) -> bool:
        return self.address <= address <= address + size <= self.address + self.size


def read_segments(file: Elf, file_size: int) -> tuple[Segment, ...]:
    """The loadable segments, in address order."""
    segments = []
    for header in file.program_headers:
        if header.type != elf.PT_LOAD or not header.memory_size:
            continue
        if header.file_size > header.memory_size or header.offset + header.file_size > file_size:
            raise InputError(f"truncated or damaged: the segment at {header.address:#x} does not fit the file")
        limits.check_size("the loaded image", header.address + header.memory_size, limits.IMAGE_BYTES)
        writable, executable = bool(header.flags & elf.PF_W), bool(header.flags & elf.PF_X)
        segments.append(
            Segment(header.address, header.memory_size, writable, executable, header.offset, header.file_size)
        )
    if not segments:
        raise InputError("damaged code object: it has no segment to load")
    if len(segments) > limits.SEGMENTS:
        raise InputError(f"the code object has {len(segments)} segments; the limit is {limits.SEGMENTS}")
    segments.sort(key=lambda segment: segment.address)
    for before, after in pairwise(segments):
        if before.address + before.size > after.address:
            raise InputError(f"damaged code object: two segments overlap at {after.address:#x}")
    return tuple(segments)


def build_image(data: bytes, file: Elf, segments: tuple[Segment, ...], base: int) -> bytearray:
    image = bytearray(segments[-1].address + segments[-1].size)
    for segment in segments:
        contents = memoryview(data)[segment.file_offset : segment.file_offset + segment.file_size]
        image[segment.address : segment.address + segment.file_size] = contents
    _relocate(image, file, base)
    return image


def _relocate(image: bytearray, file: Elf, base: int) -> None:
    symbols = file.symbols(elf.SHT_DYNSYM)
    undefined = set()
    for address, kind, symbol_index, addend in file.dynamic_relocations():
        if kind == _R_NONE:
            continue
        if kind not in _FIELDS:
            raise InputError(f"damaged relocation at {address:#x}: type {kind} is not a dynamic AMDGPU relocation")
        size, shift = _FIELDS[kind]
        if address + size > len(image) or symbol_index >= len(symbols):
            raise InputError(f"damaged relocation at {address:#x}: its address or symbol does not exist")
        symbol = symbols[symbol_index]
        if kind == _R_RELATIVE64:
            value = base
        elif symbol.section == elf.SHN_UNDEF:
            value = 0
            if symbol_index and symbol.binding != elf.STB_WEAK:
                undefined.add(symbol.name)
        else:
            value = symbol.address if symbol.section == elf.SHN_ABS else base + symbol.address
        field = ((value + addend) >> shift) % (1 << 8 * size)
        image[address : address + size] = field.to_bytes(size, "little")
    if undefined:
        raise InputError(f"the code object uses symbols that it does not define: {', '.join(sorted(undefined))}")
