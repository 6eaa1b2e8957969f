"""The HIP program that the scale section runs under wavetank exec."""

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from benchmarks.hip_program import DEFAULT, allocate, call, load_vadd
from benchmarks.scale import Job, compare

_ONE = 0x3F800000


def launches(count: int) -> Job:
    """Each has a new allocation and an event of its own, and adds one to the total."""
    result, size = np.zeros(256, np.float32), ctypes.c_int(256)
    total, event = allocate(result.nbytes), c_void_p()
    call("hipMemset", total, 0, c_size_t(result.nbytes))

    def job() -> Callable[[], bool]:
        for _ in range(count):
            ones = allocate(result.nbytes)
            call("hipMemsetD32", ones, _ONE, c_size_t(result.size))
            arguments = (c_void_p * 4)(*map(ctypes.addressof, (ones, total, total, size)))
            call("hipModuleLaunchKernel", vadd, 4, 1, 1, 64, 1, 1, 0, None, arguments, None)
            call("hipEventCreate", byref(event))
            call("hipEventRecord", event, None)
            call("hipEventDestroy", event)
            call("hipFree", ones)
        call("hipMemcpy", c_void_p(result.ctypes.data), total, c_size_t(result.nbytes), DEFAULT)
        return lambda: bool((result == count).all())

    return job


def children(process: int) -> set[int]:
    return set(map(int, Path(f"/proc/{process}/task/{process}/children").read_text().split()))


vadd = load_vadd()
(listener,) = children(os.getppid()) - {os.getpid()}
(runtime,) = children(listener)
if "--check" in sys.argv:
    compare("n checked HIP launches", "launch", (300, 3000), launches, process=runtime)
else:
    compare("n HIP launches", "launch", (1000, 10_000), launches, process=runtime)
