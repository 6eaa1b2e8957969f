"""Hazards: dependencies that hardware does not check, and that nops or ALU waits must cover.

Most are a `rule` in `cdna`, `accumulators`, `mfma`, `cdna5`, `rdna2` or `rdna`, which `distances` applies to `views`
of instructions. The rest have `trackers` of their own, a file each. `entry` and `overlaps` hold what no nop cures.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any

from wavetank.asm.cfg.graph import BasicBlock, Graph
from wavetank.asm.dataflow import solve
from wavetank.asm.hazards.distances import distance_trackers
from wavetank.asm.hazards.expert_mode import ExpertMode, sets_expert_mode
from wavetank.asm.hazards.partial_forwarding import PartialForwarding
from wavetank.asm.hazards.replay import Barriers, Clauses, Translations
from wavetank.asm.hazards.rule import Basis, Hazard
from wavetank.asm.hazards.scalar_reads import MaskReads, MaskWrites, ScalarReads
from wavetank.asm.hazards.trackers import HazardStep, State, Tracker
from wavetank.asm.hazards.views import Is, view_of, with_any_index
from wavetank.isa.properties import Flow, properties_of
from wavetank.target import Feature

__all__ = ["Basis", "Hazard", "find_hazards"]


def find_hazards(
    graph: Graph,
    bases: Collection[Basis] = (Basis.REQUIRED,),
    called: Collection[BasicBlock] = (),
    indexed: Iterable[tuple[BasicBlock, int]] = (),
) -> list[Hazard]:
    """The hazards on any path. With all their remedies in place, there are none.

    `called` has the entries that code outside the graph may have run before. The instructions at the positions in
    `indexed` count as using any register that M0 may choose.
    """
    target, wave_size = graph.target, graph.wave_size
    steps = {
        block: [HazardStep(each, view_of(each, target, wave_size), at) for at, each in enumerate(block.instructions)]
        for block in graph.blocks
    }
    for block, at in indexed:
        steps[block][at].view = with_any_index(steps[block][at].view)
    kinds = reduce(or_, {step.view.kinds for each in steps.values() for step in each}, 0)
    trackers = _trackers(graph, frozenset(bases), kinds)
    return [hazard for tracker in trackers for hazard in _follow(tracker, graph, steps, called)]


def _trackers(graph: Graph, bases: frozenset[Basis], kinds: int) -> Iterator[Tracker[Any]]:
    """`kinds` are those of all the graph's instructions."""
    target, wave_size = graph.target, graph.wave_size
    yield from (each for each in distance_trackers(target, bases) if each.applies_to(kinds))
    if Basis.REQUIRED in bases:
        if target.has(Feature.MASK_HAZARDS) and wave_size == 64:
            yield MaskWrites() if Basis.PRECAUTION in bases else MaskReads()
            yield PartialForwarding(is_cautious=Basis.PRECAUTION in bases)
        if target.has(Feature.STALE_SGPRS):
            yield ScalarReads(wave_size, is_cautious=Basis.PRECAUTION in bases)
        if target.has(Feature.EXPERT_SCHEDULING) and any(map(sets_expert_mode, graph.instructions())):
            yield ExpertMode(is_cautious=Basis.PRECAUTION in bases)
    if Basis.REPLAY in bases:
        if target.has(Feature.IMPLICIT_CLAUSES):
            yield Clauses(Is.SMEM | Is.VMEM)
        if target.has(Feature.BARRIERS_BLOCK_REPLAY):
            yield Barriers(target, wave_size)
        if target.has(Feature.TRANSLATION_COUNTER):
            yield from (Clauses(Is.SMEM), Translations(target, wave_size))


def _follow(
    tracker: Tracker[State], graph: Graph, steps: dict[BasicBlock, list[HazardStep]], called: Collection[BasicBlock]
) -> Iterator[Hazard]:
    found: dict[BasicBlock, list[Hazard]] = {}

    def transfer(block: BasicBlock, state: State) -> State:
        hazards = found[block] = []

        def report(second: HazardStep, first: HazardStep, message: str, remedy: Sequence[str], basis: Basis) -> None:
            hazards.append(Hazard(block, second.position, first.instruction, message, remedy, basis))

        state = tracker.run(state, steps[block], report)
        if not block.calls_out:
            return state
        may_call_within = len(block.successors) > 1
        return tracker.join(state, tracker.after_outside_code) if may_call_within else tracker.after_outside_code

    def along(block: BasicBlock, successor: BasicBlock, state: State) -> State:
        if not (block.precedes_jump and successor.instructions):
            return state
        is_taken = properties_of(successor.instructions[0]).flow is not Flow.JUMP
        return tracker.after_skipped_jump(state) if is_taken else state

    seeds = dict.fromkeys(graph.entries, tracker.start) | dict.fromkeys(called, tracker.after_outside_code)
    solve(graph, seeds, transfer, tracker.join, along=along)
    return (hazard for block in graph.blocks for hazard in found.get(block, ()))
