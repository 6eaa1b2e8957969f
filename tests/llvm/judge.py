"""What LLVM's passes for waits and hazards would add to a text."""

import re
from typing import NamedTuple

from llvm.mir import Function, Llvm, functions_of

from wavetank.asm.optimizer import Job

PASSES = ("si-insert-waitcnts", "post-RA-hazard-rec", "amdgpu-wait-sgpr-hazards")
_INSTRUCTION = re.compile(r"\s*(\S.* = )?[A-Z][A-Z0-9]*_")


class Addition(NamedTuple):
    source: str  # the pass
    added: str  # a count, such as vmcnt(2), or an instruction in MIR
    function: Function
    before: int  # the place in function.statements of the next instruction that is no wait

    def __str__(self):
        near = self.function.statements[max(self.before - 12, 0) : self.before + 1]
        heading = f"{self.source} adds {self.added} to {self.function.name}, before the last of"
        return "\n    ".join([heading, *(each.spelling for each in near)])


def _counts(wait):
    """By counter. MIR spells those of a wait with several as .Vmcnt_3_Lgkmcnt_1."""
    opcode, _, operands = wait.partition("debug-")[0].strip().partition(" ")
    if operands.startswith("."):
        return {name.lower(): int(count) for name, count in re.findall(r"([A-Za-z]+)_(\d+)", operands)}
    value = int((re.findall(r"\d+", operands) or ["0"])[0])
    counts = {name: value >> 8 * place & 63 for place, name in enumerate(reversed(opcode.lower().split("_")[2:]))}
    return {name: count for name, count in counts.items() if count < 63}


def _gaps(mir):
    """By the place of each instruction that is no wait or nop: the waits since the last, and the new instructions."""
    found, waits, new = {}, {}, []
    for line in filter(_INSTRUCTION.match, mir.partition("\nbody:")[2].splitlines()):
        number = re.search(r"debug-instr-number (\d+)", line)
        if line.lstrip().startswith("S_WAIT"):
            waits |= {name: min(count, waits.get(name, count)) for name, count in _counts(line).items()}
        elif not number:
            new.append(line.partition(", implicit")[0].partition(" implicit")[0].strip())
        elif not re.search(r"\bS_(DELAY_ALU|NOP|SET_VGPR_MSB|CLAUSE)\b", line):
            found[int(number[1]) - 1], waits, new = (waits, new), {}, []
    return found


def additions(assembly, target, wave_size=None):
    program = Job(assembly, target, [], wave_size=wave_size).program
    llvm = Llvm(program.target.name, program.wave_size)
    for function in functions_of(program):
        mir = llvm.mir(function)
        is_expert = any(re.search(r"SCHED_MODE, 0, 2\), 2", each.spelling) for each in function.statements)
        # Without optimisation, LLVM does not release VGPRs early, which is only for speed.
        options = ["-O0", *["-amdgpu-expert-scheduling-mode"] * is_expert]
        ours = _gaps(llvm.passed(mir, "none"))
        # Each pass gets our own code, so that what one adds does not hide a gap from the next.
        for name in PASSES:
            moved = set()  # the hazard recogniser merges an ALU wait into the next that it places
            for place, (waits, new) in _gaps(llvm.passed(mir, name, *options)).items():
                held = ours[place][0]
                stricter = [
                    key for key, count in waits.items() if count < held.get(key, count + 1) and key not in moved
                ]
                stricter = [f"{key}({waits[key]})" for key in stricter]
                if name == "post-RA-hazard-rec":
                    moved = (moved | held.keys()) - waits.keys()
                yield from (Addition(name, added, function, place) for added in stricter + new)
