"""The registers that an instruction reads and writes, implicit ones included, as the masks of `masks.py`."""

import re
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple

from wavetank.isa.instruction import EXEC, EXECZ, FLAT_SCRATCH, SCC, VCC, VCCZ, Encoding, File, Instruction, Operand
from wavetank.isa.masks import M0_MASK, MODE_MASK, SCC_MASK, halves, operand_mask, span
from wavetank.isa.memo import by_encoding
from wavetank.isa.table import operand_spec, rows
from wavetank.isa.units import Unit, unit_of
from wavetank.target import Feature, Target

_SDWA_WHOLE, _SDWA_PRESERVE = 6, 2


class Effects(NamedTuple):
    """Any write to a vector register also leaves the lanes outside EXEC alone, which `keeps` does not say."""

    reads: int
    writes: int
    keeps: int  # the written registers in which some of the old value may survive
    unit: Unit
    indexed: bool  # M0 is added to a register's number, so other registers may be the ones involved


class _Implicit(IntEnum):
    READS_SCC = auto()
    WRITES_SCC = auto()
    READS_VCC = auto()
    READS_EXEC = auto()
    WRITES_EXEC = auto()
    READS_M0 = auto()
    WRITES_M0 = auto()
    READS_MODE = auto()
    WRITES_MODE = auto()
    ACCUMULATES = auto()  # the destination is a source too
    SWAPS = auto()  # and the source is a destination
    KEEPS = auto()
    INDEXED = auto()


_PATTERNS = {
    _Implicit.READS_SCC: r"s_(addc|subb|(add|sub)_co_ci|cselect|cmovk?|cbranch_scc\d)(_.*)?",
    _Implicit.WRITES_SCC: (
        r"s_(add[ck]?|subb?|min|max|abs|absdiff|lshl\d_add|ashr|bfe|bcnt\d)_(co_)?(ci_)?([iu]32|i64|i32_b\d+)|s_bfe_u64"
        r"|s_(n?and|n?or|xn?or|andn\d|orn\d|not|lshl|lshr|wqm|quadmask)_(\w+_)?b(32|64)"
        r"|s_(cmpk?|bitcmp\d)_.*|s_barrier_(signal_isfirst|leave)|s_alloc_vgpr"
    ),
    _Implicit.READS_VCC: r"s_cbranch_vcc.*|v_div_fmas_.*",
    _Implicit.READS_EXEC: (
        r"s_cbranch_exec.*|s_.*exec_b\d+|s_subvector_loop.*|(?!v_(read|write)lane|v_nop|v_s_|s_|tensor_|\.long).*"
    ),
    _Implicit.WRITES_EXEC: r"s_.*exec_b\d+|s_subvector_loop.*|v_cmpx_.*",
    _Implicit.READS_M0: (
        r"[sv]_(movrel|swaprel).*|s_(sendmsg(halt)?|ttracedata|barrier_init|set_gpr_idx_(on|idx|mode))"
        r"|ds_(\w+_addtid_b32|append|consume|gws_.*|ordered_count)|\w+_(load|store)_(lds_.*|block)|cluster_load.*"
    ),
    _Implicit.WRITES_M0: r"s_set_gpr_idx_(on|idx|mode)",
    _Implicit.READS_MODE: r"v_(?!nop).*|s_(getreg|setreg).*|s_\w+_f(16|32)(_.*)?",
    _Implicit.WRITES_MODE: r"s_(setreg.*|round_mode|denorm_mode|set_vgpr_msb|set_gpr_idx_(on|off)|setvskip)",
    _Implicit.ACCUMULATES: (
        r"v_(dual_|pk_)?(f?mac|dot\dc|dot2acc)_.*|v_(smfmac|swmmac|cvt_pkaccum)_.*"
        r"|s_(addk|mulk|fmac|subvector_loop)_.*"
    ),
    _Implicit.SWAPS: r"v_(swap|swaprel|permlane\d+_swap)_b\d+",
    _Implicit.KEEPS: (
        r"s_(cmovk?|bitset\d)_.*|v_(writelane|permlanex?16(_var)?)_b32|\w+_load_block"
        r"|v_cvt_(scalef32_)?(sr_)?(pk_)?(fp8|bf8|fp4)_.*"
    ),
    _Implicit.INDEXED: r"[sv]_(movrel|swaprel).*",
}
# Without true 16-bit registers, these may write one half of their destination and spare the other.
_MAY_SPARE_A_HALF = re.compile(
    r"v_(mad|min3|max3|med3|fma|fma_mixlo|fma_mixhi|div_fixup|bitop3)_[fiub]16|v_(add|sub)_i16"
    r"|v_ashr_pk_.*|v_cvt_(sr|scalef32)_b?f16_.*"
)
_NARROW_ACCESS = re.compile(r"\w+_(d16(_hi)?(_[biu]\d+|_format_x|_x)?|store_b(8|16))")


