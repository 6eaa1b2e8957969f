"""The accesses that each dword has seen, and whether a new one conflicts with them.

A cell holds the head of a short list, newest first. Lists never change, so the dwords that have had the same accesses
share one, and an instruction is checked once for each distinct list that it meets rather than once for each dword.
"""

from typing import Any, NamedTuple

import numpy as np

from wavetank.checks.dynamic import order
from wavetank.checks.dynamic.bounds import lane_address
from wavetank.checks.dynamic.in_flight import complete_until, weakest_wait
from wavetank.checks.dynamic.order import HEARD, IN_FLIGHT, OVER, UNKNOWN
from wavetank.checks.dynamic.sites import ACQUIRES, ATOMIC, COMPARES_AND_SWAPS, COPIES, DETACHED, POLLS, READS_FLAGS
from wavetank.checks.dynamic.state import GLOBAL, LDS, READ, UPDATE, WRITE, Problem, is_first_time, need_wait
from wavetank.engine.observed.compiled import Array, Record, apart, compiled, entry_point, lowest_bit

LONGEST_LIST = 6
PAGE_BITS = 12
PAGE_CELLS = (1 << PAGE_BITS) // 4
MEMO = 256
ACCESS = np.dtype(
    [
        *((name, "<i8") for name in ("time", "node")),
        *((name, "<i4") for name in ("site", "slot", "next")),
        ("workgroup", "<u4"),
        *((name, "<u2") for name in ("wave", "traits")),
        *((name, "i1") for name in ("bytes", "kind", "queue")),
        ("repeats", "?"),  # a write of the very bytes that another wave had put there
    ],
    align=True,
)
# An entry is the current event's if its head was made since the event began.
MEMO_ENTRY = np.dtype([("key", "<i8"), ("head", "<i8")])


class Memory(NamedTuple):
    cells: Array
    used_pages: Array
    accesses: Array  # entry 0 is the access being checked, and ends every list
    memo: Array  # for the current event: from a list to the one that it becomes
    made: Array  # and from a list to that list with the new access in front
    kept: Array  # scratch: the entries of a list that stay, and their bytes
    nodes: Array
    stack: Array


@compiled
def _knowledge_of(launch: Record, wave: Record, clock: Array, space: int, old: Record, memory: Memory) -> int:
    new, turn = memory.accesses[0], old.slot - wave.first_slot
    is_own_group = old.time > wave.started and 0 <= turn < launch.waves_per_group
    is_near = is_own_group and old.workgroup == new.workgroup
    issue_suffices = space == GLOBAL and launch.shares_one_cache and not old.traits & DETACHED
    known = UNKNOWN
    if is_own_group and old.slot == new.slot:
        is_in_step = old.queue == new.queue or not (old.traits | new.traits) & (COPIES if space == LDS else DETACHED)
        known = OVER if is_in_step or old.time <= complete_until(wave, old.queue) else IN_FLIGHT
    elif is_own_group and old.time <= clock[turn, HEARD]:
        is_over = (is_near and issue_suffices) or old.time <= clock[turn, old.queue]
        known = OVER if is_over else IN_FLIGHT
    if known == OVER or wave.knowledge == 0:
        return known
    return max(known, order.search(launch, wave, old, issue_suffices, is_near, memory.nodes, memory.stack))


@compiled
def _tolerates(first: Record, second: Record) -> bool:
    """Whether the two are meant to meet in either order."""
    if first.kind == UPDATE and second.kind == READ and first.traits & COMPARES_AND_SWAPS:
        return True  # such a loop starts from a plain load
    are_atomic = (first.kind == UPDATE or first.traits & ATOMIC) and (second.kind == UPDATE or second.traits & ATOMIC)
    return bool(are_atomic or (first.traits & READS_FLAGS and second.kind == WRITE))


@compiled
def _is_overtaken(old: Record, new: Record, known: int) -> bool:
    """Data may be read with cache bits too. A store that a later flag has overtaken is data, unless it is polled."""
    return bool(known == IN_FLIGHT and old.kind == WRITE and new.kind == READ and not new.traits & POLLS)


@compiled
def _report(
    launch: Record, wave: Record, event: Record, lane: int, addresses: Array, old: Record, known: int, faults: Array
) -> None:
    is_own = old.slot == event.slot and old.time > wave.started
    race = Problem.LDS_RACE if event.space == LDS else Problem.GLOBAL_RACE
    fault = faults[(Problem.MEMORY_IN_FLIGHT if is_own else race).value]
    if is_first_time(fault, event, wave.time):
        fault.address, fault.lane, fault.detail = lane_address(event, addresses, lane), lane, known
        fault.other_site, fault.other_kind = old.site, old.kind
        fault.other_workgroup, fault.other_wave = old.workgroup, old.wave
    if is_own:
        need_wait(fault, old.queue, weakest_wait(launch, wave, old.queue, old.time))


