"""The MODE register. Code is translated for one mode at a time, so semantics see it as plain numbers."""

from dataclasses import dataclass
from enum import IntEnum

from wavetank.semantics.values import BF16, F32, Float

DX10_CLAMP_BIT = 8
IEEE_BIT = 9
FP16_OVERFLOW_BIT = 23
VECTOR_SKIP_BIT = 28  # generation 9 only
ECC_OFF_BIT = 36  # not the hardware's: the code was built for registers without ECC
_BANKS_START = 12
VGPR_BANK_BITS = 0xFF << _BANKS_START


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
    def vgpr_banks(self) -> int:
        """As s_set_vgpr_msb gives them. MODE holds the destination's first, and not last."""
        stored = self.bits >> _BANKS_START & 0xFF
        return stored >> 2 | (stored & 3) << 6

    def with_vgpr_banks(self, banks: int) -> "Mode":
        stored = (banks << 2 | banks >> 6) & 0xFF
        return Mode(self.bits & ~VGPR_BANK_BITS | stored << _BANKS_START)
