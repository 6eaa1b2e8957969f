"""The memory model. Clang's code for correct atomics and fences is silent, and its code for weaker ones is not."""

from pathlib import Path

import numpy as np
import pytest
from asm.building import assemble, kernel_text
from runtime.building import from_text

import wavetank as wt
from wavetank.target import MAIN_TARGETS

SOURCE = Path(__file__).with_name("hand_offs.hip").read_text()
SEVERAL_L2S, WGPS = {"gfx942", "gfx950", "gfx1250"}, {"gfx1030", "gfx1100", "gfx1151", "gfx1201"}
EVERY_TARGET = {*MAIN_TARGETS, "gfx908", "gfx1030"}
# The kind, words of the message and of the fix, and the targets on which the code differs from its twin's.
FAULTS = {
    "does_not_acquire": ("stale-read", "older copy", "__ATOMIC_ACQUIRE", EVERY_TARGET),
    "only_waits_to_release": ("stale-read", "not written back", "__ATOMIC_RELEASE", SEVERAL_L2S),
    "acquires_for_the_workgroup": ("stale-read", "older copy", "__HIP_MEMORY_SCOPE_AGENT", EVERY_TARGET),
    "sets_a_narrow_flag": ("stale-read", "too narrow", "make the write", SEVERAL_L2S | {"gfx1201"}),
    "reads_a_narrow_flag": ("stale-read", "too narrow", "make this read", EVERY_TARGET - {"gfx1100", "gfx1151"}),
    "does_not_release": ("global-race", "in flight", "__threadfence()", EVERY_TARGET),
    "fences_only_before_the_count": ("stale-read", "older copy", "__threadfence()", EVERY_TARGET),
    "fences_in_one_wave_after_the_barrier": ("stale-read", "older copy", "before the __syncthreads()", EVERY_TARGET),
    "passes_a_bare_barrier": ("stale-read", "the CU's L0", "__syncthreads()", WGPS),
    "clears_the_flags_of_others": ("stale-read", "can land after", "hipMemsetAsync", EVERY_TARGET),
}


@pytest.fixture(scope="module", params=sorted(EVERY_TARGET - {"gfx950", "gfx1151"}))
def module(request):
    return request.param, from_text("hand_offs.hip", SOURCE, request.param)


def arrays():
    return np.arange(1, 513, dtype=np.int32), *(np.zeros(512, np.int32) for _ in range(3))


def findings_of(kernel, *given, **options):
    return kernel.launch(*given or arrays(), grid=4, block=128, **{"check": True} | options).findings


def test_correct_hand_offs_are_silent_and_each_fault_is_found_where_it_matters(module):
    target, kernels = module
    for name in kernels.kernels:
        found = findings_of(kernels[name])
        if name.startswith("fine_") or target not in FAULTS[name][3]:
            assert not found, f"{name}: {found}"
            continue
        kind, message, fix, _ = FAULTS[name]
        assert any(each.kind == kind and message in each.message and fix in each.fix for each in found), (
            f"{name}: {found}"
        )


@pytest.mark.parametrize("name", ["fine_once", "fine_once_clearing_its_own_flag"])
def test_a_flag_that_the_last_launch_left_set_is_found(module, name):
    kernel, given = module[1][name], arrays()
    given[2][:] = 1
    (finding,) = findings_of(kernel, *given, check="stale-read")
    assert "the value that it held before the launch" in finding.message and "clear the flag before" in finding.fix


def test_a_stale_flag_is_found_even_if_this_run_sees_it_cleared():
    source = """extern "C" __global__ void k(const int *in, int *box, volatile int *flag, int *out) {
      if (blockIdx.x == 0) {
        *flag = 0;
        for (int naps = 0; naps < 8; naps++) __builtin_amdgcn_s_sleep(1);
        box[threadIdx.x] = in[threadIdx.x];
        __threadfence();
        *flag = 1;
      } else {
        while (*flag != 1) {}
        __threadfence();
        out[threadIdx.x] = box[threadIdx.x];
      }
    }"""
    kernel, given = from_text("k.hip", source)["k"], arrays()
    first, second = (kernel.launch(*given, grid=2, block=64, check=True).findings for _ in range(2))
    assert not first and ["before the launch" in each.message for each in second] == [True]


def test_a_counter_that_its_kernel_resets_in_time_is_silent_again(module):
    given = arrays()
    for name in 2 * ["fine_last_workgroup_sums", "fine_takes_a_lock"]:
        assert not findings_of(module[1][name], *given)


def test_a_split_workgroup_needs_an_invalidation_at_its_barrier():
    source = (
        SOURCE[: SOURCE.index("// Each workgroup adds")] + SOURCE[SOURCE.index("KERNEL(fine_within") :].split("//")[0]
    )
    kernels = from_text("k.hip", source, "gfx942", "-mtgsplit")
    assert not findings_of(kernels["fine_within_a_workgroup"])
    assert [each.kind for each in findings_of(kernels["passes_a_bare_barrier"])] == ["stale-read"]


