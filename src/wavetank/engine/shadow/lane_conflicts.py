"""Find the lanes of one store that write different values to the same bytes. Which of them wins is not defined."""

from functools import cache

from wavetank.engine.lowering.memory.per_lane import lane_address
from wavetank.jit.builder import FunctionBuilder, fetch
from wavetank.jit.linker import Routine
from wavetank.semantics.lanes import ballot, rearrange
from wavetank.semantics.values import EACH_LANE, F32, U16, U32, U64, Bool, select

_TABLE_BITS = 15
_LONGEST_STEP = 1 << 24  # so that a wave's offsets cannot wrap and come back
# Replicas of one sum differ where the compiler has fused a lane's own product into it, by this fraction of their size.
_ROUNDING = 2.0**-14
_SLIGHT = 2.0**-10  # where the terms cancel, rounding is all that is left, so a replay must judge up to this much
_SMALLEST_FLOAT = 2.0**-64  # anything less is taken for an integer


def _is_canonical_nan(bits: U32) -> Bool:
    return bits & 0x7FFFFFFF == 0x7FC00000


def _are_floats(a: F32, b: F32) -> Bool:
    return ((abs(a) > _SMALLEST_FLOAT) | a.is_zero()) & ((abs(b) > _SMALLEST_FLOAT) | b.is_zero())


def _singles_agree(one: U32, other: U32) -> Bool:
    a, b = one.view(F32), other.view(F32)
    is_close = (abs(a - b) < abs(a) * _ROUNDING) | a.is_zero() & b.is_zero()
    return _are_floats(a, b) & is_close | _is_canonical_nan(one) & _is_canonical_nan(other)


def _differ_slightly(one: U32, other: U32) -> Bool:
    a, b = one.view(F32), other.view(F32)
    return _are_floats(a, b) & (abs(a - b) < _SLIGHT)


def _halves_agree(one: U32, other: U32) -> Bool:
    """The low halves, as F16 or BF16: a step apart at most, or NaNs. Extreme magnitudes are integers."""
    size = one & 0x7FFF
    are_close = ((one - other + 1) & 0xFFFF <= 2) & (size >= 0x1000) & (size < 0x7800)
    return are_close | (size == other & 0x7FFF) & ((size == 0x7E00) | (size == 0x7FC0))


def _doubles_agree(one: U32, other: U32) -> Bool:
    """By their upper dwords, for magnitudes from 2**-64 to 2**64."""
    are_close = (one - other + 1 <= 2) & (one.field(20, 11) - (1023 - 64) < 128)
    return are_close | (one & 0x7FFFFFFF == 0x7FF80000) & (other & 0x7FFFFFFF == 0x7FF80000)


@cache
def conflicting_lanes(wave_size: int) -> Routine:
    """(base, offsets, highs or 0, mask, rows of data, size, a dword) -> the lanes that disagree with another.

    If there are any, the dword says whether some do by more than a sum's cancellation could explain.
    """
    code = FunctionBuilder(7, wave_size)
    base, offsets, highs, mask, rows, size, is_gross = code.parameters
    own = fetch(U32, offsets, EACH_LANE)
    step = rearrange(own, [*range(1, wave_size), wave_size - 1]) - own
    stays_clear = ballot(step - size.to(U32) < _LONGEST_STEP, wave_size).to(U64)
    has_no_gap = (mask + (mask & -mask)) & mask == 0
    with code.when((mask & mask - 1 == 0) | has_no_gap & (mask >> 1 & mask & ~stays_clear == 0), likely=True):
        code.leave(0)

    # Cut each lane's bytes into the largest pieces that either coincide or do not overlap.
    apart = own - code.load(U32, offsets + mask.trailing_zeros() * 4)
    unit = code.variable(size & -size)
    with code.forever() as found:
        code.go_if(ballot(apart & unit.get().to(U32) - 1 != 0, wave_size).to(U64) & mask == 0, found, likely=True)
        unit.set(unit.get() >> 1)
    piece = unit.get()
    code.store(is_gross, U32(0))
    table, conflicts, pending = code.scratch(2 << _TABLE_BITS), code.variable(U64(0)), code.variable(mask)

    def address(lane: U64, at: U64) -> U64:
        return lane_address(code, base, offsets, highs, lane) + at

    def entry(lane: U64, at: U64) -> U64:
        number = (code.load(U32, offsets + lane * 4) + at.to(U32)) >> piece.trailing_zeros()
        return table + ((number + (number >> _TABLE_BITS) * 1031) & (1 << _TABLE_BITS) - 1).to(U64) * 2

    def data(lane: U64, at: U64) -> U32:
        dword = code.load(U32, rows + (at & ~3) * wave_size + lane * 4) >> (at << 3)
        return dword & select(piece < 4, (U32(1) << (piece << 3)) - 1, -1)

    with code.forever() as done:
        lanes = pending.get()
        pending.set(0)
        with code.each_set_bit(lanes) as lane, code.repeat(size, piece) as at:
            code.store(entry(lane, at), (at << 6 | lane).to(U16))
        with code.each_set_bit(lanes) as lane, code.repeat(size, piece) as at, code.block() as compared:
            last = code.load(U16, entry(lane, at)).to(U64)
            code.go_if(last == at << 6 | lane, compared, likely=True)
            other, other_at = last & 63, last >> 6
            with code.when(address(lane, at) != address(other, other_at)):  # they only share an entry
                pending.set(pending.get() | U64(1) << lane)
                code.go_to(compared)
            with code.repeat((piece + 3) & ~3, 4) as byte:
                mine, theirs = data(lane, at + byte), data(other, other_at + byte)
                with code.when(mine != theirs, likely=False):
                    upper = select(piece >= 8, byte | 4, byte)
                    agree = _singles_agree(mine, theirs) & (piece >= 4)
                    agree |= _halves_agree(mine, theirs) & ((piece == 2) | _halves_agree(mine >> 16, theirs >> 16))
                    agree |= _doubles_agree(data(lane, at + upper), data(other, other_at + upper)) & (piece >= 8)
                    with code.when(~agree):
                        conflicts.set(conflicts.get() | U64(1) << lane | U64(1) << other)
                        with code.when((piece < 4) | ~_differ_slightly(mine, theirs)):
                            code.store(is_gross, U32(1))
        code.go_if((pending.get() == 0) | (pending.get() == lanes), done, likely=True)
    code.leave(conflicts.get())
    return code.finish()
