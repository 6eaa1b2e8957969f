"""What is known of the SGPRs that branches test: bounds and low bits, of each and of the differences between them.

That is enough to tell which half of an unrolled loop ran last from its count. Values are signed, and adding a small
constant to one that has no known bound is taken not to overflow.
"""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

ZERO = -1  # as a register: a value is its difference from this
_DWORD, _LARGEST = 1 << 32, (1 << 31) - 1
_EXACT_BOUNDS = 4  # a lower bound that falls is kept only from 0 to this, so that loops settle


class Range(NamedTuple):
    low: float = -inf
    high: float = inf
    modulus: int = 1  # a power of two
    residue: int = 0

    def plus(self, other: "Range") -> "Range":
        modulus = min(self.modulus, other.modulus)
        return Range(self.low + other.low, self.high + other.high, modulus, (self.residue + other.residue) % modulus)

    def negated(self) -> "Range":
        return Range(-self.high, -self.low, self.modulus, -self.residue % self.modulus)

    def within(self, other: "Range") -> "Range | None":
        """The values in both, if there are any."""
        if (self.residue - other.residue) % min(self.modulus, other.modulus):
            return None
        modulus, residue = max(self[2:], other[2:])
        low, high = max(self.low, other.low), min(self.high, other.high)
        low += (residue - low) % modulus if low > -inf else 0
        high -= (high - residue) % modulus if high < inf else 0
        return None if low > high else exactly(int(low)) if low == high else Range(low, high, modulus, residue)

    def widened(self, other: "Range") -> "Range":
        low = self.low if self.low <= other.low else min(other.low, _EXACT_BOUNDS) if other.low >= 0 else -inf
        apart = self.residue - other.residue
        modulus = min(self.modulus, other.modulus, apart & -apart or _DWORD)
        return Range(low, self.high if self.high >= other.high else inf, modulus, self.residue % modulus)


ANY = Range()
Known = Mapping[tuple[int, int], Range]  # of the first register less the second; each pair is there both ways round


def exactly(value: int) -> Range:
    return Range(value, value, _DWORD, value % _DWORD)


def widened(one: Known, other: Known) -> Known:
    """What holds in both. `one` is the older."""
    if one is other:
        return one
    both = {pair: old.widened(other[pair]) for pair, old in one.items() if pair in other and pair[0] > pair[1]}
    return _both_ways(both)


def _both_ways(ranges: Known) -> dict[tuple[int, int], Range]:
    useful = {pair: each for pair, each in ranges.items() if each != ANY}
    return useful | {(second, first): each.negated() for (first, second), each in useful.items()}


def difference(known: Known, first: int, second: int) -> Range:
    if first == second:
        return exactly(0)
    found = known.get((first, second), ANY)
    for (register, middle), step in known.items():
        if register == first and (rest := known.get((middle, second))):
            found = found.within(step.plus(rest)) or found
    return found


def assuming(known: Known, first: int, second: int, allowed: Range) -> Known | None:
    """None if the difference cannot be in that range."""
    narrowed = difference(known, first, second).within(allowed)
    return narrowed and (known if first == second else {**known, **_both_ways({(first, second): narrowed})})


def forgetting(known: Known, registers: int) -> Known:
    mask = registers << 1  # ZERO is never among them
    return {pair: each for pair, each in known.items() if not (mask >> pair[0] + 1 | mask >> pair[1] + 1) & 1}


def with_value(known: Known, register: int, value: Range) -> Known:
    return {**forgetting(known, 1 << register), **_both_ways({(register, ZERO): value})}


def with_sum(known: Known, register: int, source: int, number: int) -> Known:
    amount = exactly(number)
    value = difference(known, source, ZERO).plus(amount)
    if any(_LARGEST < abs(bound) < inf for bound in value[:2]):
        return forgetting(known, 1 << register)
    related = {other: each.plus(amount) for (first, other), each in known.items() if first == source != ZERO}
    related |= {source: amount, ZERO: value}
    pairs = {(register, other): each for other, each in related.items() if other != register}
    return {**forgetting(known, 1 << register), **_both_ways(pairs)}


def shifted_right(known: Known, register: int, count: int) -> Range:
    """The result's low bits are known if the register is close enough to a value whose low bits are."""
    result = Range(0, _DWORD - 1 >> count) if count else ANY
    for base in {register, *(other for first, other in known if first == register)}:
        offset, value = difference(known, register, base), difference(known, base, ZERO)
        if value.modulus >> count and offset.low > -inf and offset.high < inf:
            first, last = (value.residue + int(bound) >> count for bound in offset[:2])
            if first == last:
                result = (
                    result.within(Range(-inf, inf, value.modulus >> count, first % (value.modulus >> count))) or result
                )
    return result


def masked(value: Range, mask: int) -> Range:
    return exactly(value.residue & mask) if mask < value.modulus else Range(0, mask)
