"""Which memory operations must be complete before another starts, although no register links them."""

import re
from enum import IntFlag, auto
from functools import cache
from operator import or_
from typing import NamedTuple

from wavetank.asm.analysis.vector_modes import vector_modes
from wavetank.asm.cfg.graph import Block
from wavetank.asm.dataflow import solve
from wavetank.asm.text.program import Program
from wavetank.asm.text.statement import NO_TOKENS, Kind, Statement, Tokens, overlap
from wavetank.asm.waitcnt.counters import Access, operation
from wavetank.isa import Encoding, Instruction
from wavetank.isa.hardware_registers import VECTOR_SKIP
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import Flow
from wavetank.target import Feature, Target

ISSUE_ONLY = "TDM wave sync"  # the comment on a barrier that keeps waves in step and orders no memory


class Does(IntFlag):
    READ_LDS = Access.READS_LDS.value
    WRITE_LDS = Access.WRITES_LDS.value
    READ_GLOBAL = Access.READS_GLOBAL.value
    WRITE_GLOBAL = Access.WRITES_GLOBAL.value
    COPY = auto()  # between LDS and global memory
    DETACHED = auto()  # on a counter of its own, and in no order with the wave's other accesses
    SCALAR = auto()
    ATOMIC = auto()
    COHERENT = auto()  # its cache bits make it visible beyond the CU, as those of a flag or a volatile access do
    WRITE_BACK = auto()
    INVALIDATE = auto()
    ARRIVE = auto()  # at a barrier
    DEPART = auto()
    UNKNOWN = auto()


# Plain integers, because arithmetic on flags is slow.
READ_LDS, WRITE_LDS, READ_GLOBAL, WRITE_GLOBAL, COPY, DETACHED, SCALAR, ATOMIC, COHERENT = map(int, list(Does)[:9])
WRITE_BACK, INVALIDATE, ARRIVE, DEPART, UNKNOWN = map(int, list(Does)[9:])
LDS, GLOBAL = READ_LDS | WRITE_LDS, READ_GLOBAL | WRITE_GLOBAL
BARRIER, CACHE = ARRIVE | DEPART, WRITE_BACK | INVALIDATE

_BY_MNEMONIC = {
    ARRIVE: r"s_barrier(_signal.*)?|ds_gws_.*",
    DEPART: r"s_barrier(_wait)?",
    WRITE_BACK: r"(buffer|global)_wb(l2|inv|invl1.*)?|s_dcache_wb.*",
    INVALIDATE: r"(buffer|global|s)_\w*inv.*",
    ATOMIC: r"\w+_atomic_.*",
    DETACHED: r"tensor_.*|\w+_async_(to|from)_.*",
    UNKNOWN: r"\.long",
}


@cache
def _by_mnemonic(mnemonic: str) -> int:
    return sum(trait for trait, pattern in _BY_MNEMONIC.items() if re.fullmatch(pattern, mnemonic))


@by_encoding
def conduct(instruction: Instruction, target: Target, wave_size: int) -> int:
    """What an instruction does to memory, as a sum of `Does`."""
    traits, started = _by_mnemonic(instruction.mnemonic), operation(instruction, target, wave_size)
    if started is None or not started.access:
        return traits
    traits |= int(started.access) & (LDS | GLOBAL)
    if traits & LDS and traits & GLOBAL and instruction.encoding is not Encoding.FLAT:
        traits |= COPY
    if instruction.encoding is Encoding.DS and traits & LDS == LDS:
        traits |= ATOMIC
    if any(name in instruction.modifiers for name in ("glc", "dlc", "sc0", "sc1", "scc", "scope")):
        traits |= COHERENT
    return traits | (SCALAR if instruction.encoding is Encoding.SMEM else 0)


class Use(NamedTuple):
    does: int
    tokens: Tokens
    publishes: int = 0  # for a barrier: the global accesses that another wave may rely on being over


