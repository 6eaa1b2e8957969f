"""Memory as a launch found it. Each page is saved before its first write, and a replay gets its own copy of each page
that it touches, so that it changes nothing that the program or another stream can see.
"""

import ctypes
from contextlib import suppress
from ctypes import Structure, c_uint64
from functools import cache

import numpy as np
from numpy.typing import NDArray

from wavetank.engine import clock
from wavetank.engine.lowering.control import launch_of
from wavetank.engine.lowering.memory.accesses import Ready
from wavetank.engine.lowering.memory.per_lane import find_region, lane_address
from wavetank.engine.memory.allocation import PAGE, Bytes
from wavetank.engine.memory.buffer_table import BufferTable, Ranges, RegionTable, merged
from wavetank.engine.state import Launch, WaveState
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.linker import Routine
from wavetank.jit.structs import StructView
from wavetank.semantics.lanes import ballot
from wavetank.semantics.values import EACH_LANE, U8, U32, U64, select
from wavetank.semantics.wave import Space
from wavetank.support.sparse_array import lazy_zeros

_REUSABLE_BYTES = 64 << 20
_BEING_SAVED = 0xFFFFFFFF  # for a place

_spare_stores: list[Bytes] = []  # fresh memory costs a page fault, which is slower than the copy


class _Span(Structure):
    """Whole pages of host memory. The pages of all spans are numbered in order."""

    _fields_ = (("start", c_uint64), ("end", c_uint64), ("first_page", c_uint64))


class _Pages(Structure):
    _fields_ = (
        ("spans", c_uint64),
        ("span_count", c_uint64),
        ("count", c_uint64),
        ("places", c_uint64),  # a U32 for each page: one more than its place in the store, or 0
        ("store", c_uint64),
        # Only in a replay.
        ("copy", c_uint64),  # of all the pages, in order
        ("is_copied", c_uint64),  # a byte for each
        ("padding", c_uint64 * 8),  # threads fight over the next
        ("saved", c_uint64),
    )


