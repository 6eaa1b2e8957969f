"""Recognise `*p += n` that is made of a load, a sum and a store, where `n` owes nothing to other lanes."""

from collections.abc import Iterable, Reversible
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

from wavetank.checks.dynamic.race.spin_loops import Fetch, straight_code_from
from wavetank.isa import File, Instruction, Operand, families
from wavetank.isa.effects import crosses_lanes, effects
from wavetank.isa.properties import Direction, Flow, MemorySpace, properties_of
from wavetank.isa.register_sets import MODE_MASK, operand_mask
from wavetank.target import Target

_WIDEST = 2  # dwords
_CONSTANTS = (File.INLINE, File.LITERAL)


class Increment(NamedTuple):
    store: int  # its address
    is_count: bool  # it adds a constant, whatever it has loaded


def increment_from(
    load: Instruction, earlier: Reversible[Instruction], fetch: Fetch, target: Target, wave_size: int
) -> Increment | None:
    """`earlier` is the code that runs straight into the load."""
    result = load.operand("dst")
    if result is None or result.file is not File.VECTOR or result.dwords > _WIDEST:
        return None
    place, loaded, total = _place(load), _first_register(result), 0
    address = reduce(or_, map(operand_mask, place[0]), 0)
    if address & operand_mask(result):
        return None
    code, is_count = straight_code_from(load.address, fetch), True
    for number, instruction in enumerate(code[1:], 1):
        found, written = properties_of(instruction), effects(instruction, target, wave_size).writes
        if found.memory and found.memory.direction is Direction.STORE and _place(instruction) == place:
            data = instruction.operand("data")
            return Increment(instruction.address, is_count) if data and total & _first_register(data) else None
        total, is_count = total & ~written, is_count and found.flow is Flow.NEXT
        for half in filter(None, (instruction, instruction.dual)):
            others = [each for each in half.sources if not loaded & _first_register(each)]
            if half.mnemonic not in families.VECTOR_SUMS or len(others) == len(half.sources) or crosses_lanes(half):
                continue
            before = [*reversed(code[:number]), *reversed(earlier)]
            if all(_is_own(each, before, target, wave_size) for each in others):
                total = _first_register(half.destinations[0])
                is_count &= all(each.file in _CONSTANTS for each in others)
        loaded &= ~written
        if written & (address | MODE_MASK) or not loaded | total:
            break
    return None


def _first_register(operand: Operand) -> int:
    return operand_mask(replace(operand, dwords=1))


def _place(access: Instruction) -> tuple[list[Operand], int, int]:
    memory = properties_of(access).memory
    operands = [each for each in access.sources if not each.role.startswith("data")]
    return operands, access.modifier("offset"), memory.lane_bytes if memory else 0


def _is_own(addend: Operand, newest_first: Iterable[Instruction], target: Target, wave_size: int) -> bool:
    """A constant, an argument or an input. Lanes that have pooled their addends may all store the one result."""
    if addend.file in _CONSTANTS:
        return True
    register = _first_register(addend)
    for instruction in newest_first:
        if not effects(instruction, target, wave_size).writes & register:
            continue
        if memory := properties_of(instruction).memory:
            return memory.direction is Direction.LOAD and memory.spaces is MemorySpace.GLOBAL
        half = instruction.dual or instruction
        half = half if operand_mask(half.operand("dst")) & register else instruction
        return half.mnemonic in families.MOVES and half.sources[0].file in _CONSTANTS
    return False
