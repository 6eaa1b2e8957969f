"""Where lanes or waves share an address and the bits show no fault, what the values came from decides."""

import re
from pathlib import Path

import numpy as np
import pytest
from runtime.building import assembled, from_text

SOURCE = Path(__file__).with_name("shared_addresses.hip").read_text()
NAMES = re.findall(r"^KERNEL\((\w+)", SOURCE, re.MULTILINE)


def launch(name, target, grid=1, block=64, **options):
    random = np.random.default_rng(0)
    inputs = random.uniform(-1, 1, 4096).astype(np.float32), random.integers(16, size=4096, dtype=np.int32)
    outputs = np.zeros(4096, np.float32), np.ones(4096, np.float32).view(np.int32)
    kernel = from_text("shared.hip", SOURCE, target)[name]
    return kernel.launch(*inputs, *outputs, 256, grid=grid, block=block, **{"check": True} | options).findings


@pytest.mark.parametrize("name", NAMES)
def test_tiny_values_and_lost_updates_are_found_and_replicas_are_not(name):
    found = launch(name, "gfx942")
    assert found.totals == ({} if name.startswith("fine_") else {"lane-conflict": 1}), found
    words = "different values" if "tiny" in name else "only one addition is kept"
    assert all(words in each.message for each in found), found


@pytest.mark.parametrize("name", ["scatters_tiny_values", "counts", "counts_in_lds"])
def test_the_screen_does_not_pass_them(name):
    assert launch(name, "gfx942", grid=64).totals == {"lane-conflict": 1}


def test_updates_that_waves_lose_too_are_one_finding():
    assert launch("counts", "gfx942", block=128).totals == {"global-race": 1}
    assert launch("counts", "gfx942", block=128, check="lane-conflict").totals == {"lane-conflict": 1}


BETWEEN_WAVES = """
template <class T> __device__ void multiply(T *at, T by) {
  T old = *at, expected;
  do expected = old, old = atomicCAS(at, expected, expected * by);
  while (old != expected);
}
extern "C" __global__ void reads_a_product(unsigned *total, unsigned *out, int waits) {
  multiply(total, 3u);
  if (waits) __syncthreads();
  asm volatile("" ::: "memory");
  out[threadIdx.x] = total[threadIdx.x / 1024];
}
extern "C" __global__ void counts(volatile unsigned *count, unsigned *out, int waits) {
  for (int turn = 0; turn < 2; turn++) {
    if (threadIdx.x == 64 * turn) *count = *count + 1;
    if (waits) __syncthreads();
  }
}
"""


@pytest.mark.parametrize(
    ("name", "target"), [("reads_a_product", "gfx942"), ("counts", "gfx942"), ("counts", "gfx90a")]
)
@pytest.mark.parametrize(("waits", "totals"), [(0, {"global-race"}), (1, set())])
def test_a_swap_loop_or_volatile_excuses_no_race(name, target, waits, totals):
    kernel = from_text("k.hip", BETWEEN_WAVES, target)[name]
    run = kernel.launch(np.ones(1, np.uint32), np.zeros(128, np.uint32), waits, grid=1, block=128, check=True)
    assert set(run.findings.totals) == totals, run.findings


@pytest.mark.parametrize(("target", "coherent"), [("gfx942", "sc1"), ("gfx90a", "glc")])
def test_all_may_watch_a_count_that_one_lane_raises(target, coherent):
    body = f"""s_load_dwordx2 s[4:5], s[0:1], 0 | v_mov_b32 v1, 0 | v_lshlrev_b32 v4, 2, v0 | s_waitcnt 0
        global_load_dword v2, v1, s[4:5] {coherent} | s_waitcnt 0 | v_add_u32 v3, 1, v2
        v_cmp_eq_u32 vcc, 0, v0 | s_and_saveexec_b64 s[6:7], vcc | global_store_dword v1, v3, s[4:5] {coherent}
        s_mov_b64 exec, s[6:7] | global_store_dword v4, v2, s[4:5] offset:4"""
    kernel = assembled(body.replace("|", "\n"), target, kernarg_size=8)
    assert not kernel.launch(np.zeros(129, np.uint32), grid=1, block=128, check=True).findings


def test_an_addend_is_found_whichever_blocks_ran_first():
    body = """s_load_dwordx2 s[4:5], s[0:1], 0 | s_mov_b32 s8, 3 | v_lshlrev_b32 v1, 2, v0 | s_waitcnt 0
        s_cmp_eq_u32 s2, 0 | s_cbranch_scc1 1f
        global_load_dword v1, v1, s[4:5] offset:4 | s_waitcnt 0
        global_load_dword v2, v1, s[4:5] | s_waitcnt 0 | v_add_u32 v2, s8, v2 | global_store_dword v1, v2, s[4:5]
        1:"""
    kernel = assembled(body.replace("|", "\n"), kernarg_size=8)
    findings = kernel.launch(np.zeros(65, np.uint32), grid=2, block=64, check=True).findings
    assert findings.totals == {"lane-conflict": 1}
