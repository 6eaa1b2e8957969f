"""A checked launch reports the hazards and descriptor faults of the code that it ran."""

import numpy as np
import pytest
from asm.building import kernels

import wavetank as wt
from wavetank.checks.dynamic import executed_code

KINDS = "hazard,descriptor"
EXP, USE = "v_exp_f32 v1, v0", "v_add_f32 v2, v1, v1"
DPP = "v_mov_b32 v1, v0 | @fix | v_mov_b32_dpp v2, v1 row_shr:1"
WMMA = "v_wmma_f32_16x16x16_f16 v[0:7], {0}, {0}, v[0:7] | @fix | v_wmma_f32_16x16x16_f16 v[24:31], {1}, {0}, v[24:31]"
HAZARDS = {
    "gfx90a": (DPP, "s_nop 1"),
    "gfx942": (f"{EXP} | @fix | {USE}", "s_nop 0"),
    "gfx950": (DPP, "s_nop 1"),
    "gfx1100": (WMMA.format("v[8:15]", "v[0:7]"), "v_nop"),
    "gfx1151": (WMMA.format("v[8:15]", "v[0:7]"), "v_nop"),
    "gfx1201": (WMMA.format("v[8:11]", "v[0:3]"), "v_nop"),
    "gfx1250": (f"s_set_vgpr_msb 0x40 | {EXP} | s_set_vgpr_msb 5 | @fix | {USE}", "v_nop"),
}


def found(kernel, grid=1, check=KINDS, **options):
    return kernel.launch(grid=grid, block=64, check=check, **options).findings


@pytest.mark.parametrize("target", HAZARDS)
def test_a_launch_reports_what_the_static_check_does(target):
    body, fix = HAZARDS[target]
    settings = {"next_free_vgpr": 272} if target == "gfx1250" else {}
    faulty, twin = kernels([body.replace("@fix", ""), body.replace("@fix", fix)], target, **settings)
    (finding,) = found(faulty, check=True)
    assert (finding.kind, finding.fix.partition(" before ")[0]) == ("hazard", fix)
    assert [finding] == faulty.check() and found(twin, check=True) == []


def test_only_code_that_ran_counts():
    """s2 is the workgroup's id."""
    (kernel,) = kernels(
        [f"s_cmp_lt_u32 s2, 2 | s_cbranch_scc1 1f | {EXP} | {USE} | v_mov_b32 v40, 0 | 1:"],
        "gfx942",
        next_free_vgpr=8,
        accum_offset=8,
    )
    totals = [found(kernel, grid).totals for grid in (2, 3, 2, 3)]
    assert totals == [{}, {"hazard": 1, "descriptor": 1}] * 2


def test_only_paths_that_ran_count():
    write, read = "v_readfirstlane_b32 s8, v0", "v_readlane_b32 s9, v0, s8"
    skips_nops = f"s_cmp_eq_u32 s2, 1 | {write} | s_cbranch_scc1 1f | s_nop 3 | 1: | {read}"
    # Workgroup 0 writes and workgroup 1 reads, and both pass through the block in between.
    crossed = f"""s_cmp_eq_u32 s2, 1 | s_cbranch_scc1 1f | {write} | s_branch 1f
        1: | s_cbranch_scc0 2f | {read} | 2:"""
    skipping, crossing = kernels([skips_nops, crossed], "gfx942")
    assert (found(skipping, 1).total, found(skipping, 2).total) == (0, 1)
    assert (crossing.check().total, found(crossing, 2).total) == (1, 0)


def test_a_hazard_round_a_loop_and_through_a_computed_jump():
    write, read = "v_readfirstlane_b32 s8, v0", "v_readlane_b32 s9, v0, s8"
    loop = f"s_mov_b32 s8, 0 | 1: | {read} | s_sub_u32 s2, s2, 1 | {write} | s_cbranch_scc0 1b"
    jump = f"""s_getpc_b64 s[4:5] | 1: | s_add_u32 s4, s4, s2 | s_add_u32 s4, s4, 2f-1b | s_addc_u32 s5, s5, 0
        {write} | s_setpc_b64 s[4:5] | s_endpgm | 2: | {read}"""
    looping, jumping = kernels([loop, jump], "gfx942")
    assert (found(looping, 1).total, found(looping, 2).total) == (0, 1)
    assert found(jumping).totals == {"hazard": 1}


def test_the_fix_suits_the_shortest_path():
    body = """s_cmp_eq_u32 s2, 1 | v_readfirstlane_b32 s8, v0 | s_cbranch_scc1 1f | s_nop 1
        1: | v_readlane_b32 s9, v0, s8"""
    (finding,) = found(kernels([body], "gfx942")[0], 2)
    assert finding.fix.startswith("s_nop 2 ")


def test_many_paths_and_many_waves():
    steps = " | ".join(f"s_bitcmp1_b32 s2, {n % 5} | s_cbranch_scc1 1f | s_nop 0 | 1:" for n in range(120))
    (kernel,) = kernels([f"{steps} | s_barrier | {EXP} | {USE}"], "gfx942")
    assert kernel.launch(grid=32, block=1024, check=KINDS).findings.totals == {"hazard": 1}


def test_a_fault_ends_the_code_that_counts():
    body = f"{EXP} | {USE} | s_mov_b64 s[4:5], 0 | global_load_dword v3, v0, s[4:5] | v_mov_b32 v40, 0"
    (kernel,) = kernels([body], "gfx942", next_free_vgpr=8, accum_offset=8)
    with pytest.raises(wt.KernelFault, match=r"1 finding: 1 hazard"):
        found(kernel)


def test_they_are_chosen_and_suppressed_like_the_others(tmp_path):
    (kernel,) = kernels([f"{EXP} | {USE} | v_mov_b32 v40, 0"], "gfx942", next_free_vgpr=8, accum_offset=8)
    assert [found(kernel, check=kind).totals for kind in ("hazard", "descriptor", "barrier")] == [
        {"hazard": 1},
        {"descriptor": 1},
        {},
    ]
    (tmp_path / "known").write_text("hazard k0 v_exp_f32\n")
    findings = found(kernel, check=True, suppressions=tmp_path / "known")
    assert (findings.totals, findings.suppressed) == ({"descriptor": 1}, 1)


def test_paths_are_analysed_once(monkeypatch):
    graphs, build = [], executed_code.graph_of_paths
    monkeypatch.setattr(executed_code, "graph_of_paths", lambda *given: graphs.append(build(*given)) or graphs[-1])
    unused = "s_cmp_eq_u32 s2, 9 | s_cbranch_scc0 1f | .rept 5000 | v_mov_b32 v1, 0 | .endr | 1:"
    clean, faulty = kernels([unused, f"{unused} | {EXP} | {USE}"], "gfx942")
    assert [found(kernel, grid).total for grid in (1, 2, 3) for kernel in (clean, faulty)] == [0, 1] * 3
    assert len(graphs) == 3 and all(len(list(graph.instructions())) < 6 for graph in graphs)


def test_a_launch_does_not_ask_for_the_entry_sequence():
    loads = "global_load_b32 v1, v0, s[0:1] | global_load_b32 v2, v0, s[0:1] | s_wait_loadcnt 0"
    (kernel,) = kernels([f"s_load_b64 s[0:1], s[0:1], 0 | s_wait_kmcnt 0 | {loads}"], "gfx1250", kernarg_size=8)
    assert kernel.check().totals == {"hazard": 1}
    assert kernel.launch(np.zeros(4, np.uint32), grid=1, block=1, check=True).findings == []
