"""A forward analysis that leaves out the branches which `scalar_ranges` show cannot go that way.

Paths are told apart only while the analysis has a different state on each, as in Das, Lerner and Seigle's ESP.
"""

from collections.abc import Callable, Hashable, Mapping
from functools import cache, partial, reduce
from math import inf
from typing import Generic, NamedTuple, TypeVar

from wavetank.asm.cfg import scalar_ranges
from wavetank.asm.cfg.graph import BasicBlock, Graph
from wavetank.asm.cfg.indirect_branches import SIGNS, signed, values_of
from wavetank.asm.cfg.scalar_ranges import ZERO, Known, Range, assuming, difference, exactly, widened
from wavetank.asm.dataflow import solve
from wavetank.isa import VCC, File, Instruction, Operand, families
from wavetank.isa.effects import effects
from wavetank.isa.register_sets import SCC_ID, SCC_MASK, SGPRS

State = TypeVar("State", bound=Hashable)
_MOST_CASES = 8  # at one block; more are merged
_LARGEST_STEP = 1 << 16
_OPPOSITES = {"eq": "lg", "lt": "ge", "gt": "le"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}
_COMPARISONS = {
    f"{stem}_{name}_{kind}32": (name, kind == "u")
    for stem in ("s_cmp", "s_cmpk")
    for name in _OPPOSITES
    for kind in "iu"
}
_BIT_TESTS = {"s_bitcmp0_b32": "eq", "s_bitcmp1_b32": "lg"}


class _Term(NamedTuple):
    """A register or a constant."""

    register: int
    number: int = 0


class _Test(NamedTuple):
    relation: str
    register: int
    other: _Term = _Term(ZERO)
    is_unsigned: bool = False


class _Step(NamedTuple):
    writes: int
    source: int = ZERO
    update: Callable[[Known], Known] | None = None  # without one, what it writes is forgotten


class _Cases(NamedTuple, Generic[State]):
    known: Mapping[State, Known]
    is_merged: bool = False


def feasible_states(
    graph: Graph, start: State, transfer: Callable[[BasicBlock, State], State], join: Callable[[State, State], State]
) -> dict[BasicBlock, State]:
    """Like `solve` from the entries, but with no part in any state for the paths that are shown to be infeasible."""
    steps, tests = _scalar_code(graph)
    nodes = {block: BasicBlock([]) for block in graph.blocks}
    conditions: dict[BasicBlock, _Test] = {}  # each way out of a branch has a node of its own
    for block, node in nodes.items():
        for is_taken, successor in enumerate(block.successors):
            edge = node
            if test := tests.get(block):
                node.connect(edge := BasicBlock([]))
                conditions[edge] = test if is_taken else test._replace(relation=_OPPOSITES[test.relation])
            edge.connect(nodes[successor])
    blocks, transfer = {node: block for block, node in nodes.items()}, cache(transfer)

    def step(node: BasicBlock, cases: _Cases[State]) -> _Cases[State] | None:
        after: dict[State, Known] = {}
        for state, known in cases.known.items():
            if node in blocks:
                state, known = transfer(blocks[node], state), reduce(_run, steps[blocks[node]], known)
            elif (narrowed := _passing(conditions[node], known)) is None:
                continue
            else:
                known = narrowed
            after[state] = widened(after.get(state, known), known)
        return _Cases(after) if after else None

    def merge(old: _Cases[State], new: _Cases[State]) -> _Cases[State]:
        both = {**old.known, **{state: widened(old.known.get(state, each), each) for state, each in new.known.items()}}
        if old.is_merged or len(both) > _MOST_CASES:
            return _Cases({reduce(join, both): reduce(widened, both.values())}, is_merged=True)
        return _Cases(both)

    split = Graph([*blocks, *conditions], [nodes[entry] for entry in graph.entries], graph.target, graph.wave_size)
    solved = solve(split, dict.fromkeys(split.entries, _Cases({start: {}})), step, merge)
    return {blocks[node]: reduce(join, cases.known) for node, cases in solved.items() if node in blocks}


def _run(known: Known, step: _Step) -> Known:
    return step.update(known) if step.update else scalar_ranges.forgetting(known, step.writes)


def _passing(test: _Test, known: Known) -> Known | None:
    relation, register, (other, number), is_unsigned = test
    if relation == "eq":
        return assuming(known, register, other, exactly(number))
    if relation == "lg":
        low, high, _, _ = difference(known, register, other)
        return assuming(known, register, other, Range(low + (low == number), high - (high == number)))
    is_below = relation in ("lt", "le")
    allowed = Range(-inf, number - (relation == "lt")) if is_below else Range(number + (relation == "gt"), inf)
    if is_unsigned:  # which agrees with the signed order only where neither is negative
        if difference(known, other, ZERO).low + number < 0:
            return known
        if difference(known, register, ZERO).low < 0:
            return assuming(known, register, ZERO, Range(0, allowed.high)) if is_below and other == ZERO else known
    return assuming(known, register, other, allowed)


