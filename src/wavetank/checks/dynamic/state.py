"""The records that the compiled checks keep. Time is the number of the event that announced an instruction."""

import numpy as np

from wavetank.checks.dynamic.sites import MOST_QUEUES, REGISTER_WORDS
from wavetank.engine.events.format import EventKind
from wavetank.observers.numba_support import Record, inline_jit
from wavetank.semantics.wave import Space

GLOBAL, LDS, PRIVATE = Space.GLOBAL.value, Space.LDS.value, Space.PRIVATE.value
READ, WRITE, UPDATE = int(EventKind.READ), int(EventKind.WRITE), int(EventKind.ATOMIC)
RING = 64  # more than any counter can hold

# One for each site and problem: how often it happened, and the first time in full.
FAULT = np.dtype(
    [
        *((name, "<i8") for name in ("count", "first_time", "last_time", "address", "size", "detail")),
        *((name, "<i4") for name in ("kind", "space", "wave", "lane", "other_site", "other_kind", "other_wave")),
        *((name, "<u4") for name in ("workgroup", "other_workgroup")),
        ("needed", "i1", MOST_QUEUES),  # the weakest waits that would do, or -1
    ],
    align=True,
)

LAUNCH = np.dtype(
    [
        *((name, "<i8") for name in ("time", "queues", "waves_per_group", "waves_per_workgroup")),
        *((name, "<i8") for name in ("lds_size", "scratch_size", "lds_cells")),
        *((name, "<i8") for name in ("nodes_used", "searches")),
        ("lds_races", "?"),
        ("global_races", "?"),
        ("shares_one_cache", "?"),  # a workgroup's global accesses stay in the order that they were issued
        ("is_ordered", "i1", MOST_QUEUES),
        ("largest", "<i8", MOST_QUEUES),
    ],
    align=True,
)

WAVE = np.dtype(
    [
        ("started", "<i8"),  # no access of its group is older, and none of an earlier group is as new
        ("time", "<i8"),
        ("strays", "<i8"),
        ("first_slot", "<i8"),  # of its group
        ("lds_place", "<i8"),  # in bytes, among the race check's cells
        # Operations in each queue, counted from 1, and when the latest were issued.
        ("issued", "<i8", MOST_QUEUES),
        ("done", "<i8", MOST_QUEUES),
        ("issue_times", "<i8", (MOST_QUEUES, RING)),
        ("loading", "<i8", REGISTER_WORDS),  # register ids that may be in flight
        # What it knows of other waves.
        ("meeting", "<i8"),  # one more than the index of a barrier phase whose knowledge it has yet to take
        ("knowledge", "<i8"),  # a node, for what it has learnt through flags
        ("summary", "<i8"),  # a node for that and its group's clock, or 0 if either has changed
        ("last_acquired", "<i8"),
        # The workgroup's barrier.
        ("signals", "<i8"),
        ("signalled_phase", "<i8"),
        ("signal_site", "<i8"),
        ("access_site", "<i8"),  # its last since then, or -1
        ("leaver", "<i8"),  # in a workgroup's first wave: the slot of the wave that ended first, or -1
    ]
)


@inline_jit
def is_first_time(fault: Record, event: Record, time: int) -> bool:
    """Count a fault, once for each instruction executed."""
    if fault.last_time == time:
        return False
    fault.count += 1
    fault.last_time = time
    if fault.count > 1:
        return False
    fault.first_time = time
    fault.kind, fault.space, fault.size = event.kind, event.space, event.size
    fault.workgroup, fault.wave = event.workgroup, event.wave
    fault.other_site = fault.lane = -1
    for queue in range(MOST_QUEUES):
        fault.needed[queue] = -1
    return True


@inline_jit
def need_wait(fault: Record, queue: int, count: int) -> None:
    if fault.needed[queue] < 0 or count < fault.needed[queue]:
        fault.needed[queue] = count
