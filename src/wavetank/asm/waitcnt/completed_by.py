"""Which operations each wait may be the one to finish."""

from collections.abc import Hashable, Mapping
from typing import TypeVar

from wavetank.asm.cfg.from_text import Code
from wavetank.asm.cfg.graph import BasicBlock
from wavetank.asm.dataflow import solve
from wavetank.asm.text.statement import Statement
from wavetank.asm.waitcnt.counters import Counter, Queue
from wavetank.asm.waitcnt.pending import steps_of

Mark = TypeVar("Mark", bound=Hashable)
_Ages = dict[tuple[Queue, Mark], int]  # bit n is set if such an operation may be in flight at the age n


def drained_by_waits(code: Code, marks: Mapping[Statement, Mark]) -> dict[Statement, set[tuple[Counter, Mark]]]:
    """For each wait, the marks of the operations that it finishes on some path."""
    steps = steps_of(code.graph)
    found: dict[Statement, set[tuple[Counter, Mark]]] = {}

    def transfer(block: BasicBlock, state: _Ages[Mark]) -> _Ages[Mark]:
        ages = dict(state)
        for statement, step in zip(code.statements[block], steps[block], strict=True):
            for queue in step.operation.queues if step.operation else ():
                for key in ages if queue.ordered else ():
                    if key[0] is queue:
                        ages[key] = ages[key] << 1 & (1 << queue.counter.largest) - 1
                if statement in marks:
                    ages[queue, marks[statement]] = ages.get((queue, marks[statement]), 0) | 1
            if step.waits:
                drained = found[statement] = set()
                for (queue, mark), bits in list(ages.items()):
                    if (value := step.waits.get(queue.counter)) is not None and bits >> value:
                        drained.add((queue.counter, mark))
                        ages[queue, mark] = bits & (1 << value) - 1
                ages = {key: bits for key, bits in ages.items() if bits}
        return ages

    def join(one: _Ages[Mark], other: _Ages[Mark]) -> _Ages[Mark]:
        return one | {key: bits | one.get(key, 0) for key, bits in other.items()}

    nothing: _Ages[Mark] = {}
    solve(code.graph, dict.fromkeys(code.graph.entries, nothing), transfer, join)
    return found
