"""raise-vgpr-msb"""

from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import Program


@register_pass("raise-vgpr-msb", "RaiseVgprMsbPass")
def raise_vgpr_msb(program: Program) -> None:
    """Remove every s_set_vgpr_msb, and name VGPRs by their full numbers."""
    settings = [statement for statement in program.instructions() if statement.mnemonic == "s_set_vgpr_msb"]
    opaque = next((statement for statement in program.instructions() if statement.is_opaque), None)
    if settings and opaque:
        raise program.error(opaque, "the VGPR banks cannot be placed afresh around an unknown instruction")
    program.remove(settings)
    program.is_wide |= bool(settings)
