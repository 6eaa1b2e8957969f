"""Tell a v_readlane_b32 that is a shuffle from one that reads a spilled SGPR or the result of whole-wave code."""

from collections.abc import Sequence
from dataclasses import replace

from wavetank.isa import Instruction
from wavetank.isa.effects import effects
from wavetank.isa.register_sets import EXEC_MASK, operand_mask
from wavetank.semantics.crosslane import IS_SHUFFLE
from wavetank.target import Target

_FARTHEST = 32  # instructions back


def marked_if_shuffle(
    read: Instruction, earlier: Sequence[tuple[Instruction, object]], target: Target, wave_size: int
) -> Instruction:
    """With IS_SHUFFLE, if its register has just been written under the same EXEC: inactive lanes did not get that."""
    source = operand_mask(read.sources[0])
    for instruction, _ in reversed(earlier[-_FARTHEST:]):
        found = effects(instruction, target, wave_size)
        if found.writes & EXEC_MASK or (found.writes & source and instruction.mnemonic == "v_writelane_b32"):
            break
        if found.writes & source:
            return replace(read, modifiers={**read.modifiers, IS_SHUFFLE: 1})
    return read
