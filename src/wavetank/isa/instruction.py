"""The one form that every layer uses for an instruction."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

# Scalar registers have one numbering for all generations, whatever their encodings say.
FLAT_SCRATCH = 102  # generation 9 only; later ones have ordinary SGPRs up to 105
XNACK_MASK = 104  # generation 9 only
VCC = 106
TTMP = 108
NULL = 124
M0 = 125
EXEC = 126

# Source codes of File.SPECIAL.
FLAT_SCRATCH_BASE = 230  # the low dword, or both as a 64-bit source
FLAT_SCRATCH_BASE_HIGH = 231
SHARED_BASE = 235
SHARED_LIMIT = 236
PRIVATE_BASE = 237
PRIVATE_LIMIT = 238
VCCZ = 251
EXECZ = 252
SCC = 253

# What each source code of File.INLINE stands for.
FIRST_INLINE_FLOAT = 240
INLINE_CONSTANTS: Mapping[int, float] = {
    **dict(enumerate((*range(65), *range(-1, -17, -1)), 128)),
    # The last is 1 / (2 pi), one unit below the nearest double.
    **dict(enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.15915494309189532), FIRST_INLINE_FLOAT)),
}


class _Choice(Enum):
    __hash__ = object.__hash__  # Enum's own runs in Python, and these are hashed for every operand


class File(_Choice):
    """Where an operand lives, which also says what its index means."""

    SCALAR = auto()  # the first register, 0 to 127
    VECTOR = auto()  # the first VGPR
    ACCUMULATOR = auto()  # the first AGPR
    INLINE = auto()  # a key of INLINE_CONSTANTS
    LITERAL = auto()  # the unsigned dword that follows the instruction; two dwords if the operand is `wide`
    SPECIAL = auto()  # the source code of a read-only value, such as SHARED_BASE
    IMMEDIATE = auto()  # the unsigned contents of a field, such as simm16


class Encoding(_Choice):
    """The instruction format. DPP and SDWA are modifiers of a format."""

    SOP1 = auto()
    SOP2 = auto()
    SOPC = auto()
    SOPK = auto()
    SOPP = auto()
    SMEM = auto()
    VOP1 = auto()
    VOP2 = auto()
    VOPC = auto()
    VOP3 = auto()
    VOP3P = auto()
    VOPD = auto()
    DS = auto()
    FLAT = auto()
    GLOBAL = auto()
    SCRATCH = auto()
    MUBUF = auto()
    MTBUF = auto()
    TENSOR = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, slots=True)
class Operand:
    """A register range or a constant.

    Roles of ALU operands: dst, sdst (a carry or a comparison's mask), src0, src1, src2, simm16, and src3 and
    src4 for a matrix instruction's scales.
    Roles of memory operands: dst, data, data1, vaddr, saddr, sbase, resource, soffset, lds (the VGPR with an
    asynchronous copy's LDS address), and group0 to group3 (a tensor descriptor's parts; null ones are left out).
    """

    role: str
    file: File
    index: int
    dwords: int = 1  # a lane mask has one or two, by the wave size
    high: bool = False  # a 16-bit operand is the register's upper half, by .h or by VOP3's op_sel
    neg: bool = False
    abs: bool = False
    sext: bool = False
    wide: bool = False  # a literal of 64 bits


@dataclass(frozen=True, slots=True)
class Instruction:
    """One decoded instruction.

    Operands come in assembly order. Those that an encoding implies (the VCC of a VOP2 carry, of a VOPC or of
    v_dual_cndmask_b32) are listed too; those that are "off" are not.

    `modifiers` holds the encoding's other fields by name, and omits zeros:
      VOP3    clamp, omod, op_sel (only where it does not pick halves), bitop3, scale_sel
      VOPD    bitop3
      VOP3P   clamp, op_sel, op_sel_hi, neg_lo, neg_hi (bit n is for source n); cbsz, abid, blgp on MFMA;
              matrix_a_fmt, matrix_a_scale, matrix_a_scale_fmt, matrix_a_reuse and the same for b on WMMA
      DPP     dpp (1), dpp_ctrl, row_mask, bank_mask, bound_ctrl, fi; or dpp8 (1), lane_selects, fi
      SDWA    sdwa (1), dst_sel, dst_unused, src0_sel, src1_sel, clamp, omod
      memory  offset (signed bytes), offset0, offset1, offen, idxen, lds, gds, tfe, format, scale_offset,
              and the cache bits under their own names: glc, slc, dlc, scc, sc0, sc1, nt, th, scope, nv
    An atomic that returns a value has a dst. So has a buffer atomic, whose dst starts at its data register.
    """

    address: int
    code: bytes
    mnemonic: str  # as LLVM spells it for the target, less _e32, _e64, _dpp and _sdwa; ".long" for an unknown word
    encoding: Encoding
    destinations: tuple[Operand, ...] = ()
    sources: tuple[Operand, ...] = ()
    modifiers: Mapping[str, int] = field(default_factory=dict)
    dual: Instruction | None = None  # the second half of a VOPD pair

    @property
    def end(self) -> int:
        return self.address + len(self.code)

    def operand(self, role: str) -> Operand | None:
        for each in self.destinations + self.sources:  # a generator takes three times as long
            if each.role == role:
                return each
        return None

    def modifier(self, name: str) -> int:
        return self.modifiers.get(name, 0)
