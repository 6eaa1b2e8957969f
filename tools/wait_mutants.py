"""Weaken the waits and nops of a kernel, one at a time, and say whether the static checks notice, or why not."""

import random
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from wavetank.asm.cfg.graph import BasicBlock, Graph
from wavetank.asm.dataflow import solve
from wavetank.asm.hazards import Basis, find_hazards
from wavetank.asm.waitcnt.counters import Access
from wavetank.asm.waitcnt.pending import InFlight, WaitStep, steps_of
from wavetank.checks.static.waits import missing_waits
from wavetank.isa import Instruction
from wavetank.isa.properties import Flow, properties_of
from wavetank.isa.register_sets import whole
from wavetank.target import Feature

FOUND, FOUND_IF_STRICT, UNEXPLAINED = "found", "found if strict", "unexplained"

_NOPS = ("s_nop", "v_nop", "s_wait_alu", "s_waitcnt_depctr", "s_wait_xcnt")
_HINTS = (*_NOPS, "s_delay_alu", "s_clause", "s_setprio", "s_set_vgpr_msb")
_FENCES = ("s_barrier", "buffer_inv", "buffer_wb", "buffer_gl", "global_inv", "global_wb", "s_dcache", "s_sendmsg")
_COHERENT = ("glc", "sc0", "sc1", "dlc", "scope")


class Mutant(NamedTuple):
    block: BasicBlock
    position: int
    verdict: str


def is_nop(instruction: Instruction) -> bool:
    return instruction.mnemonic in _NOPS


def mutants(graph: Graph, most: int, chance: random.Random) -> Iterator[Mutant]:
    """A wait is removed, and a nop loses one wait state."""
    sites = [
        (block, position)
        for block in graph.blocks
        for position, each in enumerate(block.instructions)
        if properties_of(each).is_wait or each.mnemonic in _NOPS
    ]
    strict_count = len(find_hazards(graph, list(Basis)))
    for block, position in chance.sample(sites, min(most, len(sites))):
        original = block.instructions
        victim = original[position]
        block.instructions = [*original[:position], *_weakened(victim), *original[position + 1 :]]
        if victim.mnemonic not in _NOPS:
            verdict = FOUND if any(missing_waits(graph)) else None
        elif find_hazards(graph):
            verdict = FOUND
        else:
            verdict = FOUND_IF_STRICT if len(find_hazards(graph, list(Basis))) > strict_count else None
        block.instructions = original
        explain = _why_nop_survives if victim.mnemonic in _NOPS else _why_wait_survives
        yield Mutant(block, position, verdict or explain(graph, block, position))


def _weakened(instruction: Instruction) -> list[Instruction]:
    if instruction.mnemonic != "s_nop" or not instruction.sources[0].index:
        return []
    return [replace(instruction, sources=(replace(instruction.sources[0], index=instruction.sources[0].index - 1),))]


def _following(block: BasicBlock, position: int) -> Instruction | None:
    rest = block.instructions[position + 1 :]
    return next((each for each in rest if not properties_of(each).is_wait and each.mnemonic not in _HINTS), None)


def _preceding(block: BasicBlock, position: int) -> list[Instruction]:
    return [
        each
        for each in block.instructions[:position]
        if not properties_of(each).is_wait and each.mnemonic not in _HINTS
    ][-1:]


def _why_nop_survives(graph: Graph, block: BasicBlock, position: int) -> str:
    victim, following = block.instructions[position], _following(block, position)
    before = _preceding(block, position)
    if victim.mnemonic == "s_wait_xcnt":
        return "an s_wait_xcnt that follows a branch or a wait which already ends translations"
    if victim.mnemonic == "s_wait_alu":
        if graph.target.has(Feature.STALE_SGPRS):
            return "an s_wait_alu for SGPRs that no path has read, or that a later wait covers"
        return "an s_wait_alu in expert mode, that only LLVM's stricter ordering needs"
    if following and following.mnemonic == "global_prefetch_b8" and block in graph.entries:
        return "LLVM's fixed opening for every kernel"
    if following is None and block.instructions[-1].end % 32 == 0:
        return "padding that aligns a loop"
    if following and following.mnemonic == "s_sendmsg":
        return "LLVM's nop before VGPRs are released, which no manual asks for"
    if before and before[-1].mnemonic.startswith(("v_pk_", "v_fma_mix")):
        return "LLVM takes a packed instruction's op_sel_hi for a shifted result"
    if before and following and {before[-1].mnemonic, following.mnemonic} == {"v_writelane_b32"}:
        return "LLVM takes a spill to write the registers that it reads"
    if before and following and all("_store_" in each.mnemonic for each in (before[-1], following)):
        return "LLVM takes a spill to write the registers that it reads"
    return UNEXPLAINED


def _why_wait_survives(graph: Graph, block: BasicBlock, position: int) -> str:
    steps = steps_of(graph)

    def through(flight: InFlight, some: list[WaitStep]) -> InFlight:
        flight = flight.copy()
        for step in some:
            flight.execute(step, remember=True)
        return flight

    seeds = dict.fromkeys(graph.entries, InFlight(graph.target))
    start = solve(graph, seeds, lambda each, flight: through(flight, steps[each]), InFlight.join)[block]
    waits = steps[block][position].waits
    ended = [
        step for step, queue, age in through(start, steps[block][:position]) if age >= waits.get(queue.counter, age + 1)
    ]
    following = _following(block, position)
    used = next((step for step in steps[block] if step.instruction is following), None)
    if not ended:
        return "nothing that it waits for is in flight"
    if any(each.mnemonic.startswith(_FENCES) for each in (*_preceding(block, position), following) if each):
        return "it orders memory at a barrier or fence"
    if any(_is_ordered(step.instruction) for step in ended) or (following and _is_ordered(following)):
        return "it orders a volatile or atomic access"
    is_entry = all(properties_of(each).is_wait for each in block.instructions[:position]) and any(
        properties_of(each.instructions[-1]).flow in (Flow.CALL, Flow.JUMP)
        and each.instructions[-1].mnemonic != "s_branch"
        for each in block.predecessors
    )
    if is_entry or (following and following.mnemonic.startswith(("s_setpc", "s_set_pc", "s_swap"))):
        return "the calling convention asks for it"
    if used and used.operation and any(step.writes & used.writes for step in ended):
        return "one load overwrites another's destination, and they return in order"
    if used and any(whole(step.writes) & ~step.writes & (used.reads | used.writes) for step in ended):
        return "loads into the two halves of a register land in order"
    if all(value == counter.largest - 1 for counter, value in waits.items()):
        return "the counter saturates, which LLVM does not rely on"
    if following is None or properties_of(following).flow is not Flow.NEXT:
        return "LLVM waits ahead of a loop"
    if any(step.operation and step.operation.access & Access.WRITES_LDS for step in ended):
        return "it orders accesses to LDS"
    return UNEXPLAINED


def _is_ordered(instruction: Instruction) -> bool:
    return "atomic" in instruction.mnemonic or any(map(instruction.modifier, _COHERENT))
