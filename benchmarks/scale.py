"""Ten times the usual sizes: the time for a unit of work should stay the same, and so should memory."""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from threading import Barrier
from typing import Any

import numpy as np

import wavetank as wt
from benchmarks.timing import verdict
from wavetank.toolchain.compiler import compile_source

TARGET = "gfx942"
VADD = Path(__file__).parents[1] / "examples" / "vadd.hip"
_MOST_SLOWDOWN, _MOST_MEGABYTES = 1.5, 10
_THREADS = 4

Job = Callable[[], Callable[[], bool]]  # does the work, and returns a check of its result


def sizes() -> None:
    """CPU time for a unit of work as the work grows, and the peak of memory beyond the arrays"""
    if sys.platform != "linux":
        print("  skipped: it reads memory from Linux's /proc")
        return
    _gemm(4096)()  # only at this size does all of its code grow hot enough to be fused, which takes memory once
    compare("a Triton GEMM of n cubed", "2^30 products", (1024, 2048, 4096), _gemm, lambda n: n**3 / 2**30)
    compare("n workgroups", "1,000", (100_000, 1_000_000), _workgroups, lambda n: n / 1000)
    compare("n launches", "launch", (1000, 10_000), _launches)
    compare("n checked launches", "launch", (300, 3000), partial(_launches, check=True))
    compare("n profiled launches", "launch", (100, 1000), partial(_launches, profile=True))
    compare("n modules, each launched", "module", (100, 1000), _modules)
    compare("n Triton launches", "launch", (1000, 10_000), _triton_launches)
    for options in ([], ["--check"]):
        command = [sys.executable, "-m", "wavetank", "exec", "--target", TARGET, "--threads", "1", *options, "--"]
        subprocess.run([*command, sys.executable, "-m", "benchmarks.hip_scale", *options], check=True)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", __name__], env=os.environ | {"WAVETANK_CACHE": folder}, check=True)


def compare(
    name: str,
    unit: str,
    counts: Sequence[int],
    prepare: Callable[[int], Job],
    units: Callable[[int], float] = float,
    process: int | None = None,
) -> None:
    """`process` is the one that does the work, if this one does not."""
    prepare(counts[0])()
    clock = _cpu_clock(process or os.getpid())
    figures = []
    for count in counts:
        job = prepare(count)
        Path(f"/proc/{process or 'self'}/clear_refs").write_text("5")  # starts the peak afresh
        before, started = _peak_megabytes(process), clock()
        check = job()
        taken, growth = (clock() - started) / units(count), _peak_megabytes(process) - before
        if not check():
            raise SystemExit(f"{name} gave a wrong answer for n = {count:,}")
        figures.append((taken, growth))
        print(f"  {name:<28}n = {count:<11,}{taken * 1e3:7.3f} ms for each {unit:<14}{growth:+6.1f} MB", flush=True)
    (first_time, first_growth), (last_time, last_growth) = figures[0], figures[-1]
    ratio, more = last_time / first_time, last_growth - first_growth
    print(
        f"  {'':<28}{ratio:.2f}x the time for each {verdict(ratio <= _MOST_SLOWDOWN, f'at most {_MOST_SLOWDOWN}')},"
        f" {more:+.1f} MB {verdict(more < _MOST_MEGABYTES, f'under {_MOST_MEGABYTES}')}",
        flush=True,
    )


def _cpu_clock(process: int) -> Callable[[], float]:
    number = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(process, ctypes.byref(number))
    return partial(time.clock_gettime, number.value)


def _peak_megabytes(process: int | None) -> float:
    return int(Path(f"/proc/{process or 'self'}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _gemm(n: int) -> Job:
    from benchmarks.workloads import GEMM_TILES, built_gemm

    a, b = np.random.default_rng(0).integers(-4, 5, (2, n, n), np.int8).astype(np.float16)
    out, built = np.ones((n, n), np.float32), built_gemm(TARGET)

    def job() -> Callable[[], bool]:
        built.launch(a, b, out, n, n, n, grid=(n // GEMM_TILES["TILE_M"], n // GEMM_TILES["TILE_N"]), threads=1)
        return lambda: np.array_equal(out, a.astype(np.float32) @ b.astype(np.float32))

    return job


def _workgroups(groups: int) -> Job:
    kernel, a = _vadd(), np.arange(16 * groups, dtype=np.float32)
    out = np.ones_like(a)

    def job() -> Callable[[], bool]:
        kernel.launch(a, a, out, a.size, grid=groups, block=16, threads=1)
        return lambda: np.array_equal(out, a + a)

    return job


def _launches(count: int, kernel: wt.Kernel | None = None, **options: Any) -> Job:
    """Each adds a new array to the total, so device addresses come and go too."""
    kernel, total = kernel or _vadd(), np.zeros(256, np.float32)

    def job() -> Callable[[], bool]:
        for _ in range(count):
            kernel.launch(np.ones_like(total), total, total, total.size, grid=4, block=64, threads=1, **options)
        return lambda: bool((total == count).all())

    return job


def _modules(count: int) -> Job:
    code = compile_source(VADD, TARGET)

    def job() -> Callable[[], bool]:
        are_right = all(_launches(1, wt.load(code)["vadd"])()() for _ in range(count))
        return lambda: are_right

    return job


def _triton_launches(count: int) -> Job:
    from benchmarks.triton_kernels import softmax
    from wavetank.triton import emulate, tensor

    out = np.zeros((4, 64), np.float32)

    def job() -> Callable[[], bool]:
        with emulate(TARGET, threads=1) as runs:
            for _ in range(count):
                runs.clear()  # it would otherwise keep each launch's result, which takes 600 bytes
                softmax[(4,)](tensor(np.ones_like(out)), tensor(out), 64, TILE=64)
        return lambda: np.allclose(out, 1 / 64)

    return job


@cache
def _vadd() -> wt.Kernel:
    return wt.compile(VADD, TARGET)["vadd"]


def _together(count: int, kernels: list[wt.Kernel], **options: Any) -> Job:
    """A Python thread for each kernel. They share the launches."""
    jobs, start = [_launches(count // len(kernels), each, **options) for each in kernels], Barrier(len(kernels))

    def work(job: Job) -> Callable[[], bool]:
        start.wait()
        return job()

    def together() -> Callable[[], bool]:
        with ThreadPoolExecutor(len(jobs)) as pool:
            checks = list(pool.map(work, jobs))
        return lambda: all(check() for check in checks)

    return together


def _threads_from_an_empty_cache() -> None:
    same = [wt.compile(VADD, "gfx1100")["vadd"]] * _THREADS
    different = [wt.compile(VADD, target)["vadd"] for target in ("gfx90a", "gfx950", "gfx1201", "gfx1250")]
    for name, kernels in (("one kernel", same), ("four kernels", different)):
        for options in ({}, {"check": True}, {"profile": True}):
            if not _together(10 * _THREADS, kernels, **options)()():
                raise SystemExit(f"threads gave a wrong answer for {name}, with {options}")
        compare(f"{_THREADS} threads, {name}", "launch", (1000, 10_000), partial(_together, kernels=kernels))
    print("  From an empty cache, those threads' plain, checked and profiled launches gave the right answers.")


if __name__ == "__main__":
    _threads_from_an_empty_cache()
