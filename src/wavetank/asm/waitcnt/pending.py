"""The operations that may be in flight at a point, over all the paths to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from wavetank.asm.cfg.graph import BasicBlock, Graph
from wavetank.asm.waitcnt.counters import (
    Counter,
    Operation,
    Queue,
    Traffic,
    Waits,
    awaited_registers,
    operation,
    queue_for,
    queues,
    waits_of,
)
from wavetank.isa import Instruction
from wavetank.isa.memo import by_encoding
from wavetank.target import Target


@dataclass(eq=False, slots=True)
class WaitStep:
    """An instruction at one point in the code. States tell operations apart by these, so make them once."""

    instruction: Instruction
    reads: int
    writes: int
    operation: Operation | None
    waits: Waits


@by_encoding
def _facts(instruction: Instruction, target: Target, wave_size: int) -> tuple[int, int, Operation | None, Waits]:
    reads, writes = awaited_registers(instruction, target, wave_size)
    return reads, writes, operation(instruction, target, wave_size), waits_of(instruction, target)


def steps_of(graph: Graph) -> dict[BasicBlock, list[WaitStep]]:
    target, wave_size = graph.target, graph.wave_size
    return {
        block: [WaitStep(each, *_facts(each, target, wave_size)) for each in block.instructions]
        for block in graph.blocks
    }


class Pending(NamedTuple):
    step: WaitStep
    queue: Queue
    age: int  # on the path where it is youngest, and so also the weakest wait that covers it


def weakest_waits(pending: list[Pending]) -> Waits:
    waits: dict[Counter, int] = {}
    for _, queue, age in pending:
        waits[queue.counter] = min(age, waits.get(queue.counter, age))
    return waits


def call_waits(target: Target) -> Waits:
    """By the calling convention, a function waits for these when it starts and before it returns."""
    return {queue_for(traffic, target).counter: 0 for traffic in (Traffic.LOAD, Traffic.LDS, Traffic.SCALAR)}


class InFlight:
    """A dataflow state. For each step in turn: ask what it must wait for, `wait` for that, then `execute` it."""

    __slots__ = ("_ages", "_queues", "_registers")

    def __init__(self, target: Target) -> None:
        self._queues = queues(target)
        self._ages: list[dict[WaitStep, int]] = [{} for _ in self._queues]  # replaced and never changed, so shareable
        self._registers = 0  # at least those that are yet to be written

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InFlight) and self._ages == other._ages

    def __hash__(self) -> int:
        """For a state that is no longer being changed."""
        return hash(tuple(frozenset(ages.items()) for ages in self._ages))

    def copy(self) -> "InFlight":
        copy = InFlight.__new__(InFlight)
        copy._queues, copy._ages, copy._registers = self._queues, self._ages.copy(), self._registers
        return copy

    def join(self, other: "InFlight") -> "InFlight":
        merged = self.copy()
        for number, (ours, theirs) in enumerate(zip(self._ages, other._ages, strict=True)):
            if theirs and ours is not theirs:
                younger = {step: age for step, age in theirs.items() if age < ours.get(step, age + 1)}
                merged._ages[number] = ours | younger if younger else ours
        merged._registers |= other._registers
        return merged

    def __iter__(self) -> Iterator[Pending]:
        for queue, ages in zip(self._queues, self._ages, strict=True):
            for step, age in ages.items():
                yield Pending(step, queue, age)

    def register_conflicts(self, step: WaitStep) -> list[Pending]:
        """The operations that have yet to write a register that the step reads or writes."""
        if not (step.reads & self._registers or step.writes & self._registers):
            return []
        conflicts, self._registers = [], 0
        for queue, ages in zip(self._queues, self._ages, strict=True):
            follows = step.operation and queue in step.operation.follows
            used = step.reads if follows else step.reads | step.writes
            for earlier, age in ages.items():
                self._registers |= earlier.writes
                if earlier.writes & used:
                    conflicts.append(Pending(earlier, queue, age))
        return conflicts

    def wait(self, waits: Waits) -> None:
        for queue, ages in zip(self._queues, self._ages, strict=True):
            if ages and (value := waits.get(queue.counter)) is not None:
                self._ages[queue.number] = {step: age for step, age in ages.items() if age < value}

    def execute(self, step: WaitStep, *, remember: bool) -> None:
        """An operation always ages the others. One that writes no register is kept only if `remember` asks."""
        if step.operation:
            for queue in step.operation.queues:
                ages, oldest = self._ages[queue.number], queue.counter.largest - 1
                if queue.ordered:
                    ages = {earlier: age + 1 for earlier, age in ages.items() if age < oldest}
                self._ages[queue.number] = ages | {step: 0} if step.writes or remember else ages
            self._registers |= step.writes
        elif step.waits:
            self.wait(step.waits)
        elif step.instruction.mnemonic == "s_barrier_wait":
            # A barrier cannot complete before it has told each wave whether it came first.
            self._ages = [
                {each: age for each, age in ages.items() if each.instruction.mnemonic != "s_barrier_signal_isfirst"}
                for ages in self._ages
            ]
