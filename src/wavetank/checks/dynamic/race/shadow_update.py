"""Take an access through the cells that its lanes touch, checking each distinct list there once."""

from typing import Any

import numpy as np

from wavetank.checks.dynamic.race.access_history import PAGE_BITS, History, mark_pages
from wavetank.checks.dynamic.race.conflicts import Scratch, check_list
from wavetank.checks.dynamic.state import LDS, READ, WRITE
from wavetank.observers.numba_support import Array, Record, inline_jit, lowest_bit
from wavetank.observers.simd import RUN, at_most, copy_elements, replace_equal

MOST_HEADS = 4 * RUN
_NEARBY = 16 << PAGE_BITS


@inline_jit
def touch(
    launch: Record,
    wave: Record,
    clock: Array,
    event: Record,
    site: Record,
    addresses: Array,
    touched: tuple[Array, int, int, int, int, bool],
    faults: Array,
    history: History,
    scratch: Scratch,
) -> None:
    """Each of the lanes is at its spot + shift. If `is_aligned`, all are from `low` to `high`, idle ones too."""
    spots, shift, lanes, low, high, is_aligned = touched
    cells, heads, new = history.cells, scratch.heads, history.accesses[0]
    size: Any = np.int64(event.size)
    new.time, new.site, new.slot, new.kind = wave.time, event.site, event.slot, event.kind
    new.workgroup, new.wave = event.workgroup, event.wave
    new.queue, new.traits = (site.lds_queue, site.lds_traits) if event.space == LDS else (site.queue, site.traits)
    # Only a write to one small place is remembered as a possible flag.
    new.node = event.kind != READ and low == high and size <= 16
    before = history.counts[0].before = history.counts[0].used
    lanes = lanes & -lanes if low == high else lanes
    if is_aligned and high - low < _NEARBY:
        mark_pages(history.used_pages, low + shift, high + shift + size)
    else:
        _mark_lanes(history.used_pages, spots, shift, size, lanes)

    if is_aligned and low != high and (size == 4 or size == 8 or size == 16):
        new.bytes, count = 15, len(spots) * size // 4
        _move_heads(cells, heads, spots, shift, size, False)
        present = -1 if count >= RUN else (1 << count) - 1
        if event.kind == WRITE:
            _complement_unchanged(heads, lanes, event.changed, len(spots), size // 4)
        for start in range(0, count, RUN):
            unchecked = at_most(heads, start, before) & present
            while unchecked:
                first = start + lowest_bit(unchecked)
                old, lane = heads[np.uint64(first)], first >> (size >> 3)
                lane = lane if lanes >> lane & 1 else lowest_bit(lanes)
                head = check_list(launch, wave, clock, event, lane, addresses, max(old, ~old), faults, history, scratch)
                for rest in range(start, count, RUN):
                    replace_equal(heads, rest, old, head)
                unchecked = at_most(heads, start, before) & present
        _move_heads(cells, heads, spots, shift, size, True)
        return

    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        place, end = spots[lane] + shift, spots[lane] + shift + size
        while place < end:
            width = min(4 - (place & 3), end - place)
            old, new.bytes = cells[np.uint64(place >> 2)], (1 << width) - 1 << (place & 3)
            key = old << 5 | (event.changed >> lane & 1) << 4 | new.bytes
            entry = history.memo[np.uint8(old + 61 * key)]
            if entry.key != key or entry.head <= before:
                entry.key = key
                entry.head = check_list(launch, wave, clock, event, lane, addresses, old, faults, history, scratch)
            cells[np.uint64(place >> 2)] = entry.head
            place += width


@inline_jit
def _mark_lanes(used_pages: Array, spots: Array, shift: int, size: int, lanes: int) -> None:
    while lanes:
        place = spots[np.uint64(lowest_bit(lanes))] + shift
        lanes &= lanes - 1
        mark_pages(used_pages, place, place + size)


@inline_jit
def _move_heads(cells: Array, heads: Array, spots: Array, shift: int, size: int, back: bool) -> None:
    """Each call is inlined with its own constant, which makes a lane's copy one instruction."""
    if size == 4:
        _move_lanes(cells, heads, spots, shift, 1, back)
    elif size == 8:
        _move_lanes(cells, heads, spots, shift, 2, back)
    else:
        _move_lanes(cells, heads, spots, shift, 4, back)


@inline_jit
def _move_lanes(cells: Array, heads: Array, spots: Array, shift: int, dwords: int, back: bool) -> None:
    for first in range(0, len(spots), 8):
        for lane in range(8):
            cell = spots[np.uint64(first + lane)] + shift >> 2
            if back:
                copy_elements(cells, cell, heads, (first + lane) * dwords, dwords)
            else:
                copy_elements(heads, (first + lane) * dwords, cells, cell, dwords)


@inline_jit
def _complement_unchanged(heads: Array, lanes: int, changed: int, wave_size: int, dwords: int) -> None:
    """A write that changes nothing is judged apart. Idle lanes go with the first active one, whose place they have."""
    idle = ~lanes & (-1 if wave_size == 64 else (1 << wave_size) - 1)
    unchanged = lanes & ~changed | (0 if changed & lanes & -lanes else idle)
    while unchanged:
        first = lowest_bit(unchanged) * dwords
        unchanged &= unchanged - 1
        for at in range(first, first + dwords):
            heads[np.uint64(at)] = ~heads[np.uint64(at)]
