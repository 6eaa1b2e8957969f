"""Loads that transpose small matrices, which groups of lanes fetch together.

Each lane fetches one row of a square matrix, and receives one column. The instructions differ in which lanes fetch
the rows of which matrix.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from wavetank.isa import Encoding, Instruction
from wavetank.semantics.lanes import lane_index, rearrange
from wavetank.semantics.memory.addressing import access_of, note_if_coherent, required
from wavetank.semantics.registry import procedure
from wavetank.semantics.values import U32, U64, select
from wavetank.semantics.vector.parts import pack_fields, unpack_fields
from wavetank.semantics.wave import Access, Space, Wave

_LOADING_LANES = 32  # of a global load, at either wave size
_Fetcher = Callable[[int, int], int]  # from a matrix and one of its rows to the lane that fetches it


def _transposed(dwords: Sequence[U32], width: int) -> list[U32]:
    """Among neighbouring lanes. Each pass swaps the two off-diagonal quarters of ever smaller blocks."""
    if 32 % width:
        elements = _transposed([each & ((1 << width) - 1) for each in unpack_fields(dwords, width)], 32)
        return pack_fields(elements, width)
    count = 32 * len(dwords) // width
    distance = count // 2
    while distance:
        below, bits = lane_index() & distance != 0, distance * width
        partners = [rearrange(dword, [lane ^ distance for lane in range(count)]) for dword in dwords]
        if bits >= 32:
            step = bits // 32
            dwords = [select(~below if n & step else below, partners[n ^ step], own) for n, own in enumerate(dwords)]
        else:
            left = 0xFFFFFFFF // ((1 << bits) + 1)  # the lower of every two runs of that many bits
            taken = select(below, U32(left), ~left)
            moved = [select(below, partner >> bits, partner << bits) for partner in partners]
            dwords = [own & ~taken | other & taken for own, other in zip(dwords, moved, strict=True)]
        distance //= 2
    return list(dwords)


def _columns(dwords: Sequence[U32], width: int, fetcher: _Fetcher, lanes: int) -> list[U32]:
    """The pattern repeats every `lanes` lanes."""
    order = [fetcher(*divmod(lane, 32 * len(dwords) // width)) for lane in range(lanes)]
    return _transposed(dwords if order == sorted(order) else [rearrange(dword, order) for dword in dwords], width)


def read_lds(wave: Wave, instruction: Instruction, *, size: int, width: int) -> None:
    """Sixteen lanes fetch a matrix of 16 columns, in row order."""
    abreast = 2 * width // size
    dwords = wave.load(access_of(wave, instruction, size))
    for number, dword in enumerate(_columns(dwords, width, lambda matrix, row: row * abreast + matrix, 16)):
        wave.set_register(required(instruction, "dst"), dword, number)


def load(wave: Wave, instruction: Instruction, *, size: int, width: int, run: int, lanes: int) -> None:
    """Two matrices share `lanes` lanes, and take turns to have `run` of them."""
    note_if_coherent(wave, instruction)
    written = None
    if instruction.encoding is Encoding.DS:  # all lanes take part, unless none is active
        written = wave.exec != 0
        offsets = wave.register(required(instruction, "vaddr"), inactive_too=True)
        access = Access(Space.LDS, size, written, wave.offset().to(U64), offsets)
    else:
        access = access_of(wave, instruction, size)
    if wave.size > _LOADING_LANES:
        access = replace(access, lanes=access.lanes & (lane_index() < _LOADING_LANES))
    dwords = _columns(wave.load(access), width, lambda matrix, row: (row // run * 2 + matrix) * run + row % run, lanes)
    if wave.size > _LOADING_LANES:  # the lane 32 higher receives the second half of each column
        half, lower = len(dwords) // 2, [lane % _LOADING_LANES for lane in range(wave.size)]
        dwords = [
            select(lane_index() < _LOADING_LANES, dwords[n], rearrange(dwords[half + n], lower)) for n in range(half)
        ]
    for number, dword in enumerate(dwords):
        wave.set_register(required(instruction, "dst"), dword, number, lanes=written)


for _size, _width in ((8, 16), (8, 8), (8, 4), (12, 6)):
    procedure(f"ds_read_b{8 * _size}_tr_b{_width}")(partial(read_lds, size=_size, width=_width))
procedure("global_load_tr_b128", "{global,ds}_load_tr16_b128")(partial(load, size=16, width=16, run=8, lanes=16))
procedure("global_load_tr_b64")(partial(load, size=8, width=8, run=8, lanes=16))
procedure("{global,ds}_load_tr8_b64")(partial(load, size=8, width=8, run=4, lanes=16))
procedure("{global,ds}_load_tr6_b96")(partial(load, size=12, width=6, run=4, lanes=32))
procedure("{global,ds}_load_tr4_b64")(partial(load, size=8, width=4, run=8, lanes=32))
