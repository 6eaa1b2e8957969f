"""Faults that only assembly can have, each with the one change that corrects it; and false alarms to avoid."""

import re
from typing import NamedTuple

import numpy as np
import pytest
from asm.building import assemble, kernel_text, kernels
from runtime.building import assembled

import wavetank as wt

# Every kernel starts with the input in s[4:5], the output in s[6:7], 4 times the work-item in v0, and its wave in s8.
CDNA = "s_load_dwordx4 s[4:7], s[0:1], 0 | v_readfirstlane_b32 s8, v0 | s_lshr_b32 s8, s8, 6 | s_waitcnt lgkmcnt(0)"
RDNA = "s_load_b128 s[4:7], s[0:1], 0 | v_readfirstlane_b32 s8, v0 | s_lshr_b32 s8, s8, 5 | s_waitcnt lgkmcnt(0)"
MEET = "s_barrier_signal -1 | s_barrier_wait -1"
# A tensor of one row of 64 dwords at the input, to be loaded at LDS address 0.
TENSOR = """s_mov_b32 s12, 1 | s_mov_b32 s13, 0 | s_mov_b32 s14, s4 | s_or_b32 s15, s5, 0x80000000
    s_mov_b64 s[16:17], 0 | s_mov_b64 s[18:19], 0 | s_mov_b64 s[20:21], 0 | s_mov_b64 s[22:23], 0
    s_mov_b32 s16, 0x20000 | s_mov_b32 s17, 0x400000 | s_mov_b32 s18, 0x10000 | s_mov_b32 s19, 0x400000
    s_mov_b32 s20, 1 | s_mov_b32 s21, 64"""
WAVE_0_LOADS = "s_cmp_eq_u32 s8, 0 | s_cbranch_scc0 1f | tensor_load_to_lds s[12:15], s[16:23] | 1:"
BUFFER = "s_mov_b64 s[12:13], s[4:5] | s_mov_b32 s15, 0x20000"


class Case(NamedTuple):
    target: str
    kind: str
    at: str  # the mnemonic that the finding names
    body: str
    correction: str  # for @fix; the finding must suggest it, if it is a wait
    fault: str = ""
    waves: int = 2


