"""How kernels start on gfx1250 and gfx1100. The sequences and counts are those of Triton's LLVM and of clang."""

import re

import numpy as np
import pytest
from asm.building import assemble, kernel_text, kernels
from passes.compiled import ROOT, clang_assembly, triton_sample

import wavetank as wt

LOAD = "global_load_b32 v{}, v0, s[0:1]".format
ONE, TWO = f"{LOAD(1)} | s_wait_loadcnt 0", f"{LOAD(1)} | {LOAD(2)} | s_wait_loadcnt 0"
IDS = """s_load_b64 s[0:1], s[0:1], 0 | s_lshl_b32 s3, s3, 1 | s_add_u32 s2, s2, s3
v_dual_mov_b32 v1, s2 :: v_dual_mov_b32 v0, s2 | v_lshlrev_b32 v0, 2, v0 | s_waitcnt lgkmcnt(0)
global_store_b32 v0, v1, s[0:1] | s_endpgm"""


def opening(kernel, count=4):
    return re.findall(r"\b(?:s|v|global)_\w+[^/;\n]*?(?= *(?://|;|$))", kernel.disassemble(), re.MULTILINE)[:count]


def test_every_producer_starts_a_gfx1250_kernel_as_triton_does():
    sample = triton_sample("sort", "gfx1250")
    (theirs,) = assemble(sample.assembly, "gfx1250").kernels.values()
    generated = wt.generate(wt.Gemm(m=64, n=64, k=64), "gfx1250")
    compiled = wt.compile(ROOT / "examples/vadd.hip", "gfx1250")["vadd"]
    optimised = wt.optimize(kernel_text("k", f"{TWO} | s_endpgm", "gfx1250"), "gfx1250", ["O0"])
    assert "global_prefetch_b8" in opening(theirs)[-1]
    for kernel in (generated, compiled, assemble(optimised, "gfx1250")["k"]):
        assert opening(kernel) == opening(theirs) and kernel.check(strict=True) == []
    for text in (optimised, sample.assembly):
        assert wt.optimize(text, "gfx1250").count("global_prefetch_b8") == 1


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_compiled_kernel_with_a_stack_starts_so_too(level, tmp_path):
    (tmp_path / "k.hip").write_text(
        "__device__ __noinline__ int tripled(int x) { return 3 * x; }\n"
        'extern "C" __global__ void k(int *p) { p[0] = tripled(p[1] + p[9]); }\n'
    )
    kernel, values = wt.compile(tmp_path / "k.hip", "gfx1250", [level])["k"], np.arange(10, dtype=np.int32)
    kernel.launch(values, grid=1, block=1)
    assert opening(kernel)[-1].startswith("global_prefetch_b8") and kernel.check() == [] and values[0] == 30


@pytest.mark.parametrize(
    ("body", "by_default", "if_strict"),
    [
        (TWO, ["in a clause"], ["in a clause"]),
        (f"s_cbranch_scc1 1f | {ONE} | 1: | s_clause 1 | {TWO}", ["in a clause"], ["in a clause"]),
        (f"{ONE} | {TWO}", [], ["does not start"]),
        (f"global_wb | v_nop | {TWO}", [], []),
        (f"global_prefetch_b8 v0, s[0:1] scope:SCOPE_SE | v_nop | {TWO}", [], []),
        (f"global_wb | v_nop | {LOAD(1)} | s_wait_xcnt 0 | v_mov_b32 v0, 0", [], ["REPLAY_MODE"]),
    ],
)
def test_the_check_asks_for_the_entry_sequence(body, by_default, if_strict):
    (kernel,) = kernels([body], "gfx1250")
    for findings, parts in ((kernel.check(), by_default), (kernel.check(strict=True), if_strict)):
        assert len(findings) == len(parts) and all(map(str.__contains__, [each.message for each in findings], parts))


def test_a_loop_back_to_the_kernels_own_label_is_refused():
    with pytest.raises(wt.InputError, match="label of its own"):
        wt.optimize(kernel_text("k", "s_cbranch_scc1 k | s_endpgm", "gfx1250"), "gfx1250")


@pytest.mark.parametrize("target", ["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1151", "gfx11-generic"])
def test_user_sgprs_are_padded_where_clang_pads_them(target):
    def counts(text):
        return {int(each) for each in re.findall(r"\.amdhsa_user_sgpr_count (\d+)", text)}

    is_padded = min(counts(clang_assembly("examples/vadd.hip", target))) > 12
    text = kernel_text("k", IDS, target, system_sgpr_workgroup_id_y=1, kernarg_size=8)
    unpadded = assemble(text, target)["k"]
    assert [each.kind for each in unpadded.check(strict=True)] == ["descriptor"] * is_padded and not unpadded.check()
    result = wt.optimize(text, target, ["O0"])
    assert counts(result) == ({14} if is_padded else set()) and wt.optimize(result, target, ["O0"]) == result
    out, kernel = np.zeros(4, np.int32), assemble(result, target)["k"]
    kernel.launch(out, grid=(2, 2), block=1)
    assert out.tolist() == [0, 1, 2, 3] and kernel.check(strict=True) == []
    assert counts(wt.generate(wt.Gemm(m=64, n=64, k=64), target).assembly) == ({15} if is_padded else set())


def test_workgroup_ids_that_cannot_be_counted_yet_are_refused():
    text = kernel_text("k", IDS, "gfx1100", system_sgpr_workgroup_id_y=1, kernarg_size=8).replace("_y 1", "_y HasY")
    assert "s_mov_b32 s3, s15" in wt.optimize(f".set HasY, 1\n{text}", "gfx1100", ["O0"])
    with pytest.raises(wt.InputError, match="set the symbols that enable workgroup ids before"):
        wt.optimize(f"{text}\n.set HasY, 1\n", "gfx1100", ["O0"])


def test_wave64_needs_no_padding():
    text = kernel_text("k", "v_mov_b32 v1, s2 | s_endpgm", "gfx1100", 64)
    assert wt.optimize(text, "gfx1100", ["O0"]) == text and assemble(text, "gfx1100", 64)["k"].check(strict=True) == []


def test_code_suits_both_steppings_unless_one_is_named():
    text = "v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[16:23], v[24:31], v[0:7]\nv_add_f32 v0, v0, v0\n"
    nops = [wt.optimize(text, name).count("v_nop") for name in ("gfx1250", "gfx1250:a0", "gfx1250:b0")]
    assert nops == [4, 4, 1]  # 8 cycles and 4: ROCm's LLVM, 2915 and 3197
    problem, params = (
        wt.Gemm(m=16, n=16, k=128, a_type="fp8", b_type="fp8"),
        {"MatrixInstruction": [16, 16, 64, 1, 1, 1, 1, 1, 1]},
    )
    both, later = (wt.generate(problem, name, params) for name in ("gfx1250", "gfx1250:b0"))
    assert both.check(strict=True) == [] and later.check() == []
    assert not re.search(r"16x16x128_[fb][pf]8", wt.generate(problem, "gfx1250").assembly)
    with pytest.raises(wt.InputError, match="stepping"):
        wt.generate(problem, "gfx942:b0")
