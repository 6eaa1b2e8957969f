"""Generation 11 in wave64: reading two VGPRs that were just written on either side of a change to EXEC."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavetank.asm.hazards.rule import Basis, alu_wait
from wavetank.asm.hazards.trackers import HazardStep, Report, Tracker
from wavetank.asm.hazards.views import Is
from wavetank.isa.register_sets import EXEC_MASK, VECTORS, register_names

_MOST_BETWEEN_WRITES, _MOST_BEFORE_READ = 2, 4  # vector instructions
_VECTOR, _MEMORY = int(Is.VALU | Is.MATRIX), int(Is.VMEM | Is.LDS)


class _Progress(NamedTuple):
    """How much of the pattern has been seen."""

    first: HazardStep
    older: int  # the registers written before the change
    has_changed: bool = False
    newer: int = 0
    distance: int = 0  # since the latest of those writes


def _advanced(progress: _Progress, step: HazardStep) -> Iterator[_Progress]:
    view = step.view
    if not view.kinds & _VECTOR:
        yield progress._replace(has_changed=True) if view.writes & EXEC_MASK else progress
    elif older := progress.older & ~view.writes:
        if progress.has_changed and not progress.newer and view.writes & VECTORS:
            yield _Progress(progress.first, older, True, view.writes & VECTORS)
        is_replaced = progress.newer and not progress.newer & ~view.writes
        if progress.distance < (_MOST_BEFORE_READ if progress.newer else _MOST_BETWEEN_WRITES) and not is_replaced:
            yield progress._replace(older=older, newer=progress.newer & ~view.writes, distance=progress.distance + 1)


class PartialForwarding(Tracker[frozenset[_Progress]]):
    start: frozenset[_Progress] = frozenset()

    def join(self, one: frozenset[_Progress], other: frozenset[_Progress]) -> frozenset[_Progress]:
        return one | other

    def run(self, state: frozenset[_Progress], steps: Sequence[HazardStep], report: Report) -> frozenset[_Progress]:
        seen = list(state)
        for step in steps:
            view = step.view
            complete = [each for each in seen if each.older & view.named and each.newer & view.named]
            if complete and view.kinds & _VECTOR:
                found = max(complete, key=lambda each: (each.first.instruction.address, each.newer))
                older, newer = (register_names(mask & view.named) for mask in (found.older, found.newer))
                message = (
                    f"{older} and {newer} are read too soon after being written on either side of a change to exec"
                )
                report(step, found.first, message, [alu_wait(["va_vdst"], view.target)], Basis.REQUIRED)
            if complete or view.kinds & _MEMORY or "va_vdst" in view.settles:
                seen = []
            seen = [after for before in seen for after in _advanced(before, step)]
            if view.kinds & _VECTOR and view.writes & VECTORS:
                seen.append(_Progress(step, view.writes & VECTORS))
        return frozenset(seen)
