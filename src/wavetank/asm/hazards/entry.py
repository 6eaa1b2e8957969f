"""What hardware needs of the start of a kernel."""

from collections.abc import Iterator, Sequence
from itertools import islice

from wavetank.asm.cfg.graph import Block
from wavetank.isa import File, Instruction
from wavetank.isa.entry_sequence import REPLAY_MODE
from wavetank.isa.hardware_registers import MODE, hardware_field
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.target import Feature, Target

_LEAST_ENABLED_SGPRS = 16
_OPENING_ACCESSES = ("global_prefetch_b8", "global_wb")  # LLVM 23 has the second


def has_entry_sequence(start: Sequence[Instruction]) -> bool:
    """Whether a v_nop and one of the opening accesses, in either order, come before any other vector instruction."""
    vector = (each for each in start if properties_of(each).unit not in (ExecutionUnit.SCALAR, ExecutionUnit.CONTROL))
    names = sorted(each.mnemonic for each in islice(vector, 2))
    return any(names == [access, "v_nop"] for access in _OPENING_ACCESSES)


def claused_first_accesses(entry: Block) -> Iterator[Instruction]:
    """The vector memory instructions that are the first of a wave, and follow s_clause or come before another."""
    seen, stack = {entry}, [entry]
    while stack:
        code = (block := stack.pop()).instructions
        first = next(
            (place for place, each in enumerate(code) if properties_of(each).unit is ExecutionUnit.GLOBAL), None
        )
        if first is None:
            stack += [each for each in block.successors if each not in seen]
            seen.update(block.successors)
        elif any(each.mnemonic == "s_clause" for each in code[:first][-1:]) or any(
            properties_of(each).unit is ExecutionUnit.GLOBAL for each in code[first + 1 : first + 2]
        ):
            yield code[first]


def sets_replay_mode(instruction: Instruction) -> bool:
    """A value from a register may."""
    if not instruction.mnemonic.startswith("s_setreg"):
        return False
    register, offset, bits = hardware_field(instruction)
    value = instruction.sources[1]
    is_set = value.file is not File.LITERAL or bool(value.index << offset & REPLAY_MODE)
    return register == MODE and bool(bits & REPLAY_MODE) and is_set


def missing_user_sgprs(enabled: int, target: Target, wave_size: int) -> int:
    """`enabled` counts the user SGPRs, and those for workgroup ids and information."""
    return max(_LEAST_ENABLED_SGPRS - enabled, 0) if target.has(Feature.PADDED_USER_SGPRS) and wave_size == 32 else 0
