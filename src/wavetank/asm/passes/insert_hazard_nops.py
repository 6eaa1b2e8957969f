"""insert-hazard-nops"""

from wavetank.asm.hazards import Basis, find_hazards
from wavetank.asm.passes.insert_vgpr_msb import insert_vgpr_msb
from wavetank.asm.passes.raise_vgpr_msb import is_bank_setting
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import Program
from wavetank.asm.text.statement import Statement


@register_pass("insert-hazard-nops", "InsertWaitAluPass", "InsertCoexecHazardPass", "Gfx1250HazardPass")
def insert_hazard_nops(program: Program, *, required_only: bool = False) -> None:
    """Add the nops and ALU waits that the target's hazards need. Run it after the passes that move or remove code."""
    bases = [Basis.REQUIRED] if required_only else [Basis.REQUIRED, Basis.PRECAUTION]
    if not required_only and program.may_replay:
        bases.append(Basis.REPLAY)
    code = program.code
    remedies: dict[Statement, list[str]] = {}
    called = [code.labels[name] for name in program.functions if name in code.labels and name not in program.kernels]
    for hazard in find_hazards(code.graph, bases, called):
        remedies.setdefault(code.statements[hazard.block][hazard.position], []).extend(hazard.remedy)
    program.insert(remedies)
    has_banks_set = any(is_bank_setting(statement, program.target) for statement in program.instructions())
    if has_banks_set and any(text.startswith("v_mov") for texts in remedies.values() for text in texts):
        insert_vgpr_msb(program)
