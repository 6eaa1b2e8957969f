"""Stores whose lanes share an address, where the bits alone do not show a fault. A replay judges where they came from.

Floats that differ slightly may be replicas of a sum whose terms cancel. Equal results of `count[i] += 1` may be one
update that each lane repeats, or several updates of which all but one are lost.
"""

from wavetank.checks.dynamic.check import Check, Context
from wavetank.checks.dynamic.footprint import Footprint
from wavetank.checks.dynamic.lanes import conflict_words
from wavetank.checks.dynamic.messages import USE_ATOMIC, Wording, Words
from wavetank.checks.dynamic.sites import ADDS_ELEMENT, INCREMENTS
from wavetank.checks.dynamic.state import Fault, is_first_time
from wavetank.checks.dynamic.suspects import (
    SAME_ITEM,
    SAME_ITEM_OR_TERMS,
    SAME_TERMS,
    add_pattern,
    cause_of,
    mark_bytes,
    wants_marks,
)
from wavetank.checks.kinds import Problem
from wavetank.engine.events.format import LANE_CONFLICT_SOURCE, ORIGIN_SHIFT, Event
from wavetank.observers.accesses import PRIVATE, lane_address, repeating_lanes
from wavetank.observers.compiled import inline_jit, low_bits, lowest_bit, noinline_jit
from wavetank.support.records import Array, as_numpy


def _slight_conflict(wording: Wording, site: int, fault: Fault) -> Words | None:
    gross = as_numpy(wording.faults)[:, Problem.LANE_CONFLICT]
    if (gross["address"][gross["count"] > 0] == (site + 1) << ORIGIN_SHIFT | LANE_CONFLICT_SOURCE).any():
        return None  # the store has a finding already
    return conflict_words(wording, site, site, "")


def _lost_update(wording: Wording, site: int, fault: Fault) -> Words:
    message = f"several lanes add to {wording.place(fault)} with one load and one store, so only one addition is kept"
    return Words("lane-conflict", message, wording.advise(USE_ATOMIC))


@noinline_jit
def _suspect(context: Context, event: Event, addresses: Array[int], lanes: int, problem: int, doubt: int) -> None:
    time, cause = context.waves[event.slot].time, cause_of(context.suspects, event.site, problem, -1, doubt)
    if is_first_time(cause.fault, event, time):
        cause.fault.lane, cause.fault.address = lowest_bit(lanes), lane_address(event, addresses, lowest_bit(lanes))
    if not wants_marks(cause):
        return
    add_pattern(context.suspects, cause, event.workgroup, event.wave, time - 1, time)
    lanes &= ~repeating_lanes(event, addresses, lanes)
    while lanes:
        for at in range(0, event.size, 4):
            address = lane_address(event, addresses, lowest_bit(lanes)) + at
            mark_bytes(context.suspects, address, low_bits(min(event.size - at, 4)))
        lanes &= lanes - 1
    context.suspects.tally[0].patterns = 0


@inline_jit
def _on_slight_conflict(context: Context, state: None, event: Event, addresses: Array[int]) -> None:
    if event.space != PRIVATE:
        _suspect(context, event, addresses, event.lanes, Problem.SLIGHT_CONFLICT.value, SAME_TERMS)


@inline_jit
def _on_access(context: Context, state: None, event: Event, footprint: Footprint) -> None:
    if context.sites[event.site].traits & INCREMENTS and event.space != PRIVATE:
        lanes = repeating_lanes(event, footprint.addresses, footprint.lanes & event.changed)
        if lanes:
            doubt = SAME_ITEM_OR_TERMS if context.sites[event.site].traits & ADDS_ELEMENT else SAME_ITEM
            _suspect(context, event, footprint.addresses, lanes, Problem.LOST_UPDATE.value, doubt)


CHECK = Check(
    {Problem.SLIGHT_CONFLICT: _slight_conflict, Problem.LOST_UPDATE: _lost_update},
    lambda launch, kinds, context: None,
    on_access=_on_access,
    on_slight_conflict=_on_slight_conflict,
)
