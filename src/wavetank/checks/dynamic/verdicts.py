"""Put a launch's suspects to replays, and add those that stand to its faults."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.checks.dynamic.state import Fault
from wavetank.checks.dynamic.suspects import (
    OTHER_BITS,
    SAME_BITS,
    SAME_ITEM,
    SAME_ITEM_OR_TERMS,
    SAME_TERMS,
    USE,
    Cause,
    Suspects,
    needs_proof,
)
from wavetank.engine.events.format import ObservedLaunch
from wavetank.engine.replay.marks import MIXED_ADDRESSES, MIXED_DATA, Hashing
from wavetank.engine.replay.replayer import Replayer
from wavetank.isa import Instruction
from wavetank.isa.effects import crosses_lanes
from wavetank.observers.accesses import LDS, READ
from wavetank.support.records import Array2, as_numpy

# Once one bad read is known to be used, telling the others apart is worth only so many instructions and replays.
_LAUNCHES_WORTH, _LEAST_WORTH, _MOST_REPLAYS = 4, 1 << 22, 200
_CONVICTING_MIXES = {
    SAME_TERMS: MIXED_DATA,
    SAME_ITEM: MIXED_ADDRESSES,
    SAME_ITEM_OR_TERMS: MIXED_DATA | MIXED_ADDRESSES,
}


def _causes(suspects: Suspects) -> list[Cause]:
    return [suspects.causes[number + 1] for number in range(suspects.tally[0].causes)]


def _marks_of(suspects: Suspects, causes: Sequence[Cause]) -> NDArray[Any]:
    marks = as_numpy(suspects.marks)[: suspects.tally[0].marks]
    return marks[np.isin(marks["cause"], [cause.number for cause in causes])]


def judge(suspects: Suspects, replayer: Replayer, launch: ObservedLaunch, is_wanted: Callable[[Cause], bool]) -> None:
    open_causes = [cause for cause in _causes(suspects) if cause.marks and not cause.is_certain and is_wanted(cause)]
    for doubt in (SAME_BITS, OTHER_BITS):
        if writes := [cause for cause in open_causes if cause.doubt == doubt]:
            _judge_writes(suspects, replayer, writes)
    if stores := [cause for cause in open_causes if cause.doubt in _CONVICTING_MIXES]:
        _judge_lanes(suspects, replayer, launch, stores)
    _judge_reads(suspects, replayer, launch.sites, [cause for cause in open_causes if cause.doubt == USE])


def _judge_writes(suspects: Suspects, replayer: Replayer, causes: Sequence[Cause]) -> None:
    marks, bits_differ = _marks_of(suspects, causes), causes[0].doubt == OTHER_BITS
    replayer.trace_writes(marks, Hashing.SALTED_SUM if bits_differ else Hashing.SUM)
    first, second = marks[0::2], marks[1::2]
    are_met, are_alike = (first["is_met"] & second["is_met"]) != 0, first["provenance"] == second["provenance"]
    if bits_differ:
        races = ~(are_met & are_alike & (first["provenance"] != 0))
    else:  # where data brought them together, it may also be what makes them agree
        races = are_met & ~are_alike & ((first["is_steered"] | second["is_steered"]) == 0)
    racing = set(first["cause"][races].tolist())
    for cause in causes:
        cause.is_certain, cause.is_cleared = cause.number in racing, cause.number not in racing


def _judge_lanes(suspects: Suspects, replayer: Replayer, launch: ObservedLaunch, causes: Sequence[Cause]) -> None:
    marks = _marks_of(suspects, causes)
    replayer.trace_writes(marks, Hashing.UNION)
    for cause in causes:
        own = marks[(marks["cause"] == cause.number) & (marks["is_met"] != 0)]
        mixes = _CONVICTING_MIXES[cause.doubt]
        is_own_work = cause.doubt == SAME_TERMS and not own["provenance"].any() and not _shuffles(launch, cause.site)
        conflicts = own if is_own_work else own[own["mixes"] & mixes == mixes]
        conflicts["is_write"] = True
        cause.is_certain = len(conflicts) > 0 and (cause.fault.space != LDS or bool(replayer.used_causes(conflicts)))


def _shuffles(launch: ObservedLaunch, site: int) -> bool:
    """Whether its function may sum over lanes. Values that come from ids alone have no provenance to show that."""
    function_at = launch.code_object.function_at
    function = function_at(launch.sites[site].address)
    return any(crosses_lanes(each) and function_at(each.address) == function for each in launch.sites)


def _judge_reads(suspects: Suspects, replayer: Replayer, sites: Sequence[Instruction], causes: Sequence[Cause]) -> None:
    """A register has one origin, so a use only hints at its cause. That is replayed alone, and then the rest."""
    pairs: dict[object, list[Cause]] = defaultdict(list)  # either instruction of a race may have come first
    for cause in causes:
        pairs[cause.problem, frozenset((cause.site, cause.other_site))].append(cause)
    groups = list(pairs.values())
    limit = replayer.instructions + max(_LAUNCHES_WORTH * replayer.execution.instructions, _LEAST_WORTH)

    def used_among(tried: list[list[Cause]]) -> set[int] | None:
        marks = _marks_of(suspects, [cause for group in tried for cause in group])
        used = replayer.used_causes(marks) if len(tried) > 1 else replayer.used_reads(marks)
        if used and len(tried) == 1:
            _name_used_read(tried[0], sites, used)
        if used == set():
            met = set(marks["cause"][marks["is_met"] != 0].tolist())
            for cause in (cause for group in tried for cause in group):
                cause.is_cleared = cause.number in met
        return used

    for _ in range(_MOST_REPLAYS // 2):
        if not groups or not (used := used_among(groups)) or len(groups) == 1 or replayer.instructions > limit:
            return
        hinted = (number for number, group in enumerate(groups) if any(cause.number in used for cause in group))
        used_among([groups.pop(next(hinted, 0))])


def _name_used_read(causes: Sequence[Cause], sites: Sequence[Instruction], used: set[int]) -> None:
    """The read that a write met in the history may only have stood for the one whose value is used."""
    for fault in (cause.fault for cause in causes):
        if fault.kind != READ and fault.other_kind == READ and sites[fault.other_site].address not in used:
            fault.other_site = next((n for n, each in enumerate(sites) if each.address in used), fault.other_site)


def shared_stores(suspects: Suspects) -> set[int]:
    """The sites of stores that met another wave's run of themselves, as replicas or not."""
    return {cause.site for cause in _causes(suspects) if cause.doubt != USE and cause.site == cause.other_site}


def with_suspects(faults: Array2[Fault], suspects: Suspects) -> Array2[Fault]:
    """The faults, and the suspects that no replay has cleared. Some need one to convict them."""
    standing = [
        cause
        for cause in _causes(suspects)
        if cause.is_certain or (cause.marks and not cause.is_cleared and not needs_proof(cause))
    ]
    merged = as_numpy(faults).copy() if standing else faults
    for cause in standing:
        known = merged[cause.site, cause.problem]
        count = max(known.count + cause.fault.count - cause.shared, cause.fault.count)
        if cause.fault.count and (not known.count or cause.fault.first_time < known.first_time):
            merged[cause.site, cause.problem] = cause.fault
        merged[cause.site, cause.problem].count = count
    return merged
