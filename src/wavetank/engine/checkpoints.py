"""Where in a block a wave checks that it has not run ahead of the others, and the time at which it gets there.

Time is a rough model, in instructions issued. It only has to order accesses that are far apart on a GPU.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag
from functools import cache
from typing import NamedTuple

from wavetank.asm.waitcnt.counters import Counter, Traffic, operation, queue_for, waits_of
from wavetank.isa import Encoding, Instruction
from wavetank.isa.properties import Direction, ExecutionUnit, Flow, MemorySpace, Properties, properties_of
from wavetank.target import Feature, Target

MEMORY_LATENCY = 200
COPY_LATENCY = 128  # on the short side, since a copy that lands too late spoils a result as one too early does
NEVER = 1 << 30
_LDS_LATENCY = 32
_ISSUE_TIMES = {ExecutionUnit.MATRIX: 6, ExecutionUnit.LDS: 2}
# An access that comes sooner than this after a checkpoint needs none of its own.
_WRITE_GAP, _READ_GAP = 16, 128


class Ahead(IntFlag):
    """What follows a checkpoint, before the next one."""

    READS = 0
    WRITES = 1
    GLOBAL_STORE = 2
    GLOBAL_ATOMIC = 4
    COPY_WAIT = 8


@dataclass
class Checkpoint:
    """Its fields are its record's. Times count from the block's start here, and from its end in the record."""

    time: int  # of the first access that follows
    ahead: Ahead = Ahead.READS
    waited_at: int = NEVER  # a wait that precedes it, for an access that an earlier block made
    ready_at: int = -NEVER  # when the accesses that the block leaves in flight will be done
    extra: int = 0  # in a block's first: the time that the block takes beyond one for each instruction
    counter: int = 0  # for COPY_WAIT
    left: int = 0  # how many operations that lets stay in flight

    def fields(self, end: int) -> list[int]:
        times = (each - end & 0xFFFFFFFF for each in (self.time, self.waited_at, self.ready_at))
        return [*times, self.extra, self.counter, self.left]

    @property
    def form(self) -> tuple[Ahead, bool, bool]:
        """What picks its handler: what is ahead, whether it follows a wait, and whether it leaves any in flight."""
        return self.ahead, self.waited_at != NEVER, self.ready_at != -NEVER


class Issue(NamedTuple):
    """An operation on a counter that copies to LDS use."""

    time: int
    counter: int
    is_copy: bool
    follows_copies: bool  # it reads LDS, or announces what they wrote there

    def fields(self, end: int) -> list[int]:
        return [self.time - end & 0xFFFFFFFF, self.counter, int(self.is_copy), int(self.follows_copies)]


class Pacing:
    """The checkpoints and issues of a block, by the index of the instruction that they precede.

    From `copying_from` on, the wave may have copies to LDS in flight.
    """

    def __init__(self, block: Sequence[Instruction], copying_from: int, target: Target, wave_size: int) -> None:
        self.before: dict[int, list[Checkpoint | Issue]] = defaultdict(list)
        self.end = 0  # the time so far, and at last that of the whole block
        self._target, self._wave_size = target, wave_size
        self._checkpoints: list[Checkpoint] = []
        self._in_memory: list[int] = []  # when each access in flight will be done
        self._in_lds: list[int] = []
        self._waited_at = NEVER
        self._has_stalled = self._has_multiplied = False  # since the last checkpoint
        found = [properties_of(each) for each in block]
        last_mma = max((n for n, each in enumerate(found) if each.unit is ExecutionUnit.MATRIX), default=-1)
        for index, (instruction, properties) in enumerate(zip(block, found, strict=True)):
            if properties.is_wait:
                self._wait(instruction)
            if _is_shared(instruction, properties):
                self._access(index, properties, is_among_mmas=self._has_multiplied and index < last_mma)
            if index >= copying_from:
                self._follow_copies(index, instruction, properties)
            self._has_multiplied |= properties.unit is ExecutionUnit.MATRIX
            self.end += _ISSUE_TIMES.get(properties.unit, 1)
        if self._waited_at != NEVER and found[-1].flow is not Flow.END:
            self._add(len(block) - 1, Checkpoint(self.end))
        self.end = max([self.end, *self._in_lds])
        if self._checkpoints:
            self._checkpoints[0].extra = self.end - len(block)
            self._checkpoints[-1].ready_at = max(self._in_memory, default=-NEVER)

    def _add(self, index: int, checkpoint: Checkpoint) -> None:
        """Nothing that others can see precedes the first, so it goes where it splits no run of instructions."""
        self.before[index if self._checkpoints else 0].append(checkpoint)
        self._checkpoints.append(checkpoint)
        checkpoint.waited_at, self._waited_at = self._waited_at, NEVER
        self._has_stalled = False
        self._has_multiplied &= len(self._checkpoints) == 1

    def _wait(self, instruction: Instruction) -> None:
        in_lds, scalar = (queue_for(each, self._target).counter for each in (Traffic.LDS, Traffic.SCALAR))
        for counter, left in waits_of(instruction, self._target).items():
            if counter == in_lds:
                self._complete(self._in_lds, left)
            elif counter != scalar and counter.name != "xcnt" and not self._complete(self._in_memory, left):
                self._waited_at, self._has_stalled = min(self._waited_at, self.end), True

    def _complete(self, in_flight: list[int], left: int) -> bool:
        """Whether the wait is for any of them."""
        done = in_flight[: max(len(in_flight) - left, 0)]
        del in_flight[: len(done)]
        if done and done[-1] > self.end:
            self.end, self._has_stalled = done[-1], True
        return bool(done)

    def _access(self, index: int, properties: Properties, *, is_among_mmas: bool) -> None:
        memory, ahead = properties.memory, _ahead_of(properties)
        assert memory
        if not self._checkpoints or self._needs_checkpoint(ahead, is_among_mmas=is_among_mmas):
            self._add(index, Checkpoint(self.end))
        self._checkpoints[-1].ahead |= ahead
        if MemorySpace.GLOBAL in memory.spaces:
            self._in_memory.append(self.end + (COPY_LATENCY if memory.is_copy else MEMORY_LATENCY))
        elif memory.direction is not Direction.STORE:
            self._in_lds.append(self.end + _LDS_LATENCY)

    def _needs_checkpoint(self, ahead: Ahead, *, is_among_mmas: bool) -> bool:
        last = self._checkpoints[-1]
        elapsed = NEVER if self._waited_at != NEVER else self.end - last.time
        if is_among_mmas:  # which cannot share their operands across one, so only the first write is worth that
            return bool(ahead) and elapsed > _WRITE_GAP and not any(Ahead.WRITES in n.ahead for n in self._checkpoints)
        if ahead and (self._has_stalled or Ahead.WRITES not in last.ahead):
            return elapsed > _WRITE_GAP
        return elapsed > _READ_GAP

    def _follow_copies(self, index: int, instruction: Instruction, properties: Properties) -> None:
        counters = _copy_counters(self._target)
        for counter, left in waits_of(instruction, self._target).items():
            if counter in counters:
                ahead = Ahead.COPY_WAIT
                self._add(index, Checkpoint(self.end, ahead, counter=counters.index(counter), left=left))
        if properties.unit not in (ExecutionUnit.GLOBAL, ExecutionUnit.LDS):
            return
        started, memory = operation(instruction, self._target, self._wave_size), properties.memory
        for counter in {queue.counter for queue in started.queues} & set(counters) if started else ():
            is_copy = bool(memory and memory.to_lds)
            follows = bool(memory and (memory.is_copy or memory.is_async)) and not is_copy
            if not self._checkpoints:
                self._add(index, Checkpoint(self.end))
            self.before[index].append(Issue(self.end, counters.index(counter), is_copy, follows))


def is_copy_to_lds(instruction: Instruction) -> bool:
    memory = properties_of(instruction).memory
    return bool(memory and memory.to_lds)


@cache
def _copy_counters(target: Target) -> tuple[Counter, ...]:
    kinds = (Traffic.ASYNC_LOAD, Traffic.TENSOR) if target.has(Feature.ASYNC_COPIES) else (Traffic.LOAD,)
    return tuple(queue_for(each, target).counter for each in kinds)


def _is_shared(instruction: Instruction, properties: Properties) -> bool:
    """Scalar loads are left out: they are for what no wave writes."""
    is_private = instruction.encoding is Encoding.SCRATCH
    return properties.memory is not None and properties.unit is not ExecutionUnit.SCALAR_MEMORY and not is_private


def _ahead_of(properties: Properties) -> Ahead:
    memory = properties.memory
    if not memory or memory.direction is Direction.LOAD:
        return Ahead.READS
    if MemorySpace.GLOBAL not in memory.spaces:
        return Ahead.WRITES
    return Ahead.WRITES | (Ahead.GLOBAL_ATOMIC if memory.is_atomic else Ahead.GLOBAL_STORE)
