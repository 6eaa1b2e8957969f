"""A bad read is a finding only if its value is used, and two writes race unless they come from the same inputs."""

import re
from pathlib import Path

import numpy as np
import pytest
from runtime.building import from_text

import wavetank as wt

SOURCE = Path(__file__).with_name("replay.hip").read_text()
KINDS = {
    "spare_waves_load_the_tile": "global-race",
    "one_of_many_early_readers": "lds-race",
    "a_later_read_supersedes_it": "lds-race",
    "one_dword_of_a_wide_read_races": "lds-race",
    "a_scalar_load_races": "global-race",
    "the_value_waits_in_lds": "global-race",
    "spare_waves_diverge_on_it": "global-race",
    "it_skips_arithmetic": "global-race",
    "a_whole_wave_branches_on_it": "global-race",
    "a_branch_round_loads_counts": "global-race",
    "it_skips_a_store": "global-race",
    "a_tail_loads_past_the_end": "out-of-bounds",
    "a_wide_load_straddles_the_end": "out-of-bounds",
    "a_tail_leaves_the_last_page": "out-of-bounds",
    "spare_lanes_load_past_lds": "out-of-bounds",
    "waves_store_the_same_element": "lds-race",
    "workgroups_store_the_same_element": "global-race",
    "a_clearing_store_meets_a_result": "lds-race",
    "waves_add_in_other_orders": "lds-race",
    "waves_differ_by_their_number": "lds-race",
    "data_chooses_the_address": "global-race",
    "two_stores_raise_one_flag": "global-race",
}


@pytest.fixture(scope="module", params=["gfx942", "gfx1201"])
def module(request):
    return from_text("replay.hip", SOURCE, request.param, "-g")


def launch(kernel, faulty, **options):
    arrays = np.ones(2000, np.float32), np.ones(4096, np.float32), np.zeros(4096, np.float32)
    return kernel.launch(*arrays, faulty, grid=2, block=1024, **{"check": True} | options).findings, arrays


def test_the_table_covers_the_file():
    assert re.findall(r"^KERNEL\((\w+)", SOURCE, re.MULTILINE) == [*KINDS]


@pytest.mark.parametrize("name", KINDS)
def test_fault_is_found_and_its_twin_is_silent(module, name):
    assert launch(module[name], 0)[0] == []
    findings = launch(module[name], 1)[0]
    assert {finding.kind for finding in findings} == {KINDS[name]}, findings


def test_a_replay_starts_from_the_old_memory_and_leaves_the_new():
    source = """extern "C" __global__ void k(int *counts, int *data, int *out) {
      int *own = data + blockIdx.x * 1500 + threadIdx.x % 32, value = *own;
      asm volatile("" : "+v"(value) : : "memory");
      if (threadIdx.x < 32) *own = value + 1;
      if (counts[blockIdx.x] != 0) out[threadIdx.x] = value;
      __syncthreads();
      if (threadIdx.x == 0) atomicAdd(counts + blockIdx.x, 1);
    }"""
    kernel, (counts, data, out) = from_text("k.hip", source)["k"], np.zeros((3, 6000), np.int32)
    assert kernel.launch(counts, data, out, grid=4, block=256, check=True).findings == []
    assert (counts.sum(), data.sum(), out.any()) == (4, 4 * 32, False)
    assert "global-race" in kernel.launch(counts, data, out, grid=4, block=256, check=True).findings.totals


@pytest.mark.parametrize("used", [(), (0,), (1,), (2,), (0, 2), (0, 1, 2)])
def test_reads_that_share_a_register_are_told_apart(used):
    source = """extern "C" __global__ void k(const int *a, const int *b, const int *c, const int *keep, int *out) {
      int first = a[threadIdx.x];
      int second = b[threadIdx.x];
      int third = c[threadIdx.x];
      asm volatile("" : "+v"(first), "+v"(second), "+v"(third));
      int packed = first & 255 | (second & 255) << 8 | (third & 255) << 16;
      asm volatile("" : "+v"(packed));
      out[threadIdx.x] = packed & *keep;
    }"""
    inputs, keep = [np.ones(60, np.int32) for _ in range(3)], np.array([sum(255 << 8 * n for n in used)], np.int32)
    run = from_text("k.hip", source, "gfx942", "-g")["k"].launch(
        *inputs, keep, np.zeros(64, np.int32), grid=1, block=64, check=True
    )
    assert sorted(int(finding.source.rpartition(":")[2]) - 2 for finding in run.findings) == [*used]


def test_the_race_check_alone_follows_values_too(module):
    kernel = module["spare_waves_load_the_tile"]
    assert [len(launch(kernel, faulty, check="global-race")[0]) for faulty in (0, 1)] == [0, 1]


def test_observers_see_the_launch_and_not_its_replay(module):
    class Counter(wt.Plugin):
        instructions = 0

        def observe(self, batch):
            self.instructions += len(batch.instructions)

    kernel, counter = module["spare_waves_load_the_tile"], Counter()
    run = kernel.launch(*np.ones((3, 64), np.float32), 0, grid=2, block=1024, check=True, plugins=[counter])
    assert (run.findings, counter.instructions) == ([], run.instructions)


def test_a_race_on_constant_data_says_that_the_bits_are_equal(module):
    (finding,) = launch(module["waves_store_the_same_element"], 1)[0]
    assert finding.message.endswith("equal bits here, but different inputs")
    assert finding.fix.startswith("give each wave its own bytes")


def test_a_finding_names_the_read_that_is_used(module):
    (finding,) = launch(module["a_later_read_supersedes_it"], 1)[0]
    lines = [SOURCE.splitlines()[int(site.source.rpartition(":")[2]) - 1] for site in (finding, finding.other)]
    assert any("first = " in line for line in lines), finding
