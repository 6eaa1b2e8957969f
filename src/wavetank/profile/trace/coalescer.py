"""From the lanes of one instruction to the blocks that they touch, and the bytes of each."""

from typing import NamedTuple

import numpy as np

from wavetank.engine.events.format import SCATTERED
from wavetank.observers.numba_support import (
    Array,
    Record,
    bit_count,
    inline_jit,
    low_bits,
    lowest_bit,
    noinline_jit,
    signed,
)
from wavetank.profile.trace import format
from wavetank.profile.trace.format import BLOCK, BLOCK_SHIFT, HALF, MOST_BLOCKS

MOST_TOUCHED = 512
BUCKETS = 4 * MOST_TOUCHED
_LANES_PER_LOOKUP = 4

TOUCHED = np.dtype([("block", "<i8"), ("lower", "<i8"), ("upper", "<i8")])  # a bit for each byte
BUFFER = np.dtype([("start", "<i8"), ("end", "<i8"), ("offset", "<i8"), ("address", "<i8")])  # address 0: not yet used
COUNT_NAMES = (
    *("hits", "lanes", "accesses", "access_lanes", "lookups", "lines", "bytes_used", "scratch_lines"),
    *("write_requests", "new_blocks", "new_bytes", "width", "lds_cycles", "lds_conflicts"),
)
COUNTS = np.dtype([(name, "<i8") for name in COUNT_NAMES])


class Touches(NamedTuple):
    touched: Array
    buckets: Array  # an instruction's stamp, and a place in `touched`
    buffers: Array  # sorted
    footprint: Array  # [block]: a bit for each dword that the launch has used


@inline_jit
def lane_address(event: Record, addresses: Array, lane: int) -> int:
    address: int = addresses[event.address + lane] if event.stride == SCATTERED else event.address + lane * event.stride
    return address


@noinline_jit
def _find_buffer(recorder: Record, buffers: Array, address: int) -> None:
    low, high = 0, len(buffers)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if buffers[middle].start <= address else (low, middle)
    buffer = buffers[low]
    if not buffer.start <= address < buffer.end:  # a stray access, which a check has let pass
        recorder.start, recorder.end, recorder.shift = address, address + 1, address % BLOCK - address
        return
    if buffer.address == 0:
        buffer.address = recorder.next_address + buffer.offset
        recorder.next_address += (buffer.end - buffer.start + 3 * BLOCK) & -BLOCK
    recorder.start, recorder.end, recorder.shift = buffer.start, buffer.end, buffer.address - buffer.start


@inline_jit
def relative(recorder: Record, buffers: Array, address: int) -> int:
    if not recorder.start <= address < recorder.end:
        _find_buffer(recorder, buffers, address)
    shifted: int = address + recorder.shift
    return shifted


@inline_jit
def _place_of(touched: Array, buckets: Array, stamp: int, blocks: int, block: int) -> int:
    """A block that is new to the instruction gets the place `blocks`."""
    bucket, base = (block * 0x9E3779B1 >> 20) & BUCKETS - 1, stamp * MOST_TOUCHED
    while buckets[bucket] >= base:
        place: int = buckets[bucket] - base & MOST_TOUCHED - 1
        if touched[place].block == block:
            return place
        bucket = bucket + 1 & BUCKETS - 1
    buckets[bucket], fresh = base + blocks, touched[blocks]
    fresh.block, fresh.lower, fresh.upper = block, 0, 0
    return blocks


@inline_jit
def add_range(recorder: Record, touched: Array, buckets: Array, address: int, size: int) -> None:
    """The caller leaves room for it."""
    end = address + size
    while address < end:
        first = address & BLOCK - 1
        last = min(first + end - address, BLOCK)
        place = _place_of(touched, buckets, recorder.stamp, recorder.blocks, address >> BLOCK_SHIFT)
        recorder.blocks = max(recorder.blocks, place + 1)
        touched[place].lower |= low_bits(last) & ~low_bits(first)
        touched[place].upper |= low_bits(last - HALF) & ~low_bits(first - HALF)
        address += last - first


