"""The cycles that an access spends in the banks of LDS."""

from functools import cache

import numpy as np

from wavetank.engine.events.format import SCATTERED
from wavetank.observers.numba_support import Array, Record, inline_jit, low_bits, lowest_bit, noinline_jit, signed
from wavetank.profile.trace.coalescer import lane_address
from wavetank.target import Target
from wavetank.target.lds_phases import lds_phases

WIDEST = 4  # dwords
MOST_BANKS = 64
PHASES = np.dtype([("banks", "<i8"), ("lanes_per_phase", "<i8"), ("order", "u1", 64)])
# An instruction's last access. Moving one by whole dwords does not change its cycles, and loops seldom do more.
PATTERN = np.dtype(
    [*((name, "<i8") for name in ("lanes", "size", "kind", "cycles", "conflicts")), ("offsets", "<i8", 64)]
)


@cache
def phase_table(target: Target, wave_size: int) -> Array:
    """[whether it reads, dwords - 1]"""
    table = np.zeros((2, WIDEST), PHASES)
    for reading, dwords in np.ndindex(table.shape):
        banks, phases = lds_phases(target, wave_size, dwords + 1, reading=bool(reading))
        table[reading, dwords] = banks, len(phases[0]), np.resize(phases, 64)
    return table


@noinline_jit
def repeats(pattern: Record, event: Record, addresses: Array, wave_size: int) -> bool:
    """Whether the access has the pattern already. It has afterwards."""
    differs = pattern.lanes ^ event.lanes | pattern.size ^ signed(event.size) | pattern.kind ^ signed(event.kind)
    pattern.lanes, pattern.size, pattern.kind = event.lanes, event.size, event.kind
    base, offsets = lane_address(event, addresses, lowest_bit(event.lanes) & 63) & -4, pattern.offsets
    is_listed, origin, stride = event.stride == SCATTERED, event.address, event.stride
    listed = addresses[origin * is_listed :]
    for lane in range(wave_size):
        offset = (listed[lane] if is_listed else origin + lane * stride) - base
        differs |= offsets[lane] ^ offset
        offsets[lane] = offset
    return bool(differs == 0)


@noinline_jit
def bank_cycles(
    event: Record, addresses: Array, phases: Record, wave_size: int, is_atomic: bool, rows: Array
) -> tuple[int, int]:
    """Returns all its cycles, and those that conflicts add. `rows` is room to work in."""
    size, banks = signed(event.size), phases.banks
    cycles = conflicts = 0
    for first in range(0, wave_size, phases.lanes_per_phase):
        taken = clashes = 0
        for place in range(first, first + phases.lanes_per_phase):
            lane = signed(phases.order[place])
            if event.lanes >> lane & 1:
                address = lane_address(event, addresses, lane)
                bank, span = address >> 2 & banks - 1, low_bits((address & 3) + size + 3 >> 2)
                wanted = (span << bank | span >> 1 >> banks - 1 - bank) & low_bits(banks)
                clashes |= taken & wanted
                taken |= wanted
        deepest = _deepest_bank(event, addresses, phases, first, is_atomic, rows) if clashes else signed(taken != 0)
        cycles += deepest
        conflicts += max(deepest - 1, 0)
    return cycles, conflicts


@inline_jit
def _deepest_bank(event: Record, addresses: Array, phases: Record, first: int, is_atomic: bool, rows: Array) -> int:
    """Lanes that want the same dword share a cycle, unless they update it."""
    deepest = 1
    for bank in range(phases.banks):
        rows[bank, 0] = 0
    for place in range(first, first + phases.lanes_per_phase):
        lane = signed(phases.order[place])
        if event.lanes >> lane & 1:
            address = lane_address(event, addresses, lane)
            for dword in range(address >> 2, address + event.size + 3 >> 2):
                bank = dword & phases.banks - 1
                depth, is_new = rows[bank, 0], True
                for earlier in range(1, 1 if is_atomic else depth + 1):
                    is_new &= rows[bank, earlier] != dword
                if is_new:
                    rows[bank, 0], rows[bank, depth + 1] = depth + 1, dword
                    deepest = max(deepest, depth + 1)
    return deepest
