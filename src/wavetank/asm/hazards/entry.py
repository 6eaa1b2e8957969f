"""What hardware needs of the start of a kernel."""

from collections.abc import Iterator, Sequence
from itertools import islice

from wavetank.asm.cfg.graph import BasicBlock
from wavetank.isa import Instruction
from wavetank.isa.entry_sequence import OPENING_ACCESSES, REPLAY_MODE
from wavetank.isa.hardware_registers import MODE, setreg_write
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.target import Feature, Target

_LEAST_ENABLED_SGPRS = 16


def has_entry_sequence(start: Sequence[Instruction]) -> bool:
    """Whether a v_nop and one of the opening accesses, in either order, come before any other vector instruction."""
    vector = (each for each in start if properties_of(each).unit not in (ExecutionUnit.SCALAR, ExecutionUnit.CONTROL))
    names = sorted(each.mnemonic for each in islice(vector, 2))
    return any(names == [access, "v_nop"] for access in OPENING_ACCESSES)


def claused_first_accesses(entry: BasicBlock) -> Iterator[Instruction]:
    """The vector memory instructions that are the first of a wave, and follow s_clause or come before another."""
    seen, stack = {entry}, [entry]
    while stack:
        code = (block := stack.pop()).instructions
        accesses = [at for at, each in enumerate(code) if properties_of(each).unit is ExecutionUnit.GLOBAL]
        if not accesses:
            stack += [each for each in block.successors if each not in seen]
            seen.update(block.successors)
        elif (first := accesses[0]) + 1 in accesses or (first and code[first - 1].mnemonic == "s_clause"):
            yield code[first]


def sets_replay_mode(instruction: Instruction) -> bool:
    """A value from a register may."""
    return bool(setreg_write(instruction, MODE)[1] & REPLAY_MODE)


def missing_user_sgprs(enabled: int, target: Target, wave_size: int) -> int:
    """`enabled` counts the user SGPRs, and those for workgroup ids and information."""
    return max(_LEAST_ENABLED_SGPRS - enabled, 0) if target.has(Feature.PADDED_USER_SGPRS) and wave_size == 32 else 0
