"""Which memory operations must be complete before another starts, although no register links them."""

import re
from functools import cache
from operator import or_
from typing import NamedTuple

from wavetank.asm.analysis.vector_modes import vector_modes
from wavetank.asm.cfg.graph import BasicBlock
from wavetank.asm.dataflow import solve
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import NO_TOKENS, LineKind, Statement, Tokens, overlap
from wavetank.asm.waitcnt.counters import Access, operation
from wavetank.isa import Encoding, Instruction
from wavetank.isa.cache_policy import cache_policy
from wavetank.isa.hardware_registers import VECTOR_SKIP
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import ExecutionUnit, Flow, properties_of
from wavetank.target import Feature, Target

ISSUE_ONLY = "TDM wave sync"  # the comment on a barrier that keeps waves in step and orders no memory

# What an instruction does to memory. The flags are plain integers, because arithmetic on an IntFlag is slow.
READ_LDS, WRITE_LDS, READ_GLOBAL, WRITE_GLOBAL = map(int, Access)
COPY = 1 << 4  # between LDS and global memory
DETACHED = 1 << 5  # on a counter of its own, and in no order with the wave's other accesses
COHERENT = 1 << 6  # its cache bits make it visible beyond the CU, as those of a flag or a volatile access do
ARRIVE, DEPART = 1 << 7, 1 << 8  # at a barrier
SCALAR, ATOMIC, WRITE_BACK, INVALIDATE, UNKNOWN = (1 << bit for bit in range(9, 14))
LDS, GLOBAL = READ_LDS | WRITE_LDS, READ_GLOBAL | WRITE_GLOBAL
BARRIER, CACHE = ARRIVE | DEPART, WRITE_BACK | INVALIDATE
SYNCHRONISES = BARRIER | CACHE | ATOMIC | COHERENT


@by_encoding
def memory_effects(instruction: Instruction, target: Target, wave_size: int) -> int:
    """What an instruction does to memory, as a sum of the flags above."""
    found, started = properties_of(instruction), operation(instruction, target, wave_size)
    memory, access = found.memory, int(started.access) & (LDS | GLOBAL) if started else 0
    conditions = {
        ARRIVE: found.signals_barrier,
        DEPART: found.awaits_barrier,
        WRITE_BACK: found.writes_back,
        INVALIDATE: found.invalidates,
        UNKNOWN: instruction.encoding is Encoding.UNKNOWN,
        ATOMIC: memory and memory.is_atomic,
        COPY: memory and memory.is_copy,
        DETACHED: instruction.encoding is Encoding.TENSOR or (memory and memory.is_copy and memory.is_async),
        COHERENT: access and cache_policy(instruction, target).may_be_volatile,
        SCALAR: access and found.unit is ExecutionUnit.SCALAR_MEMORY,
    }
    return access | sum(flag for flag, holds in conditions.items() if holds)


class Use(NamedTuple):
    flags: int
    tokens: Tokens
    publishes: int = 0  # for a barrier: the global accesses that another wave may rely on being over


def is_plain_load(use: Use) -> bool:
    return bool(use.flags) and not (use.flags & ~(READ_GLOBAL | READ_LDS) or use.tokens)


@cache
def must_finish(earlier: Use, later: Use) -> bool:
    """Whether a wait must prove the earlier one complete before the later one issues."""
    first, second = earlier.flags, later.flags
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


def uses_of(program: AsmProgram) -> dict[Statement, Use]:
    """For every instruction that has to do with memory."""
    target, wave_size = program.target, program.wave_size
    uses = {
        statement: Use(flags, statement.tokens)
        for statement in program.instructions()
        if (flags := memory_effects(statement.instruction, target, wave_size))
    }
    # An access that is skipped is not counted, so no wait can count past it.
    skipped = (each for each, modes in vector_modes(program).items() if modes & VECTOR_SKIP and each in uses)
    uses |= {each: Use(uses[each].flags | UNKNOWN, NO_TOKENS) for each in skipped}
    _pair_barriers(program, uses)
    if any(use.flags & ARRIVE and not use.tokens for use in uses.values()):
        _find_published(program, uses)
    return uses


def _pair_barriers(program: AsmProgram, uses: dict[Statement, Use]) -> None:
    """The two halves of a barrier share their tokens."""
    signal = None
    for statement in program.statements:
        flags = uses[statement].flags if statement in uses else 0
        if flags & BARRIER and ISSUE_ONLY in statement.text:
            del uses[statement]
        elif flags & BARRIER == ARRIVE:
            signal = statement
        elif flags & DEPART and signal:
            tokens = signal.tokens | statement.tokens
            uses[signal], uses[statement], signal = Use(ARRIVE, tokens), Use(flags, tokens), None
        elif statement.kind is LineKind.INSTRUCTION and statement.properties.flow is not Flow.NEXT:
            signal = None


def _find_published(program: AsmProgram, uses: dict[Statement, Use]) -> None:
    """A barrier without tokens orders global memory too, against whatever may come before the next such barrier."""
    code = program.code
    is_split = re.search(r"\.amdhsa_tg_split\s+1", program.directives)
    in_order = program.target.has(Feature.ONE_CACHE_PER_GROUP) and not is_split

    def transfer(block: BasicBlock, ahead: int) -> int:
        ahead |= GLOBAL if block in code.exits else 0
        for statement in reversed(code.statements[block]):
            use = uses.get(statement)
            if use and use.flags & ARRIVE and not use.tokens:
                conflicting = (GLOBAL if ahead & (WRITE_GLOBAL | UNKNOWN) else WRITE_GLOBAL) if ahead else 0
                uses[statement], ahead = use._replace(publishes=CACHE | (0 if in_order else conflicting)), 0
            elif use:
                ahead |= use.flags & (GLOBAL | UNKNOWN)
        return ahead

    solve(code.graph, dict.fromkeys(code.graph.blocks, 0), transfer, or_, backward=True)
