"""What it costs to start, and how much memory a launch takes."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import TARGETS, best_times, seconds, verdict
from benchmarks.workloads import GEMM_SIZE, built_gemm, gemm_arrays, small_kernels

_FIRST_LAUNCH = """
import sys, numpy as np, wavetank as wt
a, b, c = (np.load(name + ".npy") for name in "abc")
block, lds = map(int, sys.argv[1:])
kernel = wt.load("gemm.hsaco")["matmul"]
print(kernel.launch(a, b, c, *[len(a)] * 3, None, None, grid=(8, 8), block=block, lds=lds).seconds)
"""
# Every workgroup spins for a while on a flag that is never set, so as many become resident as may.
_MEMORY_SOURCE = """
extern "C" __global__ void spin(int *flag, int rounds) {
  __shared__ volatile int filler[15000];
  filler[threadIdx.x] = 0;
  for (int round = 0; round < rounds && !atomicAdd(flag, 0); round++) __builtin_amdgcn_s_sleep(1);
}
"""
_PEAK_MEMORY = """
import sys, numpy as np, wavetank as wt
grid, rounds = map(int, sys.argv[2:])
wt.compile("spin.hip", sys.argv[1])["spin"].launch(np.zeros(1, np.int32), rounds, grid=grid, block=256)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def _python(folder: str, *arguments: object) -> str:
    environment = os.environ | {"WAVETANK_CACHE": str(Path(folder, "cache"))}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def latency() -> None:
    """Starting up"""
    for target in TARGETS:
        x = np.zeros(64, np.float32)
        launch = partial(small_kernels(target)["vadd"].launch, x, x, x, x.size, grid=1, block=64)
        trivial = statistics.median(seconds(launch) for _ in range(2000))
        bound = verdict(trivial < 200e-6, "under 200")
        print(f"  {target:<8}a trivial warm launch, median {trivial * 1e6:6.0f} us {bound}")

        built = built_gemm(target)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "gemm.hsaco").write_bytes(built.code)
            for name, array in zip("abc", gemm_arrays(), strict=True):
                np.save(Path(folder, name), array)
            first = float(_python(folder, "-c", _FIRST_LAUNCH, built.block, built.lds))
            print(f"  {target:<8}the GEMM with an empty cache  {first:6.2f} s  {verdict(first < 4, 'under 4')}")
            arguments = ["gemm.hsaco", "a.npy", "b.npy", "c.npy", *[GEMM_SIZE] * 3, "null", "null"]
            options = ["--grid", "8,8", "--block", built.block, "--lds", built.lds]
            (whole,) = best_times(partial(_python, folder, "-m", "wavetank", "run", *arguments, *options), rounds=5)
            print(f"  {target:<8}a whole wavetank run of it    {whole:6.2f} s  {verdict(whole < 1, 'under 1')}")


def memory() -> None:
    """Peak memory of a whole process, with 60 KB of LDS a workgroup"""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "spin.hip").write_text(_MEMORY_SOURCE)
        for target in TARGETS:
            for what, grid, rounds in (("a million workgroups", 1_000_000, 0), ("20,000 that poll", 20_000, 3)):
                peak = int(_python(folder, "-c", _PEAK_MEMORY, target, grid, rounds)) * 1024 / 1e6
                print(f"  {target:<8}{what:<22}{peak:5.0f} MB {verdict(peak < 300, 'under 300')}")
