"""The static checks of a kernel."""

import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from wavetank.asm.tracing import kernel_graph
from wavetank.binary import CodeObject, KernelInfo
from wavetank.checks.findings import Finding, FindingLog, Site
from wavetank.checks.kinds import NOT_ANALYSED, STATIC_KINDS, chosen_kinds
from wavetank.checks.static.descriptor import descriptor_faults
from wavetank.checks.static.faults import Fault
from wavetank.checks.static.hazards import hazards
from wavetank.checks.static.waits import missing_waits
from wavetank.checks.suppressions import Suppressions
from wavetank.isa import Instruction, format_instruction


def static_log(
    checks: bool | str | Iterable[str], suppressions: str | os.PathLike[str] | None, limit: int | None
) -> FindingLog:
    kinds = chosen_kinds(checks, STATIC_KINDS)
    return FindingLog(kinds, None if suppressions is None else Suppressions(suppressions), limit)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A graph is many objects and no garbage until the end, and searching it as it grows takes a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def check_kernel(code: CodeObject, kernel: KernelInfo, log: FindingLog, *, strict: bool = False) -> int:
    """Add a kernel's findings to the log, in address order. Returns how many instructions can be reached."""
    graph = kernel_graph(code, kernel)
    checks = {
        NOT_ANALYSED: (Fault(reason, instruction) for instruction, reason in graph.gaps),
        "descriptor": descriptor_faults(graph, kernel),
        "missing-wait": missing_waits(graph),
        "hazard": hazards(graph, replays=code.xnack_on, strict=strict),
    }
    faults = [(kind, fault) for kind, check in checks.items() if kind in log.kinds for fault in check]

    def site(instruction: Instruction) -> Site:
        source = code.source_line(instruction.address)
        text = format_instruction(instruction, code.target, graph.wave_size)
        return Site(instruction.address, text, str(source) if source else None)

    for kind, fault in sorted(faults, key=lambda each: each[1].instruction.address):
        at, other = site(fault.instruction), site(fault.other) if fault.other else None
        finding = Finding(kind, fault.message, at.address, at.instruction, at.source, kernel.name, other, fault.fix)
        log.add(finding, detail=(fault.message, fault.fix))
    return len({instruction.address for instruction in graph.instructions()})
