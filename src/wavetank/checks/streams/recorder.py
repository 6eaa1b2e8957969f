"""The observer that records which bytes of global memory a kernel touches, in a bitmap for each page and mode."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import numpy as np

from wavetank.asm.waitcnt.counters import Traffic, queue_for, waits_of
from wavetank.checks.dynamic import sites
from wavetank.checks.dynamic.race.spin_loops import polling_loop
from wavetank.checks.findings import Site, site_in
from wavetank.checks.streams.accesses import Access, Memory, Mode
from wavetank.checks.streams.scopes import shows_scope
from wavetank.checks.streams.spans import Spans
from wavetank.engine.events.format import MEMORY_SOURCE, ORIGIN_SHIFT, Event, EventBatch, EventKind, ObservedLaunch
from wavetank.engine.hostcall import HOSTCALL_BUFFER
from wavetank.isa import Instruction, format_instruction
from wavetank.isa.cache_policy import Caches, Scope, cache_policy
from wavetank.isa.properties import Direction, properties_of
from wavetank.observers.accesses import GLOBAL, READ, UPDATE, WRITE, lane_address
from wavetank.observers.compiled import (
    bit_count,
    cached_jit,
    grown,
    inline_jit,
    low_bits,
    lowest_bit,
    noinline_jit,
)
from wavetank.observers.site_table import SiteTable
from wavetank.support.records import I8, I32, I64, Array, Record, as_numpy, zeros

_PAGE_BITS, _LINE_BITS, _LINES = 12, 6, 64
_MODE_SHIFT = 48  # a mark is an address with its mode above it
_ADDRESS_LIMIT = 1 << 47
_WIDEST_FLAG = 8
_USUAL_EDGES = 1024


class _SiteModes(Record):
    modes: Annotated[Array[I8], UPDATE + 1]  # by the kind of event
    word_mode: I8  # of a store of one word
    other_modes: I32  # a bit for each
    is_fence: bool


class _Page(Record):
    number: I64  # of its marks
    lines: Annotated[Array[I64], _LINES]  # a bit for each byte
    sites: Annotated[Array[I32], _LINES]  # the first to touch each line


class _Launch(Record):
    hostcalls_start: I64
    hostcalls_end: I64
    unwanted_modes: I32  # a bit for each
    has_unlisted_use: bool  # of an undefined value
    has_global_source: bool


class _Modes(SiteTable[_SiteModes]):
    def __init__(self, launch: ObservedLaunch) -> None:
        super().__init__(_SiteModes)
        self._target, self._fetch, self._sites = launch.code_object.target, launch.instruction_at, launch.sites
        self._facts: sites.Sites = launch.site_tables[sites.Sites]
        self._wave_size = launch.wave_size

    def _describe(self, site: _SiteModes, instruction: Instruction) -> None:
        self._facts.catch_up(self._sites)
        traits, found = self._facts.table[self._count].traits, properties_of(instruction)
        has_store_counter = queue_for(Traffic.STORE, self._target) != queue_for(Traffic.LOAD, self._target)
        is_unmarked = not shows_scope(self._target)  # an atomic store has no bit for its scope
        site.is_fence = found.writes_back or (is_unmarked and has_store_counter and self._awaits_stores(instruction))
        if found.memory is None:
            return
        is_atomic, is_load = bool(traits & sites.ATOMIC), found.memory.direction is Direction.LOAD
        polls = bool(traits & sites.POLLS)
        if is_atomic and is_load and not (polls or traits & sites.STARTS_SWAPS):
            polls = bool(polling_loop(instruction, self._fetch, self._target, self._wave_size, takes_messages=True))
        if polls:
            site.modes[READ] = Mode.POLL
        elif traits & sites.STARTS_SWAPS:  # it is part of an atomic update, and waits for no flag
            site.modes[READ] = Mode.SIGNAL
        else:
            site.modes[READ] = Mode.COHERENT_READ if is_atomic else Mode.READ
        site.modes[UPDATE] = Mode.EXCHANGE if traits & sites.ACQUIRES else Mode.SIGNAL
        site.modes[WRITE] = Mode.WRITE
        policy = cache_policy(instruction, self._target)
        is_device_atomic = found.memory.is_atomic and not is_unmarked and policy.scope < Scope.SYSTEM
        site.other_modes = found.memory.is_float_atomic << Mode.FLOAT_ATOMIC | is_device_atomic << Mode.DEVICE_ATOMIC
        site.other_modes |= (polls or (is_load and Caches.L2 in policy.non_temporal)) << Mode.RECEIVE
        is_volatile = is_unmarked and self._awaits_stores(self._fetch(instruction.end))
        if is_atomic or is_volatile or policy.may_be_volatile:
            site.word_mode = Mode.SIGNAL
        else:
            site.word_mode = Mode.WORD_WRITE if is_unmarked else Mode.WRITE
        if is_atomic:
            site.modes[WRITE] = Mode.SIGNAL

    def _awaits_stores(self, instruction: Instruction | None) -> bool:
        if instruction is None or not properties_of(instruction).is_wait:
            return False
        return waits_of(instruction, self._target).get(queue_for(Traffic.STORE, self._target).counter) == 0


class AccessRecorder:
    """It follows a `Checker`, whose facts about instructions it shares."""

    is_thread_safe, reads_terse_events = False, True

    def __init__(self, *, notes_messages: bool = False) -> None:
        self._pages, self._used, self._index = zeros(_Page, 0), zeros(int, 1), zeros(int, 0)
        self._launch = zeros(_Launch, 1)
        self._launch[0].unwanted_modes = (not notes_messages) << Mode.RECEIVE
        self._garbage: list[Access] = []
        self.received: list[Access] = []  # after `accesses`: the reads that may be of messages

    def begin(self, launch: ObservedLaunch) -> None:
        tables = launch.site_tables
        self._modes: _Modes = tables.get(_Modes) or tables.setdefault(_Modes, _Modes(launch))
        self._code, self._sites, self._wave_size = launch.code_object, launch.sites, launch.wave_size
        self._is_fenced = zeros(int, launch.resident_groups * launch.waves_per_group)
        if found := next((each for each in launch.buffers.own if each.name == HOSTCALL_BUFFER), None):
            self._launch[0].hostcalls_start, self._launch[0].hostcalls_end = found.start, found.end
        self._grow()

    def observe(self, batch: EventBatch) -> None:
        self._modes.catch_up(self._sites)
        (events, addresses), number = batch, 0
        state = self._launch, self._modes.table, self._is_fenced, self._used
        while (number := _record(events, number, addresses, *state, self._pages, self._index)) < len(events):
            self._grow()

    def end(self) -> None:
        pass

    def accesses(self, memory_at: Callable[[int], Memory | None]) -> Iterator[Access]:
        """Those to the allocations that the function knows."""
        if not self._used[0]:
            return
        order = np.argsort(as_numpy(self._pages)["number"][: self._used[0]])
        edges = np.empty(_USUAL_EDGES, np.int64)
        while (count := _list_edges(self._pages, order, edges)) > edges.size:
            edges = np.empty(count, np.int64)
        marks, mark = Spans(edges[:count:2].copy(), edges[1:count:2].copy()), 0
        pages = as_numpy(self._pages)
        site_at = partial(self._site_at, pages["number"][order], pages["sites"][order])
        self._pages = zeros(_Page, 0)  # the sites are all that a finding needs
        while (next_run := marks.ends.searchsorted(mark, "right")) < marks.ends.size:
            mark = max(mark, int(marks.starts[next_run]))
            mode, address = divmod(mark, 1 << _MODE_SHIFT)
            if memory := memory_at(address):
                base, first = mode << _MODE_SHIFT, mark
                mark = base + memory.address + memory.size
                starts, ends = marks.within(first, mark)
                access = Access(memory, Mode(mode), Spans(starts - base, ends - base), partial(site_at, base))
                if mode == Mode.UNDEFINED:
                    self._garbage.append(access)
                elif mode == Mode.RECEIVE:
                    self.received.append(access)
                else:
                    yield access
            else:
                self._launch[0].has_unlisted_use |= mode == Mode.UNDEFINED
                mark = int(marks.ends[next_run])

    def garbage(self) -> list[Access]:
        """After `accesses`: the undefined bytes that were stored, if that is all that became of undefined values."""
        return [] if self._launch[0].has_unlisted_use else self._garbage

    @property
    def has_global_source(self) -> bool:
        """Whether an undefined value that was used or stored came from global memory."""
        return bool(self._launch[0].has_global_source)

    def _site_at(self, numbers: np.ndarray, line_sites: np.ndarray, base: int, address: int) -> Site:
        page, line = divmod(base + address >> _LINE_BITS, _LINES)
        instruction = self._sites[line_sites[numbers.searchsorted(page), line]]
        text = format_instruction(instruction, self._code.target, self._wave_size)
        return site_in(self._code, instruction.address, text)

    def _grow(self) -> None:
        self._pages = grown(self._pages, 8 * len(self._pages) or 16)
        self._index = zeros(int, 2 * len(self._pages))


@inline_jit
def _slot_of(pages: Array[_Page], index: Array[int], number: int) -> int:
    """In the index, which holds each page's position plus one: the page's own slot, or else a free one."""
    slot = (number + (number >> 20) * 0x9E3779B1) * 499 & len(index) - 1
    while index[slot] and pages[index[slot] - 1].number != number:
        slot = slot + 1 & len(index) - 1
    return slot


@noinline_jit
def _mark(pages: Array[_Page], index: Array[int], used: Array[int], start: int, end: int, site: int) -> bool:
    """False if there is no room. Marking a byte again does no harm."""
    while start < end:
        slot = _slot_of(pages, index, start >> _PAGE_BITS)
        if not index[slot]:
            if used[0] == len(pages):
                return False
            pages[used[0]].number = start >> _PAGE_BITS
            used[0] += 1
            index[slot] = used[0]
        page, stop = pages[index[slot] - 1], min(end, (start | low_bits(_PAGE_BITS)) + 1)
        while start < stop:
            line, first = start >> _LINE_BITS & _LINES - 1, start & 63
            if not page.lines[line]:
                page.sites[line] = site
            page.lines[line] |= low_bits(stop - start) << first
            start += 64 - first
    return True


@inline_jit
def _mark_lanes(
    pages: Array[_Page], index: Array[int], used: Array[int], event: Event, addresses: Array[int], mode: int
) -> bool:
    lanes, base, size = event.lanes, mode << _MODE_SHIFT, event.size
    while lanes:
        first = lowest_bit(lanes)
        start = lane_address(event, addresses, first)
        end = start + size
        if event.stride == size or event.stride == 0:  # a whole row of lanes at once
            gaps = ~(lanes >> first)
            row = lowest_bit(gaps) if gaps else 64 - first
            end, lanes = end + event.stride * (row - 1), lanes & ~low_bits(first + row)
        else:
            lanes &= lanes - 1
            while lanes:
                address = lane_address(event, addresses, lowest_bit(lanes))
                if address < start or address > end:
                    break
                end, lanes = max(end, address + size), lanes & lanes - 1
        if 0 <= start < _ADDRESS_LIMIT and not _mark(pages, index, used, base + start, base + end, event.site):
            return False
    return True


@cached_jit
def _record(
    events: Array[Event],
    start: int,
    addresses: Array[int],
    launches: Array[_Launch],
    table: Array[_SiteModes],
    is_fenced: Array[int],
    used: Array[int],
    pages: Array[_Page],
    index: Array[int],
) -> int:
    """Read until the end, or until the pages run out. Returns the event to go on from."""
    if used[0] and not index[_slot_of(pages, index, pages[0].number)]:  # the index is new
        for position in range(used[0]):
            index[_slot_of(pages, index, pages[position].number)] = position + 1
    launch = launches[0]
    for number in range(start, len(events)):
        event = events[number]
        kind = event.kind
        if kind == EventKind.INSTRUCTION.value:
            for executed in range(event.site - event.earlier, event.site + 1):
                is_fenced[event.slot] |= table[executed].is_fence
        elif kind <= UPDATE:
            if event.space != GLOBAL:
                continue
            if is_fenced[event.slot]:
                address = lane_address(event, addresses, lowest_bit(event.lanes))
                is_fenced[event.slot] = not launch.hostcalls_start <= address < launch.hostcalls_end  # printf's own
            site = table[event.site]
            mode = site.modes[kind]
            if kind == WRITE and event.size <= _WIDEST_FLAG and (event.stride == 0 or bit_count(event.lanes) == 1):
                mode = Mode.SIGNAL.value if is_fenced[event.slot] else site.word_mode
            modes = 1 << mode | site.other_modes & ~launch.unwanted_modes
            while modes:
                if not _mark_lanes(pages, index, used, event, addresses, lowest_bit(modes)):
                    return number
                modes &= modes - 1
        elif kind == EventKind.UNDEFINED_BYTES.value:
            if not _mark_lanes(pages, index, used, event, addresses, Mode.UNDEFINED.value):
                return number
        elif kind == EventKind.UNDEFINED_USE.value:
            launch.has_unlisted_use |= not event.lists_bytes
            launch.has_global_source |= event.origin & low_bits(ORIGIN_SHIFT) == MEMORY_SOURCE + GLOBAL
        elif kind == EventKind.WAVE_START.value or kind == EventKind.BARRIER_SIGNAL.value:
            is_fenced[event.slot] = 0  # that wait was the barrier's own
    return len(events)


@cached_jit
def _list_edges(pages: Array[_Page], order: Array[int], edges: Array[int]) -> int:
    """The start and the end of each run of marks, as far as there is room. Returns their number."""
    count, reached = 0, 0  # the number is odd inside a run, which has come as far as `reached`
    for position in order:
        page = pages[position]
        for line in range(_LINES):
            bits, first = page.lines[line], page.number << _PAGE_BITS | line << _LINE_BITS
            if count & 1 and reached != first:
                if count < len(edges):
                    edges[count] = reached
                count += 1
            changes, reached = bits ^ (bits << 1 | count & 1), first + 64
            while changes:
                if count < len(edges):
                    edges[count] = first + lowest_bit(changes)
                count, changes = count + 1, changes & changes - 1
    if count & 1 and count < len(edges):
        edges[count] = reached
    return count + (count & 1)