CASES = {
    "a barrier is passed with an LDS read in flight": Case(
        "gfx942",
        "lds-race",
        "ds_write_b32",
        """ds_write_b32 v0, v0 | s_waitcnt lgkmcnt(0) | s_barrier
        v_xor_b32 v1, 256, v0 | ds_read_b32 v2, v1 | @fix | s_barrier
        ds_write_b32 v0, v1 | s_waitcnt lgkmcnt(0) | global_store_dword v0, v2, s[6:7]""",
        "s_waitcnt lgkmcnt(0)",
    ),
    "waves meet at a counter, in a loop that sleeps and does more than poll": Case(
        "gfx942",
        "lds-race",
        "ds_",
        """v_mov_b32 v1, 1024 | v_mov_b32 v2, 0 | ds_write_b32 v1, v2 | s_waitcnt lgkmcnt(0) | s_barrier
        v_mov_b32 v2, 1 | ds_add_u32 v1, v2 | 1: | s_sleep 1 | ds_read_b32 v3, v1
        global_load_dword v4, v0, s[4:5] | global_load_dword v5, v0, s[4:5] | s_waitcnt vmcnt(0) lgkmcnt(0)
        v_cmp_gt_u32 vcc, 128, v3 | @fix | global_store_dword v0, v3, s[6:7]""",
        "s_cbranch_vccnz 1b",
    ),
    "an atomic is in flight on what every wave has zeroed": Case(
        "gfx942",
        "lds-race",
        "ds_read_b32",
        """v_and_b32 v1, 255, v0 | v_mov_b32 v2, 0 | ds_write_b32 v1, v2 | s_waitcnt lgkmcnt(0) | s_barrier
        ds_add_u32 v1, v0 | @fix | s_barrier | ds_read_b32 v2, v1
        s_waitcnt lgkmcnt(0) | global_store_dword v0, v2, s[6:7]""",
        "s_waitcnt lgkmcnt(0)",
    ),
    "only the async counter is waited for": Case(
        "gfx1250",
        "lds-race",
        "global_load_async_to_lds_b32",
        f"""global_load_async_to_lds_b32 v0, v0, s[4:5] | s_wait_asynccnt 0 | {MEET}
        v_xor_b32 v1, 128, v0 | ds_load_b32 v2, v1 | s_wait_asynccnt 0 | @fix | {MEET}
        global_load_async_to_lds_b32 v0, v1, s[4:5] | s_wait_dscnt 0 | global_store_b32 v0, v2, s[6:7]""",
        "s_wait_dscnt 0x0",
    ),
    "a ring of tensor loads is refilled with no barrier": Case(
        "gfx1250",
        "lds-race",
        "",
        f"""{TENSOR} | s_mov_b32 s9, 0 | 2: | s_mul_i32 s13, s9, 0x55555556 | s_mul_hi_u32 s13, s13, 3
        s_lshl_b32 s13, s13, 8 | {WAVE_0_LOADS} | s_wait_tensorcnt 0 | {MEET}
        v_add_nc_u32 v1, s13, v0 | ds_load_b32 v2, v1 | s_cmp_eq_u32 s9, 2 | s_cbranch_scc0 3f | s_mov_b32 s13, 0x200
        s_wait_dscnt 0 | @fix | {WAVE_0_LOADS} | 3: | s_wait_dscnt 0 | global_store_b32 v0, v2, s[6:7]
        s_add_co_u32 s9, s9, 1 | s_cmp_lt_u32 s9, 3 | s_cbranch_scc1 2b""",
        MEET,
    ),
    "LDS is read after a tensor load": Case(
        "gfx1250",
        "missing-wait",
        "ds_load_b32",
        f"{TENSOR} | {WAVE_0_LOADS} | s_mov_b32 s13, 256 | {WAVE_0_LOADS} | @fix | ds_load_b32 v1, v0",
        "s_wait_tensorcnt 0x1",
        waves=1,
    ),
    "another wave reads a tensor load that is in flight": Case(
        "gfx1250",
        "lds-race",
        "ds_load_b32",
        f"""{TENSOR} | {WAVE_0_LOADS} | @fix | {MEET} | s_cmp_eq_u32 s8, 0 | s_cbranch_scc1 2f | ds_load_b32 v1, v0
        s_wait_dscnt 0 | global_store_b32 v0, v1, s[6:7] | 2:""",
        "s_wait_tensorcnt 0x0",
    ),
    "a tensor is larger than its buffer": Case(
        "gfx1250",
        "out-of-bounds",
        "tensor_load_to_lds",
        f"{TENSOR} | s_add_co_u32 s14, s14, @fix | {WAVE_0_LOADS}",
        "768",
        fault="772",
    ),
    "a tile is larger than LDS": Case(
        "gfx1250",
        "out-of-bounds",
        "tensor_load_to_lds",
        f"{TENSOR} | s_mov_b32 s13, @fix | {WAVE_0_LOADS}",
        "3840",
        fault="3844",
    ),
    "a tensor store sends unwritten LDS": Case(
        "gfx1250",
        "uninitialized",
        "tensor_store_from_lds",
        f"{TENSOR} | ds_store_b32 v0, v0 | @fix | s_wait_dscnt 0 | tensor_store_from_lds s[12:15], s[16:23]",
        "ds_store_b32 v0, v0 offset:128",
        waves=1,
    ),
    "LDS is read after a direct load": Case(
        "gfx950",
        "missing-wait",
        "ds_read_b32",
        """s_mov_b32 m0, 0 | s_nop 0 | global_load_lds_dword v0, s[4:5] | global_load_dword v3, v0, s[4:5]
        global_load_dword v4, v0, s[4:5] | @fix | ds_read_b32 v1, v0""",
        "s_waitcnt vmcnt(2)",
        waves=1,
    ),
    "two branches issue different numbers of LDS reads": Case(
        "gfx90a",
        "missing-wait",
        "global_store_dword",
        """ds_write_b32 v0, v0 | ds_read_b32 v1, v0 | ds_read_b32 v2, v0 | s_cmp_eq_u32 s8, 1 | s_cbranch_scc1 1f
        ds_read_b32 v3, v0 | 1: | @fix | global_store_dword v0, v1, s[6:7]""",
        "s_waitcnt lgkmcnt(1)",
        fault="s_waitcnt lgkmcnt(2)",
    ),
    "scalar loads return in any order": Case(
        "gfx1100",
        "missing-wait",
        "v_mov_b32",
        "s_load_b32 s10, s[4:5], 0 | s_load_b32 s11, s[4:5], 4 | @fix | v_mov_b32 v1, s10",
        "s_waitcnt lgkmcnt(0)",
        fault="s_waitcnt lgkmcnt(1)",
    ),
    "a store does not count as a load": Case(
        "gfx1151",
        "missing-wait",
        "v_mov_b32",
        "global_load_b32 v1, v0, s[4:5] | global_store_b32 v0, v0, s[6:7] | @fix | v_mov_b32 v2, v1",
        "s_waitcnt vmcnt(0)",
        fault="s_waitcnt vmcnt(1)",
    ),
    "a load's destination is overwritten": Case(
        "gfx1201",
        "missing-wait",
        "v_mov_b32",
        "global_load_b64 v[2:3], v0, s[4:5] | global_load_b32 v1, v0, s[4:5] | @fix | v_mov_b32 v3, 0",
        "s_wait_loadcnt 0x1",
    ),
    "a load overwrites a flat load's destination, which needs only the wait for LDS": Case(
        "gfx942",
        "missing-wait",
        "global_load_ushort",
        """v_mov_b64 v[2:3], s[4:5] | flat_load_dword v1, v[2:3] | @fix | global_load_ushort v1, v0, s[4:5]
        s_waitcnt vmcnt(0) | global_store_dword v0, v1, s[6:7]""",
        "s_waitcnt lgkmcnt(0)",
    ),
    "a vector instruction uses the other half of a load's register": Case(
        "gfx1100",
        "missing-wait",
        "v_add_f16",
        "v_mov_b32 v1, 0 | global_load_d16_hi_b16 v1, v0, s[4:5] | @fix | v_add_f16 v2.l, v1.l, v1.l",
        "s_waitcnt vmcnt(0)",
    ),
    "a counter is one short of saturating": Case(
        "gfx942",
        "missing-wait",
        "v_mov_b32",
        "ds_read_b32 v1, v0 | .rept @fix | ds_write_b32 v0, v0 | .endr | v_mov_b32 v3, v1",
        "15",
        fault="14",
    ),
    "one coherent store is overtaken by its flag": Case(
        "gfx1201",
        "global-race",
        "global_load_b32 v3",
        """v_mov_b32 v1, 0 | v_mov_b32 v2, 1 | s_cmp_eq_u32 s8, 0 | s_cbranch_scc1 1f
        global_store_b32 v1, v2, s[6:7] offset:64 scope:SCOPE_DEV | @fix
        global_store_b32 v1, v2, s[6:7] scope:SCOPE_DEV | s_endpgm
        1: | global_load_b32 v2, v1, s[6:7] scope:SCOPE_DEV | s_wait_loadcnt 0 | v_cmp_eq_u32 vcc_lo, 0, v2
        s_cbranch_vccnz 1b | global_load_b32 v3, v1, s[6:7] offset:64 scope:SCOPE_DEV
        s_wait_loadcnt 0 | global_store_b32 v0, v3, s[6:7] offset:128""",
        "s_wait_storecnt 0x0",
    ),
    "a skipped lane's offset is in range": Case(
        "gfx942",
        "out-of-bounds",
        "buffer_load_dword",
        f"""{BUFFER} | s_mov_b32 s14, @fix | v_cmp_gt_u32 vcc, 40, v0 | v_mov_b32 v1, 0xfffff000
        v_cndmask_b32 v1, v1, v0, vcc | buffer_load_dword v2, v1, s[12:15], 0 offen
        s_waitcnt vmcnt(0) | global_store_dword v0, v2, s[6:7]""",
        "1024",
        fault="-1",
    ),
    "stale LDS feeds a matrix instruction": Case(
        "gfx942",
        "uninitialized",
        "global_store_dword",
        """v_cmpx_ne_u32 vcc, @fix, v0 | ds_write_b32 v0, v0 | s_mov_b64 exec, -1 | ds_read_b32 v1, v0
        s_waitcnt lgkmcnt(0) | v_mfma_f32_16x16x4_f32 v[4:7], v1, v0, 0 | s_nop 9
        global_store_dword v0, v5, s[6:7]""",
        "8",  # lane 2 holds row 2 of A, and v5 holds rows 1, 5, 9 and 13 of the product
        fault="4",
        waves=1,
    ),
    "an accumulator is never set": Case(
        "gfx90a",
        "uninitialized",
        "global_store_dword",
        "@fix | s_nop 1 | v_mfma_f32_16x16x4f32 a[0:3], v0, v0, a[0:3] | s_nop 10 | global_store_dword v0, a2, s[6:7]",
        "v_accvgpr_write_b32 a2, 0",
    ),
    "DPP leaves some lanes unwritten": Case(
        "gfx1100",
        "uninitialized",
        "global_store_b32",
        "v_mov_b32 v1, v0 row_shr:1 @fix | global_store_b32 v0, v1, s[6:7]",
        "bound_ctrl:1",
    ),
    "SDWA leaves some bytes unwritten": Case(
        "gfx942",
        "uninitialized",
        "global_store_short",
        "v_mov_b32_sdwa v1, v0 dst_sel:@fix dst_unused:UNUSED_PRESERVE | global_store_short v0, v1, s[6:7]",
        "WORD_0",
        fault="BYTE_0",
    ),
    "an unwritten SGPR comes back from a spill": Case(
        "gfx1201",
        "uninitialized",
        "s_cbranch_scc1",
        """v_writelane_b32 v1, s40, 0 | v_writelane_b32 v1, s8, 1 | v_readlane_b32 s9, v1, @fix
        s_cmp_eq_u32 s9, 0 | s_cbranch_scc1 1f | 1:""",
        "1",
        fault="0",
    ),
    "an unwritten register picks the lanes that store": Case(
        "gfx1201",
        "uninitialized",
        "global_store_b32",
        "v_cmp_eq_u32 vcc_lo, s40, v0 | s_mov_b32 exec_lo, vcc_lo | @fix | global_store_b32 v0, v0, s[6:7]",
        "v_mov_b32 v1, 1 | s_mov_b32 exec_lo, -1",
    ),
    "an unwritten register picks the lanes that change": Case(
        "gfx942",
        "uninitialized",
        "global_store_dword",
        """v_mov_b32 v1, 0 | v_mov_b32 v2, 0 | v_cmp_eq_u32 vcc, s40, v0 | s_and_saveexec_b64 s[10:11], vcc
        v_mov_b32 @fix, 1 | s_or_b64 exec, exec, s[10:11] | global_store_dword v0, v1, s[6:7]""",
        "v2",
        fault="v1",
    ),
    "a wave waits and never signals": Case(
        "gfx1201",
        "barrier",
        "s_barrier_wait",
        "s_cmp_eq_u32 s8, @fix | s_cbranch_scc1 1f | s_barrier_signal -1 | 1: | s_barrier_wait -1",
        "9",
        fault="1",
    ),
    "a wave signals twice": Case(
        "gfx1201", "barrier", "s_barrier_signal", f"s_barrier_signal -1 | @fix | {MEET}", "s_barrier_wait -1"
    ),
    "LDS is read between signal and wait": Case(
        "gfx1201",
        "lds-race",
        "",
        """v_xor_b32 v1, 128, v0 | ds_store_b32 v0, v0 | s_wait_dscnt 0 | s_barrier_signal -1
        @fix | ds_load_b32 v2, v1 | s_wait_dscnt 0 | global_store_b32 v0, v2, s[6:7]""",
        "s_barrier_wait -1",
    ),
}


