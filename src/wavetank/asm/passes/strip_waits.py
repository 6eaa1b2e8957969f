"""strip-waits"""

from operator import or_

from wavetank.asm.counters import Counter, is_wait, wait_text, waits_of, waits_until_idle
from wavetank.asm.dataflow import solve
from wavetank.asm.graph import Block
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.passes.shared import ordering
from wavetank.asm.passes.shared.draining import drained_by_waits
from wavetank.asm.passes.shared.ordering import Use, must_finish, uses_of
from wavetank.asm.text.program import Program
from wavetank.asm.text.statement import NO_TOKENS, Statement

_SYNCHRONISES = ordering.BARRIER | ordering.CACHE | ordering.ATOMIC | ordering.COHERENT | ordering.UNKNOWN
_WRITES = ordering.WRITE_GLOBAL | ordering.WRITE_LDS
_ELSEWHERE = Use(ordering.UNKNOWN, NO_TOKENS)
_TIMED = ("s_sendmsg", "s_memtime", "s_memrealtime", "s_getreg", "s_setreg", "s_trap", "s_sethalt", "s_alloc_vgpr")

_Ahead = frozenset[Use]


@register_pass("strip-waits", "StinkyRemoveWaitCntPass")
def strip_waits(program: Program, *, all: bool = False) -> None:
    """Remove counter waits, so that insert-waits can place them afresh. Those that may order memory stay."""
    waits = [each for each in program.instructions() if is_wait(each.instruction)]
    kept = {} if all or not waits else _ordering_counters(program)
    changes: dict[Statement, list[str]] = {}
    for statement in (each for each in waits if all or each not in program.pinned):
        values = waits_of(statement.instruction, program.target)
        left = {counter: value for counter, value in values.items() if counter in kept.get(statement, ())}
        # A wait cannot be made again if it is on an unknown counter, for a count in a register, or for the ALUs too.
        if all or (values and left != values and not waits_until_idle(statement.instruction, program.target)):
            changes[statement] = wait_text(left, program.target)
    program.edit(changes)


def _ordering_counters(program: Program) -> dict[Statement, set[Counter]]:
    """For each wait, the counters on which it may keep two accesses in order in a way that nothing else shows."""
    code, uses = program.code, uses_of(program)
    uses |= {
        each: Use(ordering.ATOMIC, NO_TOKENS) for each in program.instructions() if each.mnemonic.startswith(_TIMED)
    }
    drained = drained_by_waits(code, uses)
    kept: dict[Statement, set[Counter]] = {}

    def transfer(block: Block, ahead: _Ahead) -> _Ahead:
        ahead |= {_ELSEWHERE} if block in code.exits and program.kernels == [] else set()
        for statement in reversed(code.statements[block]):
            if statement in uses:
                # A release may be followed by loads before the store that it is for.
                use = uses[statement]
                ahead = frozenset({use}) if use.does & (_SYNCHRONISES | _WRITES) else ahead | {use}
            elif is_wait(statement.instruction):
                kept[statement] = {
                    counter
                    for counter, earlier in drained.get(statement, ())
                    if any(_may_order(earlier, later) for later in ahead)
                }
        return ahead

    nothing: _Ahead = frozenset()
    solve(code.graph, dict.fromkeys(code.graph.blocks, nothing), transfer, or_, backward=True)
    return kept


def _may_order(earlier: Use, later: Use) -> bool:
    first, second = earlier.does, later.does
    if first & ordering.UNKNOWN:
        return True
    if earlier.tokens and not first & ordering.WRITE_GLOBAL:
        # The tokens say what it is for, unless that is a flag.
        return not later.tokens and bool(second & (ordering.ATOMIC | ordering.COHERENT | ordering.CACHE))
    if first & ordering.COPY:
        return True  # without tokens, only the author knows which copies the next reads are for
    if first & ordering.SCALAR and not first & (ordering.WRITE_GLOBAL | ordering.COHERENT):
        return False
    if must_finish(earlier, later) and not second & ordering.UNKNOWN and not first & ordering.GLOBAL:
        return False  # insert-waits makes it again
    if first & _SYNCHRONISES & ~ordering.BARRIER and first & (ordering.GLOBAL | ordering.CACHE):
        return True  # an acquire, or a volatile access
    if second & ordering.UNKNOWN:
        return bool(first & _WRITES)
    if second & _SYNCHRONISES:
        return True
    # A flag may be a plain store. LDS keeps its own order, and the scalar cache is not kept in step with stores.
    if first & ordering.WRITE_GLOBAL:
        return bool(second & (_WRITES | ordering.SCALAR))
    return bool(first & ordering.WRITE_LDS and second & ordering.WRITE_GLOBAL)
