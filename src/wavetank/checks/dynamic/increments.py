"""Recognise `*p += n` that is made of a load, a sum and a store, where `n` owes nothing to other lanes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from functools import reduce
from operator import or_
from typing import NamedTuple

from wavetank.checks.dynamic.race.spin_loops import Fetch, straight_code_from
from wavetank.isa import File, Instruction, Operand, families
from wavetank.isa.effects import crosses_lanes, effects
from wavetank.isa.properties import Direction, Flow, MemorySpace, properties_of
from wavetank.isa.register_sets import EXEC_MASK, MODE_MASK, operand_mask
from wavetank.target import Target

_WIDEST = 2  # dwords
_FARTHEST_ADDEND = 64  # instructions before the load
_CONSTANTS = (File.INLINE, File.LITERAL)


class _Addend(IntEnum):
    UNIFORM = 0  # a constant, an argument or a scalar load
    ELEMENT = 1  # each lane loads it
    COMPUTED = 2  # lanes that have pooled their addends may all store the one result


class Increment(NamedTuple):
    store: int  # its address
    is_count: bool  # it adds a constant, whatever it has loaded
    adds_element: bool


def increment_from(
    load: Instruction, by_end: Mapping[int, Instruction], fetch: Fetch, target: Target, wave_size: int
) -> Increment | None:
    """`by_end` has the code that has been reached, by the address at which each instruction ends."""
    result = load.operand("dst")
    if result is None or result.file is not File.VECTOR or result.dwords > _WIDEST:
        return None
    place, loaded, total = _place(load), _first_register(result), 0
    address = reduce(or_, map(operand_mask, place[0]), 0)
    if address & operand_mask(result):
        return None
    code, is_count, adds_element = straight_code_from(load.address, fetch), True, False
    for number, instruction in enumerate(code[1:], 1):
        found, written = properties_of(instruction), effects(instruction, target, wave_size).writes
        if found.memory and found.memory.direction is Direction.STORE and _place(instruction) == place:
            is_sum = (data := instruction.operand("data")) and total & _first_register(data)
            return Increment(instruction.address, is_count, adds_element) if is_sum else None
        if found.is_barrier:
            break  # it is meant that all load before any stores
        total, is_count = total & ~written, is_count and found.flow is Flow.NEXT and not written & EXEC_MASK
        for half in filter(None, (instruction, instruction.dual)):
            others = [each for each in half.sources if not loaded & _first_register(each)]
            if half.mnemonic not in families.VECTOR_SUMS or len(others) == len(half.sources) or crosses_lanes(half):
                continue
            before = [*reversed(code[:number]), *_code_before(load, by_end)]
            addend = max((_addend(each, before, target, wave_size) for each in others), default=_Addend.UNIFORM)
            if addend is not _Addend.COMPUTED:
                total, adds_element = _first_register(half.destinations[0]), addend is _Addend.ELEMENT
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


def _code_before(instruction: Instruction, by_end: Mapping[int, Instruction]) -> Iterator[Instruction]:
    """What runs straight into it, newest first."""
    for _ in range(_FARTHEST_ADDEND):
        earlier = by_end.get(instruction.address)
        if earlier is None or properties_of(earlier).flow not in (Flow.NEXT, Flow.BRANCH):
            return
        yield (instruction := earlier)


def _addend(addend: Operand, newest_first: Iterable[Instruction], target: Target, wave_size: int) -> _Addend:
    if addend.file in _CONSTANTS:
        return _Addend.UNIFORM
    register = _first_register(addend)
    for instruction in newest_first:
        if not effects(instruction, target, wave_size).writes & register:
            continue
        if memory := properties_of(instruction).memory:
            if memory.direction is not Direction.LOAD or memory.spaces is not MemorySpace.GLOBAL:
                break
            return _Addend.UNIFORM if addend.file is File.SCALAR else _Addend.ELEMENT
        half = instruction.dual or instruction
        half = half if operand_mask(half.operand("dst")) & register else instruction
        is_constant = half.mnemonic in families.MOVES and half.sources[0].file in _CONSTANTS
        return _Addend.UNIFORM if is_constant else _Addend.COMPUTED
    return _Addend.COMPUTED
