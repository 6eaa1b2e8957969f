"""Instruction encodings: the one `Instruction` type, and its decoder and printer."""

from wavetank.isa.banks import with_vgpr_banks
from wavetank.isa.decoder import branch_target, decode, decode_all
from wavetank.isa.instruction import (
    EXEC,
    EXECZ,
    FLAT_SCRATCH,
    FLAT_SCRATCH_BASE,
    FLAT_SCRATCH_BASE_HIGH,
    M0,
    NULL,
    PRIVATE_BASE,
    PRIVATE_LIMIT,
    SCC,
    SHARED_BASE,
    SHARED_LIMIT,
    TTMP,
    VCC,
    VCCZ,
    XNACK_MASK,
    Encoding,
    File,
    Instruction,
    Operand,
)
from wavetank.isa.printer import format_instruction
from wavetank.isa.table import mnemonics

__all__ = [
    "EXEC",
    "EXECZ",
    "FLAT_SCRATCH",
    "FLAT_SCRATCH_BASE",
    "FLAT_SCRATCH_BASE_HIGH",
    "M0",
    "NULL",
    "PRIVATE_BASE",
    "PRIVATE_LIMIT",
    "SCC",
    "SHARED_BASE",
    "SHARED_LIMIT",
    "TTMP",
    "VCC",
    "VCCZ",
    "XNACK_MASK",
    "Encoding",
    "File",
    "Instruction",
    "Operand",
    "branch_target",
    "decode",
    "decode_all",
    "format_instruction",
    "mnemonics",
    "with_vgpr_banks",
]
