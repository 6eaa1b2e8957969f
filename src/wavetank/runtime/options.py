"""Check the whole numbers that a caller gives. It needs no engine, so a command can do so before it starts work."""

import os
from numbers import Integral

from wavetank.errors import InputError

_MOST_THREADS = 1024


def shown(number: float) -> str:
    # Python refuses to print an integer of thousands of digits.
    return f"of {number.bit_length():,} bits" if isinstance(number, int) and number.bit_length() > 256 else str(number)


def whole_number(name: str, value: object, lowest: int, highest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if not lowest <= int(value) <= highest:
        raise InputError(f"{name} is {shown(int(value))}; it must be from {lowest:,} to {highest:,}")
    return int(value)


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return whole_number("threads", threads, 1, _MOST_THREADS)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def instruction_limit(max_instructions: int | None) -> int | None:
    return None if max_instructions is None else whole_number("max_instructions", max_instructions, 0, 1 << 63)
