"""Accesses outside the memory that exists."""

from wavetank.checks.dynamic.check import Check, Context
from wavetank.checks.dynamic.footprint import Footprint, last_starting_by
from wavetank.checks.dynamic.messages import SPACES, Wording, Words
from wavetank.checks.dynamic.sites import SCALAR_MEMORY
from wavetank.checks.dynamic.state import Fault, Wave, is_first_time
from wavetank.checks.kinds import Problem
from wavetank.engine import faults
from wavetank.engine.events.format import Event
from wavetank.observers.accesses import GLOBAL, LDS, READ, lane_address
from wavetank.observers.numba_support import grown, inline_jit, lowest_bit
from wavetank.semantics.wave import Space
from wavetank.support.records import Array, zeros

_MOST_BY_A_WAVE = 100_000  # such loads give zeros, which can keep a search going for ever
# Kernels switch a lane off by aiming it far beyond any LDS. Just below zero is an accident, though.
_FIRST_SINK, _LAST_SINK = 15 << 20, (1 << 32) - (1 << 20)


class Runaway(Exception):
    """A wave has made so many out-of-bounds accesses that the launch is given up."""


def _out_of_bounds(wording: Wording, site: int, fault: Fault) -> Words:
    address, size, writing = fault.address % (1 << 64), fault.size, fault.kind != READ
    access = faults.access_in_words(size, writing=writing)
    fix = "keep the address in range, or switch the lane off"
    if fault.space != GLOBAL:
        descriptor, is_lds = wording.launch.kernel.descriptor, fault.space == LDS
        limit = wording.launch.lds_size if is_lds else descriptor.scratch_size
        offset = address - (1 << 32) * (address >> 31)
        message = f"{access} at offset {offset:,} is outside the {limit:,} bytes of {SPACES[Space(fault.space)]}"
        fix = "give the dynamic bytes as lds=" if is_lds and not wording.launch.lds_size else fix
    else:
        _, message = faults.out_of_bounds_access(address, size, wording.launch.buffers, wording.freed, writing=writing)
        if faults.freed_buffer_at(address, wording.freed):
            fix = "free it only after the kernel has finished with it"
    if fault.count > _MOST_BY_A_WAVE:
        message += f"; a launch is stopped once a wave has made {_MOST_BY_A_WAVE:,} such accesses"
    return Words("out-of-bounds", message, fix)


@inline_jit
def _on_wave_start(context: Context, counts: Array[int], event: Event, wave: Wave) -> None:
    counts[event.slot] = 0


@inline_jit
def _on_access(context: Context, counts: Array[int], event: Event, footprint: Footprint) -> None:
    lanes, readable = footprint.outside, context.shadow_map.readable
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        address = lane_address(event, footprint.addresses, lane)
        if event.space == LDS and _FIRST_SINK <= address < _LAST_SINK:
            continue
        if context.sites[event.site].traits & SCALAR_MEMORY and event.kind == READ:
            # It need only touch a buffer: its other bytes are undefined.
            found = last_starting_by(readable, address + event.size - 1)
            if found >= 0 and address < readable[found].end:
                continue
        fault = context.faults[event.site, Problem.OUT_OF_BOUNDS.value]
        if is_first_time(fault, event, context.waves[event.slot].time):
            fault.address, fault.lane = address, lane
        counts[event.slot] += 1
        context.launch[0].is_paused |= counts[event.slot] > _MOST_BY_A_WAVE
        return


def _resume(counts: Array[int], event: Event) -> None:
    if counts[event.slot] > _MOST_BY_A_WAVE:
        raise Runaway


CHECK = Check[Array[int]](
    {Problem.OUT_OF_BOUNDS: _out_of_bounds},
    new_state=lambda launch, kinds, context: zeros(int, 0),
    with_slots=grown,
    on_wave_start=_on_wave_start,
    on_access=_on_access,
    resume=_resume,
)
