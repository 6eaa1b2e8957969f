"""One cause gives one finding, at the user's own line."""

from dataclasses import replace

import numpy as np
import pytest

import wavetank as wt
from wavetank.checks.findings import Finding, FindingLog, Site, merged

UNROLLED = """#include <hip/hip_runtime.h>
__device__ inline int fetch(const int *from, int at) {
  return from[at];  // 3
}
template <int STEP> __global__ void rotate(int *data) {
  __shared__ int tile[8][128];
#pragma unroll
  for (int row = 0; row < 8; row++) tile[row][threadIdx.x] = data[row * 128 + threadIdx.x];  // 8
  asm volatile("" ::: "memory");
#pragma unroll
  for (int row = 0; row < 8; row++) data[row * 128 + threadIdx.x] = fetch(tile[row], (threadIdx.x + STEP) % 128);  // 11
}
template __global__ void rotate<1>(int *);
template __global__ void rotate<64>(int *);
"""


def launches(path, flags=(), **options):
    path.write_text(UNROLLED)
    module = wt.compile(path, "gfx942", flags=list(flags))
    data = np.arange(1024, dtype=np.int32)
    return [module[each].launch(data, grid=1, block=128, check=True, **options).findings for each in module]


@pytest.mark.parametrize("flags", [[], ["-g"], ["-gdwarf-4"]])
def test_a_missing_barrier_is_one_finding_over_an_unrolled_loop_and_a_templates_instances(tmp_path, flags):
    path = tmp_path / "rotate.hip"
    lists = launches(path, flags)
    (finding,) = merged(lists)
    assert [len(each) for each in lists] == [1, 1]
    assert (finding.kind, finding.count) == ("lds-race", lists[0][0].count + lists[1][0].count)
    assert {site.stack for site in finding.sites} == {(f"{path}:8",), (f"{path}:3", f"{path}:11")}
    assert finding.also and f"also at {finding.also[0]:#x}" in str(finding)
    assert Finding.from_json(finding.as_json()).sites[0].stack == finding.sites[0].stack


def test_with_no_lines_a_kernel_has_one_finding_of_a_kind(tmp_path):
    assert [each.totals for each in launches(tmp_path / "rotate.hip", ["-g0"])] == [{"lds-race": 1}] * 2


def test_with_no_lines_a_missing_wait_is_one_finding_however_many_registers_it_leaves(tmp_path):
    (path := tmp_path / "copy.hip").write_text(r"""extern "C" __global__ void copy(int *data) {
      int *own = data + threadIdx.x, values[4];
      for (int n = 0; n < 4; n++) asm volatile("global_load_dword %0, %1, off" : "=v"(values[n]) : "v"(own + 64 * n));
      for (int n = 0; n < 4; n++) asm volatile("v_not_b32 %0, %0" : "+v"(values[n]));
    }""")
    kernel = wt.compile(path, "gfx942", flags=["-g0"])["copy"]
    (finding,) = kernel.launch(np.zeros(256, np.int32), grid=1, block=64, check="missing-wait").findings
    assert len(finding.also) == 3


def test_a_rule_may_name_a_caller(tmp_path):
    (tmp_path / "known").write_text("lds-race rotate rotate.hip:11")
    lists = launches(tmp_path / "rotate.hip", suppressions=tmp_path / "known")
    assert [(each.total, each.suppressed) for each in lists] == [(0, 1)] * 2


def logged(*findings):
    log = FindingLog()
    for each in findings:
        log.add(each)
    return log.findings()


def test_with_no_lines_nothing_shows_that_two_kernels_share_a_fault():
    race = Finding("lds-race", "", 8, "ds_read_b32", kernel="_Z10trampolineI4ScanEvv", other=Site(4, "ds_write_b32"))
    assert logged(race, replace(race, kernel="_Z10trampolineI4SortEvv")).total == 2
    race = replace(race, kind="stream-race")
    assert logged(race, replace(race, other=Site(0x400, "ds_write_b32"))).total == 2


def test_a_race_in_one_launch_explains_nothing_in_another():
    race = Finding("lds-race", "", 8, "ds_read_b32", "a.hip:5", "k", Site(4, "ds_write_b32", "a.hip:4"))
    unwritten = Finding("uninitialized", "", 12, "global_store_dword", "a.hip:6", "k", race.sites[1])
    assert (logged(race, unwritten).total, merged([logged(race), logged(unwritten)]).total) == (1, 2)


def test_causes_come_first_even_past_the_limit():
    effect = Finding("out-of-bounds", "wild", 8, "global_store_dword", "a.hip:9", count=1)
    log = FindingLog(limit=1)
    log.add(effect)
    log.add(replace(effect, kind="lds-race", source="a.hip:5", other=Site(4, "ds_write_b32", "a.hip:4")))
    found = log.findings()
    assert ([each.kind for each in found], [each.kind for each in found.every()]) == (
        ["lds-race"],
        ["lds-race", "out-of-bounds"],
    )