@compiled
def _synchronise(launch: Record, wave: Record, clock: Array, event: Record, head: int, memory: Memory) -> None:
    """Acquire from the latest write in a list, and release if the new access could be setting a flag."""
    accesses, nodes = memory.accesses, memory.nodes
    new, earlier = accesses[0], 0
    while head and not (accesses[head].kind != READ and accesses[head].bytes & new.bytes):
        head = accesses[head].next
    acquires = new.traits & ACQUIRES
    if head and new.kind != WRITE and (event.space != LDS or accesses[head].time > wave.started):
        old = accesses[head]
        known = UNKNOWN if old.kind == UPDATE else _knowledge_of(launch, wave, clock, event.space, old, memory)
        earlier = 0 if _is_overtaken(old, new, known) else old.node
        if earlier == 0 and known == UNKNOWN:
            earlier = order.everything_until(launch, nodes, old.time)
        if earlier and acquires:
            order.acquire(launch, wave, earlier, nodes)
    if new.node:
        # A flag in LDS takes effect after all that went before it in its own queue.
        drained = new.queue if event.space == LDS else -1
        new.node = order.release(launch, wave, event.slot, clock, 0 if acquires else earlier, drained, nodes)


@compiled
def _prepend(launch: Record, accesses: Array, original: int, remaining: int, tail: int) -> int:
    launch.accesses_used += 1
    accesses[launch.accesses_used] = accesses[original]
    accesses[launch.accesses_used].bytes, accesses[launch.accesses_used].next = remaining, tail
    return int(launch.accesses_used)


@compiled
def _step(
    launch: Record,
    wave: Record,
    clock: Array,
    event: Record,
    lane: int,
    addresses: Array,
    head: int,
    faults: Array,
    memory: Memory,
) -> int:
    """Check the access in entry 0 against a list, and return the list that it leaves."""
    accesses, kept, new = memory.accesses, memory.kept, memory.accesses[0]
    if new.node or new.traits & ACQUIRES:
        _synchronise(launch, wave, clock, event, head, memory)
    count, culprit, culprit_known = 0, 0, UNKNOWN
    saw_repeat = saw_ordered_write = saw_unordered_write = False
    index = head
    while index:
        old = accesses[index]
        if event.space == LDS and old.time <= wave.started:
            break  # the rest are from an earlier workgroup
        known = UNKNOWN
        if old.bytes & new.bytes and (old.kind != READ or new.kind != READ or old.bytes & ~new.bytes == 0):
            is_search_wasted = old.kind == READ and new.kind == READ and old.workgroup != new.workgroup
            known = UNKNOWN if is_search_wasted else _knowledge_of(launch, wave, clock, event.space, old, memory)
            if old.kind == WRITE:
                saw_repeat |= old.repeats
                saw_ordered_write |= known == OVER
                saw_unordered_write |= known != OVER
            if known != OVER and (old.kind != READ or new.kind != READ):
                is_overtaken = _is_overtaken(old, new, known)
                is_worse = not culprit or (accesses[culprit].kind == WRITE and old.kind == UPDATE)
                if is_worse and (is_overtaken or not (_tolerates(old, new) or _tolerates(new, old))):
                    culprit, culprit_known = index, known
        is_superseded = known == OVER and old.kind == new.kind
        kept[count, 0], kept[count, 1] = index, old.bytes & ~new.bytes if is_superseded else old.bytes
        count, index = count + 1, old.next

    # Several waves may write the same bytes, and then any one of those writes is enough for a reader.
    new.repeats = new.kind == WRITE and saw_unordered_write and not event.changed >> lane & 1
    is_repeated = new.repeats or (new.kind == READ and saw_repeat and saw_ordered_write)
    if culprit and (not is_repeated or accesses[culprit].kind == UPDATE):
        _report(launch, wave, event, lane, addresses, accesses[culprit], culprit_known, faults)
    live, spare = 0, -1
    needs_write = new.kind == READ
    for number in range(count):
        if new.kind == WRITE and not new.repeats:
            kept[number, 1] &= ~new.bytes
        if kept[number, 1]:
            live += 1
            if needs_write and accesses[kept[number, 0]].kind != READ:
                needs_write = False
            elif spare < 0:
                spare = number
    if live == LONGEST_LIST:
        kept[spare, 1] = 0

    tail = 0
    for number in range(count - 1, -1, -1):
        index, remaining = kept[number, 0], kept[number, 1]
        if remaining == accesses[index].bytes and accesses[index].next == tail:
            tail = index
        elif remaining:
            tail = _prepend(launch, accesses, index, remaining, tail)
    # Lists that come out alike must be one list, or in time no two dwords would share theirs.
    made, key = memory.made[tail % MEMO], tail << 5 | new.repeats << 4 | new.bytes
    if made.head <= launch.accesses_before or made.key != key or new.node:
        made.key, made.head = key, _prepend(launch, accesses, 0, new.bytes, tail)
    return int(made.head)


