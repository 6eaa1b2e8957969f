"""strip-nops"""

from itertools import pairwise

from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import Program
from wavetank.asm.text.statement import Statement

NOPS = ("s_nop", "v_nop", "s_wait_alu", "s_waitcnt_depctr")


@register_pass("strip-nops", "StinkyRemoveNopPass", "RemoveWaitAluPass")
def strip_nops(program: Program, *, all: bool = False) -> None:
    """Remove nops and ALU waits, so that insert-hazard-nops can place them afresh."""
    code = [each for each in program.instructions() if each.mnemonic != "s_delay_alu"]
    kept: set[Statement] = set()
    for one, other in () if all else pairwise(code):
        # LLVM works round faults with these, and no manual gives a rule from which to make them again.
        if other.mnemonic == "s_sendmsg" or (one.mnemonic == "v_nop" and "global_prefetch" in other.mnemonic):
            kept.add(one)
        if one.mnemonic.startswith(("global_wb", "global_prefetch")) and other.mnemonic == "v_nop":
            kept.add(other)
    if not all and (opaque := next((each for each in code if each.is_opaque), None)):
        program.remark(opaque, "nops were kept, because the hazards of this instruction are not known")
        return
    program.remove(each for each in code if each.mnemonic in NOPS and each not in kept)
