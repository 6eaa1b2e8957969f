"""raise-vgpr-msb"""

from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.isa.hardware_registers import banks_set_by, mode_for_banks
from wavetank.target import Target


def is_bank_setting(statement: Statement, target: Target) -> bool:
    return statement.mnemonic == "s_set_vgpr_msb" or bool(banks_set_by(statement.instruction, target))


@register_pass("raise-vgpr-msb", "RaiseVgprMsbPass")
def raise_vgpr_msb(program: AsmProgram) -> None:
    """Remove every s_set_vgpr_msb, and name VGPRs by their full numbers."""
    settings = [statement for statement in program.instructions() if is_bank_setting(statement, program.target)]
    opaque = next((statement for statement in program.instructions() if statement.is_opaque), None)
    if settings and opaque:
        raise program.error(opaque, "the VGPR banks cannot be placed afresh around an unknown instruction")
    cleared = program.rewritten({each: _without_banks(each) for each in settings if each.mnemonic != "s_set_vgpr_msb"})
    program.edit({each: [cleared[each]] if each in cleared else [] for each in settings})
    program.is_wide |= bool(settings)


def _without_banks(setreg: Statement) -> str:
    return f"{setreg.spelling.rpartition(',')[0]}, {setreg.instruction.sources[1].index & ~mode_for_banks(0xFF):#x}"
