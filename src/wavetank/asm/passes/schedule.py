"""schedule

A list scheduler for one wave that issues in order. Its figures are the timing model's, and so are modelled.
"""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from wavetank.asm.analysis import dependencies
from wavetank.asm.analysis.liveness import DefUse, Role, find_def_uses
from wavetank.asm.matrix_cycles import matrix_cycles
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.asm.waitcnt.counters import Queue, operation
from wavetank.isa import Instruction
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.target import Target
from wavetank.target.timing_values import machine_for

_OTHER, _MEMORY, _MATRIX = range(3)
_MEMORY_ISSUE_CYCLES = 4


class _Cost(NamedTuple):
    kind: int
    issue: int  # cycles until the wave can issue again
    latency: int  # and until the result can be used; a matrix instruction holds its unit as long


class _Problem(NamedTuple):
    """A region's instructions, by position."""

    costs: list[_Cost]
    producers: list[set[int]]
    predecessors: list[set[int]]


@register_pass("schedule", "StinkyDAGSchedulerPass", invalidates_waits=True)
def schedule(program: AsmProgram) -> None:
    """Reorder each block to hide latency, and spread its memory operations between its matrix instructions."""
    def_uses = find_def_uses(program)
    arrivals = dependencies.first_uses(program, def_uses, lambda _: True)
    releases = dependencies.releasing_uses(program, def_uses)

    def can_move(statement: Statement) -> bool:
        modifiers = statement.instruction.modifiers
        if "matrix_a_reuse" in modifiers or "matrix_b_reuse" in modifiers:
            return False
        return def_uses[statement].role is not Role.CONTROLS or dependencies.is_memory_fence(statement)

    # A reuse bit ties a matrix instruction to its neighbours, so then they all keep their order.
    has_reuse = any(not can_move(each) for each, def_use in def_uses.items() if def_use.unit is ExecutionUnit.MATRIX)
    orders = []
    for region in dependencies.regions(program, can_move):
        if len(region) < 2 or (has_reuse and any(def_uses[each].unit is ExecutionUnit.MATRIX for each in region)):
            continue
        problem = _problem(program, region, def_uses)
        dependencies.add_release_dependencies(program, region, releases, problem.predecessors)
        # How long ago a load outside the region began is not known, so its first user comes no sooner than it did.
        starts, before = _simulate(problem, range(len(region)), [0] * len(region))
        earliest = [
            start if statement in arrivals and not _is_fed(problem, position) else 0
            for position, (statement, start) in enumerate(zip(region, starts, strict=True))
        ]
        order = _list_schedule(problem, earliest)
        if _simulate(problem, order, earliest)[1] < before:
            orders.append((region, [(region[position], region[position]) for position in order]))
    dependencies.reorder(program, orders)


def _is_fed(problem: _Problem, position: int) -> bool:
    return any(problem.costs[producer].kind == _MEMORY for producer in problem.producers[position])


@by_encoding
def _cost(instruction: Instruction, target: Target, wave_size: int) -> _Cost:
    machine, unit = machine_for(target), properties_of(instruction).unit
    if unit is ExecutionUnit.MATRIX:
        return _Cost(_MATRIX, machine.issue_cycles, matrix_cycles(instruction, target, wave_size, machine))
    if unit in (ExecutionUnit.GLOBAL, ExecutionUnit.LDS):
        latency = machine.lds_latency if unit is ExecutionUnit.LDS else machine.dram_latency
        return _Cost(_MEMORY, max(machine.issue_cycles, _MEMORY_ISSUE_CYCLES), latency)
    latencies = {
        ExecutionUnit.SCALAR: machine.scalar_latency,
        ExecutionUnit.SCALAR_MEMORY: machine.scalar_cache_latency,
        ExecutionUnit.VECTOR: machine.vector_latency,
        ExecutionUnit.TRANSCENDENTAL: machine.transcendental_latency,
    }
    return _Cost(_OTHER, machine.issue_cycles, latencies.get(unit, machine.issue_cycles))