@compiled
def _memo_place(key: int) -> Array:
    return np.uint8((key >> 5) + 61 * key)


@apart
def _move_whole_lanes(
    cells: Array, memo: Array, fresh: int, spots: Array, shift: int, size: int, lanes: int, changed: int
) -> int:
    """Most lanes move a few dwords that have always moved together. Returns the lanes from the first that does not."""
    last = np.uint64(size // 4 - 1)
    second, third = min(np.uint64(1), last), np.uint64(size // 8)
    while lanes:
        lane = lowest_bit(lanes)
        first = np.uint64(spots[np.uint64(lane)] + shift >> 2)
        head = cells[first]
        key = head << 5 | (changed >> lane & 1) << 4 | 15
        entry = memo[_memo_place(key)]
        new = entry.head
        differences = head ^ cells[first + second] | head ^ cells[first + third] | head ^ cells[first + last]
        if differences | entry.key ^ key or new <= fresh:
            break
        cells[first] = cells[first + second] = cells[first + third] = cells[first + last] = new
        lanes &= lanes - 1
    return lanes


@compiled
def touch(
    launch: Record,
    wave: Record,
    clock: Array,
    event: Record,
    site: Record,
    addresses: Array,
    touched: tuple[Array, int, int, bool, bool],
    faults: Array,
    memory: Memory,
) -> None:
    """Each of the lanes is at its spot + shift."""
    spots, shift, lanes, is_one_place, is_aligned = touched
    cells, memo, new = memory.cells, memory.memo, memory.accesses[0]
    size: Any = np.int64(event.size)
    new.time, new.site, new.slot, new.traits, new.kind = wave.time, event.site, event.slot, site.traits, event.kind
    new.workgroup, new.wave = event.workgroup, event.wave
    new.queue = site.lds_queue if event.space == LDS else site.queue
    # Only a write to one small place is remembered as a possible flag.
    new.node = event.kind != READ and is_one_place and size <= 16
    launch.accesses_before = launch.accesses_used
    lanes = lanes & -lanes if is_one_place else lanes
    if event.space == LDS:
        _mark_pages(memory.used_pages, wave.lds_place, wave.lds_place + launch.lds_size)
    else:
        _visit_lanes(memory.used_pages, cells, spots, shift, size, lanes)
    are_whole = is_aligned and (size == 4 or size == 8 or size == 16)
    while lanes:
        if are_whole:
            lanes = _move_whole_lanes(cells, memo, launch.accesses_before, spots, shift, size, lanes, event.changed)
            if not lanes:
                break
        lane = lowest_bit(lanes)
        place, end = spots[lane] + shift, spots[lane] + shift + size
        while place < end:
            width = min(4 - (place & 3), end - place)
            head, new.bytes = cells[np.uint64(place >> 2)], (1 << width) - 1 << (place & 3)
            key = head << 5 | (event.changed >> lane & 1) << 4 | new.bytes
            entry = memo[_memo_place(key)]
            if entry.key != key or entry.head <= launch.accesses_before:
                entry.key, entry.head = key, _step(launch, wave, clock, event, lane, addresses, head, faults, memory)
            cells[np.uint64(place >> 2)] = entry.head
            place += width
        lanes &= lanes - 1


@compiled
def _mark_pages(used_pages: Array, start: int, end: int) -> None:
    for page in range(start >> PAGE_BITS, (end >> PAGE_BITS) + 1):
        used_pages[page] = True


@apart
def _visit_lanes(used_pages: Array, cells: Array, spots: Array, shift: int, size: int, lanes: int) -> None:
    while lanes:
        place = spots[np.uint64(lowest_bit(lanes))] + shift
        lanes &= lanes - 1
        # Always true. Reading the cells here lets the host fetch them all at once, and not one after another.
        used_pages[np.uint64(place >> PAGE_BITS)] = cells[np.uint64(place >> 2)] >= 0
        if (place ^ place + size) >> PAGE_BITS:
            _mark_pages(used_pages, place, place + size)


@entry_point
def collect(cells: Array, used_pages: Array, accesses: Array, used: int, places: Array) -> int:
    """Pack the entries that cells still lead to, and return their number. `places` starts as zeros."""
    for page in range(len(used_pages)):
        for cell in range(page * PAGE_CELLS, (page + 1) * PAGE_CELLS if used_pages[page] else 0):
            places[cells[cell]] = 1
    for index in range(used, 0, -1):  # a list runs towards lower entries
        if places[index]:
            places[accesses[index].next] = 1
    places[0] = live = 0
    for index in range(1, used + 1):
        if places[index]:
            live += 1
            places[index] = live
            accesses[live] = accesses[index]
            accesses[live].next = places[accesses[live].next]
    for page in range(len(used_pages)):
        for cell in range(page * PAGE_CELLS, (page + 1) * PAGE_CELLS if used_pages[page] else 0):
            cells[cell] = places[cells[cell]]
    return live
