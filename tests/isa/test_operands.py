"""What `Instruction` promises, on instructions that LLVM assembled."""

import pytest
from isa.assembler import assemble

from wavetank.isa import Encoding, File, branch_target, decode, format_instruction, mnemonics
from wavetank.target import target_named

PREFIXES = {
    File.SCALAR: "s",
    File.VECTOR: "v",
    File.ACCUMULATOR: "a",
    File.INLINE: "inline",
    File.LITERAL: "literal",
    File.SPECIAL: "special",
    File.IMMEDIATE: "number",
}


def decoded(text, name, wave_size=None, address=0):
    target = target_named(name)
    wave_size = wave_size or target.wave_sizes[0]
    (code,) = assemble([text], target, wave_size)
    instruction = decode(code, 0, address, target, wave_size)
    assert instruction.code == code
    return instruction


def describe_operand(operand):
    width = f"x{operand.dwords}" if operand.dwords > 1 else ""
    flags = "".join(f".{flag}" for flag in ("high", "neg", "abs", "sext") if getattr(operand, flag))
    return f"{operand.role}={PREFIXES[operand.file]}{operand.index}{width}{flags}"


def describe(instruction):
    """Destinations, then `<-`, then sources."""
    destinations, sources = (map(describe_operand, each) for each in (instruction.destinations, instruction.sources))
    return " ".join([*destinations, "<-", *sources])


