"""A kernel does not start as its target needs."""

from collections.abc import Iterator

from wavetank.asm.hazards.entry import (
    claused_first_accesses,
    has_entry_sequence,
    missing_user_sgprs,
    sets_replay_mode,
)
from wavetank.checks.static.registry import Fault, Subject, insertion, register_check
from wavetank.isa.entry_sequence import ENTRY_SEQUENCE, SET_REPLAY_MODE
from wavetank.target import Feature


@register_check("hazard")
def entry_sequence(subject: Subject) -> Iterator[Fault]:
    code, _, graph, strict, is_launch = subject
    entry = graph.entries[0] if graph.entries else None
    if not (graph.target.has(Feature.ENTRY_SEQUENCE) and entry and entry.instructions):
        return
    first = entry.instructions[0]
    # Compilers from before the workaround leave it out of most kernels, which a launch's author cannot mend.
    if not (is_launch or has_entry_sequence(entry.instructions)):
        if access := next(claused_first_accesses(entry), None):
            message = "a wave's first vector memory instruction is in a clause, for want of the entry sequence"
            yield Fault(message, access, fix=insertion(ENTRY_SEQUENCE, first))
        elif strict:
            yield Fault(
                "the kernel does not start with the entry sequence", first, fix=insertion(ENTRY_SEQUENCE, first)
            )
    wait = next((each for each in graph.instructions() if each.mnemonic == "s_wait_xcnt"), None)
    if wait and (strict or code.xnack_on) and not any(map(sets_replay_mode, graph.instructions())):
        message = "s_wait_xcnt is placed for multi-group replay, and the kernel does not set REPLAY_MODE"
        yield Fault(message, wait, fix=insertion([SET_REPLAY_MODE], first))


@register_check("descriptor")
def user_sgpr_padding(subject: Subject) -> Iterator[Fault]:
    _, kernel, graph, strict, _ = subject
    descriptor = kernel.descriptor
    first = descriptor.user_sgpr_count
    system = range(first, first + sum(descriptor.workgroup_id) + descriptor.workgroup_info)
    padding = missing_user_sgprs(system.stop, graph.target, graph.wave_size)
    # No manual asks for the padding, and none of the Tensile kernels that AMD ships has it.
    if strict and padding and (at := next(graph.instructions(), None)):
        message = f"{system.stop} user and system SGPRs are enabled, and wave32 on {graph.target.name} needs 16"
        fix = f".amdhsa_user_sgpr_count {system.start + padding}"
        yield Fault(message, at, fix=f"{fix}, which moves the workgroup ids up by {padding}" if system else fix)