@cache
def must_finish(earlier: Use, later: Use) -> bool:
    """Whether a wait must prove the earlier one complete before the later one issues."""
    first, second = earlier.does, later.does
    if (first | second) & UNKNOWN:
        return True
    shared = first & LDS and overlap(earlier.tokens, later.tokens)
    if second & ARRIVE:
        return bool(shared or (first & later.publishes and not first & SCALAR))
    if shared and second & LDS and (first | second) & COPY and (first | second) & WRITE_LDS:
        # Copies of one kind stay in order, as do the LDS unit's own instructions.
        return first & ~COHERENT != second & ~COHERENT
    if second & INVALIDATE and first & (READ_GLOBAL | WRITE_BACK) and not first & (COPY | SCALAR):
        return True  # an acquire
    if second & WRITE_BACK:
        return bool(first & WRITE_GLOBAL)
    if first & WRITE_BACK:
        return bool(second & (WRITE_GLOBAL | WRITE_LDS))  # the flag of a release
    if second & ATOMIC and second & GLOBAL and first & GLOBAL:
        return not first & (ATOMIC | SCALAR)  # it may be a release too
    if (first | second) & DETACHED and first & GLOBAL and second & GLOBAL and first != second:
        # Tokens vouch for a copy, and without them it may touch the same bytes as any other access.
        copy = earlier if first & DETACHED else later
        return bool((first | second) & WRITE_GLOBAL) and not copy.tokens
    return False


def uses_of(program: Program) -> dict[Statement, Use]:
    """For every instruction that has to do with memory."""
    target, wave_size = program.target, program.wave_size
    uses = {
        statement: Use(does, statement.tokens)
        for statement in program.instructions()
        if (does := conduct(statement.instruction, target, wave_size))
    }
    # An access that is skipped is not counted, so no wait can count past it.
    skipped = (each for each, modes in vector_modes(program).items() if modes & VECTOR_SKIP and each in uses)
    uses |= {each: Use(uses[each].does | UNKNOWN, NO_TOKENS) for each in skipped}
    _pair_barriers(program, uses)
    if any(use.does & ARRIVE and not use.tokens for use in uses.values()):
        _find_published(program, uses)
    return uses


def _pair_barriers(program: Program, uses: dict[Statement, Use]) -> None:
    """The two halves of a barrier share their tokens."""
    signal = None
    for statement in program.statements:
        does = uses[statement].does if statement in uses else 0
        if does & BARRIER and ISSUE_ONLY in statement.text:
            del uses[statement]
        elif does & BARRIER == ARRIVE:
            signal = statement
        elif does & DEPART and signal:
            tokens = signal.tokens | statement.tokens
            uses[signal], uses[statement], signal = Use(ARRIVE, tokens), Use(does, tokens), None
        elif statement.kind is Kind.INSTRUCTION and statement.properties.flow is not Flow.NEXT:
            signal = None


def _find_published(program: Program, uses: dict[Statement, Use]) -> None:
    """A barrier without tokens orders global memory too, against whatever may come before the next such barrier."""
    code = program.code
    is_split = re.search(r"\.amdhsa_tg_split\s+1", program.directives)
    in_order = program.target.has(Feature.ONE_CACHE_PER_GROUP) and not is_split

    def transfer(block: Block, ahead: int) -> int:
        ahead |= GLOBAL if block in code.exits else 0
        for statement in reversed(code.statements[block]):
            use = uses.get(statement)
            if use and use.does & ARRIVE and not use.tokens:
                conflicting = (GLOBAL if ahead & (WRITE_GLOBAL | UNKNOWN) else WRITE_GLOBAL) if ahead else 0
                uses[statement], ahead = use._replace(publishes=CACHE | (0 if in_order else conflicting)), 0
            elif use:
                ahead |= use.does & (GLOBAL | UNKNOWN)
        return ahead

    solve(code.graph, dict.fromkeys(code.graph.blocks, 0), transfer, or_, backward=True)
