"""Applying the rules that ask for a distance between two instructions."""

from collections.abc import Mapping, Sequence
from functools import cache

from wavetank.asm.hazards import cdna, mfma, rdna
from wavetank.asm.hazards.rule import Basis, Clock, Rule
from wavetank.asm.hazards.trackers import HazardStep, Report, Tracker
from wavetank.asm.hazards.views import HazardView
from wavetank.isa.register_sets import register_names
from wavetank.target import HazardSet, Target

# The instructions that may still matter, at each distance that they may be at. One stands for all that are alike.
Recent = Mapping[tuple[HazardView, int], HazardStep]
_RULES = {HazardSet.CDNA: (cdna.rules, mfma.rules), HazardSet.GFX11: (rdna.rules,), HazardSet.GFX12: (rdna.rules,)}


@cache
def distance_trackers(target: Target, bases: frozenset[Basis]) -> list["Distances"]:
    chosen = [rule for rules in _RULES[target.hazards] for rule in rules(target) if rule.basis in bases]
    clocks = dict.fromkeys(rule.clock for rule in chosen)
    return [Distances([rule for rule in chosen if rule.clock is clock], clock) for clock in clocks]


class Distances(Tracker[Recent]):
    """The rules that share one clock."""

    def __init__(self, rules: Sequence[Rule], clock: Clock) -> None:
        self.start, self._clock = {}, clock
        self._reach = cache(lambda kinds: max((rule.distance for rule in rules if rule.first & kinds), default=0))
        self._between = cache(lambda first, second: [r for r in rules if r.first & first and r.second & second])

    def join(self, one: Recent, other: Recent) -> Recent:
        return {**other, **one}

    def run(self, state: Recent, steps: Sequence[HazardStep], report: Report) -> Recent:
        advance, reach_of = self._clock.advance, self._reach
        recent = [(first, distance, reach_of(first.view.kinds)) for (_, distance), first in state.items()]
        for step in steps:
            view = step.view
            if recent:
                if shortfall := self._check(recent, step, report):
                    is_counted = bool(self._clock.unit)
                    recent = [(first, distance + shortfall, reach) for first, distance, reach in recent if is_counted]
                recent = [
                    (first, further, reach)
                    for first, distance, reach in recent
                    if (further := advance(distance, view)) is not None and further < reach
                ]
            if reach := reach_of(view.kinds):
                recent.append((step, 0, reach))
        return {(first.view, distance): first for first, distance, _ in recent}

    def _check(self, recent: list[tuple[HazardStep, int, int]], step: HazardStep, report: Report) -> int:
        """Report the worst shortfall before an instruction, and return it."""
        second, between = step.view, self._between
        broken = []
        for first, distance, _ in recent:
            for rule in between(first.view.kinds, second.kinds):
                if rule.earliest <= distance < rule.distance and (risked := rule.risks(first.view)):
                    registers = risked & rule.uses(second)
                    needed = registers and (rule.exactly(first.view, second) if rule.exactly else rule.distance)
                    if needed > distance:
                        broken.append((needed - distance, needed, first, rule, registers))
        if not broken:
            return 0
        shortfall, needed, first, rule, registers = max(
            broken, key=lambda each: (each[0], each[3].basis is Basis.REQUIRED, each[2].instruction.address)
        )
        message = rule.message.format(register_names(registers))
        if unit := self._clock.unit:
            present, units = needed - shortfall, f"{unit}s" if needed > 1 else unit
            message += f": it needs {needed} {units} between them and has {present or 'none'}"
        report(step, first, message, self._clock.remedy(shortfall, second), rule.basis)
        return shortfall