SCALAR = [
    ("gfx90a", "s_mov_b32 m0, 100", "dst=s125 <- src0=literal100", {}),
    ("gfx1100", "s_mov_b32 m0, null", "dst=s125 <- src0=s124", {}),
    ("gfx942", "s_and_b64 exec, vcc, -1", "dst=s126x2 <- src0=s106x2 src1=inline193x2", {}),
    ("gfx942", "s_mov_b64 s[2:3], src_shared_base", "dst=s2x2 <- src0=special235x2", {}),
    ("gfx1201", "s_mov_b32 s0, ttmp9", "dst=s0 <- src0=s117", {}),
    ("gfx90a", "s_addk_i32 s3, -2", "dst=s3 <- simm16=number65534", {}),
    ("gfx90a", "s_cmpk_eq_u32 s3, 7", "<- src0=s3 simm16=number7", {}),
    ("gfx1100", "s_setreg_b32 hwreg(1, 0, 1), s3", "<- simm16=number1 src0=s3", {}),
    ("gfx1100", "s_setreg_imm32_b32 hwreg(1, 0, 1), 3", "<- simm16=number1 src0=literal3", {}),
    ("gfx1100", "s_waitcnt_vscnt null, 2", "<- src0=s124 simm16=number2", {}),
    ("gfx1201", "s_fmamk_f32 s0, s1, 0x100, s2", "dst=s0 <- src0=s1 src1=literal256 src2=s2", {}),
]
VECTOR = [
    ("gfx90a", "v_fmac_f32 v0, v1, v2", "dst=v0 <- src0=v1 src1=v2", {}),
    ("gfx942", "v_fmamk_f32 v0, v1, 0x100, v2", "dst=v0 <- src0=v1 src1=literal256 src2=v2", {}),
    ("gfx942", "v_fmaak_f32 v0, v1, v2, 0x100", "dst=v0 <- src0=v1 src1=v2 src2=literal256", {}),
    ("gfx90a", "v_addc_co_u32 v0, vcc, v1, v2, vcc", "dst=v0 sdst=s106x2 <- src0=v1 src1=v2 src2=s106x2", {}),
    ("gfx1100", "v_add_co_ci_u32 v0, s4, v1, v2, s6", "dst=v0 sdst=s4 <- src0=v1 src1=v2 src2=s6", {}),
    ("gfx90a", "v_cmpx_eq_u32 vcc, 0, v1", "sdst=s106x2 <- src0=inline128 src1=v1", {}),
    ("gfx1100", "v_cmpx_eq_u32_e64 v0, s1", "<- src0=v0 src1=s1", {}),
    ("gfx1100", "v_cmp_lt_f64 s4, -v[0:1], |s[2:3]|", "sdst=s4 <- src0=v0x2.neg src1=s2x2.abs", {}),
    ("gfx90a", "v_readlane_b32 s4, v1, m0", "dst=s4 <- src0=v1 src1=s125", {}),
    ("gfx90a", "v_swap_b32 v0, v1", "dst=v0 <- src0=v1", {}),
    ("gfx90a", "v_mul_f32 v0, v1, v2 clamp div:2", "dst=v0 <- src0=v1 src1=v2", {"clamp": 1, "omod": 3}),
    ("gfx950", "v_bitop3_b32 v0, v1, v2, v3 bitop3:0xca", "dst=v0 <- src0=v1 src1=v2 src2=v3", {"bitop3": 0xCA}),
]
HALVES = [
    ("gfx1100", "v_add_f16_e32 v1.h, v2.l, v3.h", "dst=v1.high <- src0=v2 src1=v3.high", {}),
    ("gfx1201", "v_add_f16_e64 v200.h, v201.h, v3.l", "dst=v200.high <- src0=v201.high src1=v3", {}),
    ("gfx90a", "v_fma_f16 v0, v1, s2, v3 op_sel:[0,1,0,1]", "dst=v0.high <- src0=v1 src1=s2.high src2=v3", {}),
    ("gfx90a", "v_pack_b32_f16 v0, v1, v2 op_sel:[1,0,0]", "dst=v0 <- src0=v1.high src1=v2", {}),
    ("gfx942", "v_mad_u32_u16 v0, v1, v2, v3 op_sel:[0,1,1,1]", "dst=v0 <- src0=v1 src1=v2.high src2=v3", {}),
    ("gfx1100", "v_permlane16_b32 v0, v1, s2, s3 op_sel:[1,0]", "dst=v0 <- src0=v1 src1=s2 src2=s3", {"op_sel": 1}),
    ("gfx942", "v_cvt_pk_fp8_f32 v0, v1, v2 op_sel:[0,0,1]", "dst=v0 <- src0=v1 src1=v2", {"op_sel": 8}),
    ("gfx1201", "v_cvt_f32_fp8 v0, v1 byte_sel:1", "dst=v0 <- src0=v1", {"op_sel": 2}),
]
PACKED = [
    (
        "gfx90a",
        "v_pk_mov_b32 v[0:1], v[2:3], s[4:5] op_sel:[0,1]",
        "dst=v0x2 <- src0=v2x2 src1=s4x2",
        {"op_sel": 2, "op_sel_hi": 7},
    ),
    ("gfx90a", "v_fma_mix_f32 v0, -v1, |v2|, v3", "dst=v0 <- src0=v1 src1=v2 src2=v3", {"neg_lo": 1, "neg_hi": 2}),
    ("gfx90a", "v_accvgpr_write_b32 a1, v2", "dst=a1 <- src0=v2", {"op_sel_hi": 7}),
    (
        "gfx942",
        "v_mfma_f64_4x4x4_4b_f64 a[0:1], v[2:3], a[4:5], a[6:7] neg:[1,0,1]",
        "dst=a0x2 <- src0=v2x2 src1=a4x2 src2=a6x2",
        {"blgp": 5},
    ),
    (
        "gfx950",
        "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:7], v[8:13], 0, v20, v21"
        " op_sel:[0,1,0] op_sel_hi:[1,0,0] cbsz:4 blgp:2",
        "dst=v0x4 <- src0=v4x4 src1=v8x6 src2=inline128x4 src3=v20 src4=v21",
        {"op_sel": 2, "op_sel_hi": 1, "cbsz": 4, "blgp": 2},
    ),
]
VARIANTS = [
    (
        "gfx90a",
        "v_add_f32_dpp v0, -v1, v2 row_shr:1 row_mask:3 bank_mask:5 bound_ctrl:1",
        "dst=v0 <- src0=v1.neg src1=v2",
        {"dpp": 1, "dpp_ctrl": 0x111, "row_mask": 3, "bank_mask": 5, "bound_ctrl": 1},
    ),
    (
        "gfx1100",
        "v_not_b16_dpp v0.l, v1.h dpp8:[0,0,2,0,0,0,0,0] fi:1",
        "dst=v0 <- src0=v1.high",
        {"dpp8": 1, "lane_selects": 128, "fi": 1},
    ),
    (
        "gfx90a",
        "v_cmp_eq_i32_sdwa s[4:5], sext(v1), s2 src0_sel:BYTE_1 src1_sel:WORD_1",
        "sdst=s4x2 <- src0=v1.sext src1=s2",
        {"sdwa": 1, "src0_sel": 1, "src1_sel": 5},
    ),
]
MEMORY = [
    ("gfx90a", "s_load_dwordx2 s[0:1], s[4:5], -8", "dst=s0x2 <- sbase=s4x2", {"offset": -8}),
    ("gfx90a", "s_load_dword s0, s[4:5], m0", "dst=s0 <- sbase=s4x2 soffset=s125", {}),
    ("gfx90a", "s_memrealtime s[2:3]", "dst=s2x2 <-", {}),
    ("gfx1201", "s_load_b96 s[0:2], s[4:5], s6 offset:8", "dst=s0x3 <- sbase=s4x2 soffset=s6", {"offset": 8}),
    ("gfx90a", "ds_write2_b64 v0, a[2:3], a[4:5] offset1:9", "<- vaddr=v0 data=a2x2 data1=a4x2", {"offset1": 9}),
    ("gfx1100", "ds_swizzle_b32 v0, v1 offset:0x8001", "dst=v0 <- vaddr=v1", {"offset": 0x8001}),
    ("gfx90a", "global_load_dword v0, v[2:3], off offset:-4 glc", "dst=v0 <- vaddr=v2x2", {"offset": -4, "glc": 1}),
    ("gfx942", "global_store_dword v2, v0, s[4:5] sc1 nt", "<- vaddr=v2 data=v0 saddr=s4x2", {"sc1": 1, "nt": 1}),
    ("gfx1100", "global_atomic_add_u32 v[2:3], v1, off", "<- vaddr=v2x2 data=v1", {}),
    ("gfx1201", "flat_atomic_add_u32 v0, v[2:3], v1 th:TH_ATOMIC_RETURN", "dst=v0 <- vaddr=v2x2 data=v1", {"th": 1}),
    ("gfx90a", "scratch_load_dword v0, off, s2", "dst=v0 <- saddr=s2", {}),
    ("gfx942", "scratch_load_dword v0, off, off offset:4", "dst=v0 <-", {"offset": 4}),
    ("gfx1201", "scratch_store_b32 v1, v0, s2", "<- vaddr=v1 data=v0 saddr=s2", {}),
    (
        "gfx90a",
        "buffer_atomic_cmpswap v[0:1], v[2:3], s[4:7], 0 idxen offen glc",
        "dst=v0 <- data=v0x2 vaddr=v2x2 resource=s4x4 soffset=inline128",
        {"idxen": 1, "offen": 1, "glc": 1},
    ),
    ("gfx1201", "buffer_load_b32 v[0:1], off, s[4:7], null tfe", "dst=v0x2 <- resource=s4x4 soffset=s124", {"tfe": 1}),
    ("gfx950", "buffer_load_dwordx4 off, s[4:7], s1 lds", "<- resource=s4x4 soffset=s1", {"lds": 1}),
    ("gfx90a", "global_load_dword v[2:3], off lds", "<- vaddr=v2x2", {"lds": 1}),
    ("gfx942", "global_load_lds_dword v[2:3], off", "<- vaddr=v2x2", {"lds": 1}),
]


