"""form-clauses"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from wavetank.asm.analysis import dependencies, memory_order
from wavetank.asm.analysis.liveness import DefUse, Role, find_def_uses, liveness
from wavetank.asm.analysis.register_renaming import Renaming
from wavetank.asm.analysis.vgpr_budget import Allocations
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text import high_vgprs
from wavetank.asm.text.program import AsmProgram, clause_members
from wavetank.asm.text.statement import Statement
from wavetank.isa import File, families
from wavetank.isa.properties import ExecutionUnit
from wavetank.isa.register_sets import EXEC_MASK, operand_mask
from wavetank.target import Feature

_LONGEST_CLAUSE = 32  # the encoding allows 63, but generation 11 has faults with more than this
_LOADS = (
    memory_order.READ_GLOBAL,
    memory_order.READ_GLOBAL | memory_order.SCALAR,
    memory_order.READ_GLOBAL | memory_order.READ_LDS,
)
_ADDITIONS = ("v_add_co_u32", "v_add_nc_u64")
_LONGEST_REGION = 1024  # instructions; renaming takes more than linear time

Bases = dict[Statement, Hashable]


@register_pass("form-clauses", invalidates_waits=True)
def form_clauses(program: AsmProgram, *, lower_occupancy: bool = False) -> None:
    """Bring together the loads that share a base, renaming VGPRs where that needs it, and mark them as clauses."""
    def_uses = find_def_uses(program)
    bases = _bases(program, def_uses)
    allocations = Allocations(program, def_uses)

    def can_move(statement: Statement) -> bool:
        def_use = def_uses[statement]
        return def_use.role is not Role.CONTROLS and not def_use.writes & EXEC_MASK

    # Between matrix instructions, loads are better spread out.
    whole = (
        each
        for each in dependencies.regions(program, can_move)
        if all(def_uses[s].unit is not ExecutionUnit.MATRIX for s in each)
    )
    parts = (each[start : start + _LONGEST_REGION] for each in whole for start in range(0, len(each), _LONGEST_REGION))
    scattered = [region for region in parts if _is_scattered(region, bases) and region[0] not in allocations.shared]
    after = liveness(program, def_uses) if scattered else {}
    releases = dependencies.releasing_uses(program, def_uses) if scattered else {}

    plans, texts = [], {}
    for region in scattered:
        renaming = Renaming(region, def_uses, after[region[-1]].active, program.target)
        predecessors = dependencies.value_dependencies(renaming.accesses())[1]
        dependencies.add_memory_dependencies(program, region, def_uses, predecessors)
        dependencies.add_release_dependencies(program, region, releases, predecessors)
        owner = allocations.owners[region[0]]
        for order, clauses in _groupings(region, predecessors, bases):
            held = {member: clause[-1] for clause in clauses for member in clause} if _replays_clauses(program) else {}
            numbers = renaming.allocate(order, held, used := allocations.vgprs(owner))
            if numbers is None and (budget := allocations.budget(owner, lower_occupancy=lower_occupancy)) > used:
                numbers = renaming.allocate(order, held, budget)
            if numbers is not None:
                plans.append((region, order))
                for position, new in numbers.items():
                    instruction = high_vgprs.widened(region[position].instruction, new)
                    texts[region[position]] = high_vgprs.respelled(region[position].spelling, instruction)
                    allocations.use(
                        owner, max(each.index + each.dwords for each in high_vgprs.vgpr_operands(instruction))
                    )
                break
    renamed = program.rewritten(texts)
    bases |= {new: bases[old] for old, new in renamed.items() if old in bases}
    orders = [(region, [(region[at], renamed.get(region[at], region[at])) for at in order]) for region, order in plans]
    dependencies.reorder(program, orders)
    allocations.declare()
    if program.target.has(Feature.CLAUSE_HINTS):
        _mark(program, bases)


def _replays_clauses(program: AsmProgram) -> bool:
    """If so, no load in a clause may overwrite the address of another."""
    return program.target.has(Feature.IMPLICIT_CLAUSES) and program.may_replay


def _bases(program: AsmProgram, def_uses: Mapping[Statement, DefUse]) -> Bases:
    """What each plain load's address is an offset from: its scalar base, or the one that was added in."""
    bases: Bases = {}
    for _, statements in program.code:
        origins: dict[int, tuple[int, int]] = {}  # by register id: the id that its base was in, and when it was set
        for position, statement in enumerate(statements):
            instruction, def_use = statement.instruction, def_uses[statement]
            is_load = def_use.role is Role.ACCESSES and def_use.writes
            if is_load and memory_order.memory_effects(instruction, program.target, program.wave_size) in _LOADS:
                named = map(instruction.operand, ("sbase", "resource", "saddr", "vaddr"))
                first = next((ids[0] for each in named if (ids := dependencies.register_ids(operand_mask(each)))), -1)
                bases[statement] = instruction.encoding, origins.get(first, (first, -1))
            written = {number: (number, position) for number in dependencies.register_ids(def_use.writes)}
            if statement.mnemonic in _ADDITIONS or statement.mnemonic in families.SCALED_ADDITIONS_64:
                is_sum = statement.mnemonic in _ADDITIONS or ", 0, " in statement.spelling  # or shifts by 0
                terms = instruction.sources if is_sum else instruction.sources[2:]
                ids_by_kind = [
                    (each.file is not File.SCALAR, dependencies.register_ids(operand_mask(each))) for each in terms
                ]
                if known := [(is_vector, origins.get(ids[0], (ids[0], -1))) for is_vector, ids in ids_by_kind if ids]:
                    # A base is scalar if anything is, and otherwise older than the offset.
                    base = min(known, key=lambda each: (each[0], each[1][1]))[1]
                    written[dependencies.register_ids(operand_mask(instruction.destinations[0]))[0]] = base
            origins |= written
    return bases


