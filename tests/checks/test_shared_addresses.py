"""Where lanes or waves share an address and the bits show no fault, what the values came from decides."""

import re
from pathlib import Path

import numpy as np
import pytest
from runtime.building import from_text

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


@pytest.mark.parametrize("name", ["reads_a_product", "counts"])
@pytest.mark.parametrize(("waits", "totals"), [(0, {"global-race"}), (1, set())])
def test_a_swap_loop_or_volatile_excuses_no_race(name, waits, totals):
    kernel = from_text("k.hip", BETWEEN_WAVES, "gfx942")[name]
    run = kernel.launch(np.ones(1, np.uint32), np.zeros(128, np.uint32), waits, grid=1, block=128, check=True)
    assert set(run.findings.totals) == totals, run.findings