@noinline_jit
def add_lanes(recorder: Record, event: Record, addresses: Array, touches: Touches) -> int:
    """Returns the lookups in the first cache: one for each line that each four lanes need."""
    touched, buckets, buffers = touches.touched, touches.buckets, touches.buffers
    lanes, size, line_shift = event.lanes, signed(event.size), lowest_bit(recorder.l1_line)
    first, count = lowest_bit(lanes), bit_count(lanes)
    if event.stride == size and lanes == low_bits(count) << first:
        start = relative(recorder, buffers, event.address + first * size)
        add_range(recorder, touched, buckets, start, count * size)
        lookups = 0
        for lane in range(first & -_LANES_PER_LOOKUP, first + count, _LANES_PER_LOOKUP):
            low, high = max(lane - first, 0) * size, min(lane + _LANES_PER_LOOKUP - first, count) * size
            lookups += (start + high - 1 >> line_shift) - (start + low >> line_shift) + 1
        return lookups
    lookups, last_line, last_quad = 0, -1, -1
    # The recorder's fields are kept in the host's registers for the lanes that lie in one half of a block.
    stamp, blocks, start, end, shift = recorder.stamp, recorder.blocks, recorder.start, recorder.end, recorder.shift
    is_listed, origin, stride, bytes_of_a_lane = event.stride == SCATTERED, event.address, event.stride, low_bits(size)
    while lanes:
        lane = lowest_bit(lanes) & 63
        lanes &= lanes - 1
        address = addresses[origin + lane] if is_listed else origin + lane * stride
        if not start <= address < end:
            _find_buffer(recorder, buffers, address)
            start, end, shift = recorder.start, recorder.end, recorder.shift
        address += shift
        if (address & HALF - 1) + size <= HALF:
            place = _place_of(touched, buckets, stamp, blocks, address >> BLOCK_SHIFT) & MOST_TOUCHED - 1
            used, in_upper = bytes_of_a_lane << (address & HALF - 1), -(address >> BLOCK_SHIFT - 1 & 1)
            touched[place].lower |= used & ~in_upper
            touched[place].upper |= used & in_upper
            blocks = max(blocks, place + 1)
        else:
            recorder.blocks = blocks
            add_range(recorder, touched, buckets, address, size)
            blocks = recorder.blocks
        line, end_line, quad = address >> line_shift, address + size - 1 >> line_shift, lane // _LANES_PER_LOOKUP
        lookups += end_line - line + (line != last_line or quad != last_quad)
        last_line, last_quad = end_line, quad
    recorder.blocks = blocks
    return lookups


@noinline_jit
def add_scratch(recorder: Record, event: Record, addresses: Array, touches: Touches, wave: int) -> None:
    """A wave's scratch has a row of lanes for each dword."""
    lanes, row = event.lanes, 4 * recorder.wave_size
    base = recorder.scratch_address + wave * recorder.scratch_size * recorder.wave_size
    while lanes:
        lane = lowest_bit(lanes)
        lanes &= lanes - 1
        offset = lane_address(event, addresses, lane) & 0xFFFFFFFF
        for at in range(offset, min(offset + event.size, recorder.scratch_size), 4):
            address = base + (at >> 2) * row + 4 * lane + (at & 3)
            add_range(recorder, touches.touched, touches.buckets, address, min(signed(event.size), 4))


@inline_jit
def _dword_bits(bytes_used: int) -> int:
    bits = (bytes_used | bytes_used >> 1 | bytes_used >> 2 | bytes_used >> 3) & 0x1111111111111111
    bits = (bits | bits >> 3) & 0x0303030303030303
    bits = (bits | bits >> 6) & 0x000F000F000F000F
    bits = (bits | bits >> 12) & 0x000000FF000000FF
    return (bits | bits >> 24) & 0xFFFF


@noinline_jit
def flush(recorder: Record, counts: Record, touches: Touches, steps: Array) -> None:
    """Count what the instruction has touched, and put it in the trace."""
    touched, footprint = touches.touched, touches.footprint
    used = halves = 0
    for place in range(recorder.blocks):
        each = touched[place]
        used += bit_count(each.lower) + bit_count(each.upper)
    repeats = -(-recorder.lane_bytes // used)
    for place in range(recorder.blocks):
        each = touched[place]
        block, is_whole = min(each.block & MOST_BLOCKS - 1, len(footprint) - 1), each.lower & each.upper == -1
        flags = (
            recorder.flags
            | format.LOWER * (each.lower != 0)
            | format.UPPER * (each.upper != 0)
            | format.WHOLE * is_whole
        )
        halves += signed(each.lower != 0) + signed(each.upper != 0)
        before, dwords = signed(footprint[block]), _dword_bits(each.lower) | _dword_bits(each.upper) << 16
        if dwords & ~before:
            footprint[block] = before | dwords
            counts.new_blocks += before == 0
            counts.new_bytes += 4 * bit_count(dwords & ~before)
        if recorder.is_tracing and recorder.work < recorder.most_work:
            _append_block(recorder, steps, block, flags, repeats)
    lines = halves if recorder.l1_line == HALF else recorder.blocks
    if recorder.is_scratch:
        counts.scratch_lines += lines
    else:
        counts.lines += lines
        counts.bytes_used += used
    if recorder.flags:
        counts.write_requests += halves
    recorder.blocks = recorder.lane_bytes = 0
    recorder.stamp += 1


@inline_jit
def _append_block(recorder: Record, steps: Array, block: int, flags: int, repeats: int) -> None:
    last = steps[recorder.steps - 1]
    recorder.work += 1
    if (
        last.kind == format.BLOCKS
        and last.flags == flags
        and last.count < format.LONGEST_RUN
        and not flags & format.ATOMIC
    ):
        if last.count == 1:
            last.extra = block - last.value
        if block == last.value + signed(last.count) * last.extra:
            last.count += 1
            return
    format.append(recorder, steps, format.BLOCKS, flags, block, repeats)
