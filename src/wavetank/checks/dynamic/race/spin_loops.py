"""Tell a load that waits for a flag from an ordinary one. In LDS, only the loop around it shows which it is."""

from collections.abc import Iterator
from functools import reduce
from itertools import takewhile
from operator import or_

from wavetank.asm.waitcnt.counters import Access, operation
from wavetank.engine.events.format import ObservedLaunch
from wavetank.isa import Instruction, branch_target
from wavetank.isa.effects import effects
from wavetank.isa.properties import ExecutionUnit
from wavetank.isa.register_sets import EXEC_MASK, operand_mask

_LONGEST_LOOP = 32
_WIDEST_FLAG = 2  # dwords
_MOST_FLAGS = 2


def is_polling(load: Instruction, launch: ObservedLaunch) -> bool:
    """Whether a short loop reads the same place over and over with this load, or with a copy of it just after."""
    result = load.operand("dst")
    if result is None or result.dwords > _WIDEST_FLAG:
        return False
    accesses = 0
    for instruction in _code_from(load.address, launch):
        accesses += _touches_memory(instruction, launch)
        if accesses > 2 * _MOST_FLAGS or _ends_search(instruction, launch):
            return False
        top = branch_target(instruction)
        if top is not None and top <= instruction.address:
            decoded = next(_code_from(load.address, launch))  # without what translation adds to its modifiers
            return any(_is_like(decoded, poll) for poll in _polls(top, instruction, launch))
    return False


def _code_from(address: int, launch: ObservedLaunch) -> Iterator[Instruction]:
    for _ in range(_LONGEST_LOOP):
        instruction = launch.instruction_at(address)
        if instruction is None:
            return
        yield instruction
        address = instruction.end


def _touches_memory(instruction: Instruction, launch: ObservedLaunch) -> bool:
    flight = operation(instruction, launch.code_object.target, launch.wave_size)
    return flight is not None and flight.access != Access.NONE


def _ends_search(instruction: Instruction, launch: ObservedLaunch) -> bool:
    is_matrix = effects(instruction, launch.code_object.target, launch.wave_size).unit is ExecutionUnit.MATRIX
    is_store = _touches_memory(instruction, launch) and not instruction.destinations
    return is_matrix or is_store or instruction.mnemonic.startswith(("s_barrier", "s_endpgm"))


def _polls(top: int, branch: Instruction, launch: ObservedLaunch) -> list[Instruction]:
    loop = list(takewhile(lambda each: each.address <= branch.address, _code_from(top, launch)))
    loads = [each for each in loop if _touches_memory(each, launch)]
    if not loop or loop[-1].address != branch.address or len(loads) > _MOST_FLAGS:
        return []
    if any(_ends_search(each, launch) for each in loop):
        return []
    found = [effects(each, launch.code_object.target, launch.wave_size) for each in loop]
    varying = reduce(or_, (each.writes for each in found)) & ~EXEC_MASK
    polls = []
    for instruction, each in zip(loop, found, strict=True):
        if instruction in loads:
            address = [operand for operand in instruction.sources if not operand.role.startswith("data")]
            if not varying & reduce(or_, map(operand_mask, address), 0):
                polls.append(instruction)
        is_steady = instruction not in loads and not each.reads & varying
        varying = varying & ~each.writes if is_steady else varying | each.writes & ~EXEC_MASK
    return polls


def _is_like(load: Instruction, poll: Instruction) -> bool:
    return load.address <= poll.address and (load.mnemonic, load.modifiers) == (poll.mnemonic, poll.modifiers)