@pytest.mark.parametrize(
    ("name", "text", "operands", "modifiers"), SCALAR + VECTOR + HALVES + PACKED + VARIANTS + MEMORY
)
def test_operands_and_modifiers(name, text, operands, modifiers):
    instruction = decoded(text, name)
    assert text.split()[0] in [instruction.mnemonic + suffix for suffix in ("", "_e32", "_e64", "_dpp", "_sdwa")]
    assert describe(instruction) == operands
    assert instruction.modifiers == modifiers


def test_widths_follow_the_wave_size():
    assert describe(decoded("v_cmp_eq_u32 vcc, v0, v1", "gfx1100", 64)) == "sdst=s106x2 <- src0=v0 src1=v1"
    wmma = decoded("v_wmma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], v[8:11]", "gfx1201", 64)
    assert describe(wmma) == "dst=v0x4 <- src0=v4x2 src1=v6x2 src2=v8x4"


def test_dual_halves_share_a_literal_and_list_vcc():
    first = decoded("v_dual_cndmask_b32 v0, v1, v2 :: v_dual_fmamk_f32 v3, v4, 0x100, v7", "gfx1100")
    assert describe(first) == "dst=v0 <- src0=v1 src1=v2 src2=s106"
    assert describe(first.dual) == "dst=v3 <- src0=v4 src1=literal256 src2=v7"
    assert first.end == first.dual.end == 12


def test_mfma_scale_may_be_an_inline_constant():
    target = target_named("gfx950")
    (scales, mfma) = assemble(
        ["v_mfma_ld_scale_b32 1.0, v9", "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[4:11], 0, v0, v0"],
        target,
        64,
    )
    instruction = decode(scales + mfma[8:], 0, 0, target, 64)
    assert describe(instruction).endswith("src3=inline242 src4=v9")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s_branch 3", 0x110),
        ("s_cbranch_execz -1", 0x100),
        ("s_call_b64 s[0:1], -32768", 0x104 - 4 * 32768),
        ("s_nop 3", None),
        ("s_cbranch_join s0", None),
        ("s_setpc_b64 s[0:1]", None),
    ],
)
def test_branch_target(text, expected):
    assert branch_target(decoded(text, "gfx90a", address=0x100)) == expected


def test_unused_bits_are_ignored():
    target = target_named("gfx1100")
    (code,) = assemble(["v_add_f32_e64 v0, v1, v2"], target, 32)
    with_third_source = (int.from_bytes(code, "little") | 0x155 << 50).to_bytes(8, "little")
    assert format_instruction(decode(with_third_source, 0, 0, target, 32), target, 32) == "v_add_f32_e64 v0, v1, v2"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gfx90a", "image_load v0, v0, s[0:7] dmask:1"),
        ("gfx1100", "exp mrt0 v0, v0, v0, v0"),
        ("gfx1100", "image_load v0, [v1, v5], s[0:7] dmask:1 dim:SQ_RSRC_IMG_2D"),
        ("gfx1100", "v_interp_p10_f32 v0, v1, v2, v3"),
        ("gfx1100", "lds_direct_load v1"),
        ("gfx1201", "image_load v0, v1, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D"),
        ("gfx1201", "image_sample v0, v1, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D"),
    ],
)
def test_graphics_instructions_are_unknown_but_keep_their_length(name, text):
    assert decoded(text, name).encoding is Encoding.UNKNOWN


def test_mnemonics_are_listed_per_target():
    assert set(mnemonics(target_named("gfx1101"))["v_add_f32"]) == {Encoding.VOP2, Encoding.VOP3}
    assert "s_add_f32" in mnemonics(target_named("gfx1150"))
    assert "s_add_f32" not in mnemonics(target_named("gfx1100"))
