"""Barriers that the waves of a workgroup disagree about.

A wave may end early, and waves may meet at different instructions. What is reported is a wave that goes round a
barrier and carries on with code that the others run only after it.
"""

from wavetank.checks.dynamic.state import Problem, is_first_time
from wavetank.engine.observed.compiled import Array, Record, compiled


@compiled
def start_wave(wave: Record) -> None:
    wave.signals = 0
    wave.signalled_phase = wave.access_site = wave.leaver = -1


@compiled
def signal(wave: Record, event: Record, faults: Array) -> None:
    fault = faults[Problem.SIGNALLED_TWICE.value]
    if wave.signalled_phase == event.size and is_first_time(fault, event, wave.time):
        fault.other_site = wave.signal_site
    wave.signals += 1
    wave.signalled_phase, wave.signal_site, wave.access_site = event.size, event.site, -1


@compiled
def access(waves: Array, event: Record, faults: Array) -> None:
    wave, first = waves[event.slot], waves[event.slot - event.wave]
    wave.access_site = event.site
    if first.leaver >= 0 and waves[first.leaver].access_site == event.site:
        fault = faults[wave.signal_site, Problem.SKIPPED_BARRIER.value]
        if waves[first.leaver].signals < wave.signals and is_first_time(fault, event, wave.time):
            fault.other_site, fault.other_wave = event.site, first.leaver - (event.slot - event.wave)


@compiled
def end_wave(waves: Array, event: Record) -> None:
    first = waves[event.slot - event.wave]
    if first.leaver < 0 and waves[event.slot].access_site >= 0:
        first.leaver = event.slot
