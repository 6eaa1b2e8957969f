"""not-analysed: code that the other checks could not follow."""

from wavetank.checks.kinds import NOT_ANALYSED
from wavetank.checks.static.registry import Fault, Subject, register_check


@register_check(NOT_ANALYSED)
def gaps(subject: Subject) -> list[Fault]:
    return [Fault(reason, instruction) for instruction, reason in subject.graph.gaps]
