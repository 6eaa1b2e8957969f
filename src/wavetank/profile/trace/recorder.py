"""The one pass over a batch of events: it counts everything, and traces as many workgroups as fit."""

from typing import NamedTuple

import numpy as np

from wavetank.engine.events.format import EventKind
from wavetank.observers.numba_support import Array, Record, bit_count, cached_jit, inline_jit, signed
from wavetank.profile.model.sites import Path
from wavetank.profile.trace import coalescer, format, lds_banks
from wavetank.profile.trace.coalescer import MOST_TOUCHED, Touches
from wavetank.semantics.wave import CLUSTER_BARRIER, WORKGROUP_BARRIER, Space

_LDS, _PRIVATE = Space.LDS.value, Space.PRIVATE.value
_ROOM_FOR_AN_EVENT = 4 * 64
_PIECE = 64 * format.BLOCK

WAVE = np.dtype(
    [
        ("group", "<i8"),  # counted in the order of their starts
        ("allowance", "<i8"),  # the work that it may still add to the trace
        ("link", "<i8"),  # the END that its next step will replace with a JUMP
        ("waiting", "<i8"),  # its WAIT, until its next event shows that the phase is complete; otherwise 0
        ("awaited_phase", "<i8"),
    ]
)
BARRIER = np.dtype([("phase", "<i8"), ("signals", "<i8"), ("earlier_signals", "<i8")])


class Tables(NamedTuple):
    recorder: Array  # one record
    sites: Array
    counts: Array  # [site]
    waves: Array  # [slot]
    barriers: Array  # [the slot of a workgroup's first wave, barrier]
    phases: Array
    bank_rows: Array
    patterns: Array  # [site]
    steps: Array
    groups: Array  # those that are traced
    first_steps: Array  # [traced wave]


@inline_jit
def _take_turn(recorder: Record, tables: Tables, slot: int) -> None:
    """Close the steps of the wave that was running, and carry on with another's."""
    steps, wave = tables.steps, tables.waves[slot]
    if recorder.is_tracing:
        tables.waves[recorder.slot].link = recorder.steps
        format.append(recorder, steps, format.END, 0, 0, 0)
    recorder.slot, recorder.run = slot, -1
    recorder.is_tracing = wave.allowance > 0 and recorder.work < recorder.most_work
    if recorder.is_tracing:
        steps[wave.link].kind, steps[wave.link].value = format.JUMP, recorder.steps
    else:
        wave.allowance = 0


@inline_jit
def _on_instruction(recorder: Record, event: Record, tables: Tables) -> None:
    wave, steps, counts = tables.waves[event.slot], tables.steps, tables.counts[event.site]
    is_spent = recorder.is_tracing and (wave.allowance <= 0 or recorder.work >= recorder.most_work)
    if event.slot != recorder.slot or is_spent:
        _take_turn(recorder, tables, event.slot)
    if wave.waiting:
        wait = steps[wave.waiting]
        barrier = tables.barriers[event.slot - event.wave, wait.value]
        wait.extra = barrier.signals if barrier.phase <= wave.awaited_phase else barrier.earlier_signals
        wave.waiting = 0
    recorder.site = event.site
    counts.hits += 1
    counts.lanes += bit_count(event.lanes)
    if wave.group < recorder.traced_groups:
        tables.groups[wave.group].instructions += 1
    if not recorder.is_tracing:
        return
    tables.groups[wave.group].traced += 1
    recorder.work += 1
    run = steps[recorder.steps - 1]
    follows = event.site == run.value + run.count and run.count < format.LONGEST_RUN
    if recorder.run == recorder.steps - 1 and follows and run.extra == 0:
        run.count += 1
    else:
        recorder.run = recorder.steps
        format.append(recorder, steps, format.RUN, 0, event.site, 0)


