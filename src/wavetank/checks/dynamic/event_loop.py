"""The one pass over a batch of events, which hands each to the checks that care about it."""

from enum import IntEnum
from typing import NamedTuple

from wavetank.checks.dynamic import barriers, bounds, missing_wait, uninitialized
from wavetank.checks.dynamic.race import happens_before
from wavetank.checks.dynamic.race.access_history import History, has_room
from wavetank.checks.dynamic.race.conflicts import Scratch
from wavetank.checks.dynamic.race.shadow_update import touch
from wavetank.checks.dynamic.sites import MEETS_GRID
from wavetank.checks.dynamic.state import GLOBAL, LDS, PRIVATE
from wavetank.engine.events.format import EventKind
from wavetank.observers.numba_support import Array, Record, cached_jit, inline_jit, with_fixed_types
from wavetank.semantics.wave import WORKGROUP_BARRIER


class Pause(IntEnum):
    DONE = 0
    NEEDS_ROOM = 1  # in the history of the event's space
    NEEDS_SLOTS = 2
    RUNAWAY = 3


class Tables(NamedTuple):
    launch: Array  # one record
    sites: Array
    words: Array
    faults: Array  # [site, problem]
    waves: Array  # [slot]
    loads: Array  # [slot, register id]
    clocks: Array  # [slot, wave of the group, column]
    meeting_clocks: Array  # [group, meeting, wave of the group, column]
    meeting_nodes: Array  # [group, meeting]
    readable: Array
    writable: Array
    spots: Array  # scratch: an address or place for each lane
    lds_history: History
    global_history: History
    scratch: Scratch


@inline_jit
def _on_access(event: Record, addresses: Array, tables: Tables) -> int:
    launch, wave, site, spots = tables.launch[0], tables.waves[event.slot], tables.sites[event.site], tables.spots
    races = (event.space == LDS and launch.lds_races) or (event.space == GLOBAL and launch.global_races)
    history = tables.lds_history if event.space == LDS else tables.global_history
    if races and not has_room(history, (64 if event.lanes != 1 else 1) * (event.size // 4 + 2)):
        return Pause.NEEDS_ROOM.value
    low, high, bits = bounds.spread(event, addresses, spots)
    place = bounds.place_of(launch, wave, event, low, high, tables.readable, tables.writable)
    shift, lanes, is_aligned = place - low, event.lanes if place >= 0 else 0, (bits | place - low) & 3 == 0
    if place == bounds.STRAY:
        fault = tables.faults[event.site, bounds.STRAY_ACCESS]
        lanes = bounds.place_lanes(launch, wave, event, site, spots, tables.readable, tables.writable, fault)
        shift, is_aligned = 0, False
    if event.space != PRIVATE:
        barriers.access(tables.waves, event, tables.faults)
    if races and lanes:
        clock, faults = tables.clocks[event.slot], tables.faults[event.site]
        touched = spots, shift, lanes, low, high, is_aligned
        touch(launch, wave, clock, event, site, addresses, touched, faults, history, tables.scratch)
    return Pause.RUNAWAY.value if wave.strays > bounds.MOST_STRAYS else Pause.DONE.value


@inline_jit
def _on_control(event: Record, tables: Tables, nodes: Array) -> None:
    launch, wave, kind = tables.launch[0], tables.waves[event.slot], event.kind
    group, turn = divmod(event.slot, launch.waves_per_group)
    if kind == EventKind.WORKGROUP_START.value:
        for meeting in range(tables.meeting_nodes.shape[1]):
            tables.meeting_nodes[group, meeting] = 0
    elif kind == EventKind.WAVE_START.value:
        wave.started = launch.time if turn == 0 else tables.waves[event.slot - turn].started
        wave.first_slot = event.slot - turn
        wave.lds_place = 4 * (event.slot // launch.waves_per_workgroup * launch.lds_cells)
        wave.strays = wave.meeting = wave.knowledge = wave.summary = wave.last_acquired = 0
        missing_wait.start_wave(wave)
        barriers.start_wave(wave)
    elif kind == EventKind.BARRIER_WAIT.value:
        wave.meeting = happens_before.meeting_of(launch, event) + 1
    elif kind == EventKind.BARRIER_SIGNAL.value or kind == EventKind.WAVE_END.value:
        meeting = happens_before.meeting_of(launch, event)
        met, known = tables.meeting_clocks[group, meeting], tables.meeting_nodes[group, meeting]
        known = happens_before.arrive(launch, wave, turn, tables.clocks[event.slot], met, known, nodes)
        tables.meeting_nodes[group, meeting] = known
        if kind == EventKind.WAVE_END.value:
            barriers.end_wave(tables.waves, event)
        elif event.stride == WORKGROUP_BARRIER:
            barriers.signal(wave, event, tables.faults[event.site])
    elif kind == EventKind.UNDEFINED_USE.value:
        uninitialized.note_use(wave, event, tables.faults[event.site])


@with_fixed_types
@cached_jit
def read_events(events: Array, start: int, addresses: Array, tables: Tables) -> tuple[int, int]:
    """Returns a Pause, and the event to go on from."""
    launch, sites, words, nodes = tables.launch[0], tables.sites, tables.words, tables.scratch.nodes
    for number in range(start, len(events)):
        event = events[number]
        if event.slot >= len(tables.waves):
            return Pause.NEEDS_SLOTS.value, number
        wave = tables.waves[event.slot]
        launch.time += 1
        if event.kind == EventKind.INSTRUCTION.value:
            site, wave.time = sites[event.site], launch.time
            if wave.meeting:
                group, meeting = event.slot // launch.waves_per_group, wave.meeting - 1
                met, known = tables.meeting_clocks[group, meeting], tables.meeting_nodes[group, meeting]
                happens_before.leave(launch, wave, tables.clocks[event.slot], met, known, nodes)
            for index in range(site.first_word, site.first_word + site.words):
                word = words[index]
                if wave.loading[word.number] & (word.reads | word.writes):
                    fault = tables.faults[event.site, missing_wait.REGISTER_IN_FLIGHT]
                    missing_wait.check_word(launch, wave, event, word, sites, tables.loads[event.slot], fault)
            if site.traits & MEETS_GRID:
                happens_before.acquire(launch, wave, happens_before.everything_until(launch, nodes, launch.time), nodes)
            if site.is_wait:
                missing_wait.wait(launch, wave, site)
            if site.queue >= 0:
                missing_wait.issue(launch, wave, event, site, words, tables.loads[event.slot])
        elif event.kind <= EventKind.ATOMIC.value:
            pause = _on_access(event, addresses, tables)
            if pause != Pause.DONE.value:
                return pause, number
        else:
            _on_control(event, tables, nodes)
    return Pause.DONE.value, len(events)
