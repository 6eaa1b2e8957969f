"""strip-nops"""

from itertools import pairwise

from wavetank.asm.analysis.unexplained_nops import NOPS, surroundings, unexplained_padding
from wavetank.asm.passes.registry import register_pass
from wavetank.asm.text.program import AsmProgram
from wavetank.asm.text.statement import Statement
from wavetank.isa.entry_sequence import OPENING_ACCESSES


@register_pass("strip-nops", "StinkyRemoveNopPass", "RemoveWaitAluPass")
def strip_nops(program: AsmProgram, *, all: bool = False, explained: bool = False) -> None:
    """Remove nops and ALU waits, so that insert-hazard-nops can place them afresh.

    With `explained`, one that gives more than the rules ask for stays, and later passes leave the code around it alone.
    """
    code = [each for each in program.instructions() if each.mnemonic != "s_delay_alu"]
    kept: set[Statement] = set()
    for one, other in () if all else pairwise(code):
        # The nop before VGPRs are released, and that of an entry sequence.
        if other.mnemonic == "s_sendmsg" or (one.mnemonic == "v_nop" and other.mnemonic == "global_prefetch_b8"):
            kept.add(one)
        if one.mnemonic in OPENING_ACCESSES and other.mnemonic == "v_nop":
            kept.add(other)
    opaque = next((each for each in code if each.is_opaque), None)
    if opaque and not all:
        program.remark(opaque, "nops were kept, because the hazards of this instruction are not known")
        kept.update(code)
    if explained:
        for padding, point in unexplained_padding(program).items():
            if opaque or padding not in kept:
                around = surroundings(program, padding, point)
                program.pinned.update([padding], (each for each in around if each.mnemonic != "s_delay_alu"))
    else:
        program.pinned.clear()
    program.remove(each for each in code if each.mnemonic in NOPS and each not in kept)
