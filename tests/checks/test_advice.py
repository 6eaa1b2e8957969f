"""A fix is in the kernel's own language, and doing as it says cures the fault."""

from pathlib import Path

import numpy as np
import pytest
from runtime.building import assembled, from_text

SOURCE = Path(__file__).with_name("advice.hip").read_text()
FIXES = {
    "reads_unwritten_lds": ("uninitialized", "__shared__"),
    "reads_an_unwritten_local_array": ("uninitialized", "local array"),
    "has_a_barrier_in_an_if": ("barrier", "__syncthreads() out of the if"),
    "passes_a_bare_barrier": ("lds-race", "use __syncthreads()"),
    "loads_in_inline_assembly": ("missing-wait", "end the statement"),
    "counts_without_atomics": ("global-race", "atomicAdd"),
    "sets_a_flag_for_the_whole_block": ("global-race", "call __syncthreads() before"),
    "reads_its_own_copy": ("missing-wait", 'asm volatile("s_waitcnt vmcnt(0)" ::: "memory")'),
    "reads_another_waves_copy": ("lds-race", 'put asm volatile("s_waitcnt vmcnt(0)" ::: "memory") before the barrier'),
}


def findings_of(kernel):
    arrays = np.arange(256, dtype=np.int32), *(np.zeros(256, np.int32) for _ in range(3))
    return kernel.launch(*arrays, grid=2, block=128, check=True).findings


@pytest.mark.parametrize("target", ["gfx942", "gfx1201"])
def test_a_fix_is_in_hip_and_cures_the_fault(target):
    faulty, cured = (from_text("advice.hip", SOURCE, target, f"-DCURED={each}") for each in (0, 1))
    for name in faulty.kernels:
        (kind, fix), found = FIXES[name], findings_of(faulty[name])
        assert found and found[0].kind == kind and fix in found[0].fix, f"{name}: {found}"
        assert "stale-read" not in found.totals, found  # which would only repeat the race
        assert not findings_of(cured[name]), name
    (static,) = faulty["loads_in_inline_assembly"].check()
    assert "inline assembly" in static.fix


def test_assembly_may_read_an_inactive_lane():
    body = """s_load_dwordx2 s[4:5], s[0:1], 0
        v_mov_b32 v1, 7
        s_mov_b64 exec, 1
        v_mov_b32 v1, 0
        s_nop 4
        v_readlane_b32 s6, v1, 9
        s_nop 4
        v_mov_b32 v2, s6
        s_waitcnt lgkmcnt(0)
        global_store_dword v1, v2, s[4:5]"""
    out = np.zeros(1, np.int32)
    assert not assembled(body + "\ns_endpgm").launch(out, grid=1, block=64, check=True).findings and out[0] == 7


def test_a_kernel_in_a_file_of_any_name_is_still_hip():
    source = '#line 1 "sum.inl"\nextern "C" __global__ void k(int *out) { __shared__ volatile int a[2]; *out = a[1]; }'
    run = from_text("k.hip", source, "gfx942", "-g")["k"].launch(np.zeros(1, np.int32), grid=1, block=1, check=True)
    assert ["__shared__" in each.fix for each in run.findings] == [True]
