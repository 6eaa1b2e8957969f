"""Check each lane's bytes against the memory that exists, and find their place among the race check's cells."""

from collections.abc import Sequence

import numpy as np

from wavetank.checks.dynamic.sites import SCALAR_MEMORY
from wavetank.checks.dynamic.state import GLOBAL, LDS, READ, is_first_time
from wavetank.engine.addresses import Buffer
from wavetank.engine.observed.compiled import Array, Record, apart, compiled, lowest_bit
from wavetank.engine.observed.events import SCATTERED
from wavetank.engine.regions import merged_ranges

RANGE = np.dtype([("start", "<i8"), ("end", "<i8"), ("to_cells", "<i8")])
# A run of bytes that an access touches, and where the race check keeps their history.
RUN = np.dtype([("address", "<i8"), ("size", "<i8"), ("lane", "<i8"), ("place", "<i8")])
NOWHERE = -1
# Kernels switch a lane off by aiming it far beyond any LDS. Just below zero is an accident, though.
_FIRST_SINK, _LAST_SINK = 15 << 20, (1 << 32) - (1 << 20)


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


@apart
def list_runs(event: Record, addresses: Array, runs: Array, may_join: bool) -> int:
    """One for each lane or, if allowed, one for all where they share an address or follow one another in memory."""
    lanes, changed, size = event.lanes, event.changed, np.int64(event.size)
    first = lowest_bit(lanes)
    is_unbroken = lanes + (1 << first) & lanes == 0 and (changed == 0 or changed == lanes)
    if may_join and is_unbroken and event.stride == size:
        beyond = lowest_bit(lanes + (1 << first)) if lanes >= 0 else 64
        runs[0].address, runs[0].size, runs[0].lane = event.address + first * size, (beyond - first) * size, first
        return 1
    # Scattered lanes are seldom in order, and asking costs more than it saves.
    is_listed, origin, stride, count = event.stride == SCATTERED, event.address, event.stride, 0
    while lanes:
        lane, run = lowest_bit(lanes), runs[np.uint64(count)]
        run.address = addresses[np.uint64(origin + lane)] if is_listed else origin + lane * stride
        run.size, run.lane, count = size, lane, count + 1
        lanes = 0 if may_join and stride == 0 else lanes & lanes - 1
    return count


@compiled
def _last_starting_by(ranges: Array, address: int) -> int:
    low, high = -1, len(ranges) - 1
    while low < high:
        middle = (low + high + 1) // 2
        if ranges[middle].start <= address:
            low = middle
        else:
            high = middle - 1
    return low


@compiled
def first_lds_place(launch: Record, event: Record) -> int:
    return int(4 * (launch.first_lds_cell + event.slot // launch.waves_per_workgroup * launch.lds_cells))


@apart
def place_runs(
    launch: Record, event: Record, site: Record, runs: Array, count: int, readable: Array, writable: Array
) -> int:
    """Returns the first run that is out of bounds, or -1."""
    stray, start, end, to_cells = -1, 0, 0, 0
    is_global = event.space == GLOBAL
    if not is_global:
        end = launch.lds_size if event.space == LDS else launch.scratch_size
        to_cells = first_lds_place(launch, event)
    for number in range(count):
        run = runs[np.uint64(number)]
        if is_global and not start <= run.address <= end - run.size:
            found = _last_starting_by(writable, run.address)
            if found >= 0:
                start, end, to_cells = writable[found].start, writable[found].end, writable[found].to_cells
        if start <= run.address <= end - run.size:
            run.place = run.address + to_cells
            continue
        run.place = NOWHERE
        if event.space == LDS and _FIRST_SINK <= run.address < _LAST_SINK:
            continue
        if event.space == GLOBAL and event.kind == READ:
            # A scalar load need only touch a buffer: its other bytes are undefined.
            reach = run.size - 1 if site.traits & SCALAR_MEMORY else 0
            found = _last_starting_by(readable, run.address + reach)
            if found >= 0 and run.address <= readable[found].end - run.size + reach:
                continue
        stray = number if stray < 0 else stray
    return stray


@compiled
def note_stray(wave: Record, event: Record, run: Record, fault: Record) -> None:
    wave.strays += 1
    if is_first_time(fault, event, wave.time):
        fault.address, fault.lane = run.address, run.lane
