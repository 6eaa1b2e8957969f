"""The MODE register. Code is translated for one mode at a time, so semantics see it as plain numbers."""

from dataclasses import dataclass
from enum import IntEnum

from wavetank.isa.hardware_registers import banks_in_mode, mode_for_banks
from wavetank.semantics.values import BF16, F32, Float

DX10_CLAMP_BIT = 8
IEEE_BIT = 9
FP16_OVERFLOW_BIT = 23
VGPR_BANK_BITS = mode_for_banks(0xFF)
# These are not the hardware's.
INDEXED_SLOTS = 0xF << 32  # the operands that M0 is added to; none while indexing is off
ECC_OFF_BIT = 36  # the code was built for registers without ECC
HAS_COPIED = 1 << 37  # the wave has started a copy to LDS, so its waits have work to do
UNPACED = 1 << 38  # the wave need not keep in step with others, until it meets them at a barrier


class Rounding(IntEnum):
    NEAREST_EVEN = 0
    UP = 1
    DOWN = 2
    TOWARD_ZERO = 3


@dataclass(frozen=True, slots=True)
class Mode:
    """Bits 0 to 31 are the hardware's register. Higher bits hold other state that changes what code means."""

    bits: int

    def _pair(self, start: int, kind: type[Float]) -> int:
        return self.bits >> (start + (0 if kind in (F32, BF16) else 2)) & 3

    def rounding(self, kind: type[Float]) -> Rounding:
        return Rounding(self._pair(0, kind))

    def keeps_input_denormals(self, kind: type[Float]) -> bool:
        return bool(self._pair(4, kind) & 1)

    def keeps_output_denormals(self, kind: type[Float]) -> bool:
        return bool(self._pair(4, kind) & 2)

    @property
    def dx10_clamp(self) -> bool:
        return bool(self.bits >> DX10_CLAMP_BIT & 1)

    @property
    def ieee(self) -> bool:
        return bool(self.bits >> IEEE_BIT & 1)

    @property
    def fp16_overflow(self) -> bool:
        return bool(self.bits >> FP16_OVERFLOW_BIT & 1)

    @property
    def ecc_off(self) -> bool:
        return bool(self.bits >> ECC_OFF_BIT & 1)

    @property
    def indexed_slots(self) -> int:
        return (self.bits & INDEXED_SLOTS) >> 32

    @property
    def vgpr_banks(self) -> int:
        return banks_in_mode(self.bits)

    def with_vgpr_banks(self, banks: int) -> "Mode":
        return Mode(self.bits & ~VGPR_BANK_BITS | mode_for_banks(banks))
