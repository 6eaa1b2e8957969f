"""Remembering facts about instructions, which repeat a great deal within a library."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

from wavetank.isa.instruction import Instruction
from wavetank.target import Target

Fact = TypeVar("Fact")
Finder = Callable[[Instruction, Target, int], Fact]

_MOST_REMEMBERED = 1 << 16


def by_encoding(find: Finder[Fact]) -> Finder[Fact]:
    """Cache a function of an instruction, a target and a wave size that does not look at the address."""
    known: dict[tuple[bytes, Target, int], tuple[Instruction, Fact]] = {}

    @wraps(find)
    def cached(instruction: Instruction, target: Target, wave_size: int) -> Fact:
        key = instruction.code, target, wave_size
        entry = known.get(key)
        # VGPR banks and renaming change the operands and leave the bytes.
        if entry and (entry[0] is instruction or _same(entry[0], instruction)):
            return entry[1]
        if len(known) >= _MOST_REMEMBERED:
            known.clear()
        fact = find(instruction, target, wave_size)
        known[key] = instruction, fact
        return fact

    return cached


def _same(one: Instruction, other: Instruction) -> bool:
    return (
        one.sources == other.sources
        and one.destinations == other.destinations
        and one.mnemonic == other.mnemonic
        and one.modifiers == other.modifiers
        and (_same(one.dual, other.dual) if one.dual and other.dual else one.dual is other.dual)
    )
