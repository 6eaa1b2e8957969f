"""The one pass over a batch of events, which hands each to the checks that care about it."""

from enum import IntEnum
from typing import NamedTuple

from wavetank.checks.dynamic import barriers, bounds, history, in_flight, order
from wavetank.checks.dynamic.history import LONGEST_LIST, Memory
from wavetank.checks.dynamic.state import GLOBAL, LDS, PRIVATE, Problem, is_first_time
from wavetank.engine.observed.compiled import Array, Record, compiled, entry_point
from wavetank.engine.observed.events import EventKind
from wavetank.semantics.wave import WORKGROUP_BARRIER

MOST_STRAYS = 100_000  # by one wave; stray loads give zeros, which can keep a search going for ever


class Pause(IntEnum):
    DONE = 0
    NEEDS_ROOM = 1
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
    runs: Array


@compiled
def _on_access(event: Record, addresses: Array, tables: Tables, memory: Memory) -> int:
    launch, wave, site, runs = tables.launch[0], tables.waves[event.slot], tables.sites[event.site], tables.runs
    races = (event.space == LDS and launch.lds_races) or (event.space == GLOBAL and launch.global_races)
    launch.accesses_wanted = (64 if event.lanes != 1 else 1) * (event.size // 4 + 2) * LONGEST_LIST
    if races and launch.accesses_used + launch.accesses_wanted >= len(memory.accesses):
        return Pause.NEEDS_ROOM.value
    # Lanes are taken one by one only if something is amiss.
    for may_join in (event.space != PRIVATE, False):
        count = bounds.list_runs(event, addresses, runs, may_join)
        stray = bounds.place_runs(launch, event, site, runs, count, tables.readable, tables.writable)
        if stray < 0:
            break
    if stray >= 0:
        bounds.note_stray(wave, event, runs[stray], tables.faults[event.site, Problem.STRAY_ACCESS.value])
    if event.space != PRIVATE:
        barriers.access(tables.waves, event, tables.faults)
    if races:
        clock, faults = tables.clocks[event.slot], tables.faults[event.site]
        history.touch(launch, wave, clock, event, site, runs, count, faults, memory)
    return Pause.RUNAWAY.value if wave.strays > MOST_STRAYS else Pause.DONE.value


@compiled
def _on_control(event: Record, tables: Tables, nodes: Array) -> None:
    launch, wave, kind = tables.launch[0], tables.waves[event.slot], event.kind
    group, turn = divmod(event.slot, launch.waves_per_group)
    if kind == EventKind.WORKGROUP_START.value:
        for meeting in range(tables.meeting_nodes.shape[1]):
            tables.meeting_nodes[group, meeting] = 0
    elif kind == EventKind.WAVE_START.value:
        wave.started = launch.time if turn == 0 else tables.waves[event.slot - turn].started
        wave.strays = wave.meeting = wave.knowledge = wave.summary = wave.last_acquired = 0
        in_flight.start_wave(wave)
        barriers.start_wave(wave)
    elif kind == EventKind.BARRIER_WAIT.value:
        wave.meeting = order.meeting_of(launch, event) + 1
    elif kind == EventKind.BARRIER_SIGNAL.value or kind == EventKind.WAVE_END.value:
        meeting = order.meeting_of(launch, event)
        met, known = tables.meeting_clocks[group, meeting], tables.meeting_nodes[group, meeting]
        known = order.arrive(launch, wave, turn, tables.clocks[event.slot], met, known, nodes)
        tables.meeting_nodes[group, meeting] = known
        if kind == EventKind.WAVE_END.value:
            barriers.end_wave(tables.waves, event)
        elif event.stride == WORKGROUP_BARRIER:
            barriers.signal(wave, event, tables.faults[event.site])
    elif kind == EventKind.UNDEFINED_USE.value:
        fault = tables.faults[event.site, Problem.UNDEFINED_USE.value]
        if is_first_time(fault, event, wave.time):
            fault.address, fault.detail = event.address, event.lanes


@entry_point
def read_events(events: Array, start: int, addresses: Array, tables: Tables, memory: Memory) -> tuple[int, int]:
    """Returns a Pause, and the event to go on from."""
    launch, sites, words = tables.launch[0], tables.sites, tables.words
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
                order.leave(launch, wave, tables.clocks[event.slot], met, known, memory.nodes)
            for index in range(site.first_word, site.first_word + site.words):
                word = words[index]
                if wave.loading[word.number] & (word.reads | word.writes):
                    fault = tables.faults[event.site, Problem.REGISTER_IN_FLIGHT.value]
                    in_flight.check_word(launch, wave, event, word, sites, tables.loads[event.slot], fault)
            if site.is_wait:
                in_flight.wait(launch, wave, site)
            if site.queue >= 0:
                in_flight.issue(launch, wave, event, site, words, tables.loads[event.slot])
        elif event.kind <= EventKind.ATOMIC.value:
            pause = _on_access(event, addresses, tables, memory)
            if pause != Pause.DONE.value:
                return pause, number
        else:
            _on_control(event, tables, memory.nodes)
    return Pause.DONE.value, len(events)
