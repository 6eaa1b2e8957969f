"""One thread's pass over its events, which the scheduler calls itself. It takes one workgroup at a time."""

from typing import NamedTuple

from wavetank.checks.dynamic import wait_counters
from wavetank.checks.dynamic.clipping import Descriptors, overflowed_lanes
from wavetank.checks.dynamic.footprint import ShadowMap, locate, touches_buffer
from wavetank.checks.dynamic.lds_bounds import lanes_outside_array, switched_off_lanes
from wavetank.checks.dynamic.paths import Trail, follow, start_trail
from wavetank.checks.dynamic.screen import lds_phases, ownership
from wavetank.checks.dynamic.screen.lanes import extent
from wavetank.checks.dynamic.screen.lds_phases import Phases
from wavetank.checks.dynamic.screen.ownership import Owners, Reach
from wavetank.checks.dynamic.sites import DETACHED, INCREMENTS, POLLS, SCALAR_MEMORY, SiteFacts
from wavetank.checks.dynamic.state import Launch, Wave
from wavetank.checks.dynamic.view_gaps import Views, lanes_in_gaps
from wavetank.engine.events.format import Event, EventKind, Log
from wavetank.observers.accesses import GLOBAL, LDS, READ, UPDATE, lane_address, repeating_lanes
from wavetank.observers.compiled import cached_jit, inline_jit, lowest_bit, noinline_jit
from wavetank.observers.site_table import MOST_QUEUES
from wavetank.semantics.wave import WORKGROUP_BARRIER
from wavetank.support.records import I64, Array, Record

