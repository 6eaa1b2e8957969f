"""The registers that an instruction reads and writes, implicit ones included, as the masks of `register_sets.py`."""

import re
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from wavetank.isa.families import Family
from wavetank.isa.instruction import EXEC, EXECZ, FLAT_SCRATCH, SCC, VCC, VCCZ, File, Instruction, Operand
from wavetank.isa.memo import by_encoding
from wavetank.isa.properties import ExecutionUnit, properties_of
from wavetank.isa.register_sets import M0_MASK, MODE_MASK, SCC_MASK, halves, operand_mask, span
from wavetank.isa.table import operand_spec, rows
from wavetank.target import Feature, Target

_SDWA_WHOLE, _SDWA_PRESERVE = 6, 2


class Effects(NamedTuple):
    """Any write to a vector register also leaves the lanes outside EXEC alone, which `keeps` does not say."""

    reads: int
    writes: int
    keeps: int  # the written registers in which some of the old value may survive
    unit: ExecutionUnit
    indexed: bool  # M0 or a stack's depth picks registers, so others may be the ones involved


_READS_SCC = Family(r"s_(addc|subb|(add|sub)_co_ci|cselect|cmovk?|cbranch_scc\d)(_.*)?")
_WRITES_SCC = Family(
    r"s_(add[ck]?|subb?|min|max|abs|absdiff|lshl\d_add|ashr|bfe|bcnt\d)_(co_)?(ci_)?([iu]32|i64|i32_b\d+)|s_bfe_u64"
    r"|s_(n?and|n?or|xn?or|andn\d|orn\d|not|lshl|lshr|wqm|quadmask)_(\w+_)?b(32|64)"
    r"|s_(cmpk?|bitcmp\d)_.*|s_barrier_(signal_isfirst|leave)|s_alloc_vgpr"
)
_READS_VCC = Family(r"s_cbranch_vcc.*|v_div_fmas_.*")
_READS_EXEC = Family(
    r"s_cbranch_(exec.*|._fork|join)|s_.*exec_b\d+|s_subvector_loop.*"
    r"|(?!v_(read|write)lane|v_nop|v_s_|s_|tensor_|\.long).*"
)
_WRITES_EXEC = Family(r"s_.*exec_b\d+|s_subvector_loop.*|v_cmpx_.*|s_cbranch_(._fork|join)")
_READS_M0 = Family(
    r"[sv]_(movrel|swaprel).*|s_(sendmsg(halt)?|ttracedata|barrier_init|set_gpr_idx_(on|idx|mode))"
    r"|ds_(\w+_addtid_b32|append|consume|gws_.*|ordered_count)|\w+_(load|store)_(lds_.*|block)|cluster_load.*"
)
_WRITES_M0 = Family(r"s_set_gpr_idx_(on|idx|mode)")
_READS_MODE = Family(r"v_(?!nop).*|s_(getreg|setreg).*|s_\w+_f(16|32)(_.*)?")
_WRITES_MODE = Family(r"s_(setreg.*|round_mode|denorm_mode|set_vgpr_msb|set_gpr_idx_(on|off)|setvskip)")
# The destination is a source too.
_ACCUMULATES = Family(
    r"v_(dual_|pk_)?(f?mac|dot\dc|dot2acc)_.*|v_(smfmac|swmmac|cvt_pkaccum)_.*"
    r"|s_(addk|mulk|fmac|subvector_loop)_.*"
)
_SWAPS = Family(r"v_(swap|swaprel|permlane\d+_swap)_b\d+")  # and the source is a destination
_KEEPS = Family(
    r"s_(cmovk?|bitset\d)_.*|v_(writelane|permlanex?16(_var)?|permlane64)_b32|\w+_load_block"
    r"|v_cvt_(scalef32_)?(sr_)?(pk_)?(fp8|bf8|fp4)_.*|\w+_load_d16_format_xyz"
)
_INDEXED = Family(r"[sv]_(movrel|swaprel).*|s_cbranch_([gi]_fork|join)")
# Without true 16-bit registers, only these spare the other half of their destination. Older ones zero it.
_PRESERVES_OTHER_HALF = Family(
    r"v_(mad|min3|max3|med3|fma|(fma|mad)_mix(lo|hi)|div_fixup|bitop3)_[fiub]16|v_(add|sub)_i16"
    r"|v_ashr_pk_.*|v_cvt_(sr|scalef32)_b?f16_.*|v_cvt_(scalef32_)?pk_(fp8|bf8)_.*"
)
_SHORT_MULTIPLY_ADDS = ("v_mac_f16", "v_madak_f16", "v_madmk_f16")
_HAS_16_BIT_RESULT = Family(r"v_(?!pk_|cmp|cvt_pk)[a-z\d]+(_[a-z]+)*_[fiub]16(_\w+)?|v_sat_pk_u8_i16")
_ACROSS_LANES = ("permlane", "permute", "swizzle", "readlane", "writelane", "_tr_b", "load_tr", "cvt_scale_")
_NARROW_ACCESS = re.compile(r"\w+_(d16(_hi)?(_[biu]\d+|_format_x|_x)?|store_b(8|16))")


class _ImplicitEffects(NamedTuple):
    """What the mnemonic alone decides."""

    reads: int
    writes: int
    half_roles: Mapping[str, bool | None]  # whether each is the upper half; None where the operand says
    keeps: bool


