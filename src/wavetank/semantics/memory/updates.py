"""What each atomic makes of the value in memory. Every update takes the old bits, then the instruction's data."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from wavetank.semantics.values import BF16, F16, F32, F64, SIGNED, U16, U32, Float, FloatT, Int, join, select, split
from wavetank.semantics.vector.float_rules import is_signalling, quieted

Update = Callable[..., Int]


def swap(old: Int, new: Int) -> Int:
    return new


def compare_swap(old: Int, new: Int, expected: Int) -> Int:
    return select(old == expected, new, old)


def reverse_subtract(old: Int, minuend: Int) -> Int:
    return minuend - old


def increment(old: Int, limit: Int) -> Int:
    return select(old < limit, old + 1, 0)


def decrement(old: Int, limit: Int) -> Int:
    return (old - 1).min(limit)


def signed_min(old: Int, other: Int) -> Int:
    return select(other.view(SIGNED[old.width]) < old.view(SIGNED[old.width]), other, old)


def signed_max(old: Int, other: Int) -> Int:
    return select(other.view(SIGNED[old.width]) > old.view(SIGNED[old.width]), other, old)


def clear_then_set(old: Int, cleared: Int, added: Int) -> Int:
    return old & ~cleared | added


def subtract_if_enough(old: Int, amount: Int) -> Int:
    return select(old >= amount, old - amount, old)


def subtract_or_refill(old: Int, amount: Int, refill: Int) -> Int:
    return select(old >= amount, old - amount, old + refill)


def swap_marked_dwords(old: Int, new: Int) -> Int:
    """A dword is stored, less its top bit, if that bit is set."""
    pairs = zip(split(old), split(new), strict=True)
    return join(*(select(given.bit(31), given & 0x7FFFFFFF, kept) for kept, given in pairs))


@dataclass(frozen=True)
class Flush:
    """Which denormals a float atomic takes as zero. Rounding is always to nearest even."""

    inputs: bool = False
    outputs: bool = False

    def seen(self, value: FloatT) -> FloatT:
        return value.flushed() if self.inputs else value


def _as_float(bits: Int) -> Float:
    return bits.view(F64 if bits.width == 64 else F32)


def _sum(old: Float, addend: Float, flush: Flush) -> Int:
    total = flush.seen(old) + flush.seen(addend)
    # Hosts differ in the NaN that they make of opposite infinities.
    made_nan = quieted(old.of(float("-inf")))
    nan = select(old.is_nan(), quieted(old), select(addend.is_nan(), quieted(addend), made_nan))
    return select(total.is_nan(), nan, total.flushed() if flush.outputs else total).bits


def float_add(old: Int, addend: Int, *, flush: Flush) -> Int:
    return _sum(_as_float(old), _as_float(addend), flush)


def _packed_add(kind: type[Float], old: Int, addend: Int, *, flush: Flush) -> Int:
    low, high = (_sum((old >> at).to(U16).view(kind), (addend >> at).to(U16).view(kind), flush) for at in (0, 16))
    return high.to(U32) << 16 | low.to(U32)


packed_add_f16 = partial(_packed_add, F16)
packed_add_bf16 = partial(_packed_add, BF16)


def float_compare_swap(old: Int, new: Int, expected: Int, *, flush: Flush) -> Int:
    held, stored, wanted = (flush.seen(_as_float(bits)) for bits in (old, new, expected))
    return select(held == wanted, stored, held).bits


def _pick(old: Float, other: Float, larger: bool, flush: Flush) -> Float:
    """One of the two, unflushed. A number beats a NaN, and -0 is below +0."""
    low, high = map(flush.seen, (old, other) if larger else (other, old))
    wins = (low < high) | ((low == high) & low.is_negative() & ~high.is_negative())
    return select(wins | (old.is_nan() & ~other.is_nan()), other, old)


def float_extreme(old: Int, other: Int, *, larger: bool, flush: Flush) -> Int:
    """A signalling NaN beats everything."""
    held, given = _as_float(old), _as_float(other)
    unless_held = select(is_signalling(given), quieted(given), _pick(held, given, larger, flush))
    return select(is_signalling(held), quieted(held), unless_held).bits


def number_extreme(old: Int, other: Int, *, larger: bool, flush: Flush) -> Int:
    """IEEE's minimumNumber and maximumNumber."""
    held, given = _as_float(old), _as_float(other)
    return select(held.is_nan() & given.is_nan(), quieted(given), flush.seen(_pick(held, given, larger, flush))).bits


def _nonzero_halves(addend: Int) -> Int:
    return select(addend & 0x7FFF != 0, U32(0xFFFF), 0) | select(addend & 0x7FFF0000 != 0, U32(0xFFFF0000), 0)


# The updates of a dword that compilers use for a narrower element. Each gives the bits that its data may alter.
ALTERED_BITS: dict[Update, Callable[..., Int]] = {
    compare_swap: operator.xor,
    operator.and_: operator.invert,
    operator.or_: lambda bits: bits,
    operator.xor: lambda bits: bits,
    packed_add_f16: _nonzero_halves,
    packed_add_bf16: _nonzero_halves,
}