_NEXT_EVENT, _NEXT_ADDRESS, _OVERFLOWED = (each.offset // 8 for each in (Log.event, Log.listed, Log.overflowed))
_NATIVE_BATCHES = 1024  # between two looks from Python, which may have this code compiled better
_EVENT_BYTES = Event.DTYPE.itemsize


class Progress(Record):
    events: I64  # their address
    position: I64  # among them
    known_sites: I64
    room: I64  # for paths
    waves: I64  # of the workgroup that is under way, or 0
    workgroups: I64  # so far
    batches: I64
    has_doubt: bool
    tracks_more: bool  # the doubt is about reads that it did not track, and it has marked their instructions
    is_over: bool  # the launch


class Site(Record):
    reach: Reach
    signals: I64  # the most that a wave had made when it accessed memory from here, counted as phases are


class Screener(NamedTuple):
    progress: Array[Progress]  # one record
    log: Array[int]
    events: Array[Event]
    addresses: Array[int]
    launch: Array[Launch]  # one record
    facts: Array[SiteFacts]
    sites: Array[Site]
    waves: Array[Wave]  # [wave of the workgroup], as are the next two
    last_accesses: Array[int]  # the site since its last signal, or -1
    trails: Array[Trail]
    paths: Array[Trail]
    shadow_map: ShadowMap
    views: Views
    descriptors: Descriptors
    phases: Phases
    owners: Owners


@cached_jit
def read_events(screener: Screener) -> int:
    """Read the log and empty it. The result is not 0 if Python is wanted: for a doubt, or a site new to the tables.

    After a doubt it still notes every write, since those are to be undone.
    """
    progress, log = screener.progress[0], screener.log
    for number in range(progress.position, (log[_NEXT_EVENT] - progress.events) // _EVENT_BYTES):
        event = screener.events[number]
        if event.site >= progress.known_sites:
            progress.position = number
            return 1
        if event.kind == EventKind.INSTRUCTION.value:
            _on_instructions(screener, progress, event)
        elif not (_on_access(screener, event) if event.kind <= UPDATE else _on_other(screener, progress, event)):
            progress.has_doubt = True
    log[_NEXT_EVENT], log[_NEXT_ADDRESS], progress.position = progress.events, 0, 0
    if progress.is_over:
        for wave in range(len(screener.waves)):
            progress.has_doubt |= not ownership.commit(screener.owners, wave)
        _track_reads_of_writes(screener, progress)
    progress.batches += 1
    return progress.has_doubt or progress.tracks_more or log[_OVERFLOWED] or progress.batches % _NATIVE_BATCHES == 0


@inline_jit
def _on_instructions(screener: Screener, progress: Progress, event: Event) -> None:
    launch = screener.launch[0]
    for site in range(event.site - event.earlier, event.site + 1 if launch.lds_size else 0):
        wait_counters.execute(launch, screener.waves[event.wave], screener.facts[site].counters)
    if progress.room:
        progress.room -= follow(screener.trails[event.wave], screener.paths, screener.facts, event)


@inline_jit
def _on_access(screener: Screener, event: Event) -> bool:
    """This and the others return whether all is clean."""
    if event.space != GLOBAL and event.space != LDS:
        return event.kind != UPDATE and _is_in_scratch(screener, event)
    site, member = screener.sites[event.site], screener.phases.members[event.wave]
    site.signals = max(site.signals, member.phase + member.has_signalled)
    screener.last_accesses[event.wave] = event.site
    if event.space == LDS:
        return not screener.progress[0].has_doubt and event.kind != UPDATE and _on_lds(screener, event)
    traits, reach = screener.facts[event.site].traits, site.reach
    low, high = extent(event, screener.addresses, len(screener.shadow_map.offsets))
    if ownership.holds(reach, low, high, event.size):
        is_clean = _note(screener, reach, event, event.lanes, low, high)
    else:
        is_clean = _note_in_new_range(screener, reach, event, low, high)
    if event.kind != READ and screener.views.with_gaps:
        is_clean &= _avoids_gaps(screener, event)
    if traits & INCREMENTS and repeating_lanes(event, screener.addresses, event.lanes):
        return False
    return is_clean and not traits & POLLS and event.kind != UPDATE


@inline_jit
def _note(screener: Screener, reach: Reach, event: Event, lanes: int, low: int, high: int) -> bool:
    """For lanes that are all in the instruction's range."""
    if not reach.is_writable:
        return event.kind == READ
    if event.kind == READ and not reach.is_tracked:
        reach.low = min(reach.low, low + reach.to_offset) if reach.high else low + reach.to_offset
        reach.high = max(reach.high, high + event.size + reach.to_offset)
        return True
    if screener.facts[event.site].traits & DETACHED:
        return _note_detached(screener, reach, event, lanes)
    return ownership.note_lanes(screener.owners, event, screener.addresses, lanes, reach.to_offset)


@noinline_jit
def _note_detached(screener: Screener, reach: Reach, event: Event, lanes: int) -> bool:
    """Such a copy is out of step with its own wave, so it counts as a wave by itself."""
    is_clean = ownership.commit(screener.owners, event.wave)
    is_clean &= ownership.note_lanes(screener.owners, event, screener.addresses, lanes, reach.to_offset)
    return ownership.commit(screener.owners, event.wave) and is_clean


@noinline_jit
def _note_in_new_range(screener: Screener, reach: Reach, event: Event, low: int, high: int) -> bool:
    shadow_map, is_clean, lanes = screener.shadow_map, True, event.lanes
    ownership.find_range(shadow_map, reach, low)
    if ownership.holds(reach, low, high, event.size):
        return _note(screener, reach, event, lanes, low, high)
    while lanes:
        address = lane_address(event, screener.addresses, lowest_bit(lanes))
        ownership.find_range(shadow_map, reach, address)
        if ownership.holds(reach, address, address, event.size):
            is_clean &= _note(screener, reach, event, lanes & -lanes, address, address)
        elif event.kind != READ:
            ownership.note_stray_write(screener.owners, shadow_map, reach, address, event.size)
            is_clean = False
        elif not (screener.facts[event.site].traits & SCALAR_MEMORY and touches_buffer(shadow_map, event, address)):
            is_clean = False
        lanes &= lanes - 1
    return is_clean


@noinline_jit
def _avoids_gaps(screener: Screener, event: Event) -> bool:
    footprint = locate(screener.launch[0], screener.shadow_map, screener.waves[event.wave], event, screener.addresses)
    return not lanes_in_gaps(screener.views, event, footprint)


@noinline_jit
def _is_in_scratch(screener: Screener, event: Event) -> bool:
    _, high = extent(event, screener.addresses, len(screener.shadow_map.offsets))
    return high <= screener.launch[0].scratch_size - event.size


@inline_jit
def _on_lds(screener: Screener, event: Event) -> bool:
    place = lds_phases.find_pattern(screener.phases, event, screener.addresses)
    if place < 0 or not (screener.phases.places[place] or _add_pattern(screener, event, place)):
        return False
    lds_phases.note_access(screener.phases, place, screener.waves[event.wave])
    return True


@noinline_jit
def _add_pattern(screener: Screener, event: Event, place: int) -> bool:
    site, wave = screener.facts[event.site], screener.waves[event.wave]
    footprint = locate(screener.launch[0], screener.shadow_map, wave, event, screener.addresses)
    if footprint.outside and footprint.outside != switched_off_lanes(screener.facts, event, footprint):
        return False
    if site.counters.lds_queue < 0 or lanes_outside_array(site.lds, event, footprint):
        return False
    if site.traits & INCREMENTS and repeating_lanes(event, screener.addresses, footprint.lanes):
        return False
    lds_phases.add_pattern(screener.phases, place, site, event, screener.addresses, footprint.lanes)
    return True


@inline_jit
def _on_other(screener: Screener, progress: Progress, event: Event) -> bool:
    kind, wave, member = event.kind, screener.waves[event.wave], screener.phases.members[event.wave]
    if kind == EventKind.WAVE_START.value:
        start_trail(screener.trails[event.wave])
        lds_phases.start_wave(screener.phases, member)
        screener.last_accesses[event.wave] = -1
        for queue in range(MOST_QUEUES):
            wave.issued[queue] = wave.done[queue] = 0
        return True
    if kind == EventKind.WAVE_END.value:
        return ownership.commit(screener.owners, event.wave) and lds_phases.is_drained(member, wave)
    if kind == EventKind.WORKGROUP_START.value:
        lds_phases.start_workgroup(screener.phases)
        is_alone, progress.waves = not progress.waves, event.waves
        return is_alone
    if kind == EventKind.CLIPPED.value:
        return not overflowed_lanes(screener.descriptors, event, screener.addresses)
    if kind == EventKind.WORKGROUP_END.value:
        return not progress.has_doubt and _end_workgroup(screener, progress)
    if kind == EventKind.BARRIER_SIGNAL.value or kind == EventKind.BARRIER_WAIT.value:
        return not progress.has_doubt and event.barrier == WORKGROUP_BARRIER and _on_barrier(screener, progress, event)
    return False


@inline_jit
def _on_barrier(screener: Screener, progress: Progress, event: Event) -> bool:
    """Waves that all signal and wait by turns go from phase to phase together."""
    phases, wave, member = screener.phases, screener.waves[event.wave], screener.phases.members[event.wave]
    is_signal = event.kind == EventKind.BARRIER_SIGNAL.value
    if progress.waves == 1 or member.has_signalled == is_signal:
        return progress.waves == 1
    member.has_signalled = is_signal
    if not is_signal:
        member.phase, member.accesses = member.phase + 1, 0
        return True
    screener.last_accesses[event.wave] = -1
    is_clean = lds_phases.close_until(phases, member.phase - 1)
    if not lds_phases.is_drained(member, wave):
        lds_phases.carry_over(phases, event.wave, wave)
    return is_clean


@inline_jit
def _end_workgroup(screener: Screener, progress: Progress) -> bool:
    last, is_clean = 0, progress.room != 0
    for wave in range(progress.waves):
        member, site = screener.phases.members[wave], screener.last_accesses[wave]
        last = max(last, member.phase + member.has_signalled)
        # A wave that has gone round a barrier ends with an access that others make after it.
        is_clean &= site < 0 or screener.sites[site].signals <= member.phase + member.has_signalled
    progress.waves, progress.workgroups = 0, progress.workgroups + 1
    if progress.workgroups & progress.workgroups - 1 == 0 and progress.workgroups <= 16:  # so as to start again early
        _track_reads_of_writes(screener, progress)
    return lds_phases.close_until(screener.phases, last + 1) and is_clean


@noinline_jit
def _track_reads_of_writes(screener: Screener, progress: Progress) -> None:
    for number in range(progress.known_sites):
        reach = screener.sites[number].reach
        if not reach.is_tracked and ownership.is_written(screener.owners.shared, reach.low, reach.high):
            reach.meets_writes = progress.tracks_more = True
