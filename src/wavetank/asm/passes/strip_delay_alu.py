"""strip-delay-alu"""

from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram


@register_pass("strip-delay-alu", "RemoveDelayAluPass")
def strip_delay_alu(program: AsmProgram) -> None:
    """Remove every s_delay_alu."""
    program.remove(each for each in program.instructions() if each.mnemonic == "s_delay_alu")
