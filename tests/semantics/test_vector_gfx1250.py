"""The operands and modifiers that only gfx1250's vector instructions have."""

import ml_dtypes
import numpy as np
import pytest
from engine.fusing import fuse_everything
from semantics.harness import FloatMode, run
from semantics.test_vector_modifiers import HALVES, OLD, A, B, X, Y, Z, bits, expect, pair

import wavetank as wt

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
WIDE = A.astype(np.uint64) << np.uint64(32) | B


@pytest.mark.parametrize("fused", [False, True])
def test_64_bit_literals(fused, monkeypatch):
    if fused:
        fuse_everything(monkeypatch)
    literal = np.uint64(0xFEDCBA9876543210)
    expected = {
        f"v_mov_b64 v[0:1], {literal:#x}": literal,
        "v_mov_b64 v[0:1], 0x100000001": np.uint64(0x100000001),
        f"v_add_nc_u64 v[0:1], {literal:#x}, v[2:3]": WIDE + literal,
        "v_add_nc_u64 v[0:1], 0x12345678, v[2:3]": WIDE + np.uint64(0x12345678),
        f"v_mul_f64 v[0:1], {bits(0.1):#x}, v[4:5]": 0.1 * X.astype(float),
        "v_fmamk_f64 v[0:1], v[4:5], 0x4008000000000000, v[4:5]": 3 * X.astype(float) + X,
    }
    expect("gfx1250", {"v[2:3]": WIDE, "v[4:5]": X.astype(float)}, expected, "v[0:1]")


def test_setting_a_field_of_mode_sets_the_banks_too():
    """This is how LLVM 22 writes v0 to v257 and reads it back, if that comes just after s_setreg."""
    snippet = """s_setreg_imm32_b32 hwreg(1, 25, 1), 0x1001\nv_mov_b32 v1, v0
        s_set_vgpr_msb 0x4001\nv_mov_b32 v2, v1\ns_set_vgpr_msb 0x100"""
    (outcome,) = run("gfx1250", [snippet], {"v0": 7, "v1": 5}, ["v1", "v2"])
    assert (set(outcome["v1"].flat), set(outcome["v2"].flat)) == ({5}, {7})


def test_a_pair_of_floats_comes_from_one_scalar_register():
    def both(low, high):
        return bits(low).astype(np.uint64) | bits(high).astype(np.uint64) << np.uint64(32)

    expected = {
        "v_pk_add_f32 v[0:1], v[2:3], s[0:1] op_sel_hi:[1,0]": both(X + 3, Y + 3),
        ".long 0xcc294000, 0x18000102": both(X + 3, Y + 3),  # the same with op_sel_hi:[1,1], which LLVM refuses
        "v_pk_mul_f32 v[0:1], 0x40400000, v[2:3] op_sel_hi:[0,1]": both(X * 3, Y * 3),
        "v_pk_add_f32 v[0:1], v[2:3], 2.0": both(X + 2, Y + 2),
    }
    expect("gfx1250", {"v2": X, "v3": Y, "s0": np.float32(3), "s1": np.float32(5)}, expected, "v[0:1]")


def test_a_bfloat_constant_is_the_upper_half_of_a_float():
    low, high = HALVES[0].astype(BF16)
    one, wide = BF16(1), low.astype(np.float32)
    expected = {
        "v_pk_add_bf16 v0, v1, 1.0 op_sel:[0,1]": pair(low + one, high + one),
        "v_pk_add_bf16 v0, v1, 1.0": pair(low, high + one),
        "v_fma_mix_f32_bf16 v0, v1, 2.0, 0.5 op_sel:[0,1,0] op_sel_hi:[1,1,0]": 2 * wide + np.float32(0.5),
        "v_sqrt_bf16_e32 v0, 4.0": BF16(2),
    }
    expect("gfx1250", {"v0": 0, "v1": pair(low, high)}, expected)


def test_compiled_bfloat_pairs_keep_their_constants(tmp_path):
    (tmp_path / "k.hip").write_text("""
        typedef __bf16 pair __attribute__((ext_vector_type(2)));
        extern "C" __global__ void k(pair *x) { x[threadIdx.x] += (__bf16)1.0f; }""")
    values = X.astype(BF16)
    wt.compile(tmp_path / "k.hip", "gfx1250")["k"].launch(values, grid=1, block=32)
    np.testing.assert_array_equal(values, X.astype(BF16) + BF16(1))


def test_wide_dual_instructions_take_signs_and_any_mask():
    chosen = 0xF0F3_0F5A >> np.arange(64) % 32 & 1
    expected = {
        "v_dual_fma_f32 v0, -v1, v2, -v3 :: v_dual_mov_b32 v3, v2": -X * Y - Z,
        "v_dual_mov_b32 v2, v0 :: v_dual_cndmask_b32 v0, -v1, v2, s0": np.where(chosen, Y, -X),
    }
    expect("gfx1250", {"v1": X, "v2": Y, "v3": Z, "s0": 0xF0F3_0F5A}, expected)


def test_halves_and_bytes_of_small_float_conversions():
    low, high = HALVES[0]
    codes = [bits(each.astype(FP8)) for each in (low, high, -abs(low), -abs(high))]
    packed = sum(code << 8 * at for at, code in enumerate(codes))
    expected = {
        "v_cvt_f16_fp8 v0.l, v2 byte_sel:1": OLD & 0xFFFF0000 | bits(high),
        "v_cvt_f16_fp8 v0.h, v2 byte_sel:2": OLD & 0xFFFF | bits(-abs(low)) << 16,
        "v_cvt_pk_f16_fp8 v0, v2.h": pair(-abs(low), -abs(high)),
        "v_cvt_pk_fp8_f16 v0.h, -|v1|": OLD & 0xFFFF | packed & 0xFFFF0000,
        "v_cvt_sr_fp8_f16 v0, v1.h, v2 byte_sel:2": OLD & 0xFF00FFFF | codes[1] << 16,
        "v_cvt_sr_fp8_f16 v0, v1.l, v2 byte_sel:1": OLD & 0xFFFF00FF | codes[0] << 8,
    }
    expect("gfx1250", {"v0": OLD, "v1": pair(low, high), "v2": packed}, expected, true16=True)


def test_fp16_overflow_limits_bfloat_arithmetic():
    largest = ml_dtypes.finfo(BF16).max
    expected = {"v_pk_add_bf16 v0, v1, v1": pair(largest, BF16(-np.inf))}
    expect("gfx1250", {"v1": int(pair(largest, BF16(-np.inf)))}, expected, mode=FloatMode(fp16_overflow=True))


def test_an_uncertain_choice_of_scales_is_refused():
    with pytest.raises(wt.UnsupportedError, match="scale_sel:9"):
        run("gfx1250", ["v_cvt_scale_pk8_f32_fp8 v[0:7], v[8:9], v10 scale_sel:9"], {}, ["v0"])


def test_tanh_is_within_one_unit_of_the_true_value():
    values = np.geomspace(2.0**-10, 8, 2**14, endpoint=False).astype(np.float32)
    (outcome,) = run("gfx1250", ["v_tanh_f32 v0, v1"], {"v1": values.reshape(-1, 32)}, ["v0"])
    results = outcome["v0"].ravel().view(np.float32)
    assert (abs(results - np.tanh(values.astype(float))) < np.spacing(results)).all()