def _is_scattered(region: Sequence[Statement], bases: Bases) -> bool:
    runs = [base for base, _ in groupby(region, bases.get) if base]
    return len(runs) > len(set(runs))


def _groupings(
    region: Sequence[Statement], predecessors: list[set[int]], bases: Bases
) -> Iterator[tuple[list[int], list[list[int]]]]:
    """Orders with ever shorter clauses, which need ever fewer registers. Each improves on the present one."""
    by_base: dict[Hashable, list[int]] = {}
    for position, statement in enumerate(region):
        if statement in bases:
            by_base.setdefault(bases[statement], []).append(position)

    def neighbours(order: Sequence[int]) -> int:
        listed = [bases.get(region[position]) for position in order]
        return sum(one is not None and one == other for one, other in pairwise(listed))

    longest = min(max(map(len, by_base.values())), _LONGEST_CLAUSE)
    while longest > 1:
        order, clauses = _grouped([by_base.get(bases.get(each), []) for each in region], predecessors, longest)
        if neighbours(order) > neighbours(range(len(region))):
            yield order, clauses
        longest = (longest + 1) // 2


def _grouped(peers: list[list[int]], predecessors: list[set[int]], longest: int) -> tuple[list[int], list[list[int]]]:
    """At a load, issue all that it and the next loads of its base need, and then the loads."""
    order: list[int] = []
    placed: set[int] = set()
    clauses = []
    for position in range(len(peers)):
        if position in placed:
            continue
        clause, needed = [position], set[int]()
        for peer in peers[position]:
            if peer > position and peer not in placed and len(clause) < longest:
                more = _ancestors(peer, predecessors, placed | needed)
                if not more.isdisjoint(clause):
                    break
                clause.append(peer)
                needed |= more
        order += sorted(needed) + clause
        placed.update(needed, clause)
        clauses += [clause] if len(clause) > 1 else []
    return order, clauses


def _ancestors(position: int, predecessors: list[set[int]], known: set[int]) -> set[int]:
    found: set[int] = set()
    stack = [position]
    while stack:
        new = predecessors[stack.pop()] - known - found
        found |= new
        stack += new
    return found


def _mark(program: AsmProgram, bases: Bases) -> None:
    markers = {member: marker for marker, members in clause_members(program).items() for member in members}
    changes: dict[Statement, list[Statement | str]] = {}
    for region in dependencies.regions(program, lambda statement: statement in bases):
        for _, grouped in groupby(region, bases.get):
            loads = list(grouped)
            for start in range(0, len(loads), _LONGEST_CLAUSE):
                clause = loads[start : start + _LONGEST_CLAUSE]
                old = {markers.get(member) for member in clause}
                if len(clause) > 1 and (len(old) > 1 or None in old):
                    changes |= {marker: [] for marker in old if marker}
                    changes[clause[0]] = [f"s_clause {len(clause) - 1:#x}", clause[0]]
    program.edit(changes)
