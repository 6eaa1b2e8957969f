"""strip-waits"""

from operator import or_

from wavetank.asm.analysis import memory_order
from wavetank.asm.analysis.liveness import EVERY_REGISTER, find_def_uses
from wavetank.asm.analysis.memory_order import Use, is_plain_load, must_finish, uses_of
from wavetank.asm.cfg.graph import BasicBlock
from wavetank.asm.dataflow import solve
from wavetank.asm.passes.propagate_moves import MOVES
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import NO_TOKENS, Statement
from wavetank.asm.waitcnt.completed_by import drained_by_waits
from wavetank.asm.waitcnt.counters import Counter, wait_text, waits_of, waits_until_idle
from wavetank.isa import families

_SYNCHRONISES = memory_order.SYNCHRONISES | memory_order.UNKNOWN
_WRITES = memory_order.WRITE_GLOBAL | memory_order.WRITE_LDS
_ELSEWHERE = Use(memory_order.UNKNOWN, NO_TOKENS)

_Ahead = frozenset[Use]
# The memory that it may write, the registers that every path uses until then, and those that its operands come from.
_NextStore = tuple[int, int, int]


@register_pass("strip-waits", "StinkyRemoveWaitCntPass")
def strip_waits(program: AsmProgram, *, all: bool = False) -> None:
    """Remove counter waits, so that insert-waits can place them afresh. Those that may order memory stay."""
    waits = [each for each in program.instructions() if each.properties.is_wait]
    kept = {} if all or not waits else _ordering_counters(program)
    changes: dict[Statement, list[str]] = {}
    for statement in (each for each in waits if all or each not in program.pinned):
        values = waits_of(statement.instruction, program.target)
        left = {counter: value for counter, value in values.items() if counter in kept.get(statement, ())}
        # A wait cannot be made again if it is on an unknown counter, for a count in a register, or for the ALUs too.
        if all or (values and left != values and not waits_until_idle(statement.instruction, program.target)):
            changes[statement] = wait_text(left, program.target)
    program.edit(changes)


def _ordering_counters(program: AsmProgram) -> dict[Statement, set[Counter]]:
    """For each wait, the counters on which it may keep two accesses in order in a way that nothing else shows."""
    code, uses = program.code, uses_of(program)
    uses |= {
        each: Use(memory_order.ATOMIC, NO_TOKENS) for each in program.instructions() if each.mnemonic in families.TIMED
    }
    drained = drained_by_waits(code, uses)
    kept: dict[Statement, set[Counter]] = {}

    def transfer(block: BasicBlock, ahead: _Ahead) -> _Ahead:
        ahead |= {_ELSEWHERE} if block in code.exits and program.kernels == [] else set()
        for statement in reversed(code.statements[block]):
            if statement in uses:
                # A release may be followed by loads before the store that it is for.
                use = uses[statement]
                ahead = frozenset({use}) if use.flags & (_SYNCHRONISES | _WRITES) else ahead | {use}
            elif statement.properties.is_wait:
                kept[statement] = {
                    counter
                    for counter, earlier in drained.get(statement, ())
                    if any(_may_order(earlier, later) for later in ahead)
                }
        return ahead

    nothing: _Ahead = frozenset()
    solve(code.graph, dict.fromkeys(code.graph.blocks, nothing), transfer, or_, backward=True)
    for statement, counters in _releasing_loads(program, uses).items():
        kept[statement] |= counters
    return kept


def _releasing_loads(program: AsmProgram, uses: dict[Statement, Use]) -> dict[Statement, set[Counter]]:
    """For each wait, the counters on which it finishes a load that nothing uses before the next plain store.

    That store may be a flag which says that the data have been read, as a release store is on RDNA. One that depends
    on those loads is taken for no flag.
    """
    code, def_uses = program.code, find_def_uses(program)
    loads = {each: (use.flags, def_uses[each].writes) for each, use in uses.items() if is_plain_load(use)}
    drained = drained_by_waits(code, loads)
    kept: dict[Statement, set[Counter]] = {}
    no_store = 0, EVERY_REGISTER, EVERY_REGISTER

    def transfer(block: BasicBlock, state: _NextStore) -> _NextStore:
        stores, used, sources = state
        for statement in reversed(code.statements[block]):
            flags = uses[statement].flags if statement in uses else 0
            reads, writes = def_uses[statement].reads, def_uses[statement].writes
            if flags & (_SYNCHRONISES | _WRITES):
                stores, used, sources = no_store if flags & ~_WRITES else (flags, 0, reads)
            if writes & used or statement.mnemonic not in MOVES:  # a move alone may be propagated past the store
                used |= reads | writes
            sources |= reads if writes & sources else 0
            if finished := stores and drained.get(statement):
                explained = {counter for counter, (_, registers) in finished if registers & sources}
                unused = ((counter, load) for counter, (load, registers) in finished if not registers & used)
                unordered = {counter for counter, load in unused if (load | stores) & memory_order.GLOBAL}
                kept[statement] = unordered - explained
        return stores, used, sources

    def join(one: _NextStore, other: _NextStore) -> _NextStore:
        return one[0] | other[0], one[1] & other[1], one[2] & other[2]

    solve(code.graph, dict.fromkeys(code.graph.blocks, no_store), transfer, join, backward=True)
    return kept


def _may_order(earlier: Use, later: Use) -> bool:
    first, second = earlier.flags, later.flags
    if first & memory_order.UNKNOWN:
        return True
    if earlier.tokens and not first & memory_order.WRITE_GLOBAL:
        # The tokens say what it is for, unless that is a flag.
        return not later.tokens and bool(second & (memory_order.ATOMIC | memory_order.COHERENT | memory_order.CACHE))
    if first & memory_order.COPY:
        return True  # without tokens, only the author knows which copies the next reads are for
    if first & memory_order.SCALAR and not first & (memory_order.WRITE_GLOBAL | memory_order.COHERENT):
        return False
    if must_finish(earlier, later) and not second & memory_order.UNKNOWN and not first & memory_order.GLOBAL:
        return False  # insert-waits makes it again
    if first & _SYNCHRONISES & ~memory_order.BARRIER and first & (memory_order.GLOBAL | memory_order.CACHE):
        return True  # an acquire, or a volatile access
    if second & memory_order.UNKNOWN:
        return bool(first & _WRITES)
    if second & _SYNCHRONISES:
        return True
    # A flag may be a plain store. LDS keeps its own order, and the scalar cache is not kept in step with stores.
    if first & memory_order.WRITE_GLOBAL:
        return bool(second & (_WRITES | memory_order.SCALAR))
    return bool(first & memory_order.WRITE_LDS and second & memory_order.WRITE_GLOBAL)
