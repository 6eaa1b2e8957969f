"""Tables with a record for each instruction that has run, and the wait-counter facts that they all hold."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Generic, TypeVar

from wavetank.asm.waitcnt.counters import operation, queues, waits_of
from wavetank.isa import Instruction
from wavetank.observers.compiled import grown
from wavetank.support.forks import fork_safe_lock
from wavetank.support.records import I8, U8, Array, Record, as_numpy, zeros
from wavetank.target import Target

MOST_QUEUES = 8
IN_FLIGHT_RING = 64  # entries for a queue's latest operations: more than any counter can hold
SiteRecord = TypeVar("SiteRecord", bound=Record)


class CounterFacts(Record):
    queue: I8  # -1 if no counter follows the instruction
    lds_queue: I8  # the same as `queue`, except that a flat access joins two
    follows: U8  # a bit for each queue whose earlier results land before its own
    is_wait: bool
    waits: Annotated[Array[I8], MOST_QUEUES]  # the count that it waits for in each queue, or -1

    def describe(self, instruction: Instruction, target: Target, wave_size: int) -> None:
        flight, waits = operation(instruction, target, wave_size), waits_of(instruction, target)
        if not (flight or waits):  # most are not, and setting fields one by one is slow
            self.queue = self.lds_queue = -1
            as_numpy(self.waits).fill(-1)
            return
        joined = flight.queues if flight else ()
        self.queue, self.lds_queue = (joined[0].number, joined[-1].number) if joined else (-1, -1)
        self.follows = sum(1 << queue.number for queue in flight.follows) if flight else 0
        self.is_wait = bool(waits)
        counts = [waits.get(queue.counter, -1) for queue in queues(target)]
        as_numpy(self.waits)[:] = counts + [-1] * (MOST_QUEUES - len(counts))


class SiteTable(ABC, Generic[SiteRecord]):
    """A table that lasts as long as the translated code, and catches up with it before each batch."""

    def __init__(self, kind: type[SiteRecord]) -> None:
        self.table = zeros(kind, 64)
        self._count, self._lock = 0, fork_safe_lock()

    def catch_up(self, instructions: Sequence[Instruction]) -> None:
        with self._lock:
            new = instructions[self._count :]
            self.table = grown(self.table, self._count + len(new))
            for instruction in new:
                self._describe(self.table[self._count], instruction)
                self._count += 1

    @abstractmethod
    def _describe(self, site: SiteRecord, instruction: Instruction) -> None:
        """Fill in a record that starts as zeros."""
