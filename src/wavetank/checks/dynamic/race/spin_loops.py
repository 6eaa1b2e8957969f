"""Tell a load that waits for a flag from an ordinary one. In LDS, only the loop around it shows which it is."""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import takewhile
from operator import or_

from wavetank.isa import Instruction, branch_target
from wavetank.isa.effects import effects
from wavetank.isa.properties import ExecutionUnit, Flow, properties_of
from wavetank.isa.register_sets import EXEC_MASK, operand_mask
from wavetank.target import Target

Fetch = Callable[[int], Instruction | None]
_LONGEST_LOOP, _LONGEST_SLEEPING_LOOP = 32, 96
_SLEEP_BYTES = 4
_WIDEST_FLAG, _WIDEST_MESSAGE = 2, 4  # dwords
_MOST_FLAGS = 2


def polling_loop(
    load: Instruction, fetch: Fetch, target: Target, wave_size: int, *, takes_messages: bool = False
) -> list[Instruction]:
    """The short loop, if any, that reads the same address over and over with this load, or with a copy just after.

    A message holds data beside its flag, and may be loaded whole or a dword at a time.
    """
    widest, most = (_WIDEST_MESSAGE, _WIDEST_MESSAGE) if takes_messages else (_WIDEST_FLAG, _MOST_FLAGS)
    result = load.operand("dst")
    if result is None or result.dwords > widest:
        return []
    accesses = 0
    for instruction in _code_from(load.address, fetch):
        accesses += properties_of(instruction).memory is not None
        if accesses > 2 * most or _ends_search(instruction):
            return []
        top = branch_target(instruction)
        if top is not None and top <= instruction.address:
            decoded = next(_code_from(load.address, fetch))  # without what translation adds to its modifiers
            loop = [each for each in _code_from(top, fetch) if each.address <= instruction.address]
            polls = _polls(loop, instruction, target, wave_size, most)
            return loop if any(_is_like(decoded, poll) for poll in polls) else []
    return []


def polls_after_sleep(load: Instruction, fetch: Fetch, target: Target, wave_size: int) -> bool:
    """Whether a loop starts with s_sleep and this load, or a copy just after it.

    Such a loop waits, whatever else it does. A barrier for some of a workgroup's waves may watch for an abort too.
    """
    result = load.operand("dst")
    if result is None or result.dwords > _WIDEST_FLAG:
        return False
    before = fetch(load.address - _SLEEP_BYTES)
    ahead = takewhile(lambda each: not _ends_search(each), _code_from(load.address, fetch))
    sleep = next((each for each in (before, *ahead) if each and each.mnemonic == "s_sleep"), None)
    poll, decoded = fetch(sleep.end) if sleep else None, fetch(load.address)
    if not (sleep and poll and decoded and _is_like(decoded, poll)):
        return False
    address = reduce(or_, map(operand_mask, poll.sources), 0)
    for instruction in _code_from(poll.address, fetch, _LONGEST_SLEEPING_LOOP):
        if branch_target(instruction) == sleep.address:
            return True
        if effects(instruction, target, wave_size).writes & address:
            break
    return False


def straight_code_from(address: int, fetch: Fetch) -> list[Instruction]:
    """The next few instructions, if no branch is taken."""
    return list(
        takewhile(lambda each: properties_of(each).flow not in (Flow.END, Flow.JUMP), _code_from(address, fetch))
    )


def _code_from(address: int, fetch: Fetch, most: int = _LONGEST_LOOP) -> Iterator[Instruction]:
    for _ in range(most):
        instruction = fetch(address)
        if instruction is None:
            return
        yield instruction
        address = instruction.end


def _ends_search(instruction: Instruction) -> bool:
    found = properties_of(instruction)
    is_store = found.memory is not None and not instruction.destinations
    return is_store or found.is_barrier or found.unit is ExecutionUnit.MATRIX or found.flow is Flow.END


def _polls(
    loop: list[Instruction], branch: Instruction, target: Target, wave_size: int, most: int
) -> list[Instruction]:
    loads = [each for each in loop if properties_of(each).memory]
    if not loop or loop[-1].address != branch.address or len(loads) > most or any(map(_ends_search, loop)):
        return []
    found = [effects(each, target, wave_size) for each in loop]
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
