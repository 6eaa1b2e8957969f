"""The passes over assembly text, one in each file."""

from wavetank.asm.passes import insert_hazard_nops, insert_vgpr_msb, insert_waits, raise_vgpr_msb
from wavetank.asm.passes.registry import PASSES, Pass, find_pass

__all__ = ["PASSES", "Pass", "find_pass", "insert_hazard_nops", "insert_vgpr_msb", "insert_waits", "raise_vgpr_msb"]