def preserves_other_half(mnemonic: str, target: Target) -> bool:
    """Whether a 16-bit result leaves the rest of its register alone, on a target without true 16-bit registers."""
    if mnemonic in _SHORT_MULTIPLY_ADDS:
        return target.has(Feature.MAC_KEEPS_UPPER_HALF)
    return mnemonic in (_HAS_16_BIT_RESULT if target.has(Feature.KEEPS_UPPER_HALVES) else _PRESERVES_OTHER_HALF)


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


def _halves_by_role(mnemonic: str, target: Target) -> Mapping[str, bool | None]:
    if target.has(Feature.TRUE16) and mnemonic.startswith(("v_fma_mixlo", "v_fma_mixhi")):
        return {"dst": "mixhi" in mnemonic}
    if target.has(Feature.TRUE16) and _NARROW_ACCESS.fullmatch(mnemonic):
        return dict.fromkeys(("data",) if target.has(Feature.D16_LOADS_ZERO) else ("dst", "data"), "_hi" in mnemonic)
    return dict.fromkeys(_half_roles(target).get(mnemonic, ()))


@cache
def _implicit_effects(mnemonic: str, target: Target, wave_size: int) -> _ImplicitEffects:
    lanes = int(mnemonic[-2:]) if "exec_b" in mnemonic else 64 if "subvector" in mnemonic else wave_size
    reads = writes = 0
    for reading, writing, mask in (
        (_READS_SCC, _WRITES_SCC, SCC_MASK),
        (_READS_VCC, (), span(VCC, lanes // 32)),
        (_READS_EXEC, _WRITES_EXEC, span(EXEC, lanes // 32)),
        (_READS_M0, _WRITES_M0, M0_MASK),
        (_READS_MODE, _WRITES_MODE, MODE_MASK),
    ):
        reads |= mask if mnemonic in reading else 0
        writes |= mask if mnemonic in writing else 0
    is_in_sgprs = target.has(Feature.FLAT_SCRATCH_SGPRS) and not target.has(Feature.ARCHITECTED_SCRATCH)
    if is_in_sgprs and mnemonic.startswith(("flat_", "scratch_")):
        reads |= span(FLAT_SCRATCH, 2)
    keeps = (
        mnemonic in _KEEPS
        or (target.has(Feature.D16_LOADS_ZERO) and "_d16" in mnemonic)  # where register ECC is off
        or (target.has(Feature.REPLICATED_WMMA) and mnemonic.startswith(("v_wmma_f16", "v_wmma_bf16")))
        or (not target.has(Feature.TRUE16) and ("_d16" in mnemonic or preserves_other_half(mnemonic, target)))
    )
    return _ImplicitEffects(reads, writes, _halves_by_role(mnemonic, target), keeps)


def _used(operand: Operand, implicit: _ImplicitEffects) -> int:
    """The registers of an operand, or the half of one that the instruction touches."""
    if operand.role not in implicit.half_roles or operand.dwords > 1:
        return operand_mask(operand)
    high = implicit.half_roles[operand.role]
    return halves(operand_mask(operand), high=operand.high if high is None else high)


@by_encoding
def effects(instruction: Instruction, target: Target, wave_size: int) -> Effects:
    """Both halves of a dual instruction count. With VGPR banks, pass the instruction from `with_vgpr_banks`."""
    first = _own_effects(instruction, target, wave_size)
    if instruction.dual is None:
        return first
    second = _own_effects(instruction.dual, target, wave_size)
    return first._replace(reads=first.reads | second.reads, writes=first.writes | second.writes)


def _own_effects(instruction: Instruction, target: Target, wave_size: int) -> Effects:
    implicit = _implicit_effects(instruction.mnemonic, target, wave_size)
    reads = writes = result = 0
    for operand in instruction.sources:
        reads |= _used(operand, implicit)
        if operand.index in (VCCZ, EXECZ, SCC) and operand.file is File.SPECIAL:
            reads |= SCC_MASK if operand.index == SCC else span(VCC if operand.index == VCCZ else EXEC, wave_size // 32)
    for operand in instruction.destinations:
        writes |= (mask := _used(operand, implicit))
        result = mask if operand.role == "dst" else result
    if instruction.mnemonic in _SWAPS:
        reads = writes = reads | writes
    if instruction.mnemonic in _ACCUMULATES:
        reads |= result

    keeps = implicit.keeps
    if modifiers := instruction.modifiers:
        reads |= M0_MASK if "lds" in modifiers or "gds" in modifiers else 0
        preserves = modifiers.get("dst_unused") == _SDWA_PRESERVE and modifiers.get("dst_sel") != _SDWA_WHOLE
        keeps = keeps or preserves or "dpp" in modifiers or "dpp8" in modifiers
    kept = (result if keeps else 0) | implicit.writes & MODE_MASK
    indexed = is_indexed(instruction)
    return Effects(reads | implicit.reads, writes | implicit.writes, kept, properties_of(instruction).unit, indexed)


def crosses_lanes(instruction: Instruction) -> bool:
    """Whether it may read or write lanes outside EXEC."""
    if (
        "dpp" in instruction.modifiers
        or "dpp8" in instruction.modifiers
        or properties_of(instruction).unit is ExecutionUnit.MATRIX
    ):
        return True
    return any(part in instruction.mnemonic for part in _ACROSS_LANES)


def is_indexed(instruction: Instruction) -> bool:
    return instruction.mnemonic in _INDEXED
