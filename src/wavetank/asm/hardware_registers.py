"""The operand of s_getreg and s_setreg."""

from typing import NamedTuple

from wavetank.isa import Instruction

MODE, STATUS, STATE_PRIV, SCHED_MODE = 1, 2, 4, 26


class HardwareField(NamedTuple):
    register: int
    offset: int
    bits: int  # as a mask over the register


def hardware_field(instruction: Instruction) -> HardwareField:
    value = instruction.sources[0].index
    offset, width = value >> 6 & 31, (value >> 11) + 1
    return HardwareField(value & 63, offset, (1 << width) - 1 << offset)
