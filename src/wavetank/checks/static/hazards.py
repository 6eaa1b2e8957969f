"""hazard: two instructions are closer than the target allows, or one overwrites its own source too soon."""

from collections.abc import Iterator

from wavetank.asm.cfg.graph import Graph
from wavetank.asm.hazards import Basis, find_hazards
from wavetank.asm.hazards.overlaps import clobbered_sources
from wavetank.checks.static.registry import Fault, Subject, insertion, register_check
from wavetank.isa.register_sets import register_names


@register_check("hazard")
def hazards(subject: Subject) -> Iterator[Fault]:
    return hazard_faults(subject.graph, replays=subject.code.xnack_on, strict=subject.strict)


def hazard_faults(graph: Graph, *, replays: bool, strict: bool) -> Iterator[Fault]:
    bases = list(Basis) if strict else [Basis.REQUIRED, Basis.REPLAY] if replays else [Basis.REQUIRED]
    for hazard in find_hazards(graph, bases):
        instruction = hazard.block.instructions[hazard.position]
        yield Fault(hazard.message, instruction, hazard.first, insertion(hazard.remedy, instruction))
    for instruction in graph.instructions():
        if registers := clobbered_sources(instruction, graph.target):
            message = f"{register_names(registers)} is both a source and a result, and may be written before it is read"
            yield Fault(message, instruction, fix="put the result in other VGPRs")
