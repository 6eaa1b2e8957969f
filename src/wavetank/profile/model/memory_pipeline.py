"""When a memory instruction completes: through LDS, the scalar cache, a vector memory pipe or a data mover."""

from wavetank.observers.numba_support import Array, Record, inline_jit, noinline_jit
from wavetank.profile.model import caches as hierarchy
from wavetank.profile.model.caches import Caches
from wavetank.profile.model.sites import Path
from wavetank.profile.model.stall_reasons import Port
from wavetank.profile.trace import format
from wavetank.profile.trace.format import BLOCK, HALF

_BANKS, _BUS = int(Port.LDS_BANKS), int(Port.LDS_BUS)


@inline_jit
def occupy(port: Record, now: float, cycles: float) -> float:
    """Returns when the port starts on it."""
    start: float = max(port.free, now)
    port.free = start + cycles
    port.busy += cycles
    return start


@inline_jit
def through_lds(model: Record, ports: Array, simd: int, now: float, bank_cycles: int, bus_cycles: int) -> float:
    banks, bus = ports[_BANKS, simd * model.lds_ports // model.simds], ports[_BUS, simd // 2]
    occupy(banks, now, bank_cycles)
    occupy(bus, now, bus_cycles)
    done: float = max(banks.free, bus.free) + model.lds_latency - 1
    return done


@noinline_jit
def through_caches(
    model: Record,
    caches: Caches,
    route: Array,
    pipe: Record,
    window: Array,
    site: Record,
    traffic: Record,
    steps: Array,
    first: int,
    start: float,
) -> tuple[float, float]:
    """The BLOCKS from the step `first` on. Returns when the pipe has sent the last, and when all are complete.

    Lines enter the pipe one at a time, and each holds a place in its window until it completes.
    """
    is_scalar = site.path == Path.SCALAR_MEMORY.value
    line = HALF if is_scalar else model.l1_line
    pace = line / model.mover_bytes_per_cycle if site.path == Path.MOVER.value else 1.0
    clock = done = start
    while steps[first].kind == format.BLOCKS:
        step = steps[first]
        first += 1
        is_write = step.flags & format.WRITES != 0
        for index in range(step.count):
            block = step.value + index * step.extra
            for half in range(1 if is_write or line == BLOCK else 2):
                if not (is_write or line == BLOCK or step.flags >> half & 1):
                    continue
                if not is_scalar:
                    clock = max(clock, window[pipe.lines])
                arrival, level, size = clock, hierarchy.SCALAR if is_scalar else hierarchy.L1, line
                place, must_read = -1, True
                if is_write:
                    halves = (step.flags & 1) + (step.flags >> 1 & 1)
                    is_whole = step.flags & (format.WHOLE | format.ATOMIC) == format.WHOLE
                    arrival, place, is_new = hierarchy.write(
                        caches, route, site, block, halves, is_whole, clock, model.epoch
                    )
                    # A store that leaves some of a line alone needs the rest of it.
                    must_read = is_new and not is_whole
                    level, size = hierarchy.INFINITY, BLOCK
                if must_read:
                    fetched = hierarchy.read(caches, route, site, traffic, block, half, size, clock, model.epoch, level)
                    if is_write:
                        caches.arrivals[place] = fetched
                    else:
                        arrival = fetched
                if step.flags & format.ATOMIC and place >= 0:
                    caches.arrivals[place] = max(caches.arrivals[place], clock) + step.extra * model.atomic_cycles
                    arrival = max(arrival, caches.arrivals[place])
                if not is_scalar:
                    if model.returns_in_order:
                        arrival = pipe.last_return = max(arrival, pipe.last_return)
                    window[pipe.lines] = arrival
                    pipe.lines = pipe.lines + 1 if pipe.lines + 1 < len(window) else 0
                pipe.sent += pace
                done, clock = max(done, arrival), clock + pace
    return clock, done