@cache
def _implicit(mnemonic: str) -> frozenset[_Implicit]:
    return frozenset(trait for trait, pattern in _PATTERNS.items() if re.fullmatch(pattern, mnemonic))


@cache
def _half_roles(target: Target) -> dict[str, frozenset[str]]:
    """For each vector mnemonic, the operands that are half a register."""
    if not target.has(Feature.TRUE16):
        return {}
    found = {}
    for table in ("vop1", "vop2", "vopc", "vop3"):
        for row in rows(table, target):
            specs = (operand_spec(text, 32) for text in row.operands if ":half" in text or ":high" in text)
            found[row.mnemonic] = frozenset(spec.role for spec in specs)
    return found


def _used(operand: Operand, instruction: Instruction, target: Target) -> int:
    """The registers of an operand, or the half of one that the instruction touches."""
    mask, mnemonic = operand_mask(operand), instruction.mnemonic
    if operand.role in _half_roles(target).get(mnemonic, ()):
        return halves(mask, high=operand.high)
    if target.has(Feature.TRUE16):
        if operand.role == "dst" and mnemonic.startswith(("v_fma_mixlo", "v_fma_mixhi")):
            return halves(mask, high="mixhi" in mnemonic)
        roles = ("data",) if target.has(Feature.D16_LOADS_ZERO) else ("dst", "data")
        if operand.role in roles and operand.dwords == 1 and _NARROW_ACCESS.fullmatch(mnemonic):
            return halves(mask, high="_hi" in mnemonic)
    return mask


def _keeps_destination(instruction: Instruction, target: Target) -> bool:
    modifier = instruction.modifier
    if modifier("sdwa"):
        return modifier("dst_sel") != _SDWA_WHOLE and modifier("dst_unused") == _SDWA_PRESERVE
    if modifier("dpp") or modifier("dpp8"):
        return True
    if target.has(Feature.D16_LOADS_ZERO) and "_d16" in instruction.mnemonic:
        return True  # where register ECC is off
    if target.has(Feature.REPLICATED_WMMA) and instruction.mnemonic.startswith(("v_wmma_f16", "v_wmma_bf16")):
        return True
    return not target.has(Feature.TRUE16) and bool(_MAY_SPARE_A_HALF.fullmatch(instruction.mnemonic))


@by_encoding
def effects(instruction: Instruction, target: Target, wave_size: int) -> Effects:
    """Both halves of a dual instruction count. With VGPR banks, pass the instruction from `with_vgpr_banks`."""
    first = _own_effects(instruction, target, wave_size)
    if instruction.dual is None:
        return first
    second = _own_effects(instruction.dual, target, wave_size)
    return first._replace(reads=first.reads | second.reads, writes=first.writes | second.writes)


def _own_effects(instruction: Instruction, target: Target, wave_size: int) -> Effects:
    implicit = _implicit(instruction.mnemonic)
    vcc, exec_ = span(VCC, wave_size // 32), span(EXEC, wave_size // 32)
    reads = writes = result = 0
    for operand in instruction.sources:
        if operand.file is File.SPECIAL:
            reads |= {VCCZ: vcc, EXECZ: exec_, SCC: SCC_MASK}.get(operand.index, 0)
        else:
            reads |= _used(operand, instruction, target)
    for operand in instruction.destinations:
        writes |= (mask := _used(operand, instruction, target))
        result = mask if operand.role == "dst" else result

    if _Implicit.SWAPS in implicit:
        reads = writes = reads | writes
    if _Implicit.ACCUMULATES in implicit:
        reads |= result
    keeps = result if _Implicit.KEEPS in implicit or _keeps_destination(instruction, target) else 0
    if instruction.modifier("lds") or instruction.modifier("gds"):
        reads |= M0_MASK
    if instruction.encoding in (Encoding.FLAT, Encoding.SCRATCH) and not target.has(Feature.ARCHITECTED_SCRATCH):
        reads |= span(FLAT_SCRATCH, 2)
    if "exec_b" in instruction.mnemonic:
        exec_ = span(EXEC, instruction.sources[0].dwords)
    for reading, writing, mask in (
        (_Implicit.READS_SCC, _Implicit.WRITES_SCC, SCC_MASK),
        (_Implicit.READS_VCC, None, vcc),
        (_Implicit.READS_EXEC, _Implicit.WRITES_EXEC, exec_),
        (_Implicit.READS_M0, _Implicit.WRITES_M0, M0_MASK),
        (_Implicit.READS_MODE, _Implicit.WRITES_MODE, MODE_MASK),
    ):
        reads |= mask if reading in implicit else 0
        writes |= mask if writing in implicit else 0
    keeps |= writes & MODE_MASK
    return Effects(reads, writes, keeps, unit_of(instruction), _Implicit.INDEXED in implicit)
