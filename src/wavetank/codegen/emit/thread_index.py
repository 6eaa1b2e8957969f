"""Numbers that depend only on the thread. They can be worked out here, for planning, and by the kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavetank.codegen.emit.arithmetic import divide_by, log2, lowest_bit
from wavetank.codegen.emit.builder import Code, Registers

Numbers = NDArray[np.int64]


class Digit(NamedTuple):
    """thread // divisor % modulus * weight"""

    divisor: int
    modulus: int
    weight: int


@dataclass(frozen=True)
class ThreadIndex:
    """A sum of digits of the thread's number."""

    digits: tuple[Digit, ...] = ()

    @staticmethod
    def digit(divisor: int, modulus: int) -> "ThreadIndex":
        return ThreadIndex((Digit(divisor, modulus, 1),) if modulus > 1 else ())

    @staticmethod
    def fitted(by_lane: Mapping[int, int], wave_size: int) -> "ThreadIndex":
        """From a table in which each bit of the lane adds a fixed amount. Lanes that it leaves out are copies."""
        digits: list[Digit] = []
        for bit in (1 << n for n in range(log2(wave_size))):
            weight, last = by_lane.get(bit, 0), digits[-1] if digits else None
            if last and last.divisor * last.modulus == bit and last.weight * last.modulus == weight:
                digits[-1] = last._replace(modulus=2 * last.modulus)
            elif weight:
                digits.append(Digit(bit, 2, weight))
        return ThreadIndex(tuple(digits))

    def __add__(self, other: "ThreadIndex") -> "ThreadIndex":
        return ThreadIndex(self.digits + other.digits)

    def __mul__(self, factor: int) -> "ThreadIndex":
        return ThreadIndex(tuple(each._replace(weight=each.weight * factor) for each in self.digits))

    def values(self, threads: int) -> Numbers:
        thread = np.arange(threads, dtype=np.int64)
        return sum((thread // divisor % modulus * weight for divisor, modulus, weight in self.digits), 0 * thread)

    def compute(self, code: Code, name: str) -> Registers:
        result = code.vectors(name)
        if not self.digits:
            code.op("v_mov_b32", result, 0)
        with code.scope():
            spare = code.vectors("Digit")
            for position, digit in enumerate(self.digits):
                _extract(code, spare if position else result, digit)
                if position:
                    code.op("v_mad_u32_u24", result, spare, code.constant(digit.weight), result)
                elif digit.weight > 1:
                    code.op("v_mul_u32_u24", result, digit.weight, result)
        return result


def _extract(code: Code, result: Registers, digit: Digit) -> None:
    divisor, modulus, _ = digit
    if divisor * modulus == lowest_bit(divisor * modulus):
        code.op("v_bfe_u32", result, code.thread, log2(divisor), log2(modulus))
        return
    divide_by(code, result, code.thread, divisor)
    with code.scope():
        split(code, code.vectors("Wraps"), result, modulus)


def split(code: Code, quotient: Registers, number: Registers, divisor: int) -> None:
    """Vectors below 2**23. The remainder replaces the number."""
    divide_by(code, quotient, number, divisor)
    if divisor == lowest_bit(divisor):
        code.op("v_and_b32", number, divisor - 1, number)
    else:
        code.op("v_mad_i32_i24", number, quotient, code.constant(-divisor & 0xFFFFFFFF), number)
