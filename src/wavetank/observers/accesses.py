"""Memory events, as compiled code reads them."""

import numpy as np

from wavetank.engine.events.format import SCATTERED, Addresses, Event, EventBatch, EventKind, Events
from wavetank.observers.compiled import inline_jit, lowest_bit, noinline_jit
from wavetank.semantics.wave import Space
from wavetank.support.records import Array

GLOBAL, LDS, PRIVATE = Space.GLOBAL.value, Space.LDS.value, Space.PRIVATE.value
READ, WRITE, UPDATE = EventKind.READ.value, EventKind.WRITE.value, EventKind.ATOMIC.value


@inline_jit
def lane_address(event: Event, addresses: Array[int], lane: int) -> int:
    return addresses[event.address + lane] if event.stride == SCATTERED else event.address + lane * event.stride


@noinline_jit
def repeating_lanes(event: Event, addresses: Array[int], lanes: int) -> int:
    """Those of `lanes` that have the address of an earlier one."""
    if event.stride != SCATTERED:
        return 0 if event.stride else lanes & lanes - 1
    found, rest, seen = 0, lanes, 0
    while rest:
        lane = lowest_bit(rest)
        rest &= rest - 1
        address = addresses[event.address + lane]
        bit = 1 << (address >> 2) % 61  # most addresses are new, and a filter shows that without a search
        for other in range(lane if seen & bit else 0):
            found |= (lanes >> other & (addresses[event.address + other] == address)) << lane
        seen |= bit
    return found


def global_accesses(batch: EventBatch) -> tuple[Events, Addresses]:
    """For NumPy: the accesses to global memory, and a row each for their first and last lanes' addresses."""
    events, listed = batch
    kinds = events["kind"]
    events = events[(kinds >= READ) & (kinds <= UPDATE) & (events["space"] == GLOBAL) & (events["lanes"] != 0)]
    lanes, is_listed = events["lanes"].astype(np.uint64), events["stride"] == SCATTERED
    # With no two bits side by side, rounding to a float keeps the highest.
    ends = np.frexp(np.array([lanes & -lanes, lanes & ~(lanes >> 1)], float))[1] - 1
    addresses = events["address"] + ends * np.where(is_listed, 1, events["stride"]).astype(np.int64)
    addresses[:, is_listed] = listed[addresses[:, is_listed]]
    return events, addresses
