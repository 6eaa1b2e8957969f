"""Triton kernels, launched as a program launches them, against NumPy and against Triton's own interpreter."""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import triton_kernels
from benchmarks.timing import best_times, verdict
from benchmarks.workloads import (
    ATTENTION_SIZES,
    GEMM_SIZE,
    GEMM_TILES,
    Workload,
    against_attention,
    against_matmul,
    attention_arrays,
    gemm_arrays,
)
from wavetank.target import MAIN_TARGETS
from wavetank.triton import emulate, tensor
from wavetank.triton.tensors import Tensor


def gemm(wrap: Callable[[Any], Tensor]) -> Workload:
    arrays, n = gemm_arrays(), GEMM_SIZE
    launch = triton_kernels.matmul[n // GEMM_TILES["TILE_M"], n // GEMM_TILES["TILE_N"]]
    return against_matmul(lambda: launch(*map(wrap, arrays), n, n, n, **GEMM_TILES), *arrays)


def attention(wrap: Callable[[Any], Tensor]) -> Workload:
    arrays = attention_arrays()
    heads, length, width = arrays[0].shape
    launch = triton_kernels.attention[length // ATTENTION_SIZES["TILE_Q"], heads]
    return against_attention(lambda: launch(*map(wrap, arrays), length, width**-0.5, **ATTENTION_SIZES), *arrays)


# The most times NumPy's time, and the fewest times faster than the interpreter.
_BOUNDS = {gemm: (5, 10), attention: (None, 5)}


def on_every_target() -> None:
    """Triton kernels, warm, one thread, against NumPy and TRITON_INTERPRET=1"""
    for prepare, (most, fewest) in _BOUNDS.items():
        command = [sys.executable, "-m", __name__, prepare.__name__]
        interpreted = float(subprocess.check_output(command, env={**os.environ, "TRITON_INTERPRET": "1"}))
        print(f"  {prepare.__name__}: the interpreter takes {interpreted * 1e3:.0f} ms")
        for target in MAIN_TARGETS:
            with emulate(target, threads=1):
                ours, numpy = _times(prepare(tensor), f"{prepare.__name__} on {target}", rounds=9)
            bound = verdict(ours <= most * numpy, f"at most {most}") if most else ""
            speed_up = interpreted / ours
            print(
                f"    {target:<8}{ours * 1e3:6.1f} ms {speed_up:5.1f}x faster"
                f" {verdict(speed_up >= fewest, f'at least {fewest}')},"
                f" NumPy {numpy * 1e3:5.1f} ms {ours / numpy:5.2f}x {bound}"
            )


def _times(workload: Workload, name: str, rounds: int) -> list[float]:
    times = best_times(workload.launch, workload.baseline, rounds=rounds)
    if not workload.agrees():
        raise SystemExit(f"{name} gave a wrong answer")
    return times


class _HostTensor(Tensor):
    """The interpreter copies torch tensors to the host and back. This one is there already, and needs no torch."""

    def _itself(self, *_: object, **__: object) -> "_HostTensor":
        return self

    untyped_storage = storage_offset = cpu = new_empty = set_ = copy_ = _itself


if __name__ == "__main__":  # Triton reads TRITON_INTERPRET as it is imported, so that takes a process of its own
    with threadpool_limits(1), np.errstate(all="ignore"):
        print(_times(globals()[sys.argv[1]](_HostTensor), "the interpreter", rounds=2)[0])
