"""The accesses that a replay is about, and the native code that finds them as they are made."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure, c_uint32, c_uint64
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.engine.events.format import MARKED_SOURCE, ORIGIN_SHIFT, Log
from wavetank.engine.lowering.control import launch_of
from wavetank.engine.lowering.memory.per_lane import lane_address
from wavetank.engine.state import Cluster, WaveState
from wavetank.jit.builder import FunctionBuilder
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.semantics.values import U8, U32, U64, select, split
from wavetank.semantics.wave import SHARED_APERTURE, Space
from wavetank.support.records import I32, I64, Record
from wavetank.support.records import U8 as Flag
from wavetank.support.records import U32 as Dword

LINE_BITS = 6
WIDEST_ACCESS = 1 << LINE_BITS  # that a mark can name, in bytes a lane
CLIPPED_LANES = -1  # for a line: `bytes` are then lanes that a buffer descriptor left out
ANY_WAVE, OTHER_WORKGROUPS = -1, -2  # for a wave
MIXED_DATA, MIXED_ADDRESSES = 1, 2  # the lanes of a write differ in those provenances


class Hashing(IntEnum):
    """How a provenance takes in its operands'; see `provenance`."""

    SUM = 0
    SALTED_SUM = 1
    UNION = 2


class Mark(Record):
    """Some bytes, as one wave accesses them within a span of time. Time counts the launch's instructions from 1."""

    line: I64  # an address >> LINE_BITS. Those of LDS are far below any of global memory.
    bytes: I64
    after: I64
    until: I64
    workgroup: Dword
    wave: I32
    cause: Dword  # becomes part of the origin
    is_write: Flag
    # Filled in by the replay.
    is_met: Flag
    is_steered: Flag  # data chose the write's address or its lanes
    mixes: Flag  # MIXED_DATA and MIXED_ADDRESSES, where several lanes make it
    provenance: Dword
    address_provenance: Dword
    next: I64


class MarkIndex(Structure):
    """A hash table by line. Each chain is in the order of `after`."""

    _fields_ = (("buckets", c_uint64), ("bucket_mask", c_uint64), ("hashing", c_uint32), ("names_sites", c_uint32))


class MarkTable:
    def __init__(self, marks: NDArray[Any], *, hashing: Hashing = Hashing.SUM, names_sites: bool = False) -> None:
        """The replay writes its answers into `marks`.

        An origin has the mark's cause or, with `names_sites`, the site of the read.
        """
        self._marks, self._buckets = marks, np.zeros(2 << len(marks).bit_length(), np.int64)
        keys = _bucket(marks["line"]) & len(self._buckets) - 1
        order = np.lexsort((marks["after"], keys))
        keys, addresses = keys[order], marks.ctypes.data + order * marks.itemsize
        is_first = np.diff(keys, prepend=-1) != 0
        marks["next"][order] = np.where(np.roll(is_first, -1), 0, np.roll(addresses, -1))
        self._buckets[keys[is_first]] = addresses[is_first]
        self._index = MarkIndex(self._buckets.ctypes.data, len(self._buckets) - 1, hashing, names_sites)
        self.address = ctypes.addressof(self._index)


def _bucket(line: Any) -> Any:
    return (line & 0xFFFFFFFF) * 0x4F1BBCDD >> 20


@contextmanager
def _each_mark(code: FunctionBuilder, wave: StructView, line: U64) -> Iterator[StructView]:
    """Those that name the wave's current instruction. Marks whose time is past are unlinked on the way."""
    index, now = StructView(code, MarkIndex, launch_of(code, wave).marks), StructView(code, Log, wave.log).time
    link = code.variable(index.buckets + (_bucket(line) & index.bucket_mask) * 8)
    with code.forever() as done, code.block() as passed:
        mark = StructView(code, Mark, code.load(U64, link.get()))
        code.go_if(mark.at == 0, done)
        code.go_if(mark.after >= now, done)
        with code.when(mark.until < now):
            code.store(link.get(), mark.next)
            code.go_to(passed)
        link.set(mark.address_of("next"))
        is_this_wave = (mark.wave == ANY_WAVE) | (mark.wave.view(U32) == wave.number)
        is_named = select(mark.workgroup == wave.workgroup, is_this_wave, mark.wave == OTHER_WORKGROUPS)
        with code.when((mark.line == line) & is_named):
            yield mark


