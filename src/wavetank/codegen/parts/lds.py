"""Where an operand's tile lies in LDS."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavetank.codegen.emit.arithmetic import divide_by, log2, lowest_bit
from wavetank.codegen.emit.builder import Code, Registers, round_up
from wavetank.codegen.emit.thread_index import Numbers, ThreadIndex
from wavetank.codegen.parts.macro_tile import OperandTile, oriented
from wavetank.codegen.parts.mma import Pair

WIDEST = 16  # bytes in one access; swizzling keeps that many together
BANK_ROW = 256  # bytes that cover every bank, on any target
_LARGEST_OFFSET = 0xFFFF
# Tokens tell the passes what a barrier is for. They name roles, which the buffers exchange at barriers.
READ, FILLED, FILLED_LATER = "tokens: 0", "tokens: 1", "tokens: 2"
BEFORE_FIRST_HALF, EVERYTHING = "tokens: 0,1", "tokens: 0,1,2"


class LdsPattern(NamedTuple):
    """A workgroup's accesses: each thread makes one of `size` bytes at each (mn, k) offset from its own first."""

    mn: ThreadIndex
    k: ThreadIndex
    offsets: Sequence[Pair]
    size: int
    reading: bool


@dataclass(frozen=True)
class LdsLayout:
    """Either `pad` bytes follow every `block`, or the address has each (shift, mask) of itself XORed in."""

    operand: OperandTile
    k_contiguous: bool
    start: int = 0
    pad: int = 0
    block: int = 1
    swizzle: tuple[tuple[int, int], ...] = ()

    @property
    def pitch(self) -> int:
        return self.operand.extents(self.k_contiguous)[0] * self.operand.size

    @property
    def size(self) -> int:
        plain = self.operand.mn_size * self.operand.k_size * self.operand.size
        return round_up(plain + (plain - 1) // self.block * self.pad, BANK_ROW)

    @property
    def widest(self) -> int:
        """The most elements that one aligned access can cover."""
        return lowest_bit(WIDEST | self.pitch | self.pad | (self.block if self.pad else 0)) // self.operand.size

    def padded(self, plain: int) -> int:
        return plain + plain // self.block * self.pad

    def addresses(self, mn: Numbers, k: Numbers) -> Numbers:
        contiguous, strided = oriented(mn, k, self.k_contiguous)
        plain = strided * self.pitch + contiguous * self.operand.size
        moved: Numbers = plain + plain // self.block * self.pad
        for shift, mask in self.swizzle:
            moved = moved ^ plain >> shift & mask
        return moved + self.start

    def compute(self, code: Code, result: Registers, mn: Registers, k: Registers) -> None:
        """As `addresses`. The result may replace either coordinate."""
        contiguous, strided = oriented(mn, k, self.k_contiguous)
        code.op("v_mad_u32_u24", result, strided, code.constant(self.pitch // self.operand.size), contiguous)
        if self.operand.size > 1:
            code.op("v_lshlrev_b32", result, log2(self.operand.size), result)
        if self.pad:
            with code.scope():
                blocks = code.vectors("Blocks")
                divide_by(code, blocks, result, self.block)
                code.op("v_mad_u32_u24", result, blocks, code.constant(self.pad), result)
        self.apply_swizzle(code, result)
        if self.start:
            code.op("v_add_u32", result, self.start, result)

    def apply_swizzle(self, code: Code, address: Registers) -> None:
        """Doing it twice undoes it, since it changes none of the bits that it reads."""
        with code.scope():
            bits = code.vectors("Bits")
            for shift, mask in self.swizzle:
                code.op("v_lshrrev_b32", bits, shift, address)
                code.op("v_and_b32", bits, mask, bits)
                code.op("v_xor_b32", address, bits, address)


class LdsAddresses:
    """The registers for a pattern's addresses. Accesses share one wherever they differ by a constant."""

    def __init__(self, code: Code, layout: LdsLayout, pattern: LdsPattern, name: str) -> None:
        self._code, self._pattern = code, pattern
        self._bases: dict[Pair, tuple[Registers, int]] = {}
        self._held: dict[Registers, Numbers] = {}
        mn, k = pattern.mn.values(code.threads), pattern.k.values(code.threads)
        wanted = {offset: layout.addresses(mn + offset[0], k + offset[1]) for offset in pattern.offsets}
        for offset in sorted(wanted, key=lambda each: int(wanted[each][0])):
            if not (base := self._reach(wanted[offset], self._held.items())):
                base = self._add(layout, offset, wanted[offset], code.vectors(f"{name}{len(self._held)}"))
            self._bases[offset] = base
        self.registers = list(self._held)

    @staticmethod
    def _reach(wanted: Numbers, held: Iterable[tuple[Registers, Numbers]]) -> tuple[Registers, int] | None:
        for register, values in held:
            distance = int(wanted[0] - values[0])
            if 0 <= distance <= _LARGEST_OFFSET and np.array_equal(wanted, values + distance):
                return register, distance
        return None

    def _add(self, layout: LdsLayout, offset: Pair, wanted: Numbers, result: Registers) -> tuple[Registers, int]:
        code = self._code
        for register, values in self._held.items():
            flipped = int(wanted[0] ^ values[0]) % BANK_ROW
            if base := self._reach(wanted, [(result, values ^ flipped)]):
                code.op("v_xor_b32", result, flipped, register)
                self._held[result] = values ^ flipped
                return base
        with code.scope():
            mn, k = self._pattern.mn.compute(code, "Line"), self._pattern.k.compute(code, "K")
            for register, distance in zip((mn, k), offset, strict=True):
                if distance:
                    code.op("v_add_u32", register, distance, register)
            layout.compute(code, result, mn, k)
        self._held[result] = wanted
        return result, 0

    def access(self, offset: Pair, data: Registers) -> None:
        register, distance = self._bases[offset]
        access(self._code, register, data, self._pattern.size, reading=self._pattern.reading, offset=distance)


def access(code: Code, address: Registers, data: Registers, size: int, *, reading: bool, offset: int = 0) -> None:
    flags = f"offset:{offset}" if offset else ""
    if reading:
        code.op(f"ds_read_{'u' if size < 4 else 'b'}{8 * size}", data, address, flags=flags, note=READ)
    else:
        code.op(f"ds_write_b{8 * size}", address, data, flags=flags, note=FILLED)
