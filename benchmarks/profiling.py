"""What a profile costs."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks import workloads
from benchmarks.accuracy import packed
from benchmarks.timing import TARGETS, best_times, seconds, verdict


def _packed_integer() -> tuple[float, float]:
    """Seconds, and the peak GB of the whole process beyond the arrays."""
    packed.profile("gfx1151", "LLVM", "q8", rounds=1)
    arrays = packed.arrays(packed.WORDS)
    taken = seconds(lambda: packed.profile("gfx1151", "LLVM", "q8"))
    return taken, (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - arrays.nbytes) / 1e9


def costs() -> None:
    """The cost of profile=True"""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        taken, memory = fresh.submit(_packed_integer).result()
    print(f"  packed-integer on gfx1151: {taken:.1f} s {verdict(taken < 15, 'under 15 s')}", end=", ")
    print(f"{memory:.2f} GB beyond its arrays {verdict(memory < 1, 'under 1 GB')}")
    for name in ("triton-gemm", "gemm"):
        for target in TARGETS:
            launch = workloads.WORKLOADS[name](target).launch
            one, two = (launch(profile=True, threads=threads).profile for threads in (1, 2))
            plain, profiled = best_times(partial(launch, threads=1), partial(launch, profile=True, threads=1), rounds=3)
            ratio = profiled / plain
            print(f"  {name} on {target}: {profiled:.2f} s, {ratio:.1f}x a plain run on one thread", end=" ")
            print(f"{verdict(ratio <= 30, 'at most 30x')}; {verdict(one == two, 'the same on 1 and 2 threads')}")
