"""The static checks of assembly that has no kernel descriptor, read as the passes read it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wavetank.asm.optimizer import Job
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.checks.findings import FindingLog, Site
from wavetank.checks.kinds import NOT_ANALYSED
from wavetank.checks.static.hazards import hazard_faults
from wavetank.checks.static.registry import Fault
from wavetank.checks.static.run import findings_of
from wavetank.checks.static.waits import missing_waits
from wavetank.errors import InputError
from wavetank.isa import Instruction
from wavetank.support.collector import collector_paused
from wavetank.toolchain.includes import BEFORE_DIRECTIVE, included_texts, read_include

_DESCRIPTOR = re.compile(BEFORE_DIRECTIVE + rb"\.amdhsa_kernel\b|\.kd\"?[ \t]*:", re.IGNORECASE)


def may_have_kernels(path: Path, flags: Sequence[str]) -> bool:
    """Whether assembly, or a file that it includes, has a descriptor anywhere."""
    text = read_include(path)
    return any(map(_DESCRIPTOR.search, [text, *included_texts(text, [f"-I{path.parent}", *flags])]))


@collector_paused()
def check_fragment(path: Path, target: str, flags: Sequence[str], log: FindingLog, *, strict: bool = False) -> int:
    """Add the findings to the log, each with its line and its offset in the code. Returns how many instructions."""
    wave_size = 64 if "-mwavefrontsize64" in flags else None
    program = Job(path, target, [], wave_size=wave_size, flags=flags).program
    statements = _with_addresses(program)
    if not statements:
        raise InputError(f"{path} has no kernel and no instructions, so there is nothing to check")
    if not log.kinds & {"missing-wait", "hazard"}:
        raise InputError(f"{path} has no kernel descriptor, so it can be checked only for missing-wait and hazard")

    def site(instruction: Instruction) -> Site:
        statement = statements[instruction.address]
        text = program.text_of(statement).strip() if statement.wide_text else statement.spelling
        return Site(instruction.address, text, f"{path.name}:{statement.line}", (f"{path}:{statement.line}",))

    for finding in findings_of(_faults(program, strict), site, path.name):
        log.add(finding)
    return len(statements)


def _with_addresses(program: AsmProgram) -> dict[int, Statement]:
    """Checks tell instructions apart by their addresses, which a text does not give. Padding is not counted."""
    address, found = 0, {}
    for statement in program.instructions():
        statement.instruction = replace(statement.instruction, address=address)
        if size := len(statement.instruction.code):
            found[address] = statement
            address += size
    program.rearrange(program.statements)
    return found


def _faults(program: AsmProgram, strict: bool) -> Iterator[tuple[str, Fault]]:
    graph = program.code.graph
    yield from (("missing-wait", fault) for fault in missing_waits(graph))
    replays = ":xnack+" in program.setting.target_id + program.directives
    yield from (("hazard", fault) for fault in hazard_faults(graph, replays=replays, strict=strict))
    for each in program.instructions():
        if each.is_opaque:
            yield NOT_ANALYSED, Fault("this instruction is given as data", each.instruction)
    for jump in program.addresses.computed_jumps:
        yield NOT_ANALYSED, Fault("where this goes is known only when the code runs", jump.instruction)
