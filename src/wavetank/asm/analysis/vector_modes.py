"""Where CDNA's vector instructions may not do what they say: M0 may be added to their VGPRs, or they may be skipped."""

from operator import or_

from wavetank.asm.cfg.graph import BasicBlock
from wavetank.asm.dataflow import solve
from wavetank.asm.modes import modes_after
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.isa import decode_all, families
from wavetank.target import Feature


def vector_modes(program: AsmProgram) -> dict[Statement, int]:
    """For each vector instruction, memory ones included, those of INDEXING and VECTOR_SKIP that some path has on."""
    target, wave_size = program.target, program.wave_size
    if not target.has(Feature.INDEXING_AND_SKIPPING):
        return {}
    setters = {
        each: list(decode_all(each.instruction.code, 0, target, wave_size)) if each.is_opaque else [each.instruction]
        for each in program.instructions()
        if each.mnemonic in families.SETS_VECTOR_MODES
    }
    if not any(modes_after(instruction, 0) for instructions in setters.values() for instruction in instructions):
        return {}
    code, found = program.code, {}

    def transfer(block: BasicBlock, modes: int) -> int:
        for statement in code.statements[block]:
            if modes and statement.mnemonic not in families.SCALAR:
                found[statement] = modes
            for instruction in setters.get(statement, ()):
                modes = modes_after(instruction, modes)
        return modes

    solve(code.graph, dict.fromkeys(code.graph.entries, 0), transfer, or_)
    return found
