"""Check each lane's bytes against the memory that exists, and find their place among the race check's cells."""

from collections.abc import Sequence

import numpy as np

from wavetank.checks.dynamic.messages import SPACES, Wording, Words, problem
from wavetank.checks.dynamic.sites import SCALAR_MEMORY
from wavetank.checks.dynamic.state import GLOBAL, LDS, READ, is_first_time
from wavetank.engine import faults
from wavetank.engine.events.format import SCATTERED
from wavetank.engine.memory.address_space import merged_ranges
from wavetank.engine.memory.host_arrays import Buffer
from wavetank.observers.numba_support import Array, Record, inline_jit, lowest_bit, noinline_jit
from wavetank.semantics.wave import Space

RANGE = np.dtype([("start", "<i8"), ("end", "<i8"), ("to_cells", "<i8")])
MOST_STRAYS = 100_000  # by one wave; stray loads give zeros, which can keep a search going for ever
READ_ONLY, STRAY = -1, -2  # in place of a place
# Kernels switch a lane off by aiming it far beyond any LDS. Just below zero is an accident, though.
_FIRST_SINK, _LAST_SINK = 15 << 20, (1 << 32) - (1 << 20)


def _stray_access(wording: Wording, site: int, fault: Record) -> Words:
    address, size, writing = int(fault["address"]) % (1 << 64), int(fault["size"]), fault["kind"] != READ
    access = faults.access_in_words(size, writing=writing)
    fix = "keep the address in range, or switch the lane off"
    if fault["space"] != GLOBAL:
        descriptor, is_lds = wording.launch.kernel.descriptor, fault["space"] == LDS
        limit = wording.launch.lds_size if is_lds else descriptor.scratch_size
        offset = address - (1 << 32) * (address >> 31)
        message = f"{access} at offset {offset:,} is outside the {limit:,} bytes of {SPACES[Space(fault['space'])]}"
        fix = "give the dynamic bytes as lds=" if is_lds and not wording.launch.lds_size else fix
    else:
        _, message = faults.out_of_bounds_access(address, size, wording.launch.buffers, wording.freed, writing=writing)
        if faults.freed_buffer_at(address, wording.freed):
            fix = "free it only after the kernel has finished with it"
    if fault["count"] > MOST_STRAYS:
        message += f"; a launch is stopped once a wave has made {MOST_STRAYS:,} such accesses"
    return Words("out-of-bounds", message, fix)


STRAY_ACCESS = problem(_stray_access)


def range_tables(buffers: Sequence[Buffer]) -> tuple[Array, Array, int]:
    """The readable ranges, the writable ones, and how many dwords of cells the latter need.

    Cells follow host addresses, so memory that has two device addresses has one history.
    """
    writable = merged_ranges([buffer for buffer in buffers if buffer.writable])
    rows, host_end, shift, cell_end = [], 0, 0, 0
    for start, end, to_host in sorted(writable, key=lambda each: each[0] + each[2]):
        if start + to_host >= host_end:
            shift = cell_end - (start + to_host & ~3)
        host_end = max(host_end, end + to_host)
        cell_end = host_end + shift + 3 & ~3
        rows.append((start, end, to_host + shift))
    readable = [(start, end, 0) for start, end, _ in merged_ranges(buffers)]
    return np.array(readable, RANGE), np.array(sorted(rows), RANGE), cell_end // 4


@inline_jit
def lane_address(event: Record, addresses: Array, lane: int) -> int:
    return int(addresses[event.address + lane] if event.stride == SCATTERED else event.address + lane * event.stride)


@noinline_jit
def spread(event: Record, addresses: Array, spots: Array) -> tuple[int, int, int]:
    """Put each lane's address in `spots`. Returns the lowest, the highest, and all of them ORed together."""
    lanes, origin, stride = event.lanes, event.address, event.stride
    is_listed = stride == SCATTERED
    low = high = bits = spare = lane_address(event, addresses, lowest_bit(lanes))
    for lane in range(np.uint64(len(spots))):
        address = addresses[np.uint64(origin) + lane] if is_listed else origin + np.int64(lane) * stride
        address = address if lanes >> np.int64(lane) & 1 else spare
        spots[lane], low, high, bits = address, min(low, address), max(high, address), bits | address
    return low, high, bits


@inline_jit
def _last_starting_by(ranges: Array, address: int) -> int:
    low, high = -1, len(ranges) - 1
    while low < high:
        middle = (low + high + 1) // 2
        if ranges[middle].start <= address:
            low = middle
        else:
            high = middle - 1
    return low


@inline_jit
def place_of(launch: Record, wave: Record, event: Record, low: int, high: int, ranges: Array, writable: Array) -> int:
    """Where the history of address `low` is, if all bytes up to a lane at `high` are in one buffer."""
    # Nothing is added to an address, since the compiler takes it that no sum overflows.
    if event.space != GLOBAL:
        size = launch.lds_size if event.space == LDS else launch.scratch_size
        return int(wave.lds_place + low) if high <= size - event.size else STRAY
    found = _last_starting_by(writable, low)
    if found >= 0 and high <= writable[found].end - event.size:
        return int(low + writable[found].to_cells)
    found = _last_starting_by(ranges, low)
    return READ_ONLY if event.kind == READ and found >= 0 and high <= ranges[found].end - event.size else STRAY


@inline_jit
def place_lanes(
    launch: Record,
    wave: Record,
    event: Record,
    site: Record,
    spots: Array,
    ranges: Array,
    writable: Array,
    fault: Record,
) -> int:
    """Turn addresses into places one by one, and note strays. Returns the lanes that have a place."""
    placed, lanes, has_strayed = 0, event.lanes, False
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        address = spots[lane]
        spots[lane] = place_of(launch, wave, event, address, address, ranges, writable)
        placed |= (spots[lane] >= 0) << lane
        if spots[lane] != STRAY or (event.space == LDS and _FIRST_SINK <= address < _LAST_SINK):
            continue
        if site.traits & SCALAR_MEMORY and event.kind == READ:
            # It need only touch a buffer: its other bytes are undefined.
            found = _last_starting_by(ranges, address + event.size - 1)
            if found >= 0 and address < ranges[found].end:
                continue
        has_strayed = True
        if is_first_time(fault, event, wave.time):
            fault.address, fault.lane = address, lane
    wave.strays += has_strayed
    return placed
