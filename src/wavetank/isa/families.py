"""Sets of mnemonics that a pass or a hazard rule treats alike, on all targets: `mnemonic in families.SETREG`."""

import re
from functools import cache


class Family:
    """The mnemonics that match a pattern in full."""

    def __init__(self, pattern: str) -> None:
        self._matches = cache(lambda mnemonic: bool(re.fullmatch(pattern, mnemonic)))

    def __contains__(self, mnemonic: object) -> bool:
        return self._matches(mnemonic)


SCALAR = Family(r"s_.*")
MAY_NAME_VGPRS = Family(r"(v|ds|global|buffer|flat|scratch|cluster)_.*")
DUAL = Family(r"v_dual_.*")
BUFFER = Family(r"buffer_.*")
BUFFER_ATOMIC = Family(r"buffer_atomic.*")  # its result has no operand of its own, and replaces its data
GLOBAL = Family(r"global_.*")
EXPECTS_FIRST = Family(r"ds_cmpst_.*")  # other compare-and-swaps take the new value first
SCALAR_LOAD = Family(r"s_load.*")
MIXED_PRECISION = Family(r"v_(fma|mad)_mix.*")  # op_sel_hi gives each source's type, and neg_hi is abs
MOVES = Family(r"[sv]_(dual_)?movk?_[bi]\d+")
VECTOR_SUMS = Family(r"v_(dual_|pk_)?(add|sub|subrev)(_co|_nc)?_b?[fiu]\d\d|v_lshl_add_u64")

GET_PC = Family(r"s_get_?pc_[bi]64")
SET_PC = Family(r"s_set_?pc_[bi]64")
DIRECT_BRANCH = Family(r"s_c?branch.*")
SCC_BRANCHES = {"s_cbranch_scc0": False, "s_cbranch_scc1": True}  # the value at which each is taken
SAVEEXEC = Family(r".*saveexec.*")
CMPX = Family(r"v_cmpx.*")
SETREG = Family(r"s_setreg.*")
HARDWARE_REGISTER = Family(r"s_[gs]etreg.*")
GPR_INDEXING = Family(r"s_set_gpr_idx.*")
SETS_VECTOR_MODES = Family(r"s_(set_gpr_idx|setvskip|setreg).*|\.long")  # an unknown word may too
SPLIT_WAIT = Family(r"s_wait_.*cnt")  # its mnemonic names its counters
ALU_WAIT = Family(r"s_wait_alu|s_waitcnt_depctr")
# What these do or give depends on when they run.
TIMED = Family(r"s_(sendmsg|memtime|memrealtime|[gs]etreg|trap|sethalt|alloc_vgpr).*")
# These have effects, or results, that their operands do not show.
HIDDEN_EFFECTS = Family(
    r"s_(get_?pc|[gs]etreg|sendmsg|get_|rfe|alloc|sleep|wakeup|memtime|memrealtime|version|set_gpr|setvskip|cbranch"
    r"|subvector|atc_probe|monitor).*|v_(nop|pipeflush|clrexcp|illegal|wmma_ld_scale.*|mfma_ld_scale.*)|.*prefetch.*"
)

# Arithmetic that addresses go through.
COPIES = Family(r"[sv]_mov_b\d+|s_cselect_b\d+|v_(readfirstlane|readlane|writelane|cndmask)_b32|v_accvgpr_\w+")
ADDITIONS = Family(r"[sv]_addk?(_co|_nc)?_[iu](32|64)")
SUBTRACTIONS = Family(r"[sv]_subk?(_co|_nc)?_[iu](32|64)")
FUSED_ADDITIONS = Family(r"[sv]_(lshl\d?_add|add_lshl|add3)(_\w+)?_[biu]\d\d")
MIXES = Family(r"[sv]_(x?or|and|lshl_or|subrev|mad|bitset[01]|bfi)(_\w+)?_[biu]\d\d")
BITSET = Family(r"s_bitset.*")
SCALED_ADDITIONS_64 = Family(r"v_(lshl_add_u64|mad_([iu]64|co_|nc_)).*")  # the last source is added as it is

# Limits on which registers an instruction can take.
TIED_REGISTERS = Family(r".*(swap|_block).*")  # a source is a result too, or an operand is more than it names
NAMES_16_BITS = Family(r".*16.*")  # some encodings of these reach only part of the register file
NAMES_8_BIT_FLOATS = Family(r".*(fp8|bf8).*")
SHIFT_64 = Family(r".*rev_[bi]64")
MAD_64 = Family(r"v_mad_[iu]64_[iu]32")
WIDE_SCALED_CONVERSION = Family(r"v_cvt_scale(f32)?(_sr)?_pk(8|16)_.*")

# What hazard rules single out.
DOT = Family(r"v_dot.*")
PERMLANE = Family(r"v_permlane.*")
SCALED_WMMA = Family(r"v_wmma_scale.*")
TAKES_LANE_MASK = Family(r"v_(dual_)?(cndmask|addc|subb|\w+_co_ci).*")
PACKS_FP4 = Family(r"v_cvt_scalef32_(sr_)?pk_fp4_.*")
PICKS_RESULT_BYTE = Family(r"v_cvt_(scalef32_)?sr_(fp|bf)8.*")
MIXES_HALVES = Family(r"v_(fma|mad)_mix(lo|hi)_.*")
NEEDS_M0_EARLY = Family(r"s_(sendmsg(halt)?|ttracedata|movrel.*)|ds_(\w+_addtid|gws)_.*|\w+_(load|store)_lds_.*")
ENDS_TRANSLATIONS = Family(r"s_(trap|[gs]etreg|sendmsg|barrier_signal|barrier_wait).*")