def run(case, filler, **options):
    start = CDNA if case.target.startswith("gfx9") else RDNA
    start = start.replace("s_waitcnt lgkmcnt(0)", "s_wait_kmcnt 0") if case.target.startswith("gfx12") else start
    (kernel,) = kernels([f"{start} | v_lshlrev_b32 v0, 2, v0 | {case.body.replace('@fix', filler)}"], case.target)
    block = case.waves * (64 if start is CDNA else 32)
    arrays = np.arange(1, 257, dtype=np.uint32), np.zeros(256, np.uint32)
    return kernel.launch(*arrays, grid=1, block=block, **{"check": True} | options)


@pytest.mark.parametrize("name", CASES)
def test_fault_is_found_and_its_twin_is_silent(name):
    case = CASES[name]
    findings = run(case, case.fault).findings
    assert [finding.kind for finding in findings] == [case.kind], findings
    assert findings[0].instruction.startswith(case.at), findings
    if case.correction.startswith("s_wait"):
        assert findings[0].fix.startswith(case.correction + " "), findings
    assert run(case, case.correction).findings == []


def test_an_undefined_value_is_traced_to_where_it_was_read():
    case = CASES["stale LDS feeds a matrix instruction"]
    (finding,) = run(case, case.fault).findings
    assert finding.other.instruction == "ds_read_b32 v1, v0" and "unwritten LDS" in finding.message
    body = """v_add_u32 v1, v9, v0 | ds_write_b32 v0, v1 | ds_read_b32 v2, v0 | s_waitcnt lgkmcnt(0)
        v_add_u32 v3, v0, v2 | global_store_dword v0, v3, s[6:7]"""
    (finding,) = run(case._replace(body=body), "").findings
    assert finding.other.instruction.endswith("v1, v9, v0") and "unwritten v9" in finding.message