@contextmanager
def _each_marked_lane(code: FunctionBuilder) -> Iterator[tuple[U64, StructView, U64]]:
    """In a routine whose parameters start (wave, base, offsets, highs, mask, space, size): a lane, a mark, and a bit
    for each of the lane's bytes that the mark names.
    """
    state, base, offsets, highs, mask, space, size = code.parameters[:7]
    wave = StructView(code, WaveState, state)
    with code.each_set_bit(mask) as lane:
        whole = lane_address(code, base, offsets, highs, lane)
        low, high = split(whole)
        is_lds = (space == Space.LDS.value) | (space == Space.FLAT.value) & (high == SHARED_APERTURE)
        address = select(is_lds, low.to(U64), whole)
        first, within = address >> LINE_BITS, address & WIDEST_ACCESS - 1
        with code.repeat((within + size - 1 >> LINE_BITS) + 1) as step, _each_mark(code, wave, first + step) as mark:
            named = select(step == 0, mark.bytes >> within, mark.bytes << -within) & U64(-1) >> -size
            with code.when(named != 0):
                yield lane, mark, named
                mark.is_met = 1


def _origin(code: FunctionBuilder, mark: StructView) -> U64:
    wave = StructView(code, WaveState, code.parameters[0])
    names_sites = StructView(code, MarkIndex, launch_of(code, wave).marks).names_sites != 0
    origin: U64 = (select(names_sites, wave.site, mark.cause) << ORIGIN_SHIFT | MARKED_SOURCE).to(U64)
    return origin


@cache
def undefine_marked_bytes() -> Routine:
    """(wave, base, offsets, highs, mask, space, size, shadows, bytes between their dwords) -> an origin, or 0."""
    code = FunctionBuilder(9)
    (shadows, pitch), origin = code.parameters[7:], code.variable(U64(0))
    with _each_marked_lane(code) as (lane, mark, named), code.each_set_bit(named) as byte:
        code.store(shadows + (byte >> 2) * pitch + lane * 4 + (byte & 3), U8(-1))
        origin.set(_origin(code, mark))
    code.leave(origin.get())
    return code.finish()


@cache
def undefine_marked_lanes() -> Routine:
    """(wave, lanes that were left out, shadows, size of them all, bytes between their dwords) -> an origin, or 0."""
    code = FunctionBuilder(5)
    (state, lanes, shadows, size, pitch), origin = code.parameters, code.variable(U64(0))
    wave = StructView(code, WaveState, state)
    with _each_mark(code, wave, U64(CLIPPED_LANES)) as mark, code.each_set_bit(mark.bytes & lanes) as lane:
        with code.repeat(size, pitch) as row:
            code.store(shadows + row + lane * 4, U32(-1))
        mark.is_met = 1
        origin.set(_origin(code, mark))
    code.leave(origin.get())
    return code.finish()


@cache
def undefine_marked_writes() -> Routine:
    """(wave, base, offsets, highs, mask, space, size), after a store's shadows have gone to LDS."""
    code = FunctionBuilder(7)
    wave = StructView(code, WaveState, code.parameters[0])
    with _each_marked_lane(code) as (_, mark, _), code.when(mark.is_write != 0), code.each_set_bit(mark.bytes) as byte:
        offset = (mark.line.view(U64) << LINE_BITS) + byte
        with code.when(offset < wave.lds_size.to(U64)):
            StructView(code, Cluster, wave.cluster).has_undefined_lds = 1
            code.store(wave.lds + wave.to_shadow + offset, U8(-1))
            code.store(wave.lds + 2 * wave.to_shadow + (offset & ~3), _origin(code, mark).to(U32))
    code.leave()
    return code.finish()


@cache
def note_marked_writes() -> Routine:
    """(wave, base, offsets, highs, mask, space, size, provenances, bytes between their dwords, steered lanes, the
    addresses' provenances)

    Where several lanes write the same byte, the last counts, as it does in memory.
    """
    code = FunctionBuilder(11)
    rows, pitch, steered, addresses = code.parameters[7:]
    with _each_marked_lane(code) as (lane, mark, named):
        of_data = code.load(U32, rows + (named.trailing_zeros() >> 2) * pitch + lane * 4)
        of_address = code.load(U32, addresses + lane * 4)
        with code.when(mark.is_met != 0):
            mark.mixes |= select(of_data != mark.provenance, U8(MIXED_DATA), 0)
            mark.mixes |= select(of_address != mark.address_provenance, U8(MIXED_ADDRESSES), 0)
        mark.provenance, mark.address_provenance, mark.is_steered = of_data, of_address, steered.bit(lane).to(U8)
    code.leave()
    return code.finish()
