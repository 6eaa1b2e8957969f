"""fp8 data that is decoded or encoded in another format than its array's, and NaNs in matrix and fp8 instructions."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest
from cli.commands import wavetank
from runtime.building import from_text

SOURCE = r"""
#define KERNEL(name, In, Out) extern "C" __global__ void name(const In *in, Out *out, float scale)
#define ITEM threadIdx.x
using Byte = unsigned char;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
KERNEL(decodes, Byte, float) { out[ITEM] = __builtin_amdgcn_cvt_f32_fp8(in[ITEM], 0) * scale + 1; }
KERNEL(decodes_from_lds, Byte, int) {
  __shared__ Byte tile[256];
  for (int i = 0; i < 4; i++) tile[ITEM * 4 + i] = in[i * 64 + ITEM];
  __syncthreads();
  out[ITEM] = __builtin_amdgcn_cvt_pk_f32_fp8(((int *)tile)[63 - ITEM], true)[1];
}
KERNEL(doubles_the_scale, Byte, float) { out[ITEM] = __builtin_amdgcn_cvt_f32_fp8(in[ITEM], 0) * (scale + scale); }
KERNEL(converts_in_software, Byte, float) {
  out[ITEM] = __builtin_amdgcn_cvt_f32_fp8(in[ITEM] + 8, 0) + __builtin_bit_cast(float, in[ITEM] << 20) * 0x1p120f;
}
KERNEL(chooses_a_format, Byte, float) {
  out[ITEM] = scale > ITEM ? __builtin_amdgcn_cvt_f32_fp8(in[ITEM], 0) : __builtin_amdgcn_cvt_f32_bf8(in[ITEM], 0);
}
KERNEL(encodes, float, Byte) { out[ITEM] = __builtin_amdgcn_cvt_pk_fp8_f32(1.5f, in[ITEM] * scale, 0, false) >> 8; }
#ifdef __gfx1201__
#define MMA(a, c) __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(a, a, c)
#define HALF_MMA(a, c) __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a, a, c)
using Bytes = Vector<int, 2>;
constexpr int SLOTS = 8;
#else
#define MMA(a, c) __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(a, a, c, 0, 0, 0)
#define HALF_MMA(a, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, a, c, 0, 0, 0)
using Bytes = long;
constexpr int SLOTS = 4;
#endif
using Sums = Vector<float, SLOTS>;
KERNEL(multiplies, Byte, float) {
  out[ITEM] = MMA(((Bytes *)in)[ITEM], MMA(((Bytes *)in)[ITEM ^ 1], Sums{}))[1] * scale;
}
KERNEL(multiplies_halves, float, float) {
  Vector<_Float16, SLOTS> a = (_Float16)in[ITEM];
  Sums sums = scale;
  sums = HALF_MMA(a, sums);
  if (ITEM % 16 == 3) out[ITEM] = sums.x;
}
"""
OCP, FNUZ = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz
OWN_AND_OTHER = {"gfx942": (FNUZ, OCP), "gfx950": (OCP, FNUZ), "gfx1201": (OCP, FNUZ)}
LAUNCH = "--target gfx942 --grid 1 --block 64 --check"
NUMBERS = (1 + np.random.default_rng(0).random(512)).astype(np.float32)


@cache
def module(target):
    return from_text("fp8.hip", SOURCE, target, "-g")


def findings(target, name, given, scale=3.0, out=np.float32, check=True):
    return list(module(target)[name].launch(given, np.zeros(128, out), scale, grid=1, block=64, check=check).findings)


@pytest.mark.parametrize("target", OWN_AND_OTHER)
@pytest.mark.parametrize("name", ["decodes", "decodes_from_lds", "multiplies"])
def test_only_the_targets_own_format_may_be_decoded(target, name):
    own, other = OWN_AND_OTHER[target]
    out = np.int32 if name == "decodes_from_lds" else np.float32
    for wrong in (other, ml_dtypes.float8_e5m2):
        (finding,) = findings(target, name, NUMBERS.astype(wrong), out=out)
        assert finding.kind == "type-mismatch"
        assert f"{wrong.__name__} data from argument 1 (in) is decoded as {own.__name__}," in finding.message
        assert "fp8" in finding.instruction
    assert not findings(target, name, NUMBERS.astype(own), out=out)
    assert not findings(target, name, NUMBERS.astype(other).view(np.uint8), out=out)


@pytest.mark.parametrize("target", OWN_AND_OTHER)
def test_a_result_must_go_to_an_array_of_its_format(target):
    own, other = OWN_AND_OTHER[target]
    (finding,) = findings(target, "encodes", NUMBERS, out=other)
    assert f"encoded as {own.__name__} is stored to argument 2 (out), which holds {other.__name__}" in finding.message
    assert not findings(target, "encodes", NUMBERS, out=own)
    assert not findings(target, "encodes", NUMBERS, 0.5 if own is FNUZ else 2.0, other)


def test_scaling_that_makes_up_for_the_flavour_is_no_finding():
    ocp, fnuz = NUMBERS.astype(OCP), NUMBERS.astype(FNUZ)
    for target, name, given, right, wrong in [
        ("gfx942", "decodes", ocp, 2.0, 0.5),
        ("gfx950", "decodes", fnuz, 0.5, 2.0),
        ("gfx942", "multiplies", ocp, 4.0, 2.0),
    ]:
        assert not findings(target, name, given, right)
        assert findings(target, name, given, wrong)
    assert not findings("gfx942", "doubles_the_scale", ocp)
    assert findings("gfx950", "doubles_the_scale", fnuz)


def test_software_conversions_and_decodings_that_are_dropped_are_no_finding():
    assert not findings("gfx942", "converts_in_software", NUMBERS.astype(OCP))
    assert not findings("gfx942", "chooses_a_format", NUMBERS.astype(FNUZ), 100.0)
    assert findings("gfx942", "chooses_a_format", NUMBERS.astype(FNUZ), 60.0)


def test_torch_tensors_have_a_format():
    torch = pytest.importorskip("torch")
    assert findings("gfx942", "decodes", torch.ones(64).to(torch.float8_e4m3fn))
    assert not findings("gfx942", "decodes", torch.ones(64).to(torch.float8_e4m3fnuz))


def test_run_is_told_the_format_of_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fp8.hip").write_text(SOURCE)
    np.save("in.npy", NUMBERS.astype(OCP))

    def run(word, status):
        return wavetank(f"run fp8.hip decodes {word} out.npy=f32:64 3.0 {LAUNCH}", status)

    assert "float8_e4m3fn data from argument 1" in run("in.npy=float8_e4m3fn", 1).output
    run("in.npy=float8_e4m3fnuz", 0)
    assert "only raw bytes or unsigned integers as wide can be float32" in run("in.npy=f32", 2).errors
    assert "give its shape too" in run("missing.npy=float8_e5m2", 2).errors


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_nan_is_followed_through_its_row_and_column_of_a_matrix_product(target):
    def made_by(lane, value, addend=0.0):
        given = NUMBERS.copy()
        given[lane] = value
        return [each.instruction for each in findings(target, "multiplies_halves", given, addend, check="nan")]

    (overflow,) = made_by(3, 1e6)  # only column 3 is stored, and rows 0, 4, 8 and 12 at most
    assert overflow.startswith("v_cvt_")
    assert not made_by(5, 1e6)
    assert not made_by(3, np.inf)
    (product,) = made_by(3, np.inf, -np.inf)
    assert "_16x16x16" in product


def test_an_overflow_of_fp8_is_found_at_its_conversion():
    (finding,) = findings("gfx942", "encodes", NUMBERS, 1000.0, np.uint8, check="nan")
    assert finding.instruction.startswith("v_cvt_pk_fp8_f32")
    assert not findings("gfx942", "encodes", NUMBERS, 100.0, np.uint8, check="nan")
