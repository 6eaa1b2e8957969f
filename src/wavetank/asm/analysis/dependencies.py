"""Stretches of code within which instructions may change places, and the dependencies that limit that."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from operator import or_

from wavetank.asm.analysis import memory_order
from wavetank.asm.analysis.liveness import DefUse, Role
from wavetank.asm.analysis.memory_order import Use, is_plain_load, memory_effects
from wavetank.asm.cfg.graph import BasicBlock
from wavetank.asm.dataflow import solve
from wavetank.asm.text.program import AsmProgram, clause_members
from wavetank.asm.text.statement import LineKind, Statement, overlap
from wavetank.isa.register_sets import FIRST_VECTOR_ID, VECTORS, runs, whole

_DEBUG_LABEL = re.compile(r"\.Ltmp\d+")
_LOCATION = re.compile(r"\s*\.loc\s")

Holders = Sequence[int]  # whatever holds values: registers, or the names that stand in for them
Releases = Mapping[int, set[Statement]]  # for each kind of write, the instructions that it may not overtake


def is_memory_fence(statement: Statement) -> bool:
    return statement.properties.is_wait or statement.mnemonic in ("s_barrier", "s_barrier_signal", "s_barrier_wait")


def regions(program: AsmProgram, can_move: Callable[[Statement], bool]) -> Iterator[list[Statement]]:
    """Runs of movable instructions with no label, directive or other instruction among them. s_clause is left out."""
    starts = {statements[0] for _, statements in program.code if statements}
    region: list[Statement] = []
    for statement in program.statements:
        kind = statement.kind
        if kind is LineKind.NOTE or (kind is LineKind.LABEL and _DEBUG_LABEL.fullmatch(statement.spelling)):
            continue
        is_marker = statement.mnemonic == "s_clause"
        # An operand that counts from the program counter stays by the s_getpc that it belongs to.
        is_movable = kind is LineKind.INSTRUCTION and not statement.symbol and (is_marker or can_move(statement))
        is_movable = is_movable and statement not in program.pinned
        if region and (statement in starts or not is_movable):
            yield region
            region = []
        if is_movable and not is_marker:
            region.append(statement)
    if region:
        yield region


@lru_cache(maxsize=1 << 14)
def register_ids(mask: int) -> tuple[int, ...]:
    """One for each register: the id of a vector register's lower half stands for both."""
    scalars = [number for first, count in runs(mask & ~VECTORS) for number in range(first, first + count)]
    vectors = (
        range(first, first + count, 2) for first, count in runs(whole(mask) >> FIRST_VECTOR_ID << FIRST_VECTOR_ID)
    )
    return (*scalars, *(number for each in vectors for number in each))


def value_dependencies(accesses: Iterable[tuple[Holders, Holders]]) -> tuple[list[set[int]], list[set[int]]]:
    """From each instruction's reads and writes: the earlier ones whose results it uses, and all that it must follow."""
    writers: dict[int, int] = {}
    readers: dict[int, list[int]] = {}
    producers, predecessors = [], []
    for position, (reads, writes) in enumerate(accesses):
        used = {writers[holder] for holder in reads if holder in writers}
        earlier = set(used)
        for holder in writes:
            earlier.update(readers.pop(holder, ()))
            if holder in writers:
                earlier.add(writers[holder])
            writers[holder] = position
        for holder in reads:
            if writers.get(holder) != position:
                readers.setdefault(holder, []).append(position)
        producers.append(used)
        predecessors.append(earlier)
    return producers, predecessors


def _use(program: AsmProgram, statement: Statement) -> Use:
    return Use(memory_effects(statement.instruction, program.target, program.wave_size), statement.tokens)


def first_uses(
    program: AsmProgram, def_uses: Mapping[Statement, DefUse], is_followed: Callable[[Use], bool]
) -> set[Statement]:
    """The instructions that must wait for one of the loads that are followed."""
    code, found = program.code, set()

    def transfer(block: BasicBlock, loading: int) -> int:
        for statement in code.statements[block]:
            def_use = def_uses[statement]
            if used := loading & (def_use.reads | def_use.writes):
                found.add(statement)
                loading ^= used
            if def_use.role is Role.ACCESSES and def_use.writes and is_followed(_use(program, statement)):
                loading |= def_use.writes
        return loading

    solve(code.graph, dict.fromkeys(code.graph.entries, 0), transfer, or_)
    return found