def _problem(program: AsmProgram, region: Sequence[Statement], def_uses: Mapping[Statement, DefUse]) -> _Problem:
    target, wave_size, ids = program.target, program.wave_size, dependencies.register_ids
    producers, predecessors = dependencies.value_dependencies(
        (ids(def_uses[each].reads), ids(def_uses[each].writes)) for each in region
    )
    dependencies.add_memory_dependencies(program, region, def_uses, predecessors)
    # The counts in waits that stayed depend on the order within a queue, and authors choose it with care.
    last: dict[Queue, int] = {}
    for position, statement in enumerate(region):
        if def_uses[statement].role is Role.ACCESSES and (
            started := operation(statement.instruction, target, wave_size)
        ):
            predecessors[position].update(last[queue] for queue in started.queues if queue in last)
            last |= dict.fromkeys(started.queues, position)
    return _Problem([_cost(each.instruction, target, wave_size) for each in region], producers, predecessors)


def _simulate(problem: _Problem, order: Sequence[int], earliest: Sequence[int]) -> tuple[list[int], int]:
    """When each instruction issues, and when the last has issued and the matrix unit is free."""
    costs, starts = problem.costs, [0] * len(order)
    now = matrix_free = 0
    for position in order:
        kind, issue, latency = costs[position]
        now = max(now, earliest[position], matrix_free if kind == _MATRIX else 0)
        for producer in problem.producers[position]:
            now = max(now, starts[producer] + costs[producer].latency)
        starts[position], matrix_free = now, now + latency if kind == _MATRIX else matrix_free
        now += issue
    return starts, max(now, matrix_free)


def _heights(problem: _Problem) -> list[int]:
    """The cycles from each instruction's issue to the end of the region, along its longest chain."""
    heights = [cost.issue for cost in problem.costs]
    for position in reversed(range(len(heights))):
        producers = problem.producers[position]
        for earlier in problem.predecessors[position]:
            cost = problem.costs[earlier]
            heights[earlier] = max(
                heights[earlier], heights[position] + (cost.latency if earlier in producers else cost.issue)
            )
    return heights


def _list_schedule(problem: _Problem, earliest: Sequence[int]) -> list[int]:
    costs, heights, ready_at = problem.costs, _heights(problem), list(earliest)
    successors: list[list[int]] = [[] for _ in costs]
    for position, predecessors in enumerate(problem.predecessors):
        for earlier in predecessors:
            successors[earlier].append(position)
    unmet = [len(predecessors) for predecessors in problem.predecessors]
    remaining = [sum(cost.kind == kind for cost in costs) for kind in range(3)]
    share = -(-remaining[_MEMORY] // max(remaining[_MATRIX], 1))  # memory operations for each matrix instruction

    waiting = sorted((ready_at[position], position) for position, count in enumerate(unmet) if not count)
    ready: list[list[tuple[int, int]]] = [[], [], []]
    order: list[int] = []
    now = matrix_free = 0
    allowance = share
    while len(order) < len(costs):
        while waiting and waiting[0][0] <= now:
            position = heappop(waiting)[1]
            heappush(ready[costs[position].kind], (-heights[position], position))
        # Memory operations beyond their share wait for the next gap, unless the matrix unit has nothing to do.
        is_held = allowance <= 0 and (ready[_MATRIX] or (remaining[_MATRIX] and now < matrix_free))
        if ready[_MEMORY] and not is_held:
            kind, allowance = _MEMORY, allowance - 1
        elif ready[_MATRIX] and now >= matrix_free:
            kind, allowance = _MATRIX, share
        elif ready[_OTHER]:
            kind = _OTHER
        else:
            now = min(time for time in (waiting[0][0] if waiting else 0, matrix_free) if time > now)
            continue
        position = heappop(ready[kind])[1]
        order.append(position)
        remaining[kind] -= 1
        done = now + costs[position].latency
        matrix_free = done if kind == _MATRIX else matrix_free
        for later in successors[position]:
            if position in problem.producers[later]:
                ready_at[later] = max(ready_at[later], done)
            unmet[later] -= 1
            if not unmet[later]:
                heappush(waiting, (ready_at[later], later))
        now += costs[position].issue
    return order