HAND_OFF = """s_load_dwordx8 s[4:11], s[0:1], 0 | v_lshlrev_b32 v0, 2, v0 | v_mov_b32 v1, 0 | v_mov_b32 v2, 1
    s_waitcnt lgkmcnt(0) | s_cmp_eq_u32 s2, 0 | s_cbranch_scc0 1f
    global_store_dword v0, v2, s[6:7] {stored} | {release}
    global_store_dword v1, v2, s[8:9] {set} | {after} | s_endpgm
    1: | global_load_dword v2, v1, s[8:9] {polled} | {in_loop} | s_waitcnt vmcnt(0) | v_cmp_eq_u32 vcc, 0, v2
    s_cbranch_vccnz 1b | {acquire} | global_load_dword v3, v0, s[6:7] {loaded} | s_waitcnt vmcnt(0)
    global_store_dword v0, v3, s[10:11] | s_endpgm"""
WRITE_BACK, WAIT, INVALIDATE, NOTHING = "buffer_wbl2 sc1", "s_waitcnt vmcnt(0)", "buffer_inv sc1", "s_nop 0"
SOUND = {"stored": "", "release": f"{WRITE_BACK} | {WAIT}", "set": "sc1", "after": NOTHING, "polled": "sc1"}
SOUND |= {"in_loop": NOTHING, "acquire": INVALIDATE, "loaded": ""}


@pytest.mark.parametrize(
    ("changes", "fix"),
    [
        ({}, None),
        ({"stored": "sc1", "release": WAIT}, None),
        ({"loaded": "sc0 sc1 nt", "acquire": NOTHING}, None),
        ({"set": "", "after": WRITE_BACK, "polled": "", "in_loop": f"{WAIT} | {INVALIDATE}", "acquire": NOTHING}, None),
        ({"release": NOTHING}, f"{WRITE_BACK} and then {WAIT} after"),
        ({"release": WAIT}, f"{WRITE_BACK} and then {WAIT} after"),
        ({"release": f"buffer_wbl2 sc0 | {WAIT}"}, WRITE_BACK),
        ({"release": f"{WAIT} | {WRITE_BACK}"}, f"{WAIT} after the write-back"),
        ({"acquire": "buffer_inv sc0"}, INVALIDATE),
        ({"acquire": NOTHING, "loaded": "nt"}, INVALIDATE),
        ({"acquire": NOTHING, "in_loop": INVALIDATE}, f"{WAIT} and then {INVALIDATE}"),
        ({"set": ""}, "sc1 on"),
        ({"polled": ""}, "sc1 on"),
    ],
    ids=str,
)
def test_assembly_is_told_the_instructions_that_it_lacks(changes, fix):
    kernel = assemble(kernel_text("k", HAND_OFF.format(**SOUND | changes), "gfx942"), "gfx942")["k"]
    found = kernel.launch(*arrays(), grid=2, block=64, check=True).findings
    assert [fix in each.fix for each in found] == ([True] if fix else []), found


def test_triton_is_told_what_its_atomics_lack():
    pytest.importorskip("triton")
    from triton_programs.hand_offs import HAND_OFFS, WITHOUT_ACQUIRE, WITHOUT_RELEASE

    for case, fix in ((HAND_OFFS["look-back"], None), (WITHOUT_ACQUIRE, "acquire"), (WITHOUT_RELEASE, "release")):
        arguments = case.arguments()
        found = case.build("gfx942").launch(*arguments, grid=case.grid, check=True).findings
        case.verify(arguments)
        assert {f'sem="{fix}"' in each.fix for each in found} == ({True} if fix else set()), found


WAITS = """extern "C" __global__ void k(unsigned *counts, int team) {
  __shared__ volatile int most_of_the_lds[16384];
  most_of_the_lds[0] = 0;
  unsigned *count = counts + blockIdx.x / team;
  atomicAdd(count, 1u);
  while (__hip_atomic_load(count, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) < team) __builtin_amdgcn_s_sleep(1);
}"""


def test_waiting_for_a_workgroup_that_cannot_start_is_found(tmp_path):
    """A Radeon 8060S has 20 WGPs with 128 KiB of LDS each, so it holds 40 of these."""
    kernel = from_text("k.hip", WAITS, "gfx1151")["k"]

    def launch(grid, team, **options):
        return kernel.launch(np.zeros(grid, np.uint32), team, grid=grid, block=1, check=True, **options).findings

    assert not launch(40, 40) and not launch(400, 40)
    (finding,) = launch(41, 41)
    assert finding.kind == "barrier" and "at most 40 of the 41" in finding.message
    assert "hipLaunchCooperativeKernel" in finding.fix
    (tmp_path / "known").write_text("barrier")
    with pytest.raises(wt.KernelFault, match="no room to start"):
        launch(41_000, 41_000, suppressions=tmp_path / "known")


LATE_FLAGS = """extern "C" __global__ void k(int *filler, int *box, int *flags, int *out) {
  if (blockIdx.x == 0) {
    for (int i = 0; i < 5000; i++) filler[64 * i + threadIdx.x] = i;
    box[threadIdx.x] = 1;
    if (RELEASES) __threadfence();
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
    __hip_atomic_store(flags + threadIdx.x, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  } else {
    while (!__hip_atomic_load(flags + threadIdx.x, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT)) {}
    out[threadIdx.x] = box[threadIdx.x];
  }
}"""


@pytest.mark.parametrize(("releases", "kinds"), [(0, ["stale-read"]), (1, [])])
def test_a_flag_for_each_lane_is_followed_after_many_stores(releases, kinds):
    kernel = from_text("k.hip", LATE_FLAGS, "gfx942", f"-DRELEASES={releases}")["k"]
    run = kernel.launch(np.zeros(64 * 5000, np.int32), *arrays()[1:], grid=2, block=64, check=True)
    assert [each.kind for each in run.findings] == kinds
