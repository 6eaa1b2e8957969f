"""Instructions that write part of their result before they have read all of their sources."""

from dataclasses import replace

from wavetank.isa import Instruction, families
from wavetank.isa.register_sets import VECTORS, operand_mask
from wavetank.target import Feature, Target


def is_early_clobber(mnemonic: str, target: Target) -> bool:
    if mnemonic in families.MAD_64:
        return target.has(Feature.MAD_FORWARDING_BUG)
    return mnemonic in families.WIDE_SCALED_CONVERSION and target.has(Feature.EXCLUSIVE_SCALED_RESULTS)


def clobbered_sources(instruction: Instruction, target: Target) -> int:
    """The mask of the VGPRs that such an instruction both reads and writes. No nop cures that."""
    if not is_early_clobber(instruction.mnemonic, target):
        return 0
    sources = 0
    for operand in instruction.sources:
        # Where only the low half of a multiply-add counts, LLVM leaves the addend's high half anywhere.
        is_addend = operand.role == "src2" and instruction.mnemonic in families.MAD_64
        sources |= operand_mask(replace(operand, dwords=1) if is_addend else operand)
    return sources & operand_mask(instruction.operand("dst")) & VECTORS
