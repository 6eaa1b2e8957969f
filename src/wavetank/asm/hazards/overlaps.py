"""Instructions that write part of their result before they have read all of their sources."""

import re
from dataclasses import replace
from functools import cache

from wavetank.isa import Instruction
from wavetank.isa.register_sets import VECTORS, operand_mask
from wavetank.target import Feature, Target

_EARLY_CLOBBERS = {
    Feature.MAD_FORWARDING_BUG: r"v_mad_[iu]64_[iu]32",
    Feature.EXCLUSIVE_SCALED_RESULTS: r"v_cvt_scale(f32)?(_sr)?_pk(8|16)_.*",
}


@cache
def is_early_clobber(mnemonic: str, target: Target) -> bool:
    return any(target.has(feature) and re.fullmatch(names, mnemonic) for feature, names in _EARLY_CLOBBERS.items())


def clobbered_sources(instruction: Instruction, target: Target) -> int:
    """The mask of the VGPRs that such an instruction both reads and writes. No nop cures that."""
    if not is_early_clobber(instruction.mnemonic, target):
        return 0
    sources = 0
    for operand in instruction.sources:
        # Where only the low half of a multiply-add counts, LLVM leaves the addend's high half anywhere.
        is_addend = operand.role == "src2" and instruction.mnemonic.startswith("v_mad")
        sources |= operand_mask(replace(operand, dwords=1) if is_addend else operand)
    return sources & operand_mask(instruction.operand("dst")) & VECTORS
