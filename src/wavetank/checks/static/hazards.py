"""hazard: two instructions are closer than the target allows."""

from collections.abc import Iterator

from wavetank.asm.hazards import Basis, find_hazards
from wavetank.checks.static.faults import Fault, Subject, insertion, register_check


@register_check("hazard")
def hazards(subject: Subject) -> Iterator[Fault]:
    code, _, graph, strict = subject
    bases = [Basis.REQUIRED, *[Basis.REPLAY] * (code.xnack_on or strict), *[Basis.PRECAUTION] * strict]
    for hazard in find_hazards(graph, bases):
        instruction = hazard.block.instructions[hazard.position]
        yield Fault(hazard.message, instruction, hazard.first, insertion(hazard.remedy, instruction))
