"""Take an access through the cells that its lanes touch, checking each distinct list there once."""

import numpy as np

from wavetank.checks.dynamic.check import Context
from wavetank.checks.dynamic.footprint import Footprint
from wavetank.checks.dynamic.race.access_history import PAGE_BITS, History, has_room, mark_pages
from wavetank.checks.dynamic.race.conflicts import check_list
from wavetank.checks.dynamic.race.happens_before import Accessor, may_set_flag
from wavetank.checks.dynamic.state import Wave
from wavetank.checks.dynamic.suspects import mark_bytes
from wavetank.engine.events.format import SCATTERED, Event
from wavetank.observers.accesses import LDS, READ, WRITE, lane_address
from wavetank.observers.compiled import bit_count, inline_jit, lowest_bit, noinline_jit
from wavetank.observers.simd import RUN, at_most, copy_elements, replace_equal
from wavetank.support.records import Array

_NEARBY = 16 << PAGE_BITS


@inline_jit
def before_access(context: Context, history: History, event: Event, wave: Wave) -> None:
    if event.space == history.space and not has_room(history, (64 if event.lanes != 1 else 1) * (event.size // 4 + 2)):
        context.launch[0].is_paused = True


@inline_jit
def on_access(context: Context, history: History, event: Event, footprint: Footprint) -> None:
    addresses, _, lanes, offsets, shift, low, high, is_aligned = footprint
    if event.space != history.space or not lanes:
        return
    cells, heads, new, size = history.cells, history.heads, history.accesses[0], event.size
    wave, site, order, slot = context.waves[event.slot], context.sites[event.site], context.order, event.slot
    accessor = Accessor(context.launch[0], order, wave, order.clocks[slot], order.acquired[slot], history.space)
    new.time, new.site, new.slot, new.kind = wave.time, event.site, event.slot, event.kind
    new.workgroup, new.wave = event.workgroup, event.wave
    new.queue = site.counters.lds_queue if event.space == LDS else site.counters.queue
    new.traits = site.lds_traits if event.space == LDS else site.traits
    # A flag is one small address range, or in global memory one at a fixed stride for each lane.
    is_wide = low != high and history.space != LDS and event.stride != SCATTERED and size <= 8
    may_be_flag = event.kind != READ and (is_wide or (low == high and size <= 16))
    new.release = may_be_flag and may_set_flag(order, event.site, is_wide)
    tally = context.suspects.tally[0]
    before = history.usage[0].before = history.usage[0].used
    lanes = lanes & -lanes if low == high else lanes
    if is_aligned and high - low < _NEARBY:
        mark_pages(history.used_pages, low + shift, high + shift + size)
    else:
        _note_pages(history.used_pages, offsets, shift, size, lanes)

    if is_aligned and low != high and (size == 4 or size == 8 or size == 16):
        new.bytes, count = 15, len(offsets) * size // 4
        is_one_run = event.stride == size and bit_count(lanes) == len(offsets)
        if is_one_run:
            copy_elements(heads, 0, cells, low + shift >> 2, count)
        else:
            _move_heads(cells, heads, offsets, shift, size, False)
        present = -1 if count >= RUN else (1 << count) - 1
        if event.kind == WRITE:
            _complement_unchanged(heads, lanes, event.changed, len(offsets), size // 4)
        for start in range(0, count, RUN):
            unchecked = at_most(heads, start, before) & present
            while unchecked:
                first = start + lowest_bit(unchecked)
                old, lane = heads[first], first >> (size >> 3)
                lane = lane if lanes >> lane & 1 else lowest_bit(lanes)
                head = check_list(context, accessor, history, event, addresses, max(old, ~old), lane)
                if tally.patterns:
                    for at in range(first, count):
                        lane, dword = divmod(at, size // 4)
                        if heads[at] == old and lanes >> lane & 1:
                            _mark(context, history, event, footprint, lanes, lane, 4 * dword)
                    tally.patterns = 0
                for rest in range(start, count, RUN):
                    replace_equal(heads, rest, old, head)
                unchecked = at_most(heads, start, before) & present
        if is_one_run:
            copy_elements(cells, low + shift >> 2, heads, 0, count)
        else:
            _move_heads(cells, heads, offsets, shift, size, True)
        return

    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        offset, end = offsets[lane] + shift, offsets[lane] + shift + size
        while offset < end:
            width = min(4 - (offset & 3), end - offset)
            old, new.bytes = cells[offset >> 2], (1 << width) - 1 << (offset & 3)
            key = old << 5 | (event.changed >> lane & 1) << 4 | new.bytes
            entry = history.memo[np.uint8(old + 61 * key)]
            if entry.key != key or entry.head <= before:
                entry.key = key
                entry.head = check_list(context, accessor, history, event, addresses, old, lane)
                if tally.patterns:
                    _mark(context, history, event, footprint, lanes | 1 << lane, lane, (offset & ~3) - (end - size))
                    tally.patterns, entry.key = 0, -1  # other dwords with this list need marks too
            cells[offset >> 2] = entry.head
            offset += width


@inline_jit
def _mark(
    context: Context, history: History, event: Event, footprint: Footprint, lanes: int, lane: int, at: int
) -> None:
    """Mark the suspect bytes of the dword `at` bytes into a lane's access, unless a later lane overwrites them."""
    later = lanes & -2 << lane if history.accesses[0].repeats else 0
    while later:
        if footprint.offsets[lowest_bit(later)] == footprint.offsets[lane]:
            return
        later &= later - 1
    mark_bytes(context.suspects, lane_address(event, footprint.addresses, lane) + at, history.usage[0].suspect_bytes)


@inline_jit
def _note_pages(used_pages: Array[bool], offsets: Array[int], shift: int, size: int, lanes: int) -> None:
    while lanes:
        offset = offsets[lowest_bit(lanes)] + shift
        lanes &= lanes - 1
        mark_pages(used_pages, offset, offset + size)


@noinline_jit
def _move_heads(cells: Array[int], heads: Array[int], offsets: Array[int], shift: int, size: int, back: bool) -> None:
    """Copy cells to `heads` or back. Each case is unrolled with its constants, so a lane's copy is one instruction."""
    for dwords in (1, 2, 4):
        for first in range(0, len(offsets) if size == 4 * dwords and back else 0, 4):
            for lane in (first, first + 1, first + 2, first + 3):
                copy_elements(cells, offsets[lane] + shift >> 2, heads, lane * dwords, dwords)
        for first in range(0, len(offsets) if size == 4 * dwords and not back else 0, 4):
            for lane in (first, first + 1, first + 2, first + 3):
                copy_elements(heads, lane * dwords, cells, offsets[lane] + shift >> 2, dwords)


@inline_jit
def _complement_unchanged(heads: Array[int], lanes: int, changed: int, wave_size: int, dwords: int) -> None:
    """Mark lanes that change nothing, to be judged apart. Idle lanes have the first active one's cell and mark."""
    idle = ~lanes & (-1 if wave_size == 64 else (1 << wave_size) - 1)
    unchanged = lanes & ~changed | (0 if changed & lanes & -lanes else idle)
    while unchanged:
        first = lowest_bit(unchanged) * dwords
        unchanged &= unchanged - 1
        for at in range(first, first + dwords):
            heads[at] = ~heads[at]
