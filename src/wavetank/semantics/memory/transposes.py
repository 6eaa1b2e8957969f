"""Loads that transpose small matrices, which groups of neighbouring lanes fetch together."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from wavetank.isa import Instruction
from wavetank.semantics.lanes import lane_index, rearrange
from wavetank.semantics.memory.addressing import access_of, note_if_coherent, required
from wavetank.semantics.registry import procedure
from wavetank.semantics.values import U32, select
from wavetank.semantics.vector.parts import pack_fields
from wavetank.semantics.wave import Wave

_LOADING_LANES = 32  # of a global load, at either wave size


def _field_at(dwords: Sequence[U32], position: U32, width: int) -> U32:
    """`width` bits from a position that differs between lanes."""

    def dword_at(candidates: Sequence[U32]) -> U32:
        chosen = candidates[0]
        for number, dword in enumerate(candidates[1:], 1):
            chosen = select(position >= 32 * number, dword, chosen)
        return chosen

    value = dword_at(dwords) >> position
    if 32 % width:  # the field may run on into the next dword
        value |= dword_at(dwords[1:]) << 1 << ~position
    return value & ((1 << width) - 1)


def _write(wave: Wave, instruction: Instruction, elements: Sequence[U32], width: int) -> None:
    for number, dword in enumerate(pack_fields(elements, width)):
        wave.set_register(required(instruction, "dst"), dword, number)


def read_lds(wave: Wave, instruction: Instruction, *, size: int, width: int) -> None:
    """Sixteen lanes fetch a matrix of 16 columns, in row order. Each then receives one column."""
    dwords = wave.load(access_of(wave, instruction, size))
    count = 8 * size // width
    position = (lane_index() & (count - 1)) * width
    elements = []
    for row in range(count):
        sources = [(16 * row + column) // count for column in range(16)]
        elements.append(_field_at([rearrange(dword, sources) for dword in dwords], position, width))
    _write(wave, instruction, elements, width)


def load_global(wave: Wave, instruction: Instruction, *, width: int) -> None:
    """Eight lanes fetch the rows of an 8 x 8 matrix. In wave64, the lane 32 higher receives half of each column."""
    note_if_coherent(wave, instruction)
    access = access_of(wave, instruction, width)
    count = 8 * _LOADING_LANES // wave.size
    if wave.size > _LOADING_LANES:
        access = replace(access, lanes=access.lanes & (lane_index() < _LOADING_LANES))
    dwords = wave.load(access)
    position = (lane_index() & 7) * width
    elements = []
    for row in range(count):
        sources = [lane % 32 // 8 * 8 + lane // 32 * count + row for lane in range(8 if count == 8 else wave.size)]
        elements.append(_field_at([rearrange(dword, sources) for dword in dwords], position, width))
    _write(wave, instruction, elements, width)


for _size, _width in ((8, 16), (8, 8), (8, 4), (12, 6)):
    procedure(f"ds_read_b{8 * _size}_tr_b{_width}")(partial(read_lds, size=_size, width=_width))
for _width in (8, 16):
    procedure(f"global_load_tr_b{8 * _width}")(partial(load_global, width=_width))
