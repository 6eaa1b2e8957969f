"""insert-entry-sequence"""

import re
from dataclasses import replace

from wavetank.asm.hazards.entry import has_entry_sequence, missing_user_sgprs, sets_replay_mode
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import LineKind, Statement
from wavetank.isa.entry_sequence import ENTRY_SEQUENCE, SET_REPLAY_MODE
from wavetank.target import Feature

_DESCRIPTOR = re.compile(r"\s*\.amdhsa_kernel\s+(\S+)[^\n]*\n([ \t]*)")
_USER_SGPR_COUNT = re.compile(r"(?m)^[ \t]*\.amdhsa_user_sgpr_count\b.*\n")
_SYSTEM_SGPR = re.compile(r"(?m)\.amdhsa_system_sgpr_workgroup_\w+ (?!0$)(.+)")


@register_pass("insert-entry-sequence")
def insert_entry_sequence(program: AsmProgram) -> None:
    """Start each kernel as its target needs: gfx1250's first access and replay mode, and gfx1100's 16 enabled SGPRs."""
    labels = {each.spelling: each for each in program.statements if each.kind is LineKind.LABEL}
    changes: dict[Statement, list[Statement | str]] = {}
    for descriptor in program.statements:
        label = labels.get(found[1]) if (found := _DESCRIPTOR.match(descriptor.listed)) else None
        if label is None:
            continue
        opening = _first_access(program, label) if program.target.has(Feature.ENTRY_SEQUENCE) else []
        system = _system_sgprs(descriptor)
        if system is not None and (padding := missing_user_sgprs(system.stop, program.target, program.wave_size)):
            changes[descriptor] = [_with_user_sgprs(program, descriptor, system.start + padding)]
            # The padding moves the system SGPRs up, and the code expects them where they were.
            opening += [f"s_mov_b32 s{old}, s{old + padding}" for old in system]
        if opening:
            if branch := next((each for each in program.instructions() if each.symbol == label.spelling), None):
                raise program.error(branch, "this would repeat the kernel's entry sequence; give it a label of its own")
            changes[label] = [label, *opening]
    program.edit(changes)


def _first_access(program: AsmProgram, label: Statement) -> list[str]:
    block = program.code.labels.get(label.spelling)
    start = block.instructions if block else []
    mode = [] if any(map(sets_replay_mode, start)) else [SET_REPLAY_MODE]
    return mode if has_entry_sequence(start) else [*mode, *ENTRY_SEQUENCE]


def _system_sgprs(descriptor: Statement) -> range | None:
    """None where the count is an expression that only the linker can work out."""
    count = re.search(r"\.amdhsa_user_sgpr_count (\d+)$", descriptor.listed, re.MULTILINE)
    return count and range(int(count[1]), int(count[1]) + _SYSTEM_SGPR.findall(descriptor.listed).count("1"))


def _with_user_sgprs(program: AsmProgram, descriptor: Statement, count: int) -> Statement:
    if set(_SYSTEM_SGPR.findall(descriptor.listed)) - {"1"}:
        problem = f"wave32 on {program.target.name} needs 16 enabled SGPRs, and these cannot be counted yet"
        raise program.error(descriptor, f"{problem}; set the symbols that enable workgroup ids before this descriptor")
    if descriptor.group or not _DESCRIPTOR.match(descriptor.text):
        problem = f"wave32 on {program.target.name} needs .amdhsa_user_sgpr_count {count}, with the workgroup ids after"
        raise program.error(descriptor, f"{problem}; set that, or write this descriptor out so that a pass can")

    def counted(text: str) -> str:
        return _DESCRIPTOR.sub(rf"\g<0>.amdhsa_user_sgpr_count {count}\n\2", _USER_SGPR_COUNT.sub("", text), count=1)

    return replace(descriptor, text=counted(descriptor.text), listed=counted(descriptor.listed))
