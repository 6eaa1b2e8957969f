"""The static checks of a kernel."""

import os
from collections.abc import Callable, Iterable

from wavetank.asm.cfg.from_binary import kernel_graph
from wavetank.binary import CodeObject, KernelInfo
from wavetank.checks.advice import instruction_fix, language_of
from wavetank.checks.findings import Finding, FindingLog, Site, site_in
from wavetank.checks.kinds import STATIC_KINDS, chosen_kinds
from wavetank.checks.static.registry import CHECKS, Fault, Subject
from wavetank.checks.suppressions import Suppressions
from wavetank.errors import InputError
from wavetank.isa import Instruction, format_instruction
from wavetank.support.collector import collector_paused
from wavetank.target import target_named


def static_log(
    checks: bool | str | Iterable[str], suppressions: str | os.PathLike[str] | None, limit: int | None
) -> FindingLog:
    if not (kinds := chosen_kinds(checks, STATIC_KINDS)):
        raise InputError(f"no check is chosen; pass True, or choose from {', '.join(STATIC_KINDS)}")
    return FindingLog(kinds, None if suppressions is None else Suppressions(suppressions), limit, causes_first=False)


@collector_paused()
def check_kernel(
    code: CodeObject, kernel: KernelInfo, log: FindingLog, *, strict: bool = False, target: str | None = None
) -> int:
    """Add a kernel's findings to the log, in address order. Returns how many instructions can be reached.

    `target` may name a stepping, which a code object does not record.
    """
    graph = kernel_graph(code, kernel)
    if target and (named := target_named(target)).stepping:
        graph.target = named
    subject = Subject(code, kernel, graph, strict)
    faults = [(kind, fault) for check, kind in CHECKS.items() if kind in log.kinds for fault in check(subject)]
    for finding in kernel_findings(faults, code, kernel):
        log.add(finding)
    return len({instruction.address for instruction in graph.instructions()})


def kernel_findings(faults: Iterable[tuple[str, Fault]], code: CodeObject, kernel: KernelInfo) -> list[Finding]:
    def site(instruction: Instruction) -> Site:
        text = format_instruction(instruction, code.target, kernel.descriptor.wave_size)
        return site_in(code, instruction.address, text)

    def in_source(kind: str, fault: Fault) -> Fault:
        if not (fault.fix and fault.other):
            return fault
        return fault._replace(fix=instruction_fix(kind, fault.fix, language_of(code, kernel)))

    return findings_of(((kind, in_source(kind, fault)) for kind, fault in faults), site, kernel.name)


def findings_of(faults: Iterable[tuple[str, Fault]], site: Callable[[Instruction], Site], name: str) -> list[Finding]:
    findings = []
    for kind, fault in sorted(faults, key=lambda each: (each[1].instruction.address, each[0])):
        at, other = site(fault.instruction), site(fault.other) if fault.other else None
        findings.append(Finding.at(at, kind, fault.message, kernel=name, other=other, fix=fault.fix))
    return findings
