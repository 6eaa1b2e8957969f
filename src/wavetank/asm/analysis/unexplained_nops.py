"""Which of a text's nops and ALU waits the hazard rules account for, and what must stay as it is around the others."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator

from wavetank.asm.cfg.graph import BasicBlock
from wavetank.asm.hazards import Basis, Hazard, find_hazards
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.isa import Instruction, families
from wavetank.isa.immediate_text import DEPENDENCY_COUNTERS

NOPS = ("s_nop", "v_nop", "s_wait_alu", "s_waitcnt_depctr")
_PADDING = (*NOPS, "s_wait_xcnt")
_LONGEST_HAZARD = 20  # instructions; no published distance is longer, and no ALU counter counts further back
_LONGEST_SEARCH = 512  # instructions back from a hazard's second to its first

Point = tuple[BasicBlock, int]


def hazards_of(program: AsmProgram, indexed: Iterable[Point] = (), *, required_only: bool = False) -> list[Hazard]:
    bases = {Basis.REQUIRED} if required_only else set(Basis) - (set() if program.may_replay else {Basis.REPLAY})
    code = program.code
    called = [code.labels[name] for name in program.functions if name in code.labels and name not in program.kernels]
    return find_hazards(code.graph, bases, called, indexed)


def _delay_of(statement: Statement) -> Counter[str]:
    """So many wait states or vector slots, or one for each counter that it waits on."""
    if statement.mnemonic == "s_nop":
        return Counter(s_nop=statement.instruction.sources[0].index + 1)
    if statement.mnemonic in families.ALU_WAIT:
        return Counter(_counts(statement).keys())
    return Counter([statement.mnemonic])


def _counts(wait: Statement) -> dict[str, int]:
    value = wait.instruction.sources[0].index
    return {name: bits.read(value) for name, bits in DEPENDENCY_COUNTERS.items() if bits.read(value) != bits.read(-1)}


def unexplained_padding(program: AsmProgram) -> dict[Statement, Point]:
    """Those that give more than the rules would ask for if all of them were gone."""
    code = program.code
    points = {
        each: (block, position)
        for block, statements in code
        for position, each in enumerate(statements)
        if each.mnemonic in _PADDING
    }
    if not points:
        return {}
    spare = {each: _delay_of(each) for each in points}
    positions = {block: [at for at, each in enumerate(statements) if each not in points] for block, statements in code}
    whole = {block: block.instructions for block in positions}
    for block, kept in positions.items():
        block.instructions = [block.instructions[at] for at in kept]
    hazards = hazards_of(program)
    for block, instructions in whole.items():
        block.instructions = instructions

    remedies = iter(program.make(line for hazard in hazards for line in hazard.remedy))
    for hazard in hazards:
        needed = sum((_delay_of(next(remedies)) for _ in hazard.remedy), Counter[str]())
        for statement in _between(program, (hazard.block, positions[hazard.block][hazard.position]), hazard.first):
            if statement in spare:
                spare[statement], needed = spare[statement] - needed, needed - spare[statement]
    return {each: point for each, point in points.items() if spare[each] and each not in program.filler}


def _between(program: AsmProgram, second: Point, first: Instruction) -> list[Statement]:
    """Going back along the shortest path."""
    later: dict[Point, Point] = {}
    for point, origin in _nearest(second, _LONGEST_SEARCH, backward=True):
        later[point] = origin
        if point[0].instructions[point[1]] is first:
            path = []
            while (point := later[point]) != second:
                path.append(program.code.statements[point[0]][point[1]])
            return path[::-1]
    return []


def _nearest(start: Point, reach: int, *, backward: bool) -> Iterator[tuple[Point, Point]]:
    """The instructions within reach on any path, nearest first, each with its neighbour on the way from `start`."""
    step, seen = -1 if backward else 1, set[BasicBlock]()
    queue = deque([(start[0], start[1] + step, 1, start)])
    while queue:
        block, position, distance, origin = queue.popleft()
        if 0 <= position < len(block.instructions):
            yield (block, position), origin
            if distance < reach:
                queue.append((block, position + step, distance + 1, (block, position)))
            continue
        for other in block.predecessors if backward else block.successors:
            if other not in seen:
                seen.add(other)
                queue.appendleft((other, len(other.instructions) - 1 if backward else 0, distance, origin))


def surroundings(program: AsmProgram, padding: Statement, point: Point) -> Iterator[Statement]:
    """The instructions that may count towards the distance which it completes. A wait for zero counts on none."""
    if padding.mnemonic in ("s_nop", "v_nop"):
        directions: tuple[bool, ...] = (True, False)
    elif padding.mnemonic == "s_wait_xcnt":
        directions = (True,) if padding.instruction.sources[0].index else ()
    else:
        directions = (True,) if any(_counts(padding).values()) else ()
    for backward in directions:
        for (block, position), _ in _nearest(point, _LONGEST_HAZARD, backward=backward):
            yield program.code.statements[block][position]
