"""Instructions: the one `Instruction` type, and all that can be known of one without running it.

`decoder` and `printer` work from the opcode tables (`table`) and the bit layouts (`encodings`). `properties` says what
kind of instruction one is, `cache_policy` what its cache bits mean, `effects` which registers it uses, `matrix` its
shape, and `families` names narrower sets of mnemonics. No other package but `semantics` tests a part of a mnemonic.
"""

from wavetank.isa.decoder import branch_target, decode, decode_all
from wavetank.isa.instruction import (
    EXEC,
    EXECZ,
    FIRST_INLINE_FLOAT,
    FLAT_SCRATCH,
    FLAT_SCRATCH_BASE,
    FLAT_SCRATCH_BASE_HIGH,
    INLINE_CONSTANTS,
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
    Encoding,
    File,
    Instruction,
    Operand,
)
from wavetank.isa.printer import format_instruction
from wavetank.isa.table import mnemonics
from wavetank.isa.vgpr_msb import with_vgpr_banks

__all__ = [
    "EXEC",
    "EXECZ",
    "FIRST_INLINE_FLOAT",
    "FLAT_SCRATCH",
    "FLAT_SCRATCH_BASE",
    "FLAT_SCRATCH_BASE_HIGH",
    "INLINE_CONSTANTS",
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
