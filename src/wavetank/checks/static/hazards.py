"""hazard: two instructions are closer than the target allows."""

from collections.abc import Iterator

from wavetank.asm.graph import Graph
from wavetank.asm.hazards import Basis, find_hazards
from wavetank.checks.static.faults import Fault, insertion


def hazards(graph: Graph, *, replays: bool, strict: bool) -> Iterator[Fault]:
    bases = [Basis.REQUIRED, *[Basis.REPLAY] * (replays or strict), *[Basis.PRECAUTION] * strict]
    for hazard in find_hazards(graph, bases):
        instruction = hazard.block.instructions[hazard.position]
        yield Fault(hazard.message, instruction, hazard.first, insertion(hazard.remedy, instruction))
