"""Take the fences of a kernel apart: remove each whole, or one write-back, invalidation or wait, or narrow a scope."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import wavetank as wt
from wavetank.asm.waitcnt.counters import Traffic, queue_for, waits_of
from wavetank.isa import Instruction, decode
from wavetank.isa.cache_policy import levels_passed
from wavetank.isa.properties import properties_of
from wavetank.target import Target

NOP = (0xBF800000).to_bytes(4, "little")


class Mutant(NamedTuple):
    family: str
    victims: tuple[Instruction, ...]  # one after another
    code: bytes  # in their place


def removal(family: str, *victims: Instruction) -> Mutant:
    return Mutant(family, victims, NOP * (sum(len(each.code) for each in victims) // 4))


def is_control(instruction: Instruction) -> bool:
    found = properties_of(instruction)
    return found.writes_back or found.invalidates


def mutants(code: list[Instruction], target: Target, wave_size: int) -> Iterator[Mutant]:
    counters = {queue_for(traffic, target).counter for traffic in (Traffic.LOAD, Traffic.STORE)}
    for is_fence, run in groupby(code, lambda each: is_control(each) or properties_of(each).is_wait):
        if is_fence and len(fence := tuple(run)) > 1 and any(map(is_control, fence)):
            yield removal("fences", *fence)
    for instruction in code:
        found = properties_of(instruction)
        if is_control(instruction):
            yield removal("invalidations" if found.invalidates else "write-backs", instruction)
        elif found.is_wait and counters & waits_of(instruction, target).keys():
            yield removal("fence-waits", instruction)
        if (found.memory or is_control(instruction)) and (narrower := _narrowed(instruction, target, wave_size)):
            yield Mutant("scopes", (instruction,), narrower)


def _narrowed(instruction: Instruction, target: Target, wave_size: int) -> bytes | None:
    """The same instruction less one bit, if that makes it stop at a nearer cache."""
    word, size = int.from_bytes(instruction.code, "little"), len(instruction.code)
    levels = levels_passed(instruction, target)
    for bit in range(8 * size if levels else 0):
        code = (word & ~(1 << bit)).to_bytes(size, "little")
        with suppress(wt.Error):
            other = decode(code, 0, instruction.address, target, wave_size)
            is_same = all(getattr(other, part) == getattr(instruction, part) for part in ("mnemonic", "sources"))
            if is_same and other.destinations == instruction.destinations and levels_passed(other, target) < levels:
                return code
    return None