def releasing_uses(program: AsmProgram, def_uses: Mapping[Statement, DefUse]) -> Releases:
    """A plain store may be a flag which says that data have been read, as a release store is on RDNA.

    The wait for those loads goes with their first uses, so the store must follow these. LDS keeps its own order.
    """
    return {
        memory_order.WRITE_GLOBAL: first_uses(program, def_uses, is_plain_load),
        memory_order.WRITE_LDS: first_uses(
            program, def_uses, lambda use: is_plain_load(use) and bool(use.flags & memory_order.GLOBAL)
        ),
    }


def add_release_dependencies(
    program: AsmProgram, region: Sequence[Statement], releases: Releases, predecessors: list[set[int]]
) -> None:
    for kind, awaited in releases.items():
        earlier: list[int] = []
        for position, statement in enumerate(region):
            if earlier and (use := _use(program, statement)).flags & kind and not use.tokens:
                predecessors[position].update(earlier)
                earlier = []  # later stores follow this one
            if statement in awaited:
                earlier.append(position)


def add_memory_dependencies(
    program: AsmProgram, region: Sequence[Statement], def_uses: Mapping[Statement, DefUse], predecessors: list[set[int]]
) -> None:
    """Any two accesses to one kind of memory stay in order if either writes, unless their tokens differ."""
    since: dict[Use, list[int]] = {}  # those of each kind that nothing of the same kind yet stands in for
    fence = None
    for position, statement in enumerate(region):
        is_fence = is_memory_fence(statement)
        if not is_fence and def_uses[statement].role is not Role.ACCESSES:
            continue
        use = _use(program, statement)
        predecessors[position].update(() if fence is None else (fence,))
        if is_fence or use.flags & memory_order.SYNCHRONISES:
            predecessors[position].update(earlier for each in since.values() for earlier in each)
            since, fence = {}, position
            continue
        for other, positions in since.items():
            if _conflict(use, other):
                predecessors[position].update(positions)
                if other.tokens == use.tokens and _covers(use, other):
                    positions.clear()
        since.setdefault(use, []).append(position)


def _covers(write: Use, other: Use) -> bool:
    """Whether all that conflicts with the other access conflicts with the write, which can then stand in for it."""
    reaches = (memory_order.LDS if write.flags & memory_order.WRITE_LDS else 0) | (
        memory_order.GLOBAL if write.flags & memory_order.WRITE_GLOBAL else 0
    )
    return not other.flags & (memory_order.LDS | memory_order.GLOBAL) & ~reaches


def _conflict(one: Use, other: Use) -> bool:
    either = one.flags | other.flags
    if one.flags & memory_order.GLOBAL and other.flags & memory_order.GLOBAL and either & memory_order.WRITE_GLOBAL:
        return True
    both_lds = one.flags & memory_order.LDS and other.flags & memory_order.LDS
    return bool(both_lds and either & memory_order.WRITE_LDS and overlap(one.tokens, other.tokens))


def reorder(
    program: AsmProgram, orders: Sequence[tuple[Sequence[Statement], Sequence[tuple[Statement, Statement]]]]
) -> None:
    """Each order is a region, and then its instructions in their new order, each with what takes its place.

    Comments and source locations go with their instructions. A clause that is no longer a run loses its marker.
    """
    if not orders:
        return
    arrivals = {slot: pair for region, order in orders for slot, pair in zip(region, order, strict=True)}
    following = {one[0]: other[0] for _, order in orders for one, other in pairwise(order)}
    markers = {marker: members for marker, members in clause_members(program).items() if arrivals.keys() & members}
    intact = {
        members[0]: marker
        for marker, members in markers.items()
        if all(following.get(one) is other for one, other in pairwise(members))
    }
    skeleton: list[Statement] = []
    notes: dict[Statement, list[Statement]] = {}
    locations: dict[Statement, Statement | None] = {}
    held: list[Statement] = []
    location = None
    for statement in program.statements:
        if statement.kind is LineKind.NOTE:
            held.append(statement)
            location = statement if _LOCATION.match(statement.text) else location
        elif statement not in markers:
            if statement.kind is LineKind.INSTRUCTION:
                locations[statement] = location
            notes[statement], held = held, []
            skeleton.append(statement)

    result: list[Statement] = []
    location = None
    for slot in skeleton:
        old, new = arrivals.get(slot, (slot, slot))
        result += notes[old]
        location = next((each for each in reversed(notes[old]) if _LOCATION.match(each.text)), location)
        if (wanted := locations.get(old)) and wanted is not location:
            result.append(replace(wanted))
            location = wanted
        result += [intact[old], new] if old in intact else [new]
    program.rearrange(result + held)
