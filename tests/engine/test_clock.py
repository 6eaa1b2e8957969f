"""The real-time counter is one for all workgroups and launches, and never goes back."""

from functools import cache

import numpy as np
import pytest
from runtime.building import from_text

SOURCE = """
#define KERNEL extern "C" __global__ void
#define WORK(rounds) for (int round = 0; round < (rounds); ++round) asm volatile("s_nop 0")

KERNEL stamp(long long *out, int rounds) {
  WORK(rounds);
  out[0] = wall_clock64();
}

// Workgroups of unlike lengths take a lock in turn, and note the time under it.
KERNEL queue_up(long long *out, int *lock) {
  WORK(blockIdx.x % 7 * 3000);
  while (atomicCAS(lock, 0, 1)) __builtin_amdgcn_s_sleep(1);
  __threadfence();
  ((volatile long long *)out)[atomicAdd(lock + 1, 1)] = wall_clock64();
  __threadfence();
  atomicExch(lock, 0);
}

KERNEL wait_for_the_others(int *done, int rounds, int ticks) {
  if (blockIdx.x) {
    WORK(rounds);
    atomicAdd(done, 1);
    return;
  }
  for (long long start = wall_clock64(); atomicAdd(done, 0) < int(gridDim.x) - 1;) {
    if (wall_clock64() - start > ticks) {
      done[1] = 1;
      return;
    }
    __builtin_amdgcn_s_sleep(1);
  }
}

// The read races with the other workgroup's store, but is never used. Only a replay of the same length shows that.
KERNEL race_after_a_delay(volatile int *data) {
  int rounds = wall_clock64() % 1009;
  WORK(rounds);
  if (blockIdx.x) data[0] = 1;
  else (void)data[0];
}
"""


@cache
def module(target="gfx942"):
    return from_text("clock.hip", SOURCE, target)


@pytest.mark.parametrize("target", ["gfx942", "gfx1100"])
def test_a_later_launch_reads_a_later_time(target):
    times = np.zeros((5, 1), np.int64)
    for out, rounds, check in zip(times, [5000, 0, 0, 900, 0], [False, False, True, True, False], strict=True):
        assert not module(target)["stamp"].launch(out, rounds, grid=1, block=1, check=check).findings
    assert (np.diff(times[:, 0]) > 0).all()


def test_workgroups_on_any_thread_agree_on_the_order_of_events():
    times = np.zeros(600, np.int64)
    module()["queue_up"].launch(times, np.zeros(2, np.int32), grid=600, block=1, threads=3)
    assert (np.diff(times) > 0).all()


def test_a_timeout_is_not_used_up_by_work_that_a_gpu_would_do_in_parallel():
    done = np.zeros(2, np.int32)
    module()["wait_for_the_others"].launch(done, 1000, 10_000, grid=64, block=1, threads=1)
    assert done.tolist() == [63, 0]


def test_a_timeout_ends():
    done = np.array([-1, 0], np.int32)
    module()["wait_for_the_others"].launch(done, 0, 10_000, grid=1, block=1, max_instructions=100_000)
    assert done[1] == 1


def test_a_replay_reads_the_times_that_its_launch_did():
    for _ in range(3):
        assert not module()["race_after_a_delay"].launch(np.zeros(1, np.int32), grid=2, block=1, check=True).findings


def test_the_debugger_reads_the_same_time_again_and_later_launches_go_on_from_it():
    times, stamp = np.zeros((3, 1), np.int64), module()["stamp"]
    stamp.launch(times[0], 0, grid=1, block=1)
    with stamp.debug(times[1], 0, grid=1, block=1) as debugger:
        debugger.resume()
        first = times[1, 0]
        debugger.reverse()
        assert times[1, 0] == 0 and debugger.resume().reason == "end"
    stamp.launch(times[2], 0, grid=1, block=1)
    assert times[0, 0] < first == times[1, 0] < times[2, 0]
