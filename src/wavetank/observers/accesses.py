"""Memory events, as compiled code reads them."""

from wavetank.engine.events.format import SCATTERED, Event, EventKind
from wavetank.observers.numba_support import inline_jit
from wavetank.semantics.wave import Space
from wavetank.support.records import Array

GLOBAL, LDS, PRIVATE = Space.GLOBAL.value, Space.LDS.value, Space.PRIVATE.value
READ, WRITE, UPDATE = EventKind.READ.value, EventKind.WRITE.value, EventKind.ATOMIC.value


@inline_jit
def lane_address(event: Event, addresses: Array[int], lane: int) -> int:
    return addresses[event.address + lane] if event.stride == SCATTERED else event.address + lane * event.stride
