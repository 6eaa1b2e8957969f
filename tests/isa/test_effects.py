"""Reads and writes, against what the manuals say of each instruction."""

import pytest
from asm.building import instructions

from wavetank.isa import with_vgpr_banks
from wavetank.isa.effects import effects
from wavetank.isa.register_sets import MODE_MASK, register_names
from wavetank.target import target_named

# Reads, then writes, then what may survive the write.
CASES = {
    "gfx942": {
        "s_addc_u32 s0, s1, 5": "s1, scc > s0, scc",
        "s_mul_i32 s0, s1, s2": "s[1:2] > s0",
        "s_bfm_b32 s0, s1, s2": "s[1:2] > s0",
        "s_bfe_u64 s[0:1], s[2:3], s4": "s[2:4] > s[0:1], scc",
        "s_addk_i32 s3, 1": "s3 > s3, scc",
        "s_cmov_b32 s0, s1": "s1, scc > s0 > s0",
        "s_andn2_saveexec_b64 s[0:1], vcc": "vcc, exec > s[0:1], exec, scc",
        "s_cbranch_vccz 0": "vcc >",
        "s_movrels_b32 s0, s4": "s4, m0 > s0",
        "v_mov_b32 v0, src_scc": "exec, scc > v0",
        "v_addc_co_u32 v0, vcc, v1, v2, vcc": "vcc, exec, v[1:2] > vcc, v0",
        "v_cmpx_eq_u32 vcc, v1, v2": "exec, v[1:2] > vcc, exec",
        "v_fmac_f32 v0, v2, v4": "exec, v0, v2, v4 > v0",
        "v_div_fmas_f32 v0, v1, v2, v3": "vcc, exec, v[1:3] > v0",
        "v_readlane_b32 s0, v1, s2": "s2, v1 > s0",
        "v_writelane_b32 v0, s1, 3": "s1 > v0 > v0",
        "v_swap_b32 v0, v2": "exec, v0, v2 > v0, v2",
        "v_mov_b32_dpp v0, v1 row_shr:1": "exec, v1 > v0 > v0",
        "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE": "exec, v1 > v0 > v0",
        "v_mov_b32_sdwa v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PAD": "exec, v1 > v0",
        "v_fma_mixhi_f16 v0, v1, v2, v3": "exec, v[1:3] > v0 > v0",
        "v_mfma_f32_16x16x4_f32 a[0:3], v1, a9, a[4:7]": "exec, v1, a[4:7], a9 > a[0:3]",
        "v_smfmac_f32_16x16x32_f16 v[8:11], v[0:1], v[2:5], v6": "exec, v[0:6], v[8:11] > v[8:11]",
        "ds_read_u16_d16_hi v0, v1": "exec, v1 > v0 > v0",
        "global_load_lds_dword v[2:3], off": "m0, exec, v[2:3] >",
        "buffer_load_dword v1, s[4:7], 0 offen lds": "s[4:7], m0, exec, v1 >",
        "buffer_atomic_add v0, off, s[4:7], 0 sc0": "s[4:7], exec, v0 > v0",
    },
    "gfx1201": {
        "v_cmpx_eq_u32 v1, v2": "exec_lo, v[1:2] > exec_lo",
        "v_add_co_u32 v0, null, v1, v2": "exec_lo, v[1:2] > v0",
        "v_add_f16 v0.h, v1.l, v2.h": "exec_lo, v1.l, v2.h > v0.h",
        "v_dual_fmac_f32 v0, v1, v2 :: v_dual_cndmask_b32 v5, v6, v7": "vcc_lo, exec_lo, v[0:2], v[6:7] > v0, v5",
        "global_load_d16_hi_b16 v0, v1, s[2:3]": "s[2:3], exec_lo, v1 > v0.h",
        "ds_load_u8_d16 v0, v1": "exec_lo, v1 > v0.l",
        "ds_store_b16 v0, v3": "exec_lo, v0, v3.l >",
        "s_add_nc_u64 s[0:1], s[2:3], s[4:5]": "s[2:5] > s[0:1]",
        "s_add_co_ci_u32 s0, s1, ttmp9": "s1, ttmp9, scc > s0, scc",
        "s_add_f32 s0, s1, s2": "s[1:2] > s0",
        "s_and_not1_saveexec_b32 s0, s1": "s1, exec_lo > s0, exec_lo, scc",
        "s_barrier_signal_isfirst -1": "> scc",
    },
}


def described(instruction, target):
    found = effects(instruction, target, target.wave_sizes[0])
    masks = [found.reads & ~MODE_MASK, found.writes, *([found.keeps] if found.keeps else [])]
    return " > ".join(map(register_names, masks)).strip()


@pytest.mark.parametrize("name", CASES)
def test_reads_and_writes(name):
    found = [described(each, target_named(name)) for each in instructions(CASES[name], name)]
    assert dict(zip(CASES[name], found, strict=True)) == CASES[name]


def test_the_same_bytes_in_another_bank():
    target = target_named("gfx1250")
    (move,) = instructions(["v_mov_b32 v1, v2"], "gfx1250")
    assert described(move, target) == "exec_lo, v2 > v1"
    assert described(with_vgpr_banks(move, 0xC1), target) == "exec_lo, v258 > v769"