def _scalar_code(graph: Graph) -> tuple[dict[BasicBlock, list[_Step]], dict[BasicBlock, _Test]]:
    """What each block does to the registers that branches depend on, and the test that takes its own branch."""
    steps: dict[BasicBlock, list[_Step]] = {}
    tests: dict[BasicBlock, _Test] = {}
    for block in graph.blocks:
        steps[block], test = [], None
        for instruction in block.instructions:
            found = effects(instruction, graph.target, graph.wave_size)
            is_opaque = found.indexed or instruction.mnemonic == ".long"
            if writes := SGPRS | SCC_MASK if is_opaque else found.writes & (SGPRS | SCC_MASK):
                step, own_test = _meaning(instruction, writes)
                steps[block].append(step)
                if writes & SCC_MASK or (test and writes & _tested(test)):
                    test = own_test
        steps[block] += [_Step(SGPRS | SCC_MASK)] * block.calls_out
        if test and len(block.successors) == 2 and (name := block.instructions[-1].mnemonic) in families.SCC_BRANCHES:
            tests[block] = test if families.SCC_BRANCHES[name] else test._replace(relation=_OPPOSITES[test.relation])
    needed, wanted = 0, reduce(int.__or__, map(_tested, tests.values()), 0)
    copies = {(step.writes, step.source) for each in steps.values() for step in each if step.source != ZERO}
    while needed != wanted:
        needed = wanted
        wanted = reduce(int.__or__, (1 << source for writes, source in copies if writes & needed), needed)
    return {block: [step for step in each if step.writes & needed] for block, each in steps.items()}, tests


def _tested(test: _Test) -> int:
    return sum(1 << register for register in {test.register, test.other.register} - {ZERO})


def _term(operand: Operand, *, is_unsigned: bool = False) -> _Term | None:
    if operand.file is File.SCALAR:
        return _Term(operand.index) if operand.index < VCC else None
    if operand.file is File.IMMEDIATE:
        return _Term(ZERO, operand.index if is_unsigned else (operand.index ^ 0x8000) - 0x8000)
    return next((_Term(ZERO, signed(number)) for _, number in values_of(operand, {})), None)


def _meaning(instruction: Instruction, writes: int) -> tuple[_Step, _Test | None]:
    """Its step, and the test that SCC is then the outcome of."""
    mnemonic, unknown = instruction.mnemonic, _Step(writes & SGPRS)
    if mnemonic not in families.SCALAR:
        return unknown, None
    relation, is_unsigned = _COMPARISONS.get(mnemonic, ("", False))
    terms = [term for operand in instruction.sources if (term := _term(operand, is_unsigned=is_unsigned))]
    if not terms or len(terms) < len(instruction.sources):
        return unknown, None
    first, last = terms[0], terms[-1]
    if relation:
        return unknown, None if first.register == ZERO else _Test(relation, first.register, last, is_unsigned)
    if mnemonic in _BIT_TESTS and first.register != ZERO == last.register:  # SCC's id serves as a spare register
        update = partial(_extract, register=SCC_ID, source=first.register, shift=last.number & 31, mask=1)
        return _Step(SCC_MASK, first.register, update), _Test(_BIT_TESTS[mnemonic], SCC_ID)
    if not unknown.writes or not instruction.destinations:
        return unknown, None
    register = instruction.destinations[0].index
    source, number = max(first.register, last.register), first.number + last.number
    if mnemonic in ("s_mov_b32", "s_movk_i32"):
        return _sum(register, *first), None
    if mnemonic in ("s_addk_i32", "s_addk_co_i32"):
        return _sum(register, register, first.number), None
    if [first.register, last.register].count(ZERO) != 1:
        return unknown, None
    sign = SIGNS.get(mnemonic, 0) if instruction.destinations[0].dwords == 1 else 0
    if (sign > 0 or (sign and last.register == ZERO)) and abs(number) <= _LARGEST_STEP:
        return _sum(register, source, sign * number), None
    if mnemonic == "s_and_b32" and number >= 0:
        update = partial(_extract, register=register, source=source, shift=0, mask=number)
    elif mnemonic == "s_lshr_b32" and last.register == ZERO:
        update = partial(_extract, register=register, source=source, shift=number & 31, mask=None)
    else:
        return unknown, None
    return _Step(1 << register, source, update), _Test("lg", register)


def _sum(register: int, source: int, number: int) -> _Step:
    return _Step(
        1 << register, source, partial(scalar_ranges.with_sum, register=register, source=source, number=number)
    )


def _extract(known: Known, register: int, source: int, shift: int, mask: int | None) -> Known:
    value = scalar_ranges.shifted_right(known, source, shift)
    return scalar_ranges.with_value(known, register, value if mask is None else scalar_ranges.masked(value, mask))