@inline_jit
def _on_lds(recorder: Record, event: Record, addresses: Array, tables: Tables) -> None:
    counts, is_read = tables.counts[event.site], event.kind == EventKind.READ.value
    phases = tables.phases[signed(is_read), min((event.size + 3) // 4, lds_banks.WIDEST) - 1]
    if tables.sites[event.site].path == Path.MOVER.value:
        cycles, conflicts = -(-signed(event.size) // (4 * phases.banks)), 0
    else:
        last, is_atomic = tables.patterns[event.site], event.kind == EventKind.ATOMIC.value
        if not lds_banks.repeats(last, event, addresses, recorder.wave_size):
            last.cycles, last.conflicts = lds_banks.bank_cycles(
                event, addresses, phases, recorder.wave_size, is_atomic, tables.bank_rows
            )
        cycles, conflicts = last.cycles, last.conflicts
    counts.lds_cycles += cycles
    counts.lds_conflicts += conflicts
    if tables.sites[event.site].path == Path.LDS.value:
        counts.width = max(counts.width, event.size)
    if recorder.is_tracing:
        tables.steps[recorder.run].extra += cycles


@inline_jit
def _on_memory(recorder: Record, event: Record, addresses: Array, tables: Tables, touches: Touches) -> None:
    counts, path, size = tables.counts[event.site], tables.sites[event.site].path, signed(event.size)
    is_scratch, is_atomic = event.space == _PRIVATE, event.kind == EventKind.ATOMIC.value
    flags = format.WRITES * (event.kind != EventKind.READ.value) | format.ATOMIC * is_atomic
    is_range = path != Path.PIPE.value  # a scalar load, or a row of a tile
    for done in range(0, size, _PIECE):
        is_different = flags != recorder.flags or is_scratch != recorder.is_scratch
        if recorder.blocks and (is_different or recorder.blocks > MOST_TOUCHED - _ROOM_FOR_AN_EVENT - 64):
            coalescer.flush(recorder, counts, touches, tables.steps)
        recorder.flags, recorder.is_scratch = flags, is_scratch
        if is_range:
            start = coalescer.relative(recorder, touches.buffers, event.address) + done
            coalescer.add_range(recorder, touches.touched, touches.buckets, start, min(size - done, _PIECE))
    if is_range:
        return
    counts.accesses += recorder.blocks == 0
    counts.access_lanes += bit_count(event.lanes)
    counts.width = max(counts.width, size)
    recorder.lane_bytes += size * bit_count(event.lanes)
    if is_scratch:
        place = tables.waves[event.slot].group % recorder.resident_groups
        coalescer.add_scratch(recorder, event, addresses, touches, place * recorder.waves_per_workgroup + event.wave)
    else:
        counts.lookups += coalescer.add_lanes(recorder, event, addresses, touches)


@inline_jit
def _on_barrier(recorder: Record, event: Record, tables: Tables) -> None:
    number = 0 if event.stride == WORKGROUP_BARRIER else min(event.stride + 1, format.BARRIERS - 1)
    if event.kind == EventKind.BARRIER_SIGNAL.value:
        barrier = tables.barriers[event.slot - event.wave, number]
        if barrier.phase != event.size:
            barrier.phase, barrier.earlier_signals = event.size, barrier.signals
        barrier.signals += 1
        if recorder.is_tracing:
            format.append(recorder, tables.steps, format.SIGNAL, 0, number, 0)
    elif recorder.is_tracing:
        tables.waves[event.slot].waiting, tables.waves[event.slot].awaited_phase = recorder.steps, event.size
        format.append(recorder, tables.steps, format.WAIT, 0, number, 0)


@inline_jit
def _start_workgroup(recorder: Record, first_slot: int, waves: int, tables: Tables) -> None:
    """The workgroups that the model cannot do without share out the room. Others are traced while there is plenty."""
    group = recorder.groups
    recorder.groups += 1
    recorder.waves += waves
    if recorder.is_tracing:
        tables.waves[recorder.slot].link = recorder.steps
        format.append(recorder, tables.steps, format.END, 0, 0, 0)
    recorder.slot, recorder.is_tracing = -1, False
    has_room = recorder.work < recorder.enough_work and recorder.traced_waves + waves <= len(tables.first_steps)
    is_traced = group < recorder.needed_groups or (has_room and group == recorder.traced_groups)
    allowance = (recorder.most_work - recorder.work) // (max(recorder.needed_groups - group, 1) * waves)
    if is_traced:
        tables.groups[group].first_wave, tables.groups[group].waves = recorder.traced_waves, waves
        recorder.traced_groups += 1
    for slot in range(first_slot, first_slot + waves):
        wave = tables.waves[slot]
        wave.group, wave.allowance, wave.link, wave.waiting = group, allowance * is_traced, recorder.steps, 0
        if is_traced:
            tables.first_steps[recorder.traced_waves] = recorder.steps
            recorder.traced_waves += 1
            format.append(recorder, tables.steps, format.END, 0, 0, 0)
    for number in range(format.BARRIERS):
        barrier = tables.barriers[first_slot, number]
        barrier.phase = barrier.signals = barrier.earlier_signals = 0


@cached_jit
def record(events: Array, addresses: Array, tables: Tables, touches: Touches) -> None:
    recorder = tables.recorder[0]
    for number in range(len(events)):
        event, work = events[number], recorder.work
        if event.kind == EventKind.INSTRUCTION.value:
            _on_instruction(recorder, event, tables)
        elif event.kind <= EventKind.ATOMIC.value:
            if event.space == _LDS:
                _on_lds(recorder, event, addresses, tables)
            else:
                _on_memory(recorder, event, addresses, tables, touches)
        elif event.kind <= EventKind.BARRIER_WAIT.value:
            if event.stride != CLUSTER_BARRIER:
                _on_barrier(recorder, event, tables)
        elif event.kind == EventKind.WORKGROUP_START.value:
            _start_workgroup(recorder, event.slot, signed(event.waves), tables)
            continue
        # A batch never ends in the middle of an instruction.
        is_last = number + 1 == len(events) or not 0 < events[number + 1].kind <= EventKind.ATOMIC.value
        if recorder.blocks and is_last:
            coalescer.flush(recorder, tables.counts[recorder.site], touches, tables.steps)
        tables.waves[event.slot].allowance -= recorder.work - work
