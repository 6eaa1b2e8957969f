"""Sets of registers as bit masks, and their names.

A register's id is its bit. Scalar registers keep their own numbers, and a vector register has one id for each half.
"""

from collections.abc import Iterator
from itertools import pairwise

from wavetank.isa.instruction import EXEC, M0, NULL, TTMP, VCC, File, Operand

SCC_ID = 128
MODE_ID = 129
FIRST_VECTOR_ID = 130
FIRST_ACCUMULATOR_ID = FIRST_VECTOR_ID + 2 * 1056  # a range may start at the last of 1,024 VGPRs
REGISTER_IDS = FIRST_ACCUMULATOR_ID + 2 * 256


def span(first: int, count: int) -> int:
    return (1 << count) - 1 << first


SCALARS = span(0, SCC_ID)  # VCC, M0 and EXEC are among them
SGPRS = span(0, VCC)
VCC_MASK = span(VCC, 2)
M0_MASK = span(M0, 1)
EXEC_MASK = span(EXEC, 2)
SCC_MASK = span(SCC_ID, 1)
MODE_MASK = span(MODE_ID, 1)
VGPRS = span(FIRST_VECTOR_ID, FIRST_ACCUMULATOR_ID - FIRST_VECTOR_ID)
AGPRS = span(FIRST_ACCUMULATOR_ID, REGISTER_IDS - FIRST_ACCUMULATOR_ID)
VECTORS = VGPRS | AGPRS
_LOW_HALVES = VECTORS // 3

_SCALAR, _VECTOR, _ACCUMULATOR = File.SCALAR, File.VECTOR, File.ACCUMULATOR  # looking a member up is slow
_NAMED = {
    (VCC, 2): "vcc",
    (VCC, 1): "vcc_lo",
    (VCC + 1, 1): "vcc_hi",
    (M0, 1): "m0",
    (EXEC, 2): "exec",
    (EXEC, 1): "exec_lo",
    (EXEC + 1, 1): "exec_hi",
    (SCC_ID, 1): "scc",
    (MODE_ID, 1): "mode",
}
_GROUP_STARTS = (0, VCC, TTMP, M0, EXEC, SCC_ID, MODE_ID, FIRST_VECTOR_ID, FIRST_ACCUMULATOR_ID, REGISTER_IDS)


def operand_mask(operand: Operand | None) -> int:
    """The whole registers that an operand names. Constants and the null register name none."""
    if operand is None:
        return 0
    file = operand.file
    if file is _VECTOR or file is _ACCUMULATOR:
        first = FIRST_VECTOR_ID if file is _VECTOR else FIRST_ACCUMULATOR_ID
        return (1 << 2 * operand.dwords) - 1 << first + 2 * operand.index
    return span(operand.index, operand.dwords) if file is _SCALAR and operand.index != NULL else 0


def halves(mask: int, *, high: bool) -> int:
    """Keep one half of each vector register."""
    return mask & ~(_LOW_HALVES if high else _LOW_HALVES << 1)


def whole(mask: int) -> int:
    """Widen halves to their registers."""
    return mask | (mask & _LOW_HALVES) << 1 | (mask & _LOW_HALVES << 1) >> 1


def runs(mask: int) -> Iterator[tuple[int, int]]:
    """The first id and the length of each run of consecutive ids."""
    while mask:
        first = (mask & -mask).bit_length() - 1
        beyond = (mask >> first) + 1
        count = (beyond & -beyond).bit_length() - 1
        yield first, count
        mask ^= span(first, count)


def register_names(mask: int) -> str:
    """As in `s4, vcc, v[2:3]`."""
    groups = (mask & span(start, end - start) for start, end in pairwise(_GROUP_STARTS))
    return ", ".join(_run_name(first, count) for group in groups for first, count in runs(group))


def _run_name(first: int, count: int) -> str:
    if (first, count) in _NAMED:
        return _NAMED[first, count]
    last = first + count - 1
    if first < FIRST_VECTOR_ID:
        prefix, base = ("ttmp", TTMP) if first >= TTMP else ("s", 0)
        low, high = first - base, last - base
    else:
        prefix, base = ("a", FIRST_ACCUMULATOR_ID) if first >= FIRST_ACCUMULATOR_ID else ("v", FIRST_VECTOR_ID)
        low, high = (first - base) // 2, (last - base) // 2
        if count == 1:
            return f"{prefix}{low}.{'lh'[(first - base) % 2]}"
    return f"{prefix}{low}" if low == high else f"{prefix}[{low}:{high}]"