def test_a_deadlock_says_what_each_wave_waits_for_and_is_a_fault_without_the_check(tmp_path):
    case = CASES["a wave waits and never signals"]
    (finding,) = run(case, case.fault).findings
    assert re.findall(r"wave (\d) waits .* workgroup's barrier, which 1 of 2", finding.message) == ["0", "1"]
    with pytest.raises(wt.KernelFault, match="deadlock"):
        run(case, case.fault, check="lds-race")
    (tmp_path / "known").write_text("barrier")
    with pytest.raises(wt.KernelFault, match="deadlock"):
        run(case, case.fault, suppressions=tmp_path / "known")


def test_a_load_into_other_lanes_needs_no_wait():
    body = """s_mov_b64 exec, 0xffff | global_load_dword v1, v0, s[4:5] | s_not_b64 exec, exec | v_mov_b32 v1, 0
        s_mov_b64 exec, -1 | s_waitcnt vmcnt(0) | global_store_dword v0, v1, s[6:7]"""
    assert run(Case("gfx942", "", "", body, ""), "").findings == []


@pytest.mark.parametrize(("tg_split", "kinds"), [(0, []), (1, ["global-race"])])
def test_a_store_in_flight_at_a_barrier_races_only_if_the_workgroup_may_be_split(tg_split, kinds):
    body = f"""{CDNA} | v_lshlrev_b32 v0, 2, v0 | global_store_dword v0, v0, s[6:7] | s_barrier
        v_xor_b32 v1, 256, v0 | global_load_dword v2, v1, s[6:7] | s_waitcnt vmcnt(0)
        global_store_dword v0, v2, s[4:5] | s_endpgm"""
    kernel = assemble(kernel_text("k", body, "gfx942", tg_split=tg_split), "gfx942")["k"]
    run = kernel.launch(*np.zeros((2, 128), np.uint32), grid=1, block=128, check=True)
    assert [finding.kind for finding in run.findings] == kinds


