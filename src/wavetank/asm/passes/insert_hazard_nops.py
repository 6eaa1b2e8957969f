"""insert-hazard-nops"""

from collections.abc import Iterator

from wavetank.asm.analysis.unexplained_nops import Point, hazards_of
from wavetank.asm.analysis.vector_modes import vector_modes
from wavetank.asm.passes.insert_vgpr_msb import insert_vgpr_msb
from wavetank.asm.passes.raise_vgpr_msb import is_bank_setting
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.splitter import first_word
from wavetank.asm.text.statement import Statement
from wavetank.isa.effects import effects
from wavetank.isa.hardware_registers import INDEXING
from wavetank.isa.properties import ExecutionUnit


@register_pass("insert-hazard-nops", "InsertWaitAluPass", "InsertCoexecHazardPass", "Gfx1250HazardPass")
def insert_hazard_nops(program: AsmProgram, *, required_only: bool = False) -> None:
    """Add the nops and ALU waits that the target's hazards need. Run it after the passes that move or remove code."""
    code = program.code
    remedies: dict[Statement, list[str]] = {}
    for hazard in hazards_of(program, _indexed(program), required_only=required_only):
        remedies.setdefault(code.statements[hazard.block][hazard.position], []).extend(hazard.remedy)
    program.insert(remedies)
    has_banks_set = any(is_bank_setting(statement, program.target) for statement in program.instructions())
    if has_banks_set and any(first_word(text) == "v_mov_b32" for texts in remedies.values() for text in texts):
        insert_vgpr_msb(program)


def _indexed(program: AsmProgram) -> Iterator[Point]:
    modes = vector_modes(program)
    for block, statements in program.code:
        for at, statement in enumerate(statements):
            found = effects(statement.instruction, program.target, program.wave_size)
            is_vector = found.unit in (ExecutionUnit.VECTOR, ExecutionUnit.TRANSCENDENTAL)
            if found.indexed or (is_vector and modes.get(statement, 0) & INDEXING):
                yield block, at
