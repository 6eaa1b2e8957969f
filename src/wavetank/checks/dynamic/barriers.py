"""Barriers that the waves of a workgroup disagree about.

A wave may end early, and waves may meet at different instructions. What is reported is a wave that goes round a
barrier and carries on with code that the others run only after it.
"""

from wavetank.checks.dynamic.messages import Wording, Words, problem
from wavetank.checks.dynamic.state import is_first_time
from wavetank.observers.numba_support import Array, Record, inline_jit


def _skipped_barrier(wording: Wording, site: int, fault: Record) -> Words:
    message = f"wave {fault['other_wave']} goes round a barrier that wave {fault['wave']} waits at"
    message += f", and runs {wording.address(fault['other_site'])}, which comes after it"
    return Words("barrier", message, "move the barrier to where every wave reaches it equally often")


def _signalled_twice(wording: Wording, site: int, fault: Record) -> Words:
    message = "a wave signals the workgroup's barrier twice in one phase, and so stands in for another"
    return Words("barrier", message, "s_barrier_wait -1 between the two")


SKIPPED_BARRIER = problem(_skipped_barrier)
SIGNALLED_TWICE = problem(_signalled_twice)


@inline_jit
def start_wave(wave: Record) -> None:
    wave.signals = 0
    wave.signalled_phase = wave.access_site = wave.leaver = -1


@inline_jit
def signal(wave: Record, event: Record, faults: Array) -> None:
    fault = faults[SIGNALLED_TWICE]
    if wave.signalled_phase == event.size and is_first_time(fault, event, wave.time):
        fault.other_site = wave.signal_site
    wave.signals += 1
    wave.signalled_phase, wave.signal_site, wave.access_site = event.size, event.site, -1


@inline_jit
def access(waves: Array, event: Record, faults: Array) -> None:
    wave, first = waves[event.slot], waves[event.slot - event.wave]
    wave.access_site = event.site
    if first.leaver >= 0 and waves[first.leaver].access_site == event.site:
        fault = faults[wave.signal_site, SKIPPED_BARRIER]
        if waves[first.leaver].signals < wave.signals and is_first_time(fault, event, wave.time):
            fault.other_site, fault.other_wave = event.site, first.leaver - (event.slot - event.wave)


@inline_jit
def end_wave(waves: Array, event: Record) -> None:
    first = waves[event.slot - event.wave]
    if first.leaver < 0 and waves[event.slot].access_site >= 0:
        first.leaver = event.slot