def test_a_wave_that_ends_early_hides_no_other_that_goes_round_a_barrier():
    body = f"""{CDNA} | v_readfirstlane_b32 s20, v0 | v_lshlrev_b32 v0, 2, v0
        s_cmp_eq_u32 s20, 0 | s_cbranch_scc0 1f | global_store_dword v0, v0, s[4:5] | s_endpgm | 1:
        s_cmp_eq_u32 s20, 64 | s_cbranch_scc1 2f | s_barrier | 2: | global_store_dword v0, v0, s[6:7] | s_endpgm"""
    kernel = assemble(kernel_text("k", body, "gfx942"), "gfx942")["k"]
    (finding,) = kernel.launch(*np.zeros((2, 192), np.uint32), grid=1, block=192, check=True).findings
    assert finding.message.startswith("wave 1 goes round a barrier that wave 2 waits at")


@pytest.mark.parametrize("address", [2**63 - 4, 2**63 - 1, 2**63, 2**64 - 4], ids=hex)
@pytest.mark.parametrize("access", ["global_load_dwordx2 v[4:5], v[2:3], off", "flat_store_dwordx2 v[2:3], v[2:3]"])
def test_an_access_whose_end_overflows_is_out_of_bounds(access, address):
    body = f"v_mov_b32 v2, {address & 0xFFFFFFFF:#x} | v_mov_b32 v3, {address >> 32:#x} | {access} | s_waitcnt 0"
    (finding,) = run(Case("gfx942", "", "", body, ""), "", profile=True).findings
    assert finding.kind == "out-of-bounds" and f"at {address:#x}" in finding.message


def test_a_load_stays_in_flight_while_more_waves_become_resident():
    body = f"""{CDNA} | v_mov_b32 v1, 0 | v_mov_b32 v2, 1 | global_atomic_add v1, v2, s[4:5] | s_waitcnt vmcnt(0)
        s_load_dword s20, s[6:7], 0
        1: | global_load_dword v2, v1, s[4:5] sc1 | s_waitcnt vmcnt(0) | v_cmp_gt_u32 vcc, 200, v2
        s_cbranch_vccnz 1b | s_add_u32 s20, s20, 1 | s_endpgm"""
    kernel = assemble(kernel_text("k", body, "gfx942"), "gfx942")["k"]
    (finding,) = kernel.launch(*np.zeros((2, 16), np.uint32), grid=200, block=1, check="missing-wait").findings
    assert finding.count == 200


def test_an_indexed_write_to_null_is_checked_like_any_other():
    kernel = assembled("s_mov_b32 m0, 0\ns_nop 1\ns_movreld_b32 null, 5", "gfx1100")
    run = kernel.launch(grid=1, block=32, check=True)
    assert (run.instructions, list(run.findings)) == (4, [])