class Journal:
    def begin(self, launch: Launch, buffers: BufferTable) -> None:
        self._own, (self._spans, count) = buffers.own, buffers.derived(_writable_spans)
        self._places, self._store = np.zeros(count, np.uint32), _take_store(count * PAGE)
        self._pages = _Pages(
            self._spans.ctypes.data, len(self._spans), count, self._places.ctypes.data, self._store.ctypes.data
        )
        launch.journal, self._started = ctypes.addressof(self._pages), clock.now()

    def begin_replay(self, launch: Launch, buffers: BufferTable) -> RegionTable:
        """The buffers, moved to a copy that lasts until the next replay. Those that the launch lacked stay put."""
        pages = self._pages
        clock.detach(launch, self._started)
        self._copy = lazy_zeros(pages.count * (PAGE + 1), np.dtype(np.uint8))
        pages.copy = self._copy.ctypes.data
        pages.is_copied, launch.journal = pages.copy + pages.count * PAGE, ctypes.addressof(pages)
        known, ranges = {(each.start, each.to_host) for each in self._own}, buffers.ranges.copy()
        is_known = buffers.column(True, [(each.start, each.to_host) in known for each in buffers.own])
        low, high, _ = _host_pages(ranges).T
        spans = np.concatenate([[(0, 0, 0)], self._spans])  # the first is for read-only memory below all the others
        start, end, first_page = spans[self._spans[:, 0].searchsorted(low, "right")].T
        ranges[:, 2] += is_known * (high <= end) * (pages.copy + first_page * PAGE - start)
        return RegionTable.of(ranges, buffers.is_writable)

    @property
    def saved_pages(self) -> NDArray[np.uint32]:
        """Not 0 for each page that the launch has begun to write."""
        return self._places

    def with_offsets(self, writable: Ranges) -> Ranges:
        """The ranges, each with what to add to its addresses to get offsets among the pages."""
        start, _, first_page = self._spans[
            self._spans[:, 0].searchsorted(writable[:, 0] + writable[:, 2], "right") - 1
        ].T
        return np.column_stack([writable[:, :2], writable[:, 2] + first_page * PAGE - start])

    def restore(self, written: NDArray[np.int64]) -> None:
        """Put back the bytes whose offsets have a bit set. Others in the same pages may be someone else's to change."""
        bits, store = written.view(np.uint8).reshape(-1, PAGE // 8), self._store
        for start, end, first_page in self._spans.tolist():
            memory = np.frombuffer((ctypes.c_char * (end - start)).from_address(start), np.uint8).reshape(-1, PAGE)
            places = self._places[first_page : first_page + len(memory)]
            for page in np.flatnonzero(places).tolist():
                saved, is_written = (
                    (int(places[page]) - 1) * PAGE,
                    np.unpackbits(bits[first_page + page], bitorder="little"),
                )
                np.copyto(memory[page], store[saved : saved + PAGE], where=is_written.view(np.bool_))

    def close(self) -> None:
        if self._pages.saved * PAGE <= _REUSABLE_BYTES:
            _spare_stores.append(self._store)


def _writable_spans(buffers: BufferTable) -> tuple[Ranges, int]:
    """And how many pages they have."""
    spans = merged(_host_pages(buffers.writable))
    sizes = (spans[:, 1] - spans[:, 0]) // PAGE
    spans[:, 2] = sizes.cumsum() - sizes
    return spans, int(sizes.sum())


def _host_pages(ranges: Ranges) -> Ranges:
    pages: Ranges = ranges + ranges[:, 2:] + (0, PAGE - 1, 0) & (-PAGE, -PAGE, 0)
    return pages


def _take_store(size: int) -> Bytes:
    with suppress(IndexError):
        if len(store := _spare_stores.pop()) >= size:
            return store
    return lazy_zeros(max(size, _REUSABLE_BYTES), np.dtype(np.uint8))


def touch_lanes(code: FunctionBuilder, wave: StructView, ready: Ready, *, writing: bool) -> None:
    """Before an access."""
    access, launch = ready.access, launch_of(code, wave)
    if access.space in (Space.GLOBAL, Space.FLAT):
        with code.when((launch.journal if writing else launch.marks) != 0):
            lanes = access.base, ready.offsets, ready.highs, ready.mask.to(U64)
            code.call(_touch_lanes(ready.mask.width), wave.at, *lanes, U64(access.size))


def touch_range(code: FunctionBuilder, wave: StructView, address: U64, size: U64, *, writing: bool) -> None:
    launch = launch_of(code, wave)
    with code.when((launch.journal if writing else launch.marks) != 0):
        code.call(_touch_range(), wave.at, address, size)


@cache
def _touch_lanes(wave_size: int) -> Routine:
    """(wave, base, offsets, highs or 0, mask, size)"""
    code = FunctionBuilder(6, wave_size)
    state, base, offsets, highs, mask, size = code.parameters
    left = code.variable(mask)
    with code.forever() as done:
        lanes = left.get()
        code.go_if(lanes == 0, done)
        lane = lanes.trailing_zeros()
        address = lane_address(code, base, offsets, highs, lane)
        covered = code.call(_touch_page(), state, address)
        with code.when(covered < size, likely=False):
            code.call(_touch_page(), state, address + size - 1)
        own, first = fetch(U32, offsets, EACH_LANE), code.load(U32, offsets + lane * 4)
        is_near = (own >= first) & (own - first < (covered + 1).saturating_sub(size).to(U32))
        alike = code.variable(ballot(is_near, wave_size).to(U64))
        with code.when(highs != 0):
            has_same_high = fetch(U32, highs, EACH_LANE) == code.load(U32, highs + lane * 4)
            alike.set(alike.get() & ballot(has_same_high, wave_size).to(U64))
        left.set(lanes & lanes - 1 & ~alike.get())
    code.leave()
    return code.finish()


@cache
def _touch_range() -> Routine:
    """(wave, address, size)"""
    code = FunctionBuilder(3)
    state, address, size = code.parameters
    progress = code.variable(U64(0))
    with code.forever() as done:
        covered = code.call(_touch_page(), state, address + progress.get())
        progress.set(progress.get() + covered)
        code.go_if((covered == 0) | (progress.get() >= size), done)
    code.call(_touch_page(), state, address + size - 1)  # a scalar load may start outside its buffer
    code.leave()
    return code.finish()


@cache
def _touch_page() -> Routine:
    """(wave, address) -> how many bytes from there on are in the same buffer and the same page."""
    code = FunctionBuilder(2)
    wave, address = StructView(code, WaveState, code.parameters[0]), code.parameters[1]
    pages = StructView(code, _Pages, launch_of(code, wave).journal)

    def last_span(field: str, at_most: U64) -> StructView:
        low, count = code.variable(pages.spans), code.variable(pages.span_count)
        with code.forever() as found:
            code.go_if(count.get() <= 1, found)
            half = count.get() >> 1
            middle = StructView(code, _Span, low.get() + half * ctypes.sizeof(_Span))
            low.set(select(getattr(middle, field) <= at_most, middle.at, low.get()))
            count.set(count.get() - half)
        return StructView(code, _Span, low.get())

    with code.block() as outside:
        region = find_region(code, wave, address, outside)
        memory = address + region.to_host
        page = memory & -PAGE
        with code.when(pages.copy != 0):
            number = (page - pages.copy) // PAGE
            with code.when(number < pages.count), code.when(code.load(U8, pages.is_copied + number) == 0):
                span, place = last_span("first_page", number), code.load(U32, pages.places + number * 4).to(U64)
                unchanged = span.start + (number - span.first_page) * PAGE
                code.copy(page, select(place != 0, pages.store + (place - 1) * PAGE, unchanged), U64(PAGE))
                code.store(pages.is_copied + number, U8(1))
        with code.when((pages.copy == 0) & (address < region.writable_end)):
            span = last_span("start", page)
            place_at = pages.places + (span.first_page + (page - span.start) // PAGE) * 4
            with code.when(code.load(U32, place_at) + 1 <= 1, likely=False), code.forever() as is_saved:
                # No thread may write to the page while another is saving it.
                place_held = code.compare_exchange(place_at, U32(0), U32(_BEING_SAVED))
                with code.when(place_held == 0):
                    number = code.fetch_and_add(pages.address_of("saved"), U64(1))
                    code.copy(pages.store + number * PAGE, page, U64(PAGE))
                    code.fence("release")
                    code.store(place_at, number.to(U32) + 1)
                code.go_if(place_held != _BEING_SAVED, is_saved)
            code.fence("acquire")
        code.leave((page + PAGE - memory).min(region.end - address))
    code.leave(0)
    return code.finish()
